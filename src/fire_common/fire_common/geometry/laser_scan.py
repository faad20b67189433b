"""Finds the range to a fire in a planar laser scan, which detects the fuel or the surface behind the flame."""

import math
from typing import Any

import numpy as np

_MAX_HEIGHT_OFFSET_M = 1.0  # an obstacle in the scan plane says little about a point far above or below it
_MIN_HALF_ANGLE_RAD = math.radians(1)


def parse_scan_points(scan: Any) -> np.ndarray:
    """Return the valid returns of the `sensor_msgs/LaserScan` `scan` as x, y, z rows in its frame."""
    ranges_m = np.asarray(scan.ranges, float)
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges_m))
    is_valid = np.isfinite(ranges_m + angles) & (ranges_m > max(scan.range_min, 0)) & (ranges_m < scan.range_max)
    ranges_m, angles = ranges_m[is_valid], angles[is_valid]
    return np.column_stack([ranges_m * np.cos(angles), ranges_m * np.sin(angles), np.zeros(len(angles))])


def find_ranges_m(points: np.ndarray, origin: np.ndarray, direction: np.ndarray, half_angle_rad: float) -> list[float]:
    """Return, in ascending order, the ranges at which a ray passes those `points` that share its azimuth.

    All arguments are in a frame whose z axis is up. The list is empty if the ray is far from the scan plane there.
    """
    offsets, heading = points - origin, complex(direction[0], direction[1])
    if abs(heading) < 0.1:
        return []
    relative = (offsets[:, 0] + 1j * offsets[:, 1]) / heading
    is_in_cone = np.abs(np.angle(relative)) <= max(half_angle_rad, _MIN_HALF_ANGLE_RAD)
    ranges_m, heights_m = np.abs(relative[is_in_cone]), offsets[is_in_cone, 2]
    if not ranges_m.size or abs(ranges_m.min() * direction[2] - heights_m[ranges_m.argmin()]) > _MAX_HEIGHT_OFFSET_M:
        return []
    return sorted(ranges_m.tolist())
