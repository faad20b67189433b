"""Billboard sprites: upright images in the world that always face the camera."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fire_common.geometry.rig import CameraView

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Sprite:
    """An image with per-pixel opacity, positioned in the world."""

    values: np.ndarray  # 8-bit BGR, or float32 °C
    opacity: np.ndarray  # float32, 0 to 1
    base: Point  # the middle of its lower edge
    height_m: float

    def draw(self, image: np.ndarray, view: CameraView) -> None:
        """Alpha-blend the sprite into `image` in place, as projected by `view`."""
        rows, columns = self.opacity.shape
        center = np.add(self.base, (0, 0, self.height_m / 2))
        box = view.project_sphere(center, self.height_m / 2)
        if box is None or box[3] - box[1] > 20 * len(image):
            return
        scale = (box[3] - box[1]) / rows
        left, top = (box[0] + box[2] - columns * scale) / 2, box[1]
        x1, y1 = max(math.floor(left), 0), max(math.floor(top), 0)
        target = image[y1 : max(math.ceil(box[3]), 0), x1 : max(math.ceil(left + columns * scale), 0)]
        if not target.size:
            return
        matrix, size = np.array([[scale, 0, left - x1], [0, scale, top - y1]]), target.shape[1::-1]
        values = cv2.warpAffine(self.values, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        opacity = cv2.warpAffine(self.opacity, matrix, size)
        target[:] = cv2.blendLinear(values, target, opacity, 1 - opacity)


class SceneObject:
    """Base class of the objects in a scene. By default an object is invisible to both cameras."""

    def get_color_sprites(self, time_s: float) -> list[Sprite]:
        """Return the 8-bit BGR sprites at `time_s`, in drawing order."""
        return []

    def get_thermal_sprites(self, time_s: float) -> list[Sprite]:
        """Return the float32 °C sprites at `time_s`, in drawing order."""
        return []


def create_glow(base: Point, height_m: float, value: float | tuple[int, int, int], strength: float = 1.0) -> Sprite:
    """Return a soft disk of the color or temperature `value`, centered on `base`, with opacity scaled by `strength`."""
    values = np.full((32, 32, 3), value, np.uint8) if isinstance(value, tuple) else np.full((32, 32), value, np.float32)
    return Sprite(
        values, np.minimum(_RADIAL_FALLOFF * strength, 1), (base[0], base[1], base[2] - height_m / 2), height_m
    )


_RADIAL_FALLOFF = (np.clip(1 - np.hypot(*np.mgrid[-1:1:32j, -1:1:32j]) ** 2, 0, 1) ** 2).astype(np.float32)
