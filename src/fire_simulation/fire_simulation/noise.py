"""Tileable random textures, which can scroll indefinitely."""

from functools import lru_cache

import cv2
import numpy as np

TILE_SIZE = 256


@lru_cache(maxsize=16)
def generate_turbulence(seed: int, feature_px: float, roughness: float = 1.5) -> np.ndarray:
    """Return a tile of mean 0 and standard deviation 1, with features of about `feature_px`.

    A larger `roughness` attenuates the finer detail more.
    """
    frequency = np.hypot(np.fft.fftfreq(TILE_SIZE)[:, None], np.fft.rfftfreq(TILE_SIZE))
    white_spectrum = np.fft.rfft2(np.random.default_rng(seed).standard_normal((TILE_SIZE, TILE_SIZE)))
    tile = np.fft.irfft2(white_spectrum / (1 + (frequency * 2 * feature_px) ** 2) ** roughness)
    return ((tile - tile.mean()) / tile.std()).astype(np.float32)


def sample_texture(
    tile: np.ndarray, shape: tuple[int, ...], x: float = 0, y: float = 0, stretch: float = 1
) -> np.ndarray:
    """Return an array of `shape` from the repeated `tile`, from (`x`, `y`) and scaled vertically by `stretch`."""
    matrix = np.array([[1, 0, x % TILE_SIZE], [0, 1 / stretch, y % TILE_SIZE]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(tile, matrix, (shape[1], shape[0]), flags=flags, borderMode=cv2.BORDER_WRAP)
