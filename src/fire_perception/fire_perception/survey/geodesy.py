"""Converts between WGS 84 coordinates and meters east and north of a reference point."""

from functools import cache
from typing import Any

import numpy as np

Coordinates = tuple[float, float]  # longitude and latitude, in GeoJSON's order


@cache
def get_ellipsoid() -> Any:
    """Return the `pyproj.Geod` of WGS 84."""
    import pyproj  # slow to import, and needed only with GPS

    return pyproj.Geod(ellps="WGS84")


def is_valid_fix(longitude: float, latitude: float) -> bool:
    """Return whether the coordinates are in range, and not the zeros that a drone records without a fix."""
    return abs(longitude) <= 180 and abs(latitude) <= 90 and (longitude, latitude) != (0, 0)


def offset_coordinates(origin: Coordinates, offsets_m: np.ndarray) -> np.ndarray:
    """Return the coordinates of each row of `offsets_m`, whose first two columns are east and north of `origin`."""
    east, north = offsets_m[:, 0], offsets_m[:, 1]
    longitudes, latitudes = (np.full(len(east), value) for value in origin)
    azimuths_deg = np.degrees(np.arctan2(east, north))
    return np.column_stack(get_ellipsoid().fwd(longitudes, latitudes, azimuths_deg, np.hypot(east, north))[:2])


def compute_offsets_m(origin: Coordinates, coordinates: Any) -> np.ndarray:
    """Return the meters east and north of `origin` of each row of `coordinates`."""
    targets = np.array(coordinates, float).reshape(-1, 2)
    longitudes, latitudes = (np.full(len(targets), value) for value in origin)
    azimuths_deg, _, distances_m = get_ellipsoid().inv(longitudes, latitudes, *targets.T.copy())
    azimuths = np.radians(azimuths_deg)
    return np.column_stack([distances_m * np.sin(azimuths), distances_m * np.cos(azimuths)])
