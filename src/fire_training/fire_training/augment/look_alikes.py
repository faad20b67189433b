"""Synthetic hard negatives that resemble flame: lamps, a low sun, headlights, signs and warm colours."""

import cv2
import numpy as np

from fire_training.augment.light_shapes import create_light_mask
from fire_training.augment.photometric import INTENSITIES, apply_curves

# BGR gains, from sodium orange to yellow.
WARM_LIGHT_COLORS = (0.1, 0.5, 1), (0.05, 0.35, 1), (0.45, 0.75, 1), (0.08, 0.1, 1), (0.15, 0.85, 1)
WHITE_LIGHT_COLORS = (0.7, 0.85, 1), (0.7, 0.65, 1), (1, 0.97, 0.9), (1, 1, 1)
LIGHT_COLORS = np.array(WARM_LIGHT_COLORS + WHITE_LIGHT_COLORS, np.float32)
ROAD_MARKING_COLORS = ((245, 245, 245), (225, 235, 240), (70, 200, 235))


def add_road_markings(image: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a few bright parallel dashes on `image`, in place."""
    color = ROAD_MARKING_COLORS[rng.integers(len(ROAD_MARKING_COLORS))]
    angle = rng.normal(np.pi / 2, 0.5)
    for start in rng.uniform(0, image.shape[1::-1], (rng.integers(1, 6), 2)):
        end = start + rng.uniform(6, 40) * np.array([np.cos(angle), np.sin(angle)])
        thickness = int(rng.integers(1, 6))
        cv2.line(image, start.astype(int).tolist(), end.astype(int).tolist(), color, thickness, cv2.LINE_AA)


def add_light(image: np.ndarray, rng: np.random.Generator) -> None:
    """Add one light source to `image`, in place. Its core saturates towards white, as a flame's does."""
    height, width = image.shape[:2]
    side = int(min(height, width) * np.exp(rng.uniform(-1.8, 0)))
    if side < 16:
        return
    mask = create_light_mask(min(side, 112), rng)
    core = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), rng.uniform(0.4, 1.4))
    halo = cv2.GaussianBlur(cv2.resize(core, (24, 24), interpolation=cv2.INTER_AREA), (0, 0), rng.uniform(0.8, 2.5))
    window = np.hanning(len(mask)).astype(np.float32) ** 0.5
    light = core * rng.uniform(0.8, 4) + cv2.resize(halo, core.shape) * rng.uniform(0.3, 3) * window * window[:, None]
    color = LIGHT_COLORS[rng.integers(len(LIGHT_COLORS))] * rng.uniform(0.8, 1.2, 3)
    overlay = cv2.resize(cv2.merge([cv2.convertScaleAbs(light, alpha=gain) for gain in color]), (side, side))
    y, x = rng.integers(0, (height - side + 1, width - side + 1))
    region = image[y : y + side, x : x + side]
    region[:] = cv2.add(region, overlay)


def recolor_image(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` in flame colours: with all hues from red to yellow, as at night, or under warm light."""
    variant = rng.random()
    if variant < 0.3:
        hues = INTENSITIES * rng.uniform(0, 0.1) + rng.uniform(0, 12)
        curves = np.stack([hues, INTENSITIES * rng.uniform(1, 1.8), INTENSITIES * rng.uniform(1, 1.2)], 1)
        return cv2.cvtColor(apply_curves(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), curves), cv2.COLOR_HSV2BGR)
    base_gamma = rng.uniform(1.8, 4) if variant < 0.75 else 1.0
    warmth = rng.uniform(0, 1)
    gammas = base_gamma * np.array([1 + 1.2 * warmth, 1 + 0.35 * warmth, 1 - 0.15 * warmth])
    exposure = rng.choice([1.0, rng.uniform(0.3, 1)])
    return apply_curves(image, 255 * exposure * (INTENSITIES[:, None] / 255) ** gammas)


def add_look_alikes(image: np.ndarray, rng: np.random.Generator) -> None:
    """Turn the fire-free `image` into a hard negative, in place."""
    is_recolored = rng.random() < 0.55
    if is_recolored:
        image[:] = recolor_image(image, rng)
    for _ in range(rng.integers(0 if is_recolored else 1, 4)):
        add_light(image, rng)
    if rng.random() < 0.25:
        add_road_markings(image, rng)
