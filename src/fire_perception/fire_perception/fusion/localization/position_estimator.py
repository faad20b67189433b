"""Estimates an incident's bearing from one frame, and its position as soon as the data allow."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Pixel, Size
from fire_common.detections import FLAME, HEAT, SMOKE, Hotspot, Stamp
from fire_common.geometry.rig import CameraView, Rig
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.localization import triangulation
from fire_perception.fusion.localization.triangulation import PoseError, PositionEstimate, Ray, RayBundle
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import IncidentState

_KINDS_BY_ACCURACY = (HEAT, FLAME, SMOKE)
_UPDATE_PERIOD_S = 0.1
_MIN_STREAK_S = 0.5
_RELATIVE_ANCHOR_ERROR = {HEAT: 0.15, FLAME: 0.15, SMOKE: 0.5}  # as a fraction of the box's width
# Even consistent rays mark only some part of the fire, or its wind-blown smoke. The unit is the fire's radius.
_RELATIVE_SPREAD = {HEAT: 0.25, FLAME: 0.155, SMOKE: 2.0}
_ANCHOR_ERROR_PX = 1.5
_EDGE_MARGIN_PX = 2.0
_SAME_VIEWPOINT_M = 0.3
_NEAR_VIEWPOINT_FRACTION = 0.3  # of the range
_MAX_POSITION_TOLERANCE_M = 0.75  # however uncertain, fires further apart stay two
_DEFAULT_SIZE_RAD = 0.03
_RANGE_LIMITS_M = (1.0, 1000.0)
_BORDER_FRACTION = 0.15  # of the image's width
_MAX_CONTRADICTION_S = 2.0
_MAX_PENDING_COUNT = 150


class _PendingObservation(NamedTuple):
    """An observation that waits for the transform at its stamp."""

    kind: str
    sensor: str
    stamp: Stamp
    size: Size
    box: Box
    hotspot: Hotspot | None
    ranges_m: list[float]  # from a depth image


class PositionEstimator:
    """Locates each kind of evidence separately, since each marks a different point, and reports the best estimate."""

    def __init__(self, settings: FusionSettings) -> None:
        self._settings = settings
        self._pose_error = PoseError(settings.pose_error_m, math.radians(settings.pose_error_deg))
        self._bundles: dict[str, RayBundle] = {}
        self._triangulated: dict[str, PositionEstimate | None] = {}
        self._rays: dict[str, Ray] = {}
        self._positions: dict[str, PositionEstimate] = {}
        self._last_update_s: dict[str, float] = {}
        self._first_outlier_s: dict[str, float] = {}
        self._kinds_with_strong_box: set[str] = set()
        self._pending: deque[_PendingObservation] = deque(maxlen=_MAX_PENDING_COUNT)
        self.is_restored = False  # the estimate is from before a restart, possibly in another map

    @property
    def ray(self) -> Ray | None:
        """The latest ray of the most accurate kind of evidence, or None."""
        return next((self._rays[kind] for kind in _KINDS_BY_ACCURACY if kind in self._rays), None)

    @property
    def position(self) -> PositionEstimate | None:
        """The estimate with the smallest error, or None."""
        return min(self._positions.values(), key=lambda position: position.error_m, default=None)

    @property
    def radius_m(self) -> float:
        """The radius of the fire, or 0 without a position."""
        ray, position = self.ray, self.position
        return ray.size_rad * math.dist(position.point, ray.origin) if ray and position else 0.0

    def add_observation(
        self,
        channel: Channel,
        box: Box,
        hotspot: Hotspot | None,
        streak_s: float,
        rig: Rig,
        time_s: float,
        *,
        is_weak: bool = False,
    ) -> None:
        """Update the estimate from `box`, observed continuously for `streak_s`, if the pose of `channel` is known.

        An extrapolated pose updates only the bearing, and the position waits for the transform. `is_weak` means that
        the score is below the evidence threshold.
        """
        self.process_pending(rig)
        kind, view = channel.kind, channel.view
        if view is None or time_s - self._last_update_s.get(channel.name, -math.inf) < 0.9 * _UPDATE_PERIOD_S:
            return
        if streak_s < _MIN_STREAK_S and not self.is_near_known_viewpoint(view.origin):
            return  # a spurious detection does not prove that the fire is visible from this viewpoint
        self._last_update_s[channel.name] = time_s
        pixel, ray = _compute_ray(kind, box, hotspot, view)
        if self.is_restored and kind != SMOKE:
            position = self.position
            if not (position and ray.contains_point(position.point, position.error_m + self.radius_m)):
                self.discard_restored_state()
            self.is_restored = False
        if not is_weak:
            self._kinds_with_strong_box.add(kind)
        is_remnant = is_weak and kind in self._kinds_with_strong_box  # such as the glow beside a flame
        if kind in self._positions and (is_remnant or self._is_outlier(kind, ray, box, view, time_s)):
            return
        self._rays[kind] = ray
        if is_remnant or _is_truncated(box, view):  # the base or the peak may be outside the image
            return
        # Also sample above and below the anchor, since the range to a floor changes quickly with the row.
        rows = [pixel[1] + sign * ray.noise_rad * view.camera.fx for sign in (0, -1, 1)] if kind != HEAT else []
        depths_m = [rig.get_range_m(channel.sensor, channel.stamp, view.camera, (pixel[0], row)) for row in rows]
        ranges_m = list(filter(None, depths_m)) if depths_m and depths_m[0] else []
        if view.is_extrapolated:
            self._pending.append(
                _PendingObservation(kind, channel.sensor, channel.stamp, view.camera.size, box, hotspot, ranges_m)
            )
        else:
            self._update_position(kind, ray, ranges_m, rig.get_scan_points(channel.stamp.time_s))

    def process_pending(self, rig: Rig) -> None:
        """Update the position from the observations whose transforms have arrived."""
        while self._pending:
            kind, sensor, stamp, size, box, hotspot, ranges_m = self._pending[0]
            view = rig.get_view(sensor, stamp, size)
            if view and view.is_extrapolated:
                return
            self._pending.popleft()
            if view:
                ray = _compute_ray(kind, box, hotspot, view)[1]
                self._update_position(kind, ray, ranges_m, rig.get_scan_points(stamp.time_s))

    def _is_outlier(self, kind: str, ray: Ray, box: Box, view: CameraView, time_s: float) -> bool:
        """Return whether `box` is not at the fire's position. A lasting contradiction discards that position."""
        position = self._positions[kind]
        expected_box = view.project_sphere(position.point, 0.0)
        is_in_image = expected_box is not None and not _is_truncated(expected_box, view)
        if is_in_image and ray.contains_point(position.point, position.error_m + self.radius_m):
            self._first_outlier_s.pop(kind, None)
            return False
        if not is_in_image and _is_truncated(boxes.pad_box(box, _BORDER_FRACTION * view.camera.size[0]), view):
            return True  # the fire has left the image, and this is what remains of it at the border
        if time_s - self._first_outlier_s.setdefault(kind, time_s) < _MAX_CONTRADICTION_S:
            return True
        for estimates in (self._positions, self._triangulated, self._bundles, self._first_outlier_s):
            estimates.pop(kind, None)
        return False

    def _update_position(self, kind: str, ray: Ray, ranges_m: list[float], scan_points: np.ndarray | None) -> None:
        settings, estimates = self._settings, [self._update_triangulation(kind, ray)]
        if ranges_m:
            estimates.append(triangulation.locate_at_range(ray, ranges_m, self._pose_error))
        if settings.use_ground_plane:
            estimates.append(
                triangulation.locate_on_ground(ray, settings.ground_z_m, settings.ground_error_m, self._pose_error)
            )
        # A scan may measure a surface in front of or behind the fire, so it never replaces triangulation or depth.
        if scan_points is not None and kind != SMOKE and not (estimates[0] or ranges_m):
            estimates.append(triangulation.locate_in_scan(ray, scan_points, settings.ground_z_m, self._pose_error))
        if best_estimate := min(filter(None, estimates), key=lambda estimate: estimate.error_m, default=None):
            self._positions[kind] = _add_spread(best_estimate, kind, ray)
        else:
            self._positions.pop(kind, None)

    def _update_triangulation(self, kind: str, ray: Ray) -> PositionEstimate | None:
        bundle = self._bundles.setdefault(kind, RayBundle())
        if bundle.add_ray(ray):
            estimate = triangulation.triangulate_rays(bundle.rays, self._pose_error)
            # A new bundle has no baseline yet. The previous estimate is valid while the rays pass through it.
            previous = self._triangulated.get(kind)
            if estimate or not (previous and ray.contains_point(previous.point, previous.error_m)):
                self._triangulated[kind] = estimate
        return self._triangulated.get(kind)

    def predict_box(self, view: CameraView, *, is_tracked: bool = False) -> Box | None:
        """Return the fire's box in `view`, possibly outside the image, or None if it is unknown or behind the camera.

        A bearing alone is valid only from the same viewpoint, unless the fire `is_tracked` from frame to frame.
        """
        ray, position = self.ray, self.position
        if position:
            return view.project_sphere(position.point, max(self.radius_m, position.error_m / 2))
        moved_m = math.dist(ray.origin, view.origin) if ray else 0.0
        if ray is None or (moved_m > _SAME_VIEWPOINT_M and not is_tracked):
            return None
        ranges_m = (max(range_m, moved_m / _NEAR_VIEWPOINT_FRACTION) for range_m in _RANGE_LIMITS_M)
        end_boxes = [
            view.project_sphere(ray.origin + range_m * ray.direction, range_m * ray.size_rad) for range_m in ranges_m
        ]
        return boxes.compute_union_box(filter(None, end_boxes)) if all(end_boxes) else None

    def is_near_known_viewpoint(self, origin: np.ndarray) -> bool:
        """Return whether the fire was observed from near `origin`. Elsewhere it may be occluded or too distant."""
        position = self.position
        if position is None:
            return True
        max_distance_m = _NEAR_VIEWPOINT_FRACTION * math.dist(position.point, origin)
        rays = [*self._rays.values(), *(ray for bundle in self._bundles.values() for ray in bundle.rays)]
        return any(math.dist(ray.origin, origin) <= max_distance_m for ray in rays)

    def matches_point(self, point: np.ndarray, margin_m: float) -> bool:
        """Return whether `point` is within `margin_m` of the position, or of the bearing if there is no position."""
        ray, position = self.ray, self.position
        if position:
            return math.dist(position.point, point) <= margin_m + self.radius_m + min(
                position.error_m, _MAX_POSITION_TOLERANCE_M
            )
        return ray is not None and ray.contains_point(point, margin_m)

    def is_outside_sphere(self, center: np.ndarray, radius_m: float) -> bool:
        """Return whether the position excludes a sphere. Without one, a fire in line with a sphere may be inside."""
        position = self.position
        return position is not None and math.dist(position.point, center) > radius_m + position.error_m

    def restore_state(self, state: IncidentState, world_frame: str) -> None:
        """Use the bearing and position of `state` until an observation contradicts them.

        They are ignored if `world_frame` is neither empty nor the configured one.
        """
        if world_frame not in ("", self._settings.world_frame):
            return
        self.is_restored = state.bearing is not None
        kind = next((kind for kind in _KINDS_BY_ACCURACY if kind in state.evidence), FLAME)
        size_rad = _DEFAULT_SIZE_RAD
        if (position := PositionEstimate.from_state(state)) and state.bearing_origin:
            self._positions[kind] = self._triangulated[kind] = position
            size_rad = state.radius_m / max(math.dist(position.point, state.bearing_origin), 0.1)
        if state.bearing and state.bearing_origin:
            self._rays[kind] = Ray(np.array(state.bearing_origin), np.array(state.bearing), size_rad, size_rad)

    def discard_restored_state(self) -> None:
        """Discard the bearing and position, which do not apply to the current map."""
        self._rays, self._positions, self._triangulated, self.is_restored = {}, {}, {}, False

    def merge_from(self, other: "PositionEstimator") -> None:
        """Merge in the data of `other` for the kinds of evidence that this estimator lacks."""
        self._bundles, self._triangulated = other._bundles | self._bundles, other._triangulated | self._triangulated
        self._rays, self._positions = other._rays | self._rays, other._positions | self._positions

    def reset_ray_bundles(self) -> None:
        """Discard the collected rays. After a time jump, new rays may be in a different map."""
        self._bundles.clear()
        self._pending.clear()

    def transform_estimates(self, pose: np.ndarray) -> None:
        """Convert all rays and positions to the frame in which their current frame has `pose`."""
        self._rays = {kind: ray.transform(pose) for kind, ray in self._rays.items()}
        self._positions = {kind: position.transform(pose) for kind, position in self._positions.items()}
        self._triangulated = {
            kind: position and position.transform(pose) for kind, position in self._triangulated.items()
        }
        for bundle in self._bundles.values():
            bundle.rays = [ray.transform(pose) for ray in bundle.rays]


def _compute_ray(kind: str, box: Box, hotspot: Hotspot | None, view: CameraView) -> tuple[Pixel, Ray]:
    """Return the pixel that marks the fire in `box`, and the ray through it."""
    pixel, width = _compute_anchor_pixel(box, hotspot, view), box[2] - box[0]
    noise_rad = math.hypot(_ANCHOR_ERROR_PX, _RELATIVE_ANCHOR_ERROR[kind] * width) / view.camera.fx
    return pixel, Ray(view.origin, view.get_direction(pixel), noise_rad, width / 2 / view.camera.fx)


def _add_spread(estimate: PositionEstimate, kind: str, ray: Ray) -> PositionEstimate:
    """Return `estimate` with the uncertainty of which part of the fire `ray` marks."""
    relative_spread = _RELATIVE_SPREAD[kind]
    if kind == FLAME:  # viewed from above, a flame occludes its base
        relative_spread *= 1 + max(-float(ray.direction[2]), 0)
    spread_m = relative_spread * ray.size_rad * math.dist(estimate.point, ray.origin)
    return PositionEstimate(estimate.point, estimate.covariance + spread_m**2 * np.eye(3))


def _compute_anchor_pixel(box: Box, hotspot: Hotspot | None, view: CameraView) -> Pixel:
    """Return the peak of `hotspot` (the center if saturated), or the center of the base of a flame or smoke `box`."""
    x, y = center = boxes.compute_center(box)
    if hotspot:
        return center if hotspot.saturated else hotspot.peak_pixel
    direction = view.get_direction(center)
    pixel_below = view.camera.project(view.pose[:3, :3].T @ (direction - (0, 0, 0.01)))
    if pixel_below is None or not (length := math.dist(pixel_below, center)):
        return center
    down_x, down_y = (pixel_below[0] - x) / length, (pixel_below[1] - y) / length
    half_width, half_height = box[2] - x, box[3] - y
    # The box ends at the near rim of a round base, whose apparent depth grows with the viewing angle.
    center_to_rim_px = math.hypot(half_width * down_x, half_height * down_y)
    rim_to_base_px = math.hypot(half_width * down_y, half_height * down_x) * max(-float(direction[2]), 0)
    offset_px = max(center_to_rim_px - rim_to_base_px, 0)
    return x + offset_px * down_x, y + offset_px * down_y


def _is_truncated(box: Box, view: CameraView) -> bool:
    width, height = view.camera.size
    return box[0] < _EDGE_MARGIN_PX or box[2] > width - _EDGE_MARGIN_PX or box[3] > height - _EDGE_MARGIN_PX
