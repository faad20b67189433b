"""Detects a view that fills with smoke, in which the model finds no plume to put a box around."""

import math

import cv2
import numpy as np

from fire_common.image_health import ImageHealthMonitor, ImageStatistics, crop_captions

_PERIOD_S = 0.18
_BLOCK_GRID_SIZE = (7, 6)
_MIN_BLOCK_CONTRAST, _MIN_BLOCK_COUNT = 2.0, 8
_MIN_STEP_TRANSMISSION = 0.7  # a sudden cover is one step, which stays above `_MAX_TRANSMISSION`
_MAX_TRANSMISSION = 0.3
_TRANSMISSION_TIME_CONSTANT_S = 60.0  # weather and dirt change more slowly than this
_MIN_BASELINE_DETAIL = 1.5
_LOST_DETAIL_RATIO, _LOST_CONTRAST_RATIO, _MAX_SMOKE_CONTRAST = 0.6, 0.5, 0.18
_RECOVERY_MARGIN = 1.3
_MIN_BILLOW_LEVELS = 0.35  # change of the block means in one step
_MIN_BILLOWING_S = 1.0
_DETECTION_HOLD_S = 3.0


class SmokeFillDetector:
    """Decides whether a scene has lost its detail in the way that it does behind smoke.

    `is_filled` is set if the contrast faded gradually across the view without the light dimming, or if the view has
    kept billowing since flame or smoke was detected. A cover is sudden or opaque, and a fogged lens blurs a scene that
    remains. `is_lost_after_detection` is set for any loss of the scene that follows a detection.
    """

    def __init__(self) -> None:
        self.is_filled = self.is_lost_after_detection = False
        self._previous: tuple[float, np.ndarray, np.ndarray] | None = None  # time, block means, block contrasts
        self._baseline = ImageStatistics(0.0)
        self._log_transmission = self._billowing_s = 0.0
        self._last_detection_s = self._last_clear_s = -math.inf

    def update(self, thumbnail: np.ndarray, health: ImageHealthMonitor, time_s: float, *, has_detection: bool) -> None:
        """Add the gray `thumbnail`, which `health` has already measured."""
        if has_detection:
            self._last_detection_s = time_s
        if self._previous and 0 <= time_s - self._previous[0] < _PERIOD_S:
            return
        means, contrasts = _measure_blocks(thumbnail)
        if self._previous:
            self._measure_step(means, contrasts, abs(time_s - self._previous[0]))
        self._previous = time_s, means, contrasts
        image, was_lost = health.statistics, self.is_filled or self.is_lost_after_detection
        if not was_lost:
            self._baseline = health.baseline
        if not self._is_scene_lost(image, _RECOVERY_MARGIN if was_lost else 1.0):
            if was_lost:
                self._log_transmission = 0.0
            self.is_filled = self.is_lost_after_detection = False
            self._last_clear_s, self._billowing_s = time_s, 0.0
        elif not (self.is_filled or image.is_dark or image.is_bright):
            self.is_lost_after_detection = self._last_detection_s > self._last_clear_s - _DETECTION_HOLD_S
            has_faded = self._log_transmission < math.log(_MAX_TRANSMISSION)
            is_billowing = self.is_lost_after_detection and self._billowing_s >= _MIN_BILLOWING_S
            is_fogged = image.is_blurred and health.matches_clear_view(thumbnail)
            self.is_filled = (has_faded or is_billowing) and not is_fogged

    def _is_scene_lost(self, image: ImageStatistics, margin: float) -> bool:
        """Return whether `image` has little of the baseline's detail and contrast. `margin` scales the limits."""
        max_detail = _LOST_DETAIL_RATIO * self._baseline.detail
        max_contrast = min(_LOST_CONTRAST_RATIO * self._baseline.contrast, _MAX_SMOKE_CONTRAST)
        has_low_detail = image.detail < margin * max_detail
        has_low_contrast = image.contrast < margin * max_contrast or image.detail < max_detail / 3
        return self._baseline.detail >= _MIN_BASELINE_DETAIL and has_low_detail and has_low_contrast

    def _measure_step(self, means: np.ndarray, contrasts: np.ndarray, elapsed_s: float) -> None:
        assert self._previous is not None
        _, previous_means, previous_contrasts = self._previous
        gain = float((means.mean() + 1) / (previous_means.mean() + 1))
        self._log_transmission *= math.exp(-elapsed_s / _TRANSMISSION_TIME_CONSTANT_S)
        is_textured = previous_contrasts + contrasts > 2 * _MIN_BLOCK_CONTRAST
        if np.count_nonzero(is_textured) >= _MIN_BLOCK_COUNT:
            # The median ignores the blocks that a turning camera or the edge of a cover changes.
            step = float(np.median(contrasts[is_textured] / (previous_contrasts[is_textured] + 1e-3))) / gain
            self._log_transmission = min(self._log_transmission + math.log(max(step, _MIN_STEP_TRANSMISSION)), 0.0)
        is_billowing = np.median(np.abs(means - gain * previous_means)) > _MIN_BILLOW_LEVELS
        step_s = min(elapsed_s, _MIN_BILLOWING_S / 2)
        self._billowing_s = max(self._billowing_s + (step_s if is_billowing else -step_s), 0.0)


def _measure_blocks(thumbnail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of each block of `thumbnail`."""
    levels = crop_captions(thumbnail).astype(np.float32)
    means, squares = (
        cv2.resize(image, _BLOCK_GRID_SIZE, interpolation=cv2.INTER_AREA) for image in (levels, levels**2)
    )
    return means, np.sqrt((squares - means**2).clip(0))
