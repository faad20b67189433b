"""Fits the thermal-to-color homography to manually matched point pairs."""

import contextlib
import math
import re
from pathlib import Path

import cv2
import numpy as np

from fire_common.errors import FireError
from fire_common.io.csv_file import read_rows

_COLUMNS = {
    "thermal_x": re.compile(r"thermalx(px)?|xthermal"),
    "thermal_y": re.compile(r"thermaly(px)?|ythermal"),
    "colour_x": re.compile(r"(colou?r|rgb|camera)x(px)?|x(colou?r|rgb|camera)"),
    "colour_y": re.compile(r"(colou?r|rgb|camera)y(px)?|y(colou?r|rgb|camera)"),
}
_MIN_PAIRS = 4
_MIN_SPREAD_RATIO = 0.05  # of the points' minor axis to their major axis
_MAX_RELATIVE_RESIDUAL = 0.03  # of the colour points' span


def fit_homography(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the homography for the CSV file `path`, and each pair's residual in color pixels."""
    rows = read_rows(path, _COLUMNS, required=_COLUMNS)
    if len(rows) < _MIN_PAIRS:
        raise FireError(f"{path} has {len(rows)} point pairs, and a homography needs at least {_MIN_PAIRS}")
    pairs = np.array(
        [
            [_parse_pixel_coordinate(cells.get(name, ""), f"{path}, {location}") for name in _COLUMNS]
            for location, cells in rows
        ]
    )
    thermal_points, color_points = pairs[:, :2], pairs[:, 2:]
    spreads = [np.linalg.svd(points - points.mean(0), compute_uv=False) for points in (thermal_points, color_points)]
    matrix = (
        cv2.findHomography(thermal_points, color_points)[0]
        if all(minor > _MIN_SPREAD_RATIO * major for major, minor in spreads)
        else None
    )
    if matrix is None or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
        raise FireError(f"the points of {path} lie along one line: spread them over the whole image")
    projected = np.column_stack([thermal_points, np.ones(len(thermal_points))]) @ matrix.T
    residuals_px = np.linalg.norm(projected[:, :2] / projected[:, 2:] - color_points, axis=1)
    if projected[:, 2].min() * projected[:, 2].max() <= 0:
        raise FireError(f"the pairs of {path} fold the image over: two of them may be swapped")
    if residuals_px.max() > _MAX_RELATIVE_RESIDUAL * np.linalg.norm(np.ptp(color_points, axis=0)):
        raise FireError(
            f"the pairs of {path} disagree: {rows[residuals_px.argmax()][0]} "
            f"is {residuals_px.max():.0f} colour pixels off the fit"
        )
    return matrix, residuals_px


def _parse_pixel_coordinate(cell: str, location: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (value := float(cell.replace(",", "."))) < math.inf:
            return value
    raise FireError(f"{location}: '{cell[:40]}' is not a pixel coordinate")
