"""Random changes of colour and image quality."""

import cv2
import numpy as np

INTENSITIES = np.arange(256, dtype=np.float32)


def apply_curves(image: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Return `image` with each channel mapped through its column of the (256, 3) lookup table `curves`."""
    return cv2.LUT(image, curves.clip(0, 255).astype(np.uint8).reshape(256, 1, 3))


def jitter_hsv(image: np.ndarray, hue: float, saturation: float, value: float, rng: np.random.Generator) -> np.ndarray:
    """Return `image` with random relative changes of at most `hue`, `saturation` and `value`."""
    hue_delta, saturation_delta, value_delta = rng.uniform(-1, 1, 3) * (hue, saturation, value)
    if rng.random() < 0.5:
        value_curve = INTENSITIES * (1 + value_delta)
    else:  # a gamma curve keeps a flame's core white, as a camera would
        value_curve = 255 * (INTENSITIES / 255) ** np.exp(-value_delta)
    hue_curve = np.round(INTENSITIES + 180 * hue_delta) % 180
    curves = np.stack([hue_curve, INTENSITIES * (1 + saturation_delta), value_curve], 1)
    return cv2.cvtColor(apply_curves(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), curves), cv2.COLOR_HSV2BGR)


def degrade_image(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` with the defects of cheap video: low resolution, blur, sensor noise and compression."""
    scale = rng.uniform(0.45, 1)
    degraded = cv2.resize(image, None, fx=scale, fy=scale)
    blur_variant = rng.random()
    if blur_variant < 0.3:
        degraded = cv2.GaussianBlur(degraded, (0, 0), rng.uniform(0.4, 1.0))
    elif blur_variant < 0.45:
        degraded = cv2.blur(degraded, (int(rng.choice([3, 5])), 1))
    if rng.random() < 0.3:
        noise = rng.integers(0, 256, degraded.shape, np.uint8)
        noise_gain = rng.uniform(0.02, 0.1)
        degraded = cv2.addWeighted(degraded, 1, noise, noise_gain, -128 * noise_gain)
    _, jpeg = cv2.imencode(".jpg", degraded, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 85))])
    return cv2.resize(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), image.shape[1::-1])
