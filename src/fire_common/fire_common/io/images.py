"""Converts `sensor_msgs/Image` and `CompressedImage` messages, from rclpy or from a bag, to arrays."""

import io
import re
import warnings
from functools import partial
from typing import Any

import cv2
import numpy as np

from fire_common.errors import FireError
from fire_common.io.compressed_depth import decode_depth

MAX_PIXELS = 64 << 20

# encoding: (sample type, channels, conversion to BGR). OpenCV names Bayer patterns from their second row.
_COLOR_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    "bgr8": ("u1", 3, None),
    "8UC3": ("u1", 3, None),
    "rgb8": ("u1", 3, cv2.COLOR_RGB2BGR),
    "bgra8": ("u1", 4, cv2.COLOR_BGRA2BGR),
    "rgba8": ("u1", 4, cv2.COLOR_RGBA2BGR),
    "mono8": ("u1", 1, cv2.COLOR_GRAY2BGR),
    "8UC1": ("u1", 1, cv2.COLOR_GRAY2BGR),
    "mono16": ("u2", 1, cv2.COLOR_GRAY2BGR),
    "yuyv": ("u1", 2, cv2.COLOR_YUV2BGR_YUY2),
    "yuv422_yuy2": ("u1", 2, cv2.COLOR_YUV2BGR_YUY2),
    "uyvy": ("u1", 2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422": ("u1", 2, cv2.COLOR_YUV2BGR_UYVY),
    "bayer_rggb8": ("u1", 1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": ("u1", 1, cv2.COLOR_BayerRG2BGR),
    "bayer_grbg8": ("u1", 1, cv2.COLOR_BayerGB2BGR),
    "bayer_gbrg8": ("u1", 1, cv2.COLOR_BayerGR2BGR),
}
_COLOR_ENCODINGS |= {
    name.replace("8", "16"): ("u2", *layout[1:])
    for name, layout in _COLOR_ENCODINGS.items()
    if re.match("bayer|rgb|bgr", name)
}
_YUV_CONVERSIONS_BY_LUMA_INDEX = cv2.COLOR_YUV2BGR_YUY2, cv2.COLOR_YUV2BGR_UYVY
_SEMIPLANAR_CONVERSIONS = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
# Drivers name the codec or their encoder: `h264`, `H.264`, `libx264`, `hevc_nvenc`.
_VIDEO_CODEC_PATTERN = re.compile(
    r"(?i)(?P<h264>[hx]\.?264|\bavc)|(?P<hevc>[hx]\.?265|hevc)|(?P<av1>av1|rav1e)|(?P<vp9>vp9)|(?P<vp8>vp8|libvpx$)"
)
_SCALAR_ENCODINGS = {"16UC1": "u2", "16SC1": "i2", "32FC1": "f4", "64FC1": "f8"}


def is_compressed(message: Any) -> bool:
    """Return whether `message` is a `CompressedImage`."""
    return hasattr(message, "format")


def get_video_codec(message: Any) -> str | None:
    """Return FFmpeg's name for the codec if `message` is a `CompressedImage` with a video packet, otherwise None."""
    match = _VIDEO_CODEC_PATTERN.search(getattr(message, "format", ""))
    return match.lastgroup if match else None


def is_bayer(message: Any) -> bool:
    """Return whether `message` holds a Bayer mosaic, raw or compressed."""
    return _get_encoding(message).startswith("bayer")


def check_size(width: int, height: int) -> None:
    """Raise FireError if an image of `width` by `height` is empty or exceeds `MAX_PIXELS`."""
    if not 0 < width * height <= MAX_PIXELS:
        raise FireError(f"a {width}x{height} image is empty or over the limit of {MAX_PIXELS >> 20} megapixels")


def to_array(message: Any) -> np.ndarray:
    """Return the samples of `message` in native byte order, like cv_bridge's `passthrough` but without a copy.

    NV12 and NV21, which have no array of pixels, are converted to BGR.
    """
    if is_compressed(message):
        _reject_video_packet(message)
        decode_samples = partial(decode_compressed, flags=cv2.IMREAD_UNCHANGED)
        if "compressedDepth" in message.format:
            return decode_depth(bytes(message.data), message.format.strip(), decode_samples)
        return decode_samples(message.data)
    encoding, width, height, step = message.encoding, message.width, message.height, message.step
    if encoding.lower() in _SEMIPLANAR_CONVERSIONS:
        return _convert_semiplanar(message)
    if encoding in _COLOR_ENCODINGS:
        sample_type, channel_count, _ = _COLOR_ENCODINGS[encoding]
    elif encoding in _SCALAR_ENCODINGS:
        sample_type, channel_count = _SCALAR_ENCODINGS[encoding], 1
    else:
        raise FireError(f"the image encoding '{encoding}' is not supported: publish bgr8, mono16 or 32FC1")
    check_size(width, height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + sample_type)
    pixel_bytes = channel_count * dtype.itemsize
    if step < width * pixel_bytes:
        raise FireError(f"the image's step is {step}, but {width} {encoding} pixels take {width * pixel_bytes} bytes")
    if len(message.data) != step * height:
        raise FireError(f"the image's data size is {len(message.data)} bytes, but step x height is {step * height}")
    strides = step, pixel_bytes, dtype.itemsize
    view: np.ndarray = np.ndarray((height, width, channel_count), dtype, message.data, strides=strides)
    return (view[..., 0] if channel_count == 1 else view).astype(dtype.newbyteorder("="), copy=False)


def to_bgr(message: Any) -> np.ndarray:
    """Return `message` as an 8-bit BGR image. It shares the message's memory if no conversion is needed."""
    encoding = _get_encoding(message)
    if is_compressed(message) and not (is_bayer(message) and encoding in _COLOR_ENCODINGS):
        _reject_video_packet(message)
        return decode_color(message.data, cv2.IMREAD_IGNORE_ORIENTATION)
    if encoding.lower() in _SEMIPLANAR_CONVERSIONS:
        return _convert_semiplanar(message)
    if encoding not in _COLOR_ENCODINGS:
        raise FireError(f"the image encoding '{encoding}' is not a supported colour encoding; check the topic")
    pixels = _reduce_to_8_bits(to_array(message))
    if is_bayer(message) and pixels.ndim == 3:  # the publisher demosaiced it before compression
        return decode_color(message.data, cv2.IMREAD_IGNORE_ORIENTATION)
    conversion = _COLOR_ENCODINGS[encoding][2]
    if conversion in _YUV_CONVERSIONS_BY_LUMA_INDEX and (luma_index := _detect_luma_index(pixels)) is not None:
        conversion = _YUV_CONVERSIONS_BY_LUMA_INDEX[luma_index]  # usb_cam has labeled YUYV as `yuv422` (UYVY)
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error:
        raise FireError(f"{pixels.shape[1]}x{pixels.shape[0]} is not a valid size for {encoding}") from None


def _get_encoding(message: Any) -> str:
    """Return the encoding of `message`. A `CompressedImage` has it first in `format`: `bgr8; jpeg compressed bgr8`."""
    return message.format.partition(";")[0].strip() if is_compressed(message) else message.encoding


def _reject_video_packet(message: Any) -> None:
    if codec := get_video_codec(message):
        raise FireError(f"the {codec} packet is corrupt, precedes the first key frame, or exceeds the decoder's rate")


def _reduce_to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Return `pixels` as 8-bit samples. Cameras store 10, 12 or 14 bits in 16, so the maximum gives the bit depth."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype != np.uint16:
        raise FireError(f"its pixels are {pixels.dtype}, not colours; use `fire hotspots` for temperatures")
    maximum = int(pixels.max())
    bit_depth = next(bit_depth for bit_depth in (10, 12, 14, 16) if maximum < 1 << bit_depth)
    return cv2.convertScaleAbs(pixels, alpha=2.0 ** (8 - bit_depth))


def _convert_semiplanar(message: Any) -> np.ndarray:
    """Return an NV12 or NV21 `message` as BGR. Some drivers set `step` to 1.5 x `width`, to match the data size."""
    width, height, byte_count = message.width, message.height, len(message.data)
    check_size(width, height)
    row_count = height * 3 // 2
    step = width if byte_count == width * row_count else message.step
    if width % 2 or height % 2 or step < width or byte_count != step * row_count:
        raise FireError(f"{byte_count} bytes with step {step} are not a {width}x{height} {message.encoding} image")
    planes = np.ndarray((row_count, width), np.uint8, message.data, strides=(step, 1))
    return cv2.cvtColor(planes, _SEMIPLANAR_CONVERSIONS[message.encoding.lower()])


def _detect_luma_index(pixels: np.ndarray) -> int | None:
    """Return which of a pixel's two bytes is luma, or None if that is ambiguous.

    Adjacent pixels have similar luma, whereas their chroma bytes alternate between U and V.
    """
    step = 2 * max(pixels.shape[1] // 64, 1)
    left, right = (pixels[::step, start : pixels.shape[1] - 1 + start : step].reshape(-1, 2) for start in (0, 1))
    if not left.size:
        return None
    value_std, neighbor_std = left.std(0), (left.astype(np.int16) - right).std(0)
    for luma_index, chroma_index in (0, 1), (1, 0):
        is_luma_smooth = value_std[luma_index] > max(2 * neighbor_std[luma_index], value_std[chroma_index], 8)
        is_chroma_alternating = neighbor_std[chroma_index] >= 0.9 * value_std[chroma_index]
        if is_luma_smooth and is_chroma_alternating:
            return luma_index
    return None


def encode_jpeg(bgr: np.ndarray, quality: int = 85) -> bytes:
    """Return the image `bgr` as a JPEG of `quality` (0 to 100)."""
    return bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())


def decode_color(data: Any, extra_flags: int = 0) -> np.ndarray:
    """Decode the image file `data` as 8-bit BGR, with the `cv2.IMREAD_*` `extra_flags`."""
    return _reduce_to_8_bits(decode_compressed(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | extra_flags))


def decode_compressed(data: Any, flags: int) -> np.ndarray:
    """Decode the image file `data` with the `cv2.IMREAD_*` `flags`. An oversized image is rejected from its header."""
    import PIL.Image  # 5 MB that a process with only raw frames does not need

    if is_heif := bytes(data[4:8]) == b"ftyp":  # HEIC or AVIF, which OpenCV does not read
        import pillow_heif  # takes 40 ms

        pillow_heif.register_heif_opener()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = PIL.Image.open(io.BytesIO(data))
    except PIL.Image.DecompressionBombError:
        raise FireError(f"the image is over the limit of {MAX_PIXELS >> 20} megapixels") from None
    except (OSError, ValueError):
        raise FireError("the data is not an image in a known format") from None
    check_size(*header.size)
    if header.mode == "F" and flags != cv2.IMREAD_UNCHANGED:
        raise FireError("its pixels are floats, not colours; use `fire hotspots` for temperatures")
    image = _convert_heif(header) if is_heif else cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise FireError("the image is corrupt or truncated")
    return image


def _convert_heif(image: Any) -> np.ndarray | None:
    """Return the Pillow `image` as upright BGR, or None if it is corrupt."""
    import PIL.ImageOps

    try:
        return cv2.cvtColor(np.asarray(PIL.ImageOps.exif_transpose(image).convert("RGB")), cv2.COLOR_RGB2BGR)
    except (EOFError, OSError, RuntimeError, SyntaxError, ValueError):
        return None
