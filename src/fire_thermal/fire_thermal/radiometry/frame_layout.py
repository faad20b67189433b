"""Separates the image in a sensor frame from its telemetry rows or preview."""

from dataclasses import dataclass, replace

import numpy as np

from fire_common.errors import FireError
from fire_thermal.radiometry.profiles import LEPTON_SIZE, P2_SIZE, PROFILES, SensorProfile

MAX_PIXELS = 4 << 20
_SENSOR_HEIGHTS = {80: 60, 160: 120, 320: 256, 640: 512}  # Leptons and Bosons, by width
_MAX_TELEMETRY_ROWS = 4
# Words of a Lepton's telemetry, whose rows A, B and C follow each other at 80 words each.
_REVISION_WORD, _STATUS_WORD = 0, 3
_GAIN_WORD, _EFFECTIVE_GAIN_WORD = 165, 166
_TLINEAR_WORD, _RESOLUTION_WORD = 208, 209
_SHUTTER_BITS, _SHUTTER_RUNNING = 0x30, 0x20
_AUTOMATIC_GAIN = 2


@dataclass(frozen=True)
class SensorImage:
    """The image samples of a frame, and the sensor state that the frame declares."""

    samples: np.ndarray
    profile: SensorProfile | None = None  # set if the frame's layout or telemetry determines the scale
    shutter_closed: bool = False


def validate_image_size(width: int, height: int) -> None:
    """Raise FireError unless `width` times `height` is between 1 and MAX_PIXELS."""
    if not 0 < width * height <= MAX_PIXELS:
        raise FireError(f"a {width}x{height} thermal image is empty or over the limit of {MAX_PIXELS >> 20} megapixels")


def extract_sensor_image(frame: np.ndarray) -> SensorImage:
    """Return the image in `frame` without telemetry or preview. Raise FireError for 8-bit or color frames."""
    if frame.dtype == np.uint8 and frame.shape == (P2_SIZE[1], P2_SIZE[0], 2):
        frame = np.ascontiguousarray(frame).view("<u2")[..., 0]
    if frame.dtype.itemsize == 1 or frame.ndim != 2:
        raise FireError(
            "it is an 8-bit or colour image, whose pixels are values of a palette and not temperatures. "
            "Use the camera's radiometric output: 16-bit counts (Y16, RAW16) or floats"
        )
    height, width = frame.shape
    validate_image_size(width, height)
    if frame.dtype.kind == "f":
        return SensorImage(frame)
    if (width, height) == P2_SIZE:
        return SensorImage(frame[height // 2 :], PROFILES["p2pro"])
    telemetry_row_count = height - _SENSOR_HEIGHTS.get(width, height)
    if not 0 < telemetry_row_count <= _MAX_TELEMETRY_ROWS:
        return SensorImage(frame)
    # Telemetry is a header or a footer: the end that differs more from the adjacent image row.
    top_difference = _compute_row_difference(frame[0], frame[telemetry_row_count])
    bottom_difference = _compute_row_difference(frame[-1], frame[-1 - telemetry_row_count])
    if top_difference > 2 * bottom_difference + 100:
        telemetry, samples = frame[:telemetry_row_count], frame[telemetry_row_count:]
    else:
        telemetry, samples = frame[-telemetry_row_count:], frame[:-telemetry_row_count]
    return _parse_lepton_telemetry(samples, telemetry.ravel()) if width <= LEPTON_SIZE[0] else SensorImage(samples)


def _compute_row_difference(row: np.ndarray, other_row: np.ndarray) -> float:
    return float(np.abs(row.astype(np.int32) - other_row).mean())


def _parse_lepton_telemetry(samples: np.ndarray, words: np.ndarray) -> SensorImage:
    """Return `samples` with the profile and shutter state in `words`, if those are valid Lepton telemetry."""
    if (
        len(words) <= _RESOLUTION_WORD
        or not words[_REVISION_WORD]
        or words[[_EFFECTIVE_GAIN_WORD, _TLINEAR_WORD, _RESOLUTION_WORD]].max() > 1
    ):
        return SensorImage(samples)
    if not words[_TLINEAR_WORD]:
        raise FireError("the Lepton's counts are not temperatures, because TLinear is off: enable it in the camera")
    low_gain = words[_EFFECTIVE_GAIN_WORD if words[_GAIN_WORD] == _AUTOMATIC_GAIN else _GAIN_WORD]
    profile = replace(
        PROFILES["lepton_low_gain" if low_gain else "lepton"], scale=0.01 if words[_RESOLUTION_WORD] else 0.1
    )
    return SensorImage(samples, profile, int(words[_STATUS_WORD]) & _SHUTTER_BITS == _SHUTTER_RUNNING)
