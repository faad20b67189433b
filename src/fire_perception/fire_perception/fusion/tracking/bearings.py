"""Compares what different cameras of one robot detect at the same time. It needs only their mounts, not a map."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fire_common import boxes
from fire_common.detections import SMOKE
from fire_common.geometry.rig import CameraView, Rig
from fire_perception.fusion.tracking.incident import Incident
from fire_perception.fusion.tracking.track import Track

_MAX_AGE_S = 0.5
_MAX_BASELINE_M = 2.0  # the rays of cameras further apart also cross where there is no fire
_MOUNT_ERROR_RAD = math.radians(1.5)
_RANGE_SAMPLES = 64


class _Bearing(NamedTuple):
    incident_index: int
    track: Track
    origin: np.ndarray
    direction: np.ndarray
    half_angle_rad: float


def find_agreeing_pairs(
    incidents: Sequence[Incident], rig: Rig, nearest_m: float, time_s: float
) -> set[tuple[int, int]]:
    """Return the index pairs of `incidents` whose bearings, from different cameras, meet beyond `nearest_m`."""
    tracks = [
        (index, track)
        for index, incident in enumerate(incidents)
        for track in incident.tracks.values()
        if time_s - track.last_seen_s <= _MAX_AGE_S
    ]
    if len({track.channel.camera for _, track in tracks}) < 2:
        return set()
    bearings_by_frame: dict[str | None, list[_Bearing]] = {}  # None is the world frame
    for index, track in tracks:
        channel = track.channel
        mount_frame, mount_view = rig.get_mount_view(channel.sensor, channel.stamp, channel.size)
        for frame, view in ((mount_frame, mount_view), (None, channel.view)):
            if view:
                bearings_by_frame.setdefault(frame, []).append(_compute_bearing(index, track, view))
    return {
        (first.incident_index, second.incident_index)
        for bearings in bearings_by_frame.values()
        for first, second in combinations(bearings, 2)
        if first.incident_index != second.incident_index
        and _are_comparable(
            first.track, second.track, incidents[first.incident_index], incidents[second.incident_index]
        )
        and _do_bearings_meet(first, second, nearest_m)
    }


def _compute_bearing(incident_index: int, track: Track, view: CameraView) -> _Bearing:
    direction = view.get_direction(boxes.compute_center(track.box))
    half_angle_rad = math.acos(min(float(direction @ view.get_direction(track.box[:2])), 1.0))
    return _Bearing(incident_index, track, view.origin, direction, half_angle_rad)


def _are_comparable(first: Track, second: Track, first_incident: Incident, second_incident: Incident) -> bool:
    """Return whether the tracks may be merged by their bearings. One plume may cover two fires."""
    if first.channel.camera == second.channel.camera:
        return False
    return all(
        track.kind != SMOKE or incident.is_only_smoke or other.is_only_smoke
        for track, incident, other in (
            (first, first_incident, second_incident),
            (second, second_incident, first_incident),
        )
    )


def _do_bearings_meet(first: _Bearing, second: _Bearing, nearest_m: float) -> bool:
    baseline = first.origin - second.origin
    baseline_m = math.hypot(*baseline)
    tolerance_rad = max(first.half_angle_rad, second.half_angle_rad) + _MOUNT_ERROR_RAD
    max_inverse_range = 1 / max(nearest_m, 2 * baseline_m)
    max_angle_rad = min(tolerance_rad + math.asin(baseline_m * max_inverse_range), math.pi)
    if baseline_m > _MAX_BASELINE_M or first.direction @ second.direction < math.cos(max_angle_rad):
        return False
    # The directions from the second camera to points on the first ray, evenly spaced in parallax.
    directions = first.direction + np.linspace(0, max_inverse_range, _RANGE_SAMPLES)[:, None] * baseline
    cosines = directions @ second.direction / np.linalg.norm(directions, axis=1)
    return bool(cosines.max() >= math.cos(tolerance_rad))
