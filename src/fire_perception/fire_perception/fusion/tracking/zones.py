"""Ignore zones. They lower an incident to `watch`, and only while its location is certain."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.geometry.scene_signature import is_same_view
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.localization.position_estimator import PositionEstimator
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.site.model import Zone
from fire_perception.fusion.zone_parser import parse_ignore_box, parse_ignore_sphere

_MIN_FRACTION_INSIDE = 0.9  # a fire that spreads out of a zone is no longer suppressed
_POSITION_SIGMAS = 2.0


class IgnoreZones:
    """The named `zones`, and those of the `ignore_boxes` and `ignore_places` settings."""

    def __init__(self, settings: FusionSettings, zones: Sequence[Zone] = ()) -> None:
        self._boxes = [parse_ignore_box(entry) for entry in settings.ignore_boxes]
        self._spheres = [parse_ignore_sphere(entry) for entry in settings.ignore_places]
        self._zones = [(zone, _PolygonRegion(zone.polygon) if zone.polygon else None) for zone in zones]

    def describe_containing_zone(self, channel: Channel, box: Box, estimator: PositionEstimator, time_s: float) -> str:
        """Return a phrase for the zone that contains `box` in the latest frame of `channel`, or an empty string."""
        if channel.has_recent_time_jump:
            return ""
        for zone, polygon in self._zones:
            if zone.classes and channel.kind not in zone.classes:
                continue
            if polygon is None:
                is_inside = is_inside_sphere(channel, box, estimator, np.array(zone.position), zone.radius_m)
            elif zone.sensor:
                is_inside = (
                    zone.sensor == channel.sensor and polygon.contains_box(box) and _has_view(channel, zone, time_s)
                )
            else:
                is_inside = _is_inside_world_polygon(channel, box, estimator, polygon)
            if is_inside:
                return f"the zone '{zone.name}'"
        is_in_box = not channel.has_moved and any(
            sensor == channel.sensor and boxes.compute_fraction_inside(box, zone_box) >= _MIN_FRACTION_INSIDE
            for sensor, zone_box in self._boxes
        )
        if is_in_box or any(is_inside_sphere(channel, box, estimator, *sphere) for sphere in self._spheres):
            return "an ignore zone"
        return ""


def is_inside_sphere(
    channel: Channel, box: Box, estimator: PositionEstimator, center: np.ndarray, radius_m: float
) -> bool:
    """Return whether `box`, in the latest frame of `channel`, lies in the sphere of `center` and `radius_m`."""
    if channel.view is None or channel.view.is_local or estimator.is_outside_sphere(center, radius_m):
        return False
    sphere_box = channel.view.project_sphere(center, radius_m)
    return sphere_box is not None and boxes.compute_fraction_inside(box, sphere_box) >= _MIN_FRACTION_INSIDE


class _PolygonRegion:
    """A polygon that tests whether `_MIN_FRACTION_INSIDE` of another shape is inside it."""

    def __init__(self, vertices: Sequence[tuple[float, float]]) -> None:
        import shapely  # slow to import, and needed only with polygons

        self._shapely, self._polygon = shapely, shapely.Polygon(vertices)
        self._bounds: Box = self._polygon.bounds

    def contains_box(self, box: Box) -> bool:
        return bool(boxes.compute_intersection(box, self._bounds)) and self._contains_shape(self._shapely.box(*box))

    def contains_circle(self, x: float, y: float, radius: float) -> bool:
        x1, y1, x2, y2 = self._bounds
        return x1 <= x <= x2 and y1 <= y <= y2 and self._contains_shape(self._shapely.Point(x, y).buffer(radius))

    def _contains_shape(self, shape: object) -> bool:
        area = self._shapely.area
        return bool(area(self._polygon.intersection(shape)) >= _MIN_FRACTION_INSIDE * area(shape))


def _is_inside_world_polygon(channel: Channel, box: Box, estimator: PositionEstimator, polygon: _PolygonRegion) -> bool:
    """Return whether the fire, with its position error, is in `polygon`, and `box` is still at that position."""
    position, view = estimator.position, channel.view
    if position is None or view is None or view.is_local or estimator.is_restored:
        return False
    expected_box = view.project_sphere(position.point, estimator.radius_m + position.error_m)
    if not (expected_box and boxes.compute_intersection(box, expected_box)):
        return False
    sigma_m = math.sqrt(np.linalg.eigvalsh(position.covariance[:2, :2])[-1])
    x, y, _ = position.point
    return polygon.contains_circle(x, y, estimator.radius_m + _POSITION_SIGMAS * sigma_m)


def _has_view(channel: Channel, zone: Zone, time_s: float) -> bool:
    """Return whether `channel` shows the view in which `zone` was drawn. Without signatures, it must not have moved."""
    scene = channel.get_signed_scene(time_s)
    is_same = _compare_views(zone.signature, scene.signature) if scene and zone.signature else None
    return not channel.has_moved if is_same is None else is_same and not channel.is_moving


@lru_cache(maxsize=64)
def _compare_views(hex_signature: str, signature: bytes) -> bool | None:
    return is_same_view(bytes.fromhex(hex_signature), signature)
