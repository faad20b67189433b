"""Synthetic faults of a color camera, for tests and benchmarks.

Each function takes a one-channel image, the seconds since the fault began, and a random generator.
"""

from collections.abc import Callable

import cv2
import numpy as np

ImageFault = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]


def apply_lens(levels: np.ndarray, rng: np.random.Generator, vignetting: float = 0.2, noise: float = 2.0) -> np.ndarray:
    """Return `levels` as an 8-bit image with sensor `noise`, and corners that are darker by `vignetting`."""
    y, x = np.ogrid[-1 : 1 : levels.shape[0] * 1j, -1 : 1 : levels.shape[1] * 1j]  # type: ignore[misc]
    gain = 1 - vignetting * (x * x + y * y) / 2
    return (levels * gain + noise * rng.standard_normal(levels.shape, np.float32)).clip(0, 255).astype(np.uint8)


def draw_text(image: np.ndarray, text: str, y_fraction: float = 0.07) -> np.ndarray:
    """Return `image` with white `text` whose baseline is at `y_fraction` of its height."""
    height, width = image.shape[:2]
    origin = width // 20, round(y_fraction * height)
    return cv2.putText(image.copy(), text, origin, cv2.FONT_HERSHEY_SIMPLEX, width / 700, (255,) * 3, 1 + width // 400)


def cover_lens(gray: np.ndarray, time_s: float, rng: np.random.Generator) -> np.ndarray:
    """Return a gray image with vignetting."""
    return apply_lens(np.full(gray.shape, 110.0), rng)


def dazzle_lens(gray: np.ndarray, time_s: float, rng: np.random.Generator) -> np.ndarray:
    """Return a white image with vignetting."""
    return apply_lens(np.full(gray.shape, 255.0), rng)


def fog_lens(gray: np.ndarray, time_s: float, rng: np.random.Generator) -> np.ndarray:
    """Return `gray` blurred and veiled."""
    thumbnail = cv2.resize(gray, (64, 48), interpolation=cv2.INTER_AREA).astype(np.float32)
    return apply_lens(0.5 * cv2.resize(cv2.GaussianBlur(thumbnail, (0, 0), 2.5), gray.shape[::-1]) + 90, rng, 0.1)


def darken_with_led(gray: np.ndarray, time_s: float, rng: np.random.Generator) -> np.ndarray:
    """Return a black, noisy image with one bright LED."""
    height, width = gray.shape
    image = apply_lens(np.full(gray.shape, 8.0), rng, noise=4.0)
    return cv2.circle(image, (2 * width // 3, height // 2), width // 60, (255,), -1)


def darken_with_caption(gray: np.ndarray, time_s: float, rng: np.random.Generator) -> np.ndarray:
    """Return a black image with a caption across its middle."""
    return draw_text(apply_lens(np.full(gray.shape, 4.0), rng), "CAMERA 3 LOADING BAY NORTH", 0.5)


def fill_with_smoke(
    gray: np.ndarray, time_s: float, rng: np.random.Generator, fill_s: float = 2.0, level: float = 150.0
) -> np.ndarray:
    """Return `gray` behind rising smoke of gray `level`, which is opaque after `fill_s`."""
    noise = cv2.GaussianBlur(np.random.default_rng(1).standard_normal((96, 64), np.float32), (0, 0), 6)
    noise = np.vstack([noise, noise[::-1]]) / noise.std()
    smoke_texture = cv2.resize(np.roll(noise, -round(10 * time_s), axis=0)[:48], gray.shape[::-1])
    opacity = min(time_s / fill_s, 1.0)
    return apply_lens((1 - opacity) * gray + opacity * level * (1 + 0.06 * smoke_texture), rng, 0.1)


# Each name maps to the fault and to a word that its report must contain.
IMAGE_FAULTS: dict[str, tuple[ImageFault, str]] = {
    "covered": (cover_lens, "covered"),
    "dazzled": (dazzle_lens, "dazzled"),
    "fogged": (fog_lens, "fogged"),
    "dark with an LED": (darken_with_led, "dark"),
    "dark with a caption": (darken_with_caption, "dark"),
    "filled with smoke": (fill_with_smoke, "smoke"),
}
