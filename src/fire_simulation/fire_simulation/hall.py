"""The background of every scene: a square hall around the origin, viewed by a level camera."""

from functools import lru_cache

import cv2
import numpy as np

from fire_common.geometry.rig import CameraView
from fire_simulation.noise import generate_turbulence, sample_texture

HALF_SIDE_M = 7.0
_PX_PER_M = 64
_SIDE_PX = round(2 * HALF_SIDE_M * _PX_PER_M)
_WALL_HEIGHT_PX = 8 * _PX_PER_M
_MIN_TEMPERATURE_C = 17.0


@lru_cache(maxsize=1)
def render_color_texture(seed: int) -> np.ndarray:
    """Return the BGR texture atlas for `seed`: the four walls side by side, and the floor below the first."""
    texture = np.empty((_WALL_HEIGHT_PX + _SIDE_PX, 4 * _SIDE_PX, 3), np.uint8)
    _paint_walls(texture[:_WALL_HEIGHT_PX], np.random.default_rng(seed))
    _paint_floor(texture[_WALL_HEIGHT_PX:])
    gain_texture = cv2.convertScaleAbs(
        sample_texture(generate_turbulence(seed + 4, 40, 0.9), texture.shape), alpha=8, beta=128
    )
    return cv2.GaussianBlur(cv2.multiply(texture, cv2.merge([gain_texture] * 3), scale=1 / 128), (3, 3), 0)


def render_thermal_texture(seed: int) -> np.ndarray:
    """Return the texture atlas for `seed` in °C. Each material has a slightly different temperature."""
    return _MIN_TEMPERATURE_C + cv2.cvtColor(render_color_texture(seed), cv2.COLOR_BGR2GRAY).astype(np.float32) / 20


def render_view(texture: np.ndarray, view: CameraView) -> np.ndarray:
    """Return the image of the hall with `texture` from `view`, by casting one ray per pixel.

    For a level camera, the wall depth depends only on the column and the floor depth only on the row.
    """
    camera, (x, y, z) = view.camera, view.origin.tolist()
    ray_x = (np.arange(camera.size[0]) - camera.cx) / camera.fx
    ray_y = ((np.arange(camera.size[1]) - camera.cy) / camera.fy).astype(np.float32)[:, None]
    dx, dy = (view.pose[:2, :1] * ray_x + view.pose[:2, 2:3] + 1e-9).astype(np.float32)
    x_wall_depth, y_wall_depth = (np.copysign(HALF_SIDE_M, dx) - x) / dx, (np.copysign(HALF_SIDE_M, dy) - y) / dy
    wall_depth, floor_depth = np.minimum(x_wall_depth, y_wall_depth), z / np.maximum(ray_y, 1e-6)
    perimeter_m = np.where(
        x_wall_depth < y_wall_depth,
        HALF_SIDE_M * (3 - 2 * np.sign(dx)) - np.sign(dx) * (y + dy * wall_depth),
        HALF_SIDE_M * (5 + 2 * np.sign(dy)) + np.sign(dy) * (x + dx * wall_depth),
    )
    on_floor = floor_depth < wall_depth
    columns = np.where(on_floor, dx * floor_depth + (x + HALF_SIDE_M), perimeter_m) * _PX_PER_M
    rows = (
        np.where(on_floor, dy * floor_depth + (y + HALF_SIDE_M), ray_y * wall_depth - z) * _PX_PER_M + _WALL_HEIGHT_PX
    )
    return cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _paint_walls(walls: np.ndarray, rng: np.random.Generator) -> None:
    walls[:] = (52, 54, 56)
    for row, top in enumerate(range(0, _WALL_HEIGHT_PX, 16)):
        for left in range(-16 * (row % 2), walls.shape[1], 32):
            walls[top + 1 : top + 16, max(left + 1, 0) : left + 32] = np.array((74, 78, 80)) + rng.integers(-7, 8)
    left = int(rng.integers(20, 60))
    while left < walls.shape[1] - 150:
        paint_fixture = _paint_shelves if rng.random() < 0.6 else _paint_door
        paint_fixture(walls[-150:, left : left + 110], rng)
        left += int(rng.integers(150, 230))
    walls[-262:-256] = (105, 108, 108)  # a horizontal pipe


def _paint_shelves(area: np.ndarray, rng: np.random.Generator) -> None:
    area[:] //= 2
    for shelf_row in (46, 96, 146):
        for left in range(6, 90, 26):
            parcel_color = rng.choice(((70, 96, 118), (112, 88, 60), (120, 124, 124), (64, 88, 66)))
            area[shelf_row - rng.integers(16, 38) : shelf_row, left : left + rng.integers(16, 25)] = parcel_color
        area[shelf_row : shelf_row + 4] = (120, 84, 48)
    area[:, :4] = area[:, -4:] = (120, 84, 48)


def _paint_door(area: np.ndarray, rng: np.random.Generator) -> None:
    area[12:, 16:90] = (38, 38, 38)
    area[16:, 20:86] = rng.choice(((92, 72, 52), (66, 84, 62), (96, 98, 98)))
    area[30:62, 36:70] = (134, 124, 112)
    area[84:88, 72:82] = (170, 170, 170)


def _paint_floor(floor: np.ndarray) -> None:
    floor[:] = (88, 93, 95)
    for joint_px in range(_PX_PER_M, _SIDE_PX, 2 * _PX_PER_M):
        floor[joint_px : joint_px + 2] = floor[:, joint_px : joint_px + 2] = (62, 65, 66)
