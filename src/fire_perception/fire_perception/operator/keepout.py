"""Rasterizes burning areas as a mask for Nav2's keep-out filter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fire_perception.operator.guidance import HazardDisc

UNKNOWN, OCCUPIED = -1, 100  # Nav2 skips unknown cells; a free one would overwrite the costmap's unknown space
_TOLERANCE_M = 0.15  # a disc may move or grow by this much before the mask is drawn again
_RESOLUTION_M = 0.05
_MAX_SIDE_CELLS = 2000


class GridGeometry(NamedTuple):
    """The corner of cell (0, 0) in the world frame, the cell size and the cell counts of a grid."""

    origin_x: float
    origin_y: float
    resolution_m: float
    width: int
    height: int


def is_mask_current(drawn_discs: Sequence[HazardDisc], discs: Sequence[HazardDisc]) -> bool:
    """Return whether a mask of `drawn_discs` is still valid for `discs`."""
    return len(drawn_discs) == len(discs) and all(
        any(
            math.dist(disc.center[:2], drawn_disc.center[:2]) + abs(disc.radius_m - drawn_disc.radius_m) <= _TOLERANCE_M
            for drawn_disc in drawn_discs
        )
        for disc in discs
    )


def fit_geometry(discs: Sequence[HazardDisc]) -> GridGeometry:
    """Return a grid that contains `discs`, or a single cell if there are none."""
    if not discs:
        return GridGeometry(0.0, 0.0, _RESOLUTION_M, 1, 1)
    centers = np.array([disc.center[:2] for disc in discs])
    radii_m = np.array([[disc.radius_m + _TOLERANCE_M] for disc in discs])
    lower, upper = (centers - radii_m).min(axis=0), (centers + radii_m).max(axis=0)
    resolution_m = max(float((upper - lower).max()) / _MAX_SIDE_CELLS, _RESOLUTION_M)
    width, height = np.ceil((upper - lower) / resolution_m).astype(int).tolist()
    return GridGeometry(float(lower[0]), float(lower[1]), resolution_m, width, height)


def draw_mask(discs: Sequence[HazardDisc], grid: GridGeometry) -> np.ndarray:
    """Return the int8 cells of `grid`, indexed [y, x], in which every cell that touches one of `discs` is occupied."""
    cells = np.full((grid.height, grid.width), UNKNOWN, np.int8)
    xs = grid.origin_x + (np.arange(grid.width) + 0.5) * grid.resolution_m
    ys = grid.origin_y + (np.arange(grid.height) + 0.5) * grid.resolution_m
    for (x, y, _), radius_m in discs:
        outer_radius_m = radius_m + _TOLERANCE_M + grid.resolution_m / math.sqrt(2)
        columns = slice(*xs.searchsorted([x - outer_radius_m, x + outer_radius_m]))
        rows = slice(*ys.searchsorted([y - outer_radius_m, y + outer_radius_m]))
        cells[rows, columns][np.hypot(xs[columns] - x, ys[rows, None] - y) <= outer_radius_m] = OCCUPIED
    return cells
