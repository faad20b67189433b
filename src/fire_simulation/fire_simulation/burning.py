"""Flame and smoke: turbulence that scrolls upward through a fixed outline."""

from dataclasses import dataclass

import cv2
import numpy as np

from fire_simulation.noise import generate_turbulence, sample_texture
from fire_simulation.sprites import Point, SceneObject, Sprite, create_glow

_FLAME_Y, _FLAME_X = np.mgrid[1:-0.06:144j, -1:1:128j].astype(np.float32)
_SMOKE_Y, _SMOKE_X = np.mgrid[1:0:144j, -1:1:144j].astype(np.float32)
# From a flame's thin edge to its overexposed core.
_PALETTE_STOPS = (0, 25, 70, 125, 185, 255)
_PALETTE_BGR = ((15, 20, 30, 65, 150, 235), (45, 80, 140, 200, 240, 253), (150, 220, 250, 255, 255, 255))
_PALETTE_CHANNELS = [np.interp(range(256), _PALETTE_STOPS, channel) for channel in _PALETTE_BGR]
_PALETTE = np.stack(_PALETTE_CHANNELS, -1).astype(np.uint8).reshape(256, 1, 3)


@dataclass(frozen=True)
class Flame(SceneObject):
    """A flickering flame at `base` that ignites at `start_s`."""

    base: Point
    start_s: float
    height_m: float = 1.3
    growth_s: float = 0.0  # time to grow from half of height_m to all of it
    peak_c: float = 520.0
    seed: int = 0

    def get_color_sprites(self, time_s: float) -> list[Sprite]:
        if time_s < self.start_s:
            return []
        brightness, height_m = self._compute_brightness(time_s), self._compute_height_m(time_s)
        values = cv2.applyColorMap(cv2.convertScaleAbs(brightness, alpha=255), _PALETTE)
        x, y, z = self.base
        glow = create_glow((x, y, z + 0.25 * height_m), 1.5 * height_m, (30, 100, 230), 0.2 + float(brightness.mean()))
        return [glow, Sprite(values, np.minimum(brightness * 6, 1), self._compute_sprite_base(height_m), height_m)]

    def get_thermal_sprites(self, time_s: float) -> list[Sprite]:
        if time_s < self.start_s:
            return []
        brightness, height_m = self._compute_brightness(time_s), self._compute_height_m(time_s)
        values = self.peak_c * (0.35 + 0.65 * brightness)
        return [Sprite(values, np.minimum(brightness * 4, 1), self._compute_sprite_base(height_m), height_m)]

    def _compute_sprite_base(self, height_m: float) -> Point:
        return self.base[0], self.base[1], self.base[2] - 0.06 * height_m

    def _compute_height_m(self, time_s: float) -> float:
        growth_fraction = min((time_s - self.start_s) / self.growth_s, 1) if self.growth_s else 1
        return self.height_m * (1 + growth_fraction) / 2

    def _compute_brightness(self, time_s: float) -> np.ndarray:
        grid_y, shape = _FLAME_Y, _FLAME_Y.shape
        sway_noise = sample_texture(generate_turbulence(self.seed, 26), shape, 31 * time_s, 130 * time_s, 1.3)
        detail_noise = sample_texture(generate_turbulence(self.seed + 1, 15, 1.3), shape, -9 * time_s, 75 * time_s, 2.6)
        grid_x = _FLAME_X + sway_noise * (0.03 + 0.16 * grid_y)
        envelope = 0.95 - 1.25 * grid_y - 2.1 * grid_x * grid_x + detail_noise * (0.13 + 0.17 * grid_y)
        base_fade = np.clip((grid_y + 0.03 + 0.015 * detail_noise) * 14, 0, 1)
        return np.clip(envelope * base_fade * np.minimum((1 - grid_y) * 8, 1), 0, 1)


@dataclass(frozen=True)
class Smoke(SceneObject):
    """A plume. Long-wave infrared passes through it."""

    base: Point
    start_s: float
    height_m: float = 2.4
    gray_level: float = 175.0
    seed: int = 0

    def get_color_sprites(self, time_s: float) -> list[Sprite]:
        if time_s < self.start_s:
            return []
        grid_y, shape = _SMOKE_Y, _SMOKE_Y.shape
        tile = generate_turbulence(self.seed + 2, 24, 1.0)
        density_noise, shifted_noise = (
            sample_texture(tile, shape, offset_px - 5 * time_s, offset_px + 30 * time_s) for offset_px in (0, 3)
        )
        drift_noise = sample_texture(generate_turbulence(self.seed + 3, 50), shape, 3 * time_s, 22 * time_s)
        grid_x = (_SMOKE_X - 0.22 * grid_y * grid_y + 0.09 * drift_noise * grid_y) / (0.22 + 0.5 * grid_y)
        front_height = 0.45 + 0.5 * (time_s - self.start_s)
        density = (1 - grid_x * grid_x + 0.2 * density_noise) * np.clip(
            (min(front_height, 1) - grid_y + 0.04 * density_noise) * 4, 0, 1
        )
        opacity = np.clip(density * 0.95, 0, 0.94) * np.clip(np.minimum(grid_y * 20, (1 - grid_y) * 10), 0, 1)
        gray_levels = cv2.convertScaleAbs(
            self.gray_level * (1 + 0.03 * density_noise + 0.06 * (shifted_noise - density_noise))
        )
        return [Sprite(cv2.cvtColor(gray_levels, cv2.COLOR_GRAY2BGR), opacity, self.base, self.height_m)]


@dataclass(frozen=True)
class Embers(SceneObject):
    """Fuel that heats up from `start_s` and is invisible to the color camera."""

    base: Point
    start_s: float
    rise_c_per_s: float = 6.0

    def get_thermal_sprites(self, time_s: float) -> list[Sprite]:
        age_s = min(time_s - self.start_s, 30)
        return [create_glow(self.base, 0.45 + 0.01 * age_s, 60 + self.rise_c_per_s * age_s, 1.5)] if age_s >= 0 else []
