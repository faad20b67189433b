"""Declares, inside a float32 image, that its unit is °C.

`sensor_msgs/Image` has no field for a unit, so the declaration is stored in the least significant mantissa bit of the
first 64 pixels. It changes a temperature by less than 0.001 °C, and is preserved by topics, bags and copies.
"""

import math
import struct
from dataclasses import dataclass

import numpy as np

from fire_thermal.radiometry.scale_warning import ScaleWarning

_MAGIC = b"degC\x01"  # the last byte is the format version
_LAYOUT = struct.Struct(">5sBH")  # magic, ScaleWarning, ceiling in tenths of °C or _NO_CEILING
_PIXEL_COUNT = 8 * _LAYOUT.size
_NO_CEILING = 0xFFFF
_ABOVE_RANGE_C = 10000.0
_VALUE_BITS = np.uint32(0xFFFFFFFE)


@dataclass(frozen=True)
class CelsiusDeclaration:
    """The sensor's saturation temperature, and any uncertainty about the conversion to °C."""

    ceiling_c: float = math.inf
    warning: ScaleWarning = ScaleWarning.NONE


def declare_celsius(
    celsius: np.ndarray, ceiling_c: float = math.inf, warning: ScaleWarning = ScaleWarning.NONE
) -> np.ndarray:
    """Return a float32 copy of `celsius` that holds a declaration, if it has at least 64 pixels."""
    image = np.array(celsius, np.float32, order="C")
    if image.size >= _PIXEL_COUNT:
        pixels = image.reshape(-1)[:_PIXEL_COUNT]
        np.nan_to_num(pixels, copy=False, nan=np.nan, posinf=_ABOVE_RANGE_C, neginf=np.nan)  # infinity has no mantissa
        payload = _LAYOUT.pack(_MAGIC, warning, int(min(max(ceiling_c, 0) * 10, _NO_CEILING)))
        words = pixels.view(np.uint32)
        words[:] = words & _VALUE_BITS | np.unpackbits(np.frombuffer(payload, np.uint8))
    return image


def read_declaration(image: np.ndarray) -> CelsiusDeclaration | None:
    """Return the declaration that `declare_celsius` stored in `image`, or None."""
    if image.dtype.kind != "f" or image.size < _PIXEL_COUNT:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        bits = image.flat[:_PIXEL_COUNT].astype(np.float32).view(np.uint32) & 1
    magic, warning, ceiling = _LAYOUT.unpack(np.packbits(bits).tobytes())
    if magic != _MAGIC or warning >= len(ScaleWarning):
        return None
    return CelsiusDeclaration(math.inf if ceiling == _NO_CEILING else ceiling / 10, ScaleWarning(warning))


def clear_declaration_bits(values: np.ndarray) -> np.ndarray:
    """Return the float32 `values` without their least significant bit, so that equal temperatures compare equal."""
    return (values.view(np.uint32) & _VALUE_BITS).view(np.float32)
