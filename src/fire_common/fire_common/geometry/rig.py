"""The calibrations, poses, depth images and GPS reference of a robot's cameras."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fire_common.boxes import Box, Pixel, Size
from fire_common.detections import Stamp
from fire_common.geometry.camera_model import CameraModel
from fire_common.geometry.laser_scan import parse_scan_points
from fire_common.transforms import HISTORY_S, TransformBuffer, invert_pose, seconds

_DEPTH_TOLERANCE_S = 0.1
_DEPTH_PATCH_RADIUS_PX = 3
_MIN_DEPTH_SAMPLES = 4
_SCAN_TOLERANCE_S = 1.0


@dataclass(frozen=True)
class CameraView:
    """A camera model with its pose in the world frame at one time."""

    camera: CameraModel
    pose: np.ndarray
    is_extrapolated: bool = False  # a transform for that time has not arrived yet
    is_local: bool = False  # from odometry alone, so it cannot be compared with coordinates in the map

    @property
    def origin(self) -> np.ndarray:
        """The optical center in the world frame."""
        return self.pose[:3, 3]

    def get_direction(self, pixel: Pixel) -> np.ndarray:
        """Return the unit vector through `pixel`, in the world frame."""
        ray = self.pose[:3, :3] @ self.camera.unproject(pixel)
        return ray / np.sqrt(ray @ ray)

    def project_sphere(self, point: np.ndarray, radius_m: float) -> Box | None:
        """Return the box, possibly outside the image, of a sphere at `point`; None if it cannot be projected."""
        camera_point = self.pose[:3, :3].T @ (point - self.origin)
        pixel = self.camera.project(camera_point)
        if pixel is None:
            return None
        dx, dy = float(self.camera.fx * radius_m / camera_point[2]), float(self.camera.fy * radius_m / camera_point[2])
        return pixel[0] - dx, pixel[1] - dy, pixel[0] + dx, pixel[1] + dy


class Rig:
    """The geometry of all sensors. A sensor's name is its topics' namespace: `camera`, `thermal`, `front/camera`.

    A transform that is late by at most `transform_timeout_s` is extrapolated. With `uses_odometry`, a robot that has
    no transform to `world_frame` gets local views, which continue from its last pose in that frame, if any.
    """

    def __init__(
        self,
        world_frame: str = "map",
        enu_frame: str = "",
        transform_timeout_s: float = 0.0,
        *,
        uses_odometry: bool = False,
    ) -> None:
        self.world_frame, self.enu_frame = world_frame, enu_frame
        self.transform_timeout_s, self.uses_odometry = transform_timeout_s, uses_odometry
        self.is_unanchored = False  # every view so far was local, so all coordinates are in the odometry frame
        self.on_anchored: Callable[[np.ndarray], None] = lambda correction: None  # with that frame's pose in the world
        self.requires_anchor = False  # there are coordinates in the world frame, so no others may be introduced
        self._odometry_frame: str | None = None
        self._odometry_pose = np.eye(4)  # the last known one, in the world frame
        self._scan: Any = None
        self._depth_images: dict[str, tuple[float, np.ndarray]] = {}
        self._gps_reference: tuple[float, float, np.ndarray, np.ndarray] | None = None
        self.transforms = TransformBuffer()
        self.cameras: dict[str, CameraModel | None] = {}

    def get_camera_model(self, sensor: str, size: Size | None = None) -> CameraModel | None:
        """Return the calibration of `sensor`, rescaled to `size` if given, or None if there is none."""
        model = self.cameras.get(sensor)
        return model.rescale(size) if model and size else model

    def get_view(self, sensor: str, stamp: Stamp, size: Size | None = None) -> CameraView | None:
        """Return the view of `sensor` at `stamp`, or None if its calibration or pose is unknown."""
        camera = self.get_camera_model(sensor, size)
        location = self._locate_frame(stamp) if camera else None
        return CameraView(camera, *location) if camera and location else None

    def get_mount_view(self, sensor: str, stamp: Stamp, size: Size | None = None) -> tuple[str, CameraView | None]:
        """Return the frame to which `sensor` is rigidly mounted, and its view in that frame if it is calibrated."""
        camera, frame = self.get_camera_model(sensor, size), self.transforms.find_mount_frame(stamp.frame_id)
        pose = self.transforms.lookup(frame, stamp.frame_id, stamp.time_s)
        return frame, None if camera is None or pose is None else CameraView(camera, pose, is_local=True)

    def _locate_frame(self, stamp: Stamp) -> tuple[np.ndarray, bool, bool] | None:
        """Return the pose of the frame of `stamp`, whether it is extrapolated, and whether it is local."""
        odometry_frame = self.transforms.find_odometry_frame(stamp.frame_id) if self.uses_odometry else None
        if lookup := self._lookup_pose(self.world_frame, stamp):
            if odometry_frame and (odometry := self._lookup_pose(odometry_frame, stamp)):
                self._odometry_frame, self._odometry_pose = odometry_frame, lookup[0] @ invert_pose(odometry[0])
            self.requires_anchor = True
            if self.is_unanchored:
                self.is_unanchored = False
                self.on_anchored(self._odometry_pose)
            return *lookup, False
        if not odometry_frame or not (lookup := self._lookup_pose(odometry_frame, stamp)):
            return None
        if not self.requires_anchor and self._odometry_frame is None:
            self._odometry_frame, self.is_unanchored = odometry_frame, True
        return (self._odometry_pose @ lookup[0], lookup[1], True) if odometry_frame == self._odometry_frame else None

    def _lookup_pose(self, target: str, stamp: Stamp) -> tuple[np.ndarray, bool] | None:
        """Return the pose of the frame of `stamp` in `target` and whether it is extrapolated, or None."""
        for timeout_s in dict.fromkeys((0.0, self.transform_timeout_s)):
            if (pose := self.transforms.lookup(target, stamp.frame_id, stamp.time_s, timeout_s)) is not None:
                return pose, timeout_s > 0
        return None

    def add_scan(self, scan: Any) -> None:
        """Store the `sensor_msgs/LaserScan` `scan`. It is converted only if a fire needs a range."""
        self._scan = scan

    def get_scan_points(self, time_s: float) -> np.ndarray | None:
        """Return the points of the latest scan in the world frame, or None unless it is located and near `time_s`."""
        if self._scan is None:
            return None
        stamp = Stamp(self._scan.header.frame_id, seconds(self._scan.header.stamp))
        location = (
            self._locate_frame(stamp)
            if abs(stamp.time_s - time_s) <= _SCAN_TOLERANCE_S + self.transform_timeout_s
            else None
        )
        return None if location is None else parse_scan_points(self._scan) @ location[0][:3, :3].T + location[0][:3, 3]

    def describe_missing_view(self, sensor: str, stamp: Stamp, size: Size | None = None) -> str:
        """Return the reason why `get_view` returns None for the same arguments."""
        if self.get_camera_model(sensor, size) is None:
            return f"{sensor}/camera_info holds no calibration for these images"
        cause = f"no fresh transform from '{stamp.frame_id}' to '{self.world_frame}'"
        if self.is_unanchored:
            return f"{cause} (without a map, set world_frame to '{self._odometry_frame}')"
        if self.transforms.lookup(self.world_frame, stamp.frame_id, stamp.time_s, HISTORY_S) is not None:
            return f"{cause} (the latest is older than transform_timeout_s={self.transform_timeout_s:g})"
        return cause

    def add_depth(self, sensor: str, stamp: Stamp, samples: np.ndarray) -> None:
        """Store a depth image aligned with `sensor`. `samples` are float meters or 16-bit millimeters (REP 118)."""
        if samples.ndim == 2 and samples.dtype != np.uint8:
            self._depth_images[sensor] = stamp.time_s, samples

    def get_range_m(self, sensor: str, stamp: Stamp, camera: CameraModel, pixel: Pixel) -> float | None:
        """Return the distance to the surface at `pixel`, or None if no depth image at `stamp` covers it."""
        time_s, depth = self._depth_images.get(sensor, (math.inf, None))
        if depth is None or abs(time_s - stamp.time_s) > _DEPTH_TOLERANCE_S:
            return None
        if not camera.rescale((depth.shape[1], depth.shape[0])):  # an unknown crop
            return None
        x, y = (round(value * depth.shape[1] / camera.size[0]) for value in pixel)
        radius = _DEPTH_PATCH_RADIUS_PX
        patch = depth[max(y - radius, 0) : max(y + radius + 1, 0), max(x - radius, 0) : x + radius + 1]
        meters_per_unit = 1.0 if depth.dtype.kind == "f" else 0.001
        depths_m = patch[np.isfinite(patch) & (patch > 0)] * meters_per_unit
        if depths_m.size < _MIN_DEPTH_SAMPLES:
            return None
        return float(np.median(depths_m) * np.linalg.norm(camera.unproject(pixel)))

    def add_gps_fix(self, fix: Any) -> None:
        """Georeference the world frame with the `NavSatFix` `fix`, from rclpy or from a bag."""
        if fix.status.status < 0 or not (abs(fix.latitude) <= 90 and abs(fix.longitude) <= 180):
            return
        time_s = seconds(fix.header.stamp)
        antenna_pose = self.transforms.lookup(self.enu_frame, fix.header.frame_id, time_s)
        world_pose = self.transforms.lookup(self.enu_frame, self.world_frame, time_s)
        if antenna_pose is not None and world_pose is not None:
            self._gps_reference = fix.latitude, fix.longitude, antenna_pose[:3, 3], world_pose

    def to_latitude_longitude(self, point: np.ndarray) -> tuple[float, float] | None:
        """Return the coordinates of the world-frame `point`, or None before the first GPS fix."""
        if self._gps_reference is None:
            return None
        import pyproj  # slow to import, and needed only with GPS

        latitude, longitude, antenna_position, world_pose = self._gps_reference
        east, north, _ = world_pose[:3, :3] @ point + world_pose[:3, 3] - antenna_position
        azimuth = math.degrees(math.atan2(east, north))
        longitude, latitude, _ = pyproj.Geod(ellps="WGS84").fwd(longitude, latitude, azimuth, math.hypot(east, north))
        return latitude, longitude

    def handle_time_jump(self) -> None:
        """Discard the transforms and depth images that a time jump invalidates."""
        self.transforms.clear_dynamic_transforms()
        self._depth_images.clear()
        self._scan = None
