"""Hard viewing conditions: no color, overexposure, unusual flame colors, motion blur and a smoke-filled view."""

import cv2
import numpy as np

from fire_training.augment.photometric import INTENSITIES, apply_curves
from fire_training.augment.settings import AugmentationSettings

_WARM_MAX_HUE, _RED_MIN_HUE = 35, 172  # of OpenCV's 180
_MIN_FLAME_VALUE = 150


def apply_viewing_condition(image: np.ndarray, settings: AugmentationSettings, rng: np.random.Generator) -> np.ndarray:
    """Return `image` with at most one change of color, and possibly motion blur, by the chances in `settings`."""
    color_changes = (
        (settings.grayscale, convert_to_grayscale),
        (settings.infrared, add_infrared_tint),
        (settings.overexpose, overexpose_image),
        (settings.blue_flames, shift_hue_to_blue),
        (settings.white_flames, whiten_flames),
    )
    draw = rng.random()
    for probability, change_color in color_changes:
        if (draw := draw - probability) < 0:
            image = change_color(image, rng)
            break
    if rng.random() < settings.motion_blur:
        image = cv2.blur(image, (2 * int(rng.integers(1, 7)) + 1, 1))
    return image


def convert_to_grayscale(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` in gray, with a random spectral response."""
    return cv2.transform(image, np.tile(rng.dirichlet((2, 6, 4)), (3, 1)))


def add_infrared_tint(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` in gray with the magenta tint of a camera without an infrared filter."""
    gains = 1 + rng.uniform(0.4, 1.2) * np.array([0.15, -0.2, 0.15])
    return apply_curves(convert_to_grayscale(image, rng), INTENSITIES[:, None] * gains)


def overexpose_image(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` up to 3.5 times as bright."""
    return cv2.convertScaleAbs(image, alpha=rng.uniform(1.5, 3.5))


def shift_hue_to_blue(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` with its hue rotated by about 180°."""
    curves = np.stack([(INTENSITIES + rng.integers(80, 111)) % 180, INTENSITIES, INTENSITIES], 1)
    return cv2.cvtColor(apply_curves(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), curves), cv2.COLOR_HSV2BGR)


def whiten_flames(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` with its bright warm pixels desaturated."""
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    hue, saturation, value = np.moveaxis(hsv, 2, 0)
    is_flame_color = ((hue < _WARM_MAX_HUE) | (hue > _RED_MIN_HUE)) & (value > _MIN_FLAME_VALUE)
    saturation[is_flame_color] //= int(rng.integers(3, 12))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)


def fill_with_smoke(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` behind billowing gray smoke that covers all of it."""
    size = image.shape[1], image.shape[0]
    texture = sum(
        cv2.resize(rng.standard_normal((cells, cells), np.float32), size, interpolation=cv2.INTER_CUBIC) * 4 / cells
        for cells in (4, 8, 16, 32)
    )
    billows = np.asarray(texture)[..., None]
    opacity = np.clip(rng.uniform(0.75, 0.95) + 0.08 * billows, 0.5, 1)
    smoke = rng.uniform(60, 200) + rng.uniform(8, 22) * billows
    return np.asarray(np.clip(image * (1 - opacity) + smoke * opacity, 0, 255), np.uint8)
