"""Decodes the `compressedDepth` image transport."""

import struct
from collections.abc import Callable

import numpy as np

from fire_common.errors import FireError

_HEADER = struct.Struct("<iff")  # format, and the two parameters of the inverse depth quantization
_RVL_HEADER = struct.Struct("<II")  # width, height
_MAX_RVL_PIXELS = 16 << 20


def decode_depth(data: bytes, message_format: str, decode_png: Callable[[bytes], np.ndarray]) -> np.ndarray:
    """Return the depth image in `data`: float meters if `message_format` is `32FC1`, otherwise 16-bit millimeters."""
    try:
        _, scale, offset = _HEADER.unpack_from(data)
        samples = (_decode_rvl if message_format.endswith("rvl") else decode_png)(data[_HEADER.size :])
    except (struct.error, IndexError, ValueError):
        raise FireError("the compressedDepth image is corrupt or truncated") from None
    if not message_format.startswith("32FC1"):
        return samples
    with np.errstate(all="ignore"):
        return np.where(samples, scale / (samples.astype(np.float32) - offset), np.nan).astype(np.float32)


def _decode_rvl(data: bytes) -> np.ndarray:
    """Decode the format of "Fast Lossless Depth Image Compression": runs of zeros, and runs of zigzag-coded deltas."""
    width, height = _RVL_HEADER.unpack_from(data)
    if not 0 < width * height <= _MAX_RVL_PIXELS or len(data) > 3 * width * height + 32:
        raise ValueError
    # Each nibble holds 3 bits of a number, least significant first, and a continuation bit.
    words = np.frombuffer(data, "<u4", offset=_RVL_HEADER.size).astype(">u4").view(np.uint8)
    nibbles = np.column_stack([words >> 4, words & 15]).ravel()
    is_first = np.r_[True, nibbles[:-1] < 8]
    starts = np.flatnonzero(is_first)
    shifts = 3 * (np.arange(len(nibbles)) - starts[np.cumsum(is_first) - 1])
    numbers = np.add.reduceat((nibbles & 7).astype(np.int64) << np.minimum(shifts, 30), starts)
    deltas = (numbers >> 1) ^ -(numbers & 1)
    pixel_deltas, is_valid = np.zeros(width * height, np.int64), np.zeros(width * height, bool)
    pixel_index = number_index = 0
    while pixel_index < width * height:
        start, count = pixel_index + int(numbers[number_index]), int(numbers[number_index + 1])
        pixel_index, number_index = start + count, number_index + 2 + count
        pixel_deltas[start:pixel_index] = deltas[number_index - count : number_index]
        is_valid[start:pixel_index] = True
    return (np.cumsum(pixel_deltas) * is_valid).astype(np.uint16).reshape(height, width)
