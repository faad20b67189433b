"""An in-memory cache of decoded training images."""

from pathlib import Path

import cv2
import numpy as np

from fire_common.io.files import read_image


class ImageCache:
    """Caches images until `capacity_gb` is used. Access is random, so eviction would not raise the hit rate."""

    def __init__(self, max_side_px: int, capacity_gb: float) -> None:
        self._max_side_px = max_side_px
        self._free_bytes = capacity_gb * 1e9
        self._images: dict[Path, np.ndarray] = {}

    def get_image(self, path: Path) -> np.ndarray:
        """Return the image at `path`, downscaled to `max_side_px`. The array is shared: do not modify it."""
        if (image := self._images.get(path)) is not None:
            return image
        image = read_image(path)
        scale = self._max_side_px / max(image.shape[:2])
        if scale < 1:
            size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        if image.nbytes <= self._free_bytes:
            self._free_bytes -= image.nbytes
            self._images[path] = image
        return image
