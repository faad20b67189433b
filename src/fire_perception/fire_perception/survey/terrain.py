"""Reads a terrain model from a GeoTIFF."""

from pathlib import Path
from typing import Any

import numpy as np

from fire_common.errors import FireError

_MAX_CELL_COUNT = 200_000_000
_GDAL_NODATA_TAG = 42113
_PIXEL_IS_POINT, _USER_DEFINED = 2, 32767
_METERS_PER_UNIT = {9002: 0.3048, 9003: 1200 / 3937}  # by EPSG code: the foot and the US survey foot
_ELEVATION_LIMITS_M = (-500, 9000)


class TerrainModel:
    """Elevations in meters, on a grid in any coordinate system that has an EPSG code."""

    def __init__(self, path: Path) -> None:
        import pyproj
        import tifffile

        try:
            with tifffile.TiffFile(path) as tiff:
                page, keys = tiff.pages[0].aspage(), tiff.geotiff_metadata or {}
                code = int(keys.get("ProjectedCSTypeGeoKey") or keys.get("GeographicTypeGeoKey") or _USER_DEFINED)
                if code == _USER_DEFINED:
                    raise ValueError("it has no coordinate system with an EPSG code; convert it with gdalwarp -t_srs")
                if page.samplesperpixel != 1 or page.size > _MAX_CELL_COUNT:
                    raise ValueError(f"it must have one band of at most {_MAX_CELL_COUNT:,} elevations")
                elevations = page.asarray().astype(np.float32)
                nodata = float(page.tags.valueof(_GDAL_NODATA_TAG, "nan"))
            self._to_model = pyproj.Transformer.from_crs(4326, code, always_xy=True)
            self._model_to_cell = np.linalg.inv(_get_cell_to_model(keys))
        except Exception as error:  # tifffile and its codecs raise many types for malformed data
            raise FireError(f"cannot read the terrain model {path}: {error}") from None
        elevations[elevations == np.float64(nodata)] = np.nan
        elevations *= _METERS_PER_UNIT.get(int(keys.get("VerticalUnitsGeoKey", 0)), 1.0)
        elevations[(elevations < _ELEVATION_LIMITS_M[0]) | (elevations > _ELEVATION_LIMITS_M[1])] = np.nan
        if np.isnan(elevations).all():
            raise FireError(f"the terrain model {path} holds no elevation")
        self._elevations_m = elevations
        self.min_elevation_m, self.max_elevation_m = float(np.nanmin(elevations)), float(np.nanmax(elevations))

    def get_elevations_m(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the interpolated elevation at each (longitude, latitude) row, or NaN where the model has none."""
        from scipy.ndimage import map_coordinates

        x, y = self._to_model.transform(*coordinates.T.copy())
        columns, rows, _ = self._model_to_cell @ np.nan_to_num([x, y, np.ones(len(coordinates))], posinf=1e12)
        return map_coordinates(self._elevations_m, [rows, columns], order=1, cval=np.nan)


def _get_cell_to_model(keys: dict[str, Any]) -> np.ndarray:
    """Return the 3x3 matrix from a cell's (column, row) to the model coordinates of its center."""
    if "ModelTransformation" in keys:
        matrix = np.reshape(keys["ModelTransformation"], (4, 4))[np.ix_([0, 1, 3], [0, 1, 3])]
    else:
        column, row, _, x, y, _ = np.ravel(keys["ModelTiepoint"])[:6]
        width, height = keys["ModelPixelScale"][:2]
        matrix = np.array([[width, 0, x - column * width], [0, -height, y + row * height], [0, 0, 1]])
    shift = 0.0 if keys.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT else 0.5
    return matrix @ np.array([[1, 0, shift], [0, 1, shift], [0, 0, 1]])
