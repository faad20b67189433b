"""Associates observations with incidents, and detects incidents that are the same fire."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.detections import FLAME, HEAT, SMOKE
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.localization.registration import Footprint
from fire_perception.fusion.state import Level
from fire_perception.fusion.tracking.incident import Incident
from fire_perception.fusion.tracking.track import Observation, Track

_MAX_RELATIVE_GAP = 0.75  # in box sizes; boxes further apart are different fires
_MAX_WIDTH_RATIO = 2.0
_MIN_SIZE_PX = 8.0
_RECENT_OBSERVATION_S = 0.5
_MAX_UNFILTERED_PAIRS = 4
_MIN_SEPARATION_S = 1.0  # two fires that a camera has seen apart for this long are never merged
_MIN_FULL_VIEW_FRACTION = 0.9
# A match with the channel's track costs least, then one with another kind of evidence, then one with a position.
_CROSS_KIND_COST, _POSITION_COST = 10.0, 20.0


def find_best_incident(
    incidents: Sequence[Incident],
    channel: Channel,
    observation: Observation,
    footprint: Footprint | None,
    time_s: float,
) -> tuple[Incident | None, bool]:
    """Return the best match of `incidents` or None, and whether `observation` continues its track on `channel`."""
    costs = [_compute_match_cost(incident, channel, observation, footprint, time_s) for incident in incidents]
    min_cost = min(costs, default=math.inf)
    return incidents[costs.index(min_cost)] if min_cost < math.inf else None, min_cost < _CROSS_KIND_COST


def find_neighbors(first: Sequence[Box], second: Sequence[Box]) -> list[list[int]]:
    """Return, for each box of `first`, the indices of the boxes of `second` that may be near enough to match."""
    if len(first) * len(second) <= _MAX_UNFILTERED_PAIRS:
        return [list(range(len(second)))] * len(first)
    rows, columns = _pad_boxes(first)[:, None], _pad_boxes(second)
    overlaps = ((rows[..., :2] <= columns[:, 2:]) & (columns[:, :2] <= rows[..., 2:])).all(axis=2)
    neighbor_indices: list[list[int]] = [[] for _ in first]
    for row, column in np.argwhere(overlaps).tolist():
        neighbor_indices[row].append(column)
    return neighbor_indices


def find_merge_candidates(incidents: Sequence[Incident], time_s: float) -> list[tuple[int, int]]:
    """Return the sorted index pairs of `incidents` that `is_same_fire` might accept."""
    boxes_by_image: dict[tuple[str, bool], list[tuple[int, Box]]] = {}  # by (camera, is thermal)
    for index, incident in enumerate(incidents):
        for track in incident.get_active_tracks(time_s):
            boxes_by_image.setdefault((track.channel.camera, track.kind == HEAT), []).append((index, track.box))
            if track.footprint:
                boxes_by_image.setdefault((track.channel.camera, True), []).append((index, track.footprint.box))
    pairs = set(combinations([index for index, incident in enumerate(incidents) if incident.position_estimator.ray], 2))
    for indexed_boxes in boxes_by_image.values():
        incident_indices, image_boxes = zip(*indexed_boxes, strict=True)
        for incident_index, neighbors in zip(incident_indices, find_neighbors(image_boxes, image_boxes), strict=True):
            pairs.update(
                (incident_index, incident_indices[other])
                for other in neighbors
                if incident_index < incident_indices[other]
            )
    return sorted(pairs)


def _pad_boxes(image_boxes: Sequence[Box]) -> np.ndarray:
    return np.array([boxes.pad_box(box, boxes.compute_extent(box) + _MIN_SIZE_PX) for box in image_boxes])


def _compute_match_cost(
    incident: Incident, channel: Channel, observation: Observation, footprint: Footprint | None, time_s: float
) -> float:
    """Return the cost of assigning `observation` to `incident`, which is infinite for a different fire."""
    channel_track = incident.tracks.get(channel)
    is_tracked = channel_track is not None and channel_track.is_active(time_s)
    # If poses are known, an inactive track's box is ignored: the camera may have turned to another fire.
    if channel_track and (is_tracked or not incident.position_estimator.ray):
        if _get_known_source(channel_track) != _get_known_source(observation) and not boxes.compute_intersection(
            channel_track.box, observation.box
        ):
            return math.inf  # a fire beside a known heat source is not that source
        distance = min(
            _compute_relative_distance(box, observation.box) for box in (channel_track.box, channel_track.anchor_box)
        )
        if distance < math.inf and not is_tracked and _is_other_scene(incident, channel_track, time_s):
            return math.inf
        # If the camera turns too fast for its image shift to be measured, the pose predicts the box below.
        is_shift_uncertain = channel.is_moving and incident.position_estimator.ray is not None
        if distance < math.inf or (
            time_s - channel_track.last_seen_s < _RECENT_OBSERVATION_S and not is_shift_uncertain
        ):
            return distance
    for track in incident.get_active_tracks(time_s):
        is_comparable = track is not channel_track and track.channel.camera == channel.camera
        if is_comparable and _is_cross_kind_match(
            (channel.kind, observation.box, footprint), (track.kind, track.box, track.footprint)
        ):
            return _CROSS_KIND_COST
    if _is_hidden_by_smoke(incident, channel, observation):
        return _CROSS_KIND_COST
    expected_box = channel.view and incident.position_estimator.predict_box(channel.view, is_tracked=is_tracked)
    if not expected_box or not channel.view:
        return math.inf
    # From a new viewpoint, a nearer fire may be in line with the stored position. Its box would be larger.
    is_too_large = observation.box[2] - observation.box[0] > _MAX_WIDTH_RATIO * max(
        expected_box[2] - expected_box[0], _MIN_SIZE_PX
    )
    if (
        is_too_large
        and channel.kind != SMOKE
        and not incident.position_estimator.is_near_known_viewpoint(channel.view.origin)
    ):
        return math.inf
    return _POSITION_COST + _compute_relative_distance(expected_box, observation.box)


def _is_other_scene(incident: Incident, track: Track, time_s: float) -> bool:
    """Return whether the camera of `track` has turned to a scene that does not contain the published `incident`."""
    scene = track.channel.get_signed_scene(time_s)
    if scene is None or incident.level == Level.NONE or not track.channel.has_moved:
        return False
    return not track.is_recognized and track.scene_references.is_other_scene(scene)


def _is_hidden_by_smoke(incident: Incident, channel: Channel, observation: Observation) -> bool:
    """Return whether `observation` is smoke that fills the view in which the confirmed `incident` was last seen."""
    if channel.kind != SMOKE or channel.size is None or incident.level.rank < Level.WARNING.rank:
        return False
    return boxes.compute_fraction_inside((0, 0, *channel.size), observation.box) >= _MIN_FULL_VIEW_FRACTION and any(
        track.channel.sensor == channel.sensor and channel.is_box_in_view(track.box) and not track.clear_s
        for track in incident.tracks.values()
    )


def record_separation(first: Incident, second: Incident, time_s: float, elapsed_s: float) -> None:
    """Add `elapsed_s` to the separation time of two incidents if one frame shows their flames or hotspots apart."""
    if Level.NONE not in (first.level, second.level) and any(
        first_track.kind != SMOKE
        and first_track.last_seen_s == second_track.last_seen_s
        and first_track.evidence_rate > 0 < second_track.evidence_rate
        and _compute_relative_distance(first_track.box, second_track.box) == math.inf
        for first_track, second_track in _get_same_channel_pairs(first, second, time_s)
    ):
        first.separation_s[second.id] = second.separation_s[first.id] = first.separation_s.get(second.id, 0) + elapsed_s


def _get_same_channel_pairs(first: Incident, second: Incident, time_s: float) -> list[tuple[Track, Track]]:
    return [
        (track, other)
        for track in first.get_active_tracks(time_s)
        if (other := second.tracks.get(track.channel)) and other.is_active(time_s)
    ]


def is_adjacent_to_group(group: list[Observation], observation: Observation) -> bool:
    """Return whether `observation` is another part of the fire that `group` shows in the same frame."""
    return any(
        _get_known_source(other) == _get_known_source(observation)
        and _compute_relative_distance(other.box, observation.box) < math.inf
        for other in group
    )


def is_same_fire(first: Incident, second: Incident, time_s: float, *, do_bearings_agree: bool) -> bool:
    """Return whether the incidents `first` and `second` match by their boxes, positions or bearings."""
    if first.separation_s.get(second.id, 0) >= _MIN_SEPARATION_S:
        return False
    # An incident has one track per channel, so the other box would reopen the merged incident in the next frame.
    if any(
        _compute_relative_distance(first_track.box, second_track.box) == math.inf
        for first_track, second_track in _get_same_channel_pairs(first, second, time_s)
    ):
        return False
    pairs = [
        (first_track, second_track)
        for first_track in first.get_active_tracks(time_s)
        for second_track in second.get_active_tracks(time_s)
        if first_track.channel.camera == second_track.channel.camera
    ]
    # Two flames or hotspots that are separate in one camera's image are not merged, even under one smoke plume.
    if same_kind_pairs := [
        (first_track, second_track)
        for first_track, second_track in pairs
        if first_track.kind == second_track.kind != SMOKE
    ]:
        return any(
            boxes.compute_intersection(first_track.box, second_track.box)
            for first_track, second_track in same_kind_pairs
        )
    for first_track, second_track in pairs:
        if first_track.kind == second_track.kind:
            if (first.is_only_smoke or second.is_only_smoke) and boxes.compute_intersection(
                first_track.box, second_track.box
            ):
                return True
        elif _is_cross_kind_match(
            (first_track.kind, first_track.box, first_track.footprint),
            (second_track.kind, second_track.box, second_track.footprint),
        ):
            return True
    if do_bearings_agree and not (first.position_estimator.position and second.position_estimator.position):
        return True
    located, other = (first, second) if first.position_estimator.position else (second, first)
    position = located.position_estimator.position
    if position is None or first.is_only_smoke or second.is_only_smoke:
        return False
    # A bearing passes through many positions, so it must be simultaneous or from a known viewpoint.
    ray, are_both_active = (
        other.position_estimator.ray,
        first.get_active_tracks(time_s) and second.get_active_tracks(time_s),
    )
    if ray and not (
        other.position_estimator.position
        or are_both_active
        or located.position_estimator.is_near_known_viewpoint(ray.origin)
    ):
        return False
    return other.position_estimator.matches_point(position.point, located.position_estimator.radius_m)


def _get_known_source(observation: Track | Observation) -> str:
    return observation.hotspot.known_source if observation.hotspot else ""


def _compute_relative_distance(known_box: Box, new_box: Box) -> float:
    size = max(boxes.compute_extent(known_box), boxes.compute_extent(new_box), _MIN_SIZE_PX)
    if boxes.compute_gap(known_box, new_box) > _MAX_RELATIVE_GAP * size:
        return math.inf
    return min(math.dist(boxes.compute_center(known_box), boxes.compute_center(new_box)) / size, _CROSS_KIND_COST - 1)


def _is_cross_kind_match(*pair: tuple[str, Box, Footprint | None]) -> bool:
    """Return whether two (kind, box, footprint) items of different kinds from one camera show the same fire."""
    by_kind = {kind: (box, footprint) for kind, box, footprint in pair}
    if HEAT not in by_kind:
        return _is_smoke_source(by_kind[FLAME][0], by_kind[SMOKE][0])
    heat = by_kind[HEAT][0]
    if FLAME in by_kind:
        return bool((footprint := by_kind[FLAME][1]) and boxes.compute_intersection(footprint.box, heat))
    return bool((footprint := by_kind[SMOKE][1]) and _is_smoke_source(heat, footprint.box))


def _is_smoke_source(source: Box, smoke: Box) -> bool:
    """Return whether `smoke` may come from `source`. Smoke often appears only some distance above its fire."""
    return boxes.compute_gap(source, smoke) <= max(boxes.compute_extent(source), 0.4 * boxes.compute_extent(smoke))
