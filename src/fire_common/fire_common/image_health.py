"""Detects from its thumbnails that a color or thermal camera shows no scene, and names the cause.

Detail is a quantile of a band-pass filter's output, less the sensor noise. Vignetting is too smooth to pass the
filter, and an LED or a caption covers too few pixels to move the quantile.
"""

import math
import statistics
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from fire_common.freeze_detection import CAPTION_FRACTION
from fire_common.geometry.scene_signature import convert_to_finite
from fire_common.health import Fault, HealthState

_FAULT_DELAY_S, _RECOVERY_DELAY_S = 1.2, 0.5
_MAX_STEP_S = 1.0  # the most time that one frame represents
_BASELINE_PERIOD_S, _BASELINE_SAMPLE_COUNT = 0.5, 60
_BORDER_PX = 4
_MAX_KEYFRAME_CHANGE = 1.0  # mean absolute difference of the thumbnail, in gray levels
# All amplitudes are in gray levels. Temperatures are scaled to give typical rooms the same detail.
_LEVELS_PER_DEGREE_C = 20.0
_MAX_NOISE = 1.5  # a stronger white spectrum is a fine texture
_MAX_STRIPE = 2.0  # of the row and column noise of a thermal sensor
_MIN_DETAIL = 0.2
# Compression artifacts have as much detail as a plain surface. They are a fault only after a detailed scene.
_MAX_ARTIFACT_DETAIL, _COLLAPSE_RATIO = 1.0, 0.15
_MIN_FINE_SHARPNESS, _MIN_MEDIUM_SHARPNESS = 0.45, 0.5  # amplitude of each band, relative to the coarse band
_MIN_BLURRED_AMPLITUDE = 0.7
_VEILED_CONTRAST_RATIO, _MIN_SCENE_CORRELATION = 0.2, 0.6
_DARK_LEVEL, _BRIGHT_LEVEL, _SATURATED_LEVEL = 30, 205, 245
_MAX_SATURATED_FRACTION = 0.75
# Each pair is a quantile, and a bound on the ratio of that quantile to the noise estimate for white noise.
_LIT_QUANTILE, _DARK_QUANTILE = (0.85, 1.0), (0.55, 0.6)

_DARK = Fault(HealthState.BLIND, "the image is dark, almost black: the lens may be covered, or the lights off")
_DAZZLED = Fault(HealthState.BLIND, "the camera is dazzled: it is blinded by glare, or overexposed")
_FOGGED = Fault(HealthState.BLIND, "the image is blurred or veiled: the lens may be fogged, dirty or out of focus")
_FEATURELESS = Fault(HealthState.BLIND, "the image is featureless: the lens may be covered or fogged")
_THERMAL_FEATURELESS = Fault(HealthState.BLIND, "the thermal image is featureless: the lens may be covered or fogged")
# Only degraded: a simulator, or a compressed stream of a still scene, also repeats itself exactly.
_FROZEN = Fault(HealthState.DEGRADED, "the image is frozen: the scene repeats, without even sensor noise")


@dataclass(frozen=True, slots=True)
class ImageStatistics:
    """Measurements of a thumbnail without its captions. Only `detail` is measured for a thermal image."""

    detail: float
    contrast: float = 0.0  # the standard deviation of the gray levels, relative to their mean
    is_dark: bool = False
    is_bright: bool = False
    is_saturated: bool = False
    is_blurred: bool = False


def crop_captions(thumbnail: np.ndarray) -> np.ndarray:
    """Return `thumbnail` without the rows that may hold captions, and without the columns at its borders."""
    margin = round(CAPTION_FRACTION * len(thumbnail))
    return thumbnail[margin:-margin, _BORDER_PX:-_BORDER_PX]


def measure_image(thumbnail: np.ndarray) -> ImageStatistics:
    """Return the statistics of `thumbnail`, which holds gray levels if its dtype is uint8, otherwise °C."""
    is_thermal = thumbnail.dtype != np.uint8
    levels = convert_to_finite(thumbnail) * _LEVELS_PER_DEGREE_C if is_thermal else thumbnail.astype(np.float32)
    fine, medium = cv2.GaussianBlur(levels, (0, 0), 0.7), cv2.GaussianBlur(levels, (0, 0), 1.4)
    residual = levels - fine
    residual, band = crop_captions(residual - cv2.GaussianBlur(residual, (0, 0), 1.0)), crop_captions(fine - medium)
    if is_thermal:
        return ImageStatistics(_measure_detail(_remove_stripes(band), _remove_stripes(residual), *_LIT_QUANTILE))
    interior, coarse = crop_captions(thumbnail), cv2.GaussianBlur(levels, (0, 0), 2.8)
    brightness = _compute_quantile(interior, 0.5)
    fine_amplitude, medium_amplitude, coarse_amplitude, total_amplitude = (
        cv2.meanStdDev(image)[1].item()
        for image in (crop_captions(levels - fine), band, crop_captions(medium - coarse), interior)
    )
    is_dark = brightness < _DARK_LEVEL
    is_soft = (
        fine_amplitude < _MIN_FINE_SHARPNESS * coarse_amplitude
        or medium_amplitude < _MIN_MEDIUM_SHARPNESS * coarse_amplitude
    )
    return ImageStatistics(
        _measure_detail(band, residual, *(_DARK_QUANTILE if is_dark else _LIT_QUANTILE)),
        contrast=total_amplitude / (cv2.mean(interior)[0] + 1),
        is_dark=is_dark,
        is_bright=brightness > _BRIGHT_LEVEL,
        is_saturated=_compute_quantile(interior, 1 - _MAX_SATURATED_FRACTION) > _SATURATED_LEVEL,
        is_blurred=is_soft and coarse_amplitude > _MIN_BLURRED_AMPLITUDE,
    )


class ImageHealthMonitor:
    """Reports a camera whose image has been unusable for 1.2 s, until it has been usable for 0.5 s.

    `statistics` and `is_obscured` describe the latest thumbnail alone. `baseline` has the median detail and contrast
    of the last 30 s in which the camera was not obscured.
    """

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self.statistics = self.baseline = ImageStatistics(0.0)
        self.is_obscured = False
        self._clear_thumbnail: np.ndarray | None = None
        self._history: deque[ImageStatistics] = deque(maxlen=_BASELINE_SAMPLE_COUNT)
        self._previous_thumbnail: np.ndarray | None = None
        self._last_frame_s = math.inf
        self._last_sample_s = -math.inf
        self._faulty_s = self._usable_s = self._other_cause_s = 0.0

    def update(
        self, thumbnail: np.ndarray, time_s: float, *, shows_fire: bool = False, is_frozen: bool = False
    ) -> Fault | None:
        """Add `thumbnail` and return `fault`. It has `THUMBNAIL_SIZE`, and gray levels if uint8, otherwise °C.

        `shows_fire` means that the frame has a flickering flame or a hotspot, which proves that the lens is not
        covered. `is_frozen` means that the frame repeats the previous one.
        """
        self.statistics = measure_image(thumbnail)
        cause = self._find_obstruction(thumbnail, shows_fire=shows_fire)
        self.is_obscured = cause is not None
        if not self.is_obscured and abs(time_s - self._last_sample_s) >= _BASELINE_PERIOD_S:
            self._last_sample_s = time_s
            self._update_baseline(thumbnail)
        elapsed_s, self._last_frame_s = min(max(time_s - self._last_frame_s, 0.0), _MAX_STEP_S), time_s
        previous, self._previous_thumbnail = self._previous_thumbnail, thumbnail
        if (
            not (cause or is_frozen or previous is None)
            and cv2.absdiff(previous, thumbnail).mean() > _MAX_KEYFRAME_CHANGE
        ):
            self._faulty_s = 0.0  # a slow camera's frames may be repeated, but each shows new content
        self._debounce_fault(cause or (_FROZEN if is_frozen else None), elapsed_s)
        return self.fault

    def matches_clear_view(self, thumbnail: np.ndarray) -> bool:
        """Return whether `thumbnail` shows the latest view that had its full contrast, however faint or blurred."""
        if self._clear_thumbnail is None:
            return False
        images = (crop_captions(image).astype(np.float32) for image in (thumbnail, self._clear_thumbnail))
        return cv2.matchTemplate(next(images), next(images), cv2.TM_CCOEFF_NORMED).item() > _MIN_SCENE_CORRELATION

    def _update_baseline(self, thumbnail: np.ndarray) -> None:
        self._history.append(self.statistics)
        self.baseline = ImageStatistics(
            statistics.median(sample.detail for sample in self._history),
            statistics.median(sample.contrast for sample in self._history),
        )
        if self.statistics.contrast >= self.baseline.contrast / 2:
            self._clear_thumbnail = thumbnail

    def _find_obstruction(self, thumbnail: np.ndarray, *, shows_fire: bool) -> Fault | None:
        image = self.statistics
        if image.is_saturated:
            return _DAZZLED
        if image.is_blurred and not (image.is_dark and shows_fire):
            return _select_exposure_fault(image) or _FOGGED
        if (
            image.contrast < _VEILED_CONTRAST_RATIO * self.baseline.contrast
            and not image.is_dark
            and image.detail > _MAX_ARTIFACT_DETAIL
            and self.matches_clear_view(thumbnail)
        ):
            return _DAZZLED if image.is_bright else _FOGGED
        min_detail = min(max(_COLLAPSE_RATIO * self.baseline.detail, _MIN_DETAIL), _MAX_ARTIFACT_DETAIL)
        if image.detail >= min_detail * (1.3 if self.is_obscured else 1.0) or shows_fire:
            return None
        if thumbnail.dtype != np.uint8:
            return _THERMAL_FEATURELESS
        return _select_exposure_fault(image) or _FEATURELESS

    def _debounce_fault(self, cause: Fault | None, elapsed_s: float) -> None:
        if cause is None:
            # One usable frame, such as a keyframe of a frozen stream, does not restart the delay.
            self._usable_s += elapsed_s
            self._faulty_s = max(self._faulty_s - elapsed_s, 0.0)
            if self._usable_s >= _RECOVERY_DELAY_S:
                self.fault, self._faulty_s = None, 0.0
            return
        self._usable_s = 0.0
        self._faulty_s += elapsed_s
        self._other_cause_s = 0.0 if cause == self.fault else self._other_cause_s + elapsed_s
        if self._other_cause_s >= _RECOVERY_DELAY_S and (self.fault or self._faulty_s >= _FAULT_DELAY_S):
            self.fault, self._other_cause_s = cause, 0.0


def _select_exposure_fault(image: ImageStatistics) -> Fault | None:
    """Return the fault for an `image` without detail that is dark or bright, or None at a normal exposure."""
    if image.is_dark:
        return _DARK
    return _DAZZLED if image.is_bright else None


def _measure_detail(band: np.ndarray, residual: np.ndarray, quantile: float, noise_gain: float) -> float:
    """Return the `quantile` of the amplitude of `band`, less the part that the noise in `residual` explains."""
    noise = noise_gain * min(_compute_quantile(np.abs(residual), 0.5), _MAX_NOISE)
    amplitude = _compute_quantile(np.abs(band - _compute_quantile(band, 0.5)), quantile)
    return math.sqrt(max(amplitude**2 - noise**2, 0.0))


def _remove_stripes(band: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        band = band - cv2.reduce(band, axis, cv2.REDUCE_AVG).clip(-_MAX_STRIPE, _MAX_STRIPE)
    return band


def _compute_quantile(values: np.ndarray, quantile: float) -> float:
    index = int(quantile * values.size)  # `np.quantile` takes several times as long
    return float(np.partition(values, index, axis=None)[index])
