"""Projects pixels onto the ground: the terrain model, or else a horizontal plane at the take-off point."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fire_common.boxes import Box
from fire_common.geometry.camera_model import CameraModel
from fire_perception.survey import geodesy
from fire_perception.survey.geodesy import Coordinates
from fire_perception.survey.options import FlightOptions
from fire_perception.survey.terrain import TerrainModel

_MIN_DEPRESSION_SINE = 0.087  # 5°: a shallower ray's position is too sensitive to the angle
_MAX_RANGE_M = 5000.0
_TERRAIN_STEP_COUNT = 96
_TERRAIN_BATCH_SIZE = 2000


@dataclass(frozen=True)
class AerialView:
    """A camera at `coordinates`. `rotation` is from its optical frame to east-north-up."""

    camera: CameraModel
    rotation: np.ndarray
    coordinates: Coordinates
    height_m: float | None  # above the take-off point
    altitude_m: float | None  # above sea level

    def compute_radius_m(self, box: Box, point: np.ndarray) -> float:
        """Return half the longer side of `box` at the depth of `point`, which is relative to the camera."""
        return float(max(box[2] - box[0], box[3] - box[1]) / 2 / self.camera.fx * (point @ self.rotation[:, 2]))


class Ground:
    """The surface under a flight. `warnings` names each way in which the terrain model did not apply."""

    def __init__(self, options: FlightOptions) -> None:
        self.terrain = TerrainModel(Path(options.terrain)) if options.terrain else None
        self._takeoff_elevation_m = options.takeoff_elevation_m
        self.warnings: set[str] = set()

    def locate_pixels(self, view: AerialView, pixels: np.ndarray) -> np.ndarray:
        """Return the ground point of each (x, y) row, in meters east, north and up from the camera, or NaN."""
        camera = view.camera
        if any(camera.distortion):
            rays = np.array([camera.unproject((x, y)) for x, y in pixels])
        else:
            rays = np.column_stack([(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(pixels))])
        directions = rays @ view.rotation.T / np.linalg.norm(rays, axis=1, keepdims=True)
        height_m, altitude_m = view.height_m, view.altitude_m
        if self._takeoff_elevation_m is not None:
            if height_m is not None:
                altitude_m = self._takeoff_elevation_m + height_m
            elif altitude_m is not None:
                height_m = altitude_m - self._takeoff_elevation_m
        ranges_m = np.full(len(pixels), np.nan)
        is_steep = directions[:, 2] < -_MIN_DEPRESSION_SINE
        if height_m is not None and height_m > 0:
            ranges_m[is_steep] = -height_m / directions[is_steep, 2]
        if self.terrain and altitude_m is None:
            self.warnings.add("the terrain model was not used without an altitude: pass --takeoff-elevation-m")
        elif self.terrain and altitude_m is not None:
            batches = np.array_split(directions, len(directions) // _TERRAIN_BATCH_SIZE + 1)
            terrain_ranges_m = np.concatenate(
                [_intersect_terrain(self.terrain, view.coordinates, altitude_m, batch) for batch in batches]
            )
            is_missed = np.isnan(terrain_ranges_m)
            if (is_missed & is_steep).any():
                self.warnings.add(
                    "some positions assume flat ground: they are outside the terrain model, or the drone is below it"
                )
            ranges_m = np.where(is_missed, ranges_m, terrain_ranges_m)
        return directions * ranges_m[:, None]


def _intersect_terrain(
    terrain: TerrainModel, origin: Coordinates, altitude_m: float, directions: np.ndarray
) -> np.ndarray:
    """Return the range at which each ray first meets `terrain`, or NaN. A second pass refines the first's step."""
    descents = np.maximum(-directions[:, 2], 1e-6)
    far_m = np.clip((altitude_m - terrain.min_elevation_m + 1) / descents, 0, _MAX_RANGE_M)
    near_m = np.clip((altitude_m - terrain.max_elevation_m - 1) / descents, 0, far_m)
    indices = np.arange(len(directions))
    is_hit = np.ones(len(directions), bool)
    for step_count in (_TERRAIN_STEP_COUNT, 8):
        ranges_m = np.linspace(near_m, far_m, step_count, axis=1)
        points = (directions[:, None] * ranges_m[..., None]).reshape(-1, 3)
        elevations_m = terrain.get_elevations_m(geodesy.offset_coordinates(origin, points))
        clearances_m = (altitude_m + points[:, 2] - elevations_m).reshape(ranges_m.shape)
        end = (clearances_m <= 0).argmax(axis=1)
        above_m, below_m = clearances_m[indices, end - 1], clearances_m[indices, end]
        is_hit &= (end > 0) & (above_m > 0)
        near_m, far_m = ranges_m[indices, end - 1], ranges_m[indices, end]
    return near_m + (far_m - near_m) * above_m / np.where(is_hit, above_m - below_m, np.nan)
