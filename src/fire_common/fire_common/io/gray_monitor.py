"""Detects a color camera that delivers only gray images."""

import cv2
import numpy as np

from fire_common.io.lazy_image import ColorImage, resize_image

_SAMPLE_SIZE = (64, 48)
_MAX_CHANNEL_DIFFERENCE = 3  # from rounding and compression


class GrayMonitor:
    """Counts the gray frames of one camera. It costs nothing after the first frame with color."""

    def __init__(self) -> None:
        self._gray_count = 0
        self._has_color = False

    def add_frame(self, bgr: ColorImage) -> None:
        """Record whether the frame `bgr` has color."""
        if not self._has_color:
            samples = resize_image(bgr, _SAMPLE_SIZE, cv2.INTER_NEAREST)
            self._has_color = bool(np.ptp(samples, axis=2).max() > _MAX_CHANNEL_DIFFERENCE)
            self._gray_count += 1

    def get_warning(self, source: str, min_frame_count: int = 1) -> str | None:
        """Return a warning about `source` if all its frames, at least `min_frame_count`, were gray; otherwise None."""
        if self._has_color or self._gray_count < min_frame_count:
            return None
        return f"{source} holds only grey (monochrome) images, in which flames are harder to detect"
