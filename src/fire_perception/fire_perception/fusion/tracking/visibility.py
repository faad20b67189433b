"""Decides whether the location of an undetected fire is visible, which is what allows its incident to clear."""

from collections.abc import Sequence

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.detections import HEAT
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.state import Level
from fire_perception.fusion.tracking.incident import Incident
from fire_perception.fusion.tracking.track import Track

_MIN_UNSEEN_S = 0.3  # a shorter gap is flicker
_RECOGNITION_PERIOD_S = 0.09
_RECOGNIZED_PERIOD_S = 0.25  # for a track whose location was recognized last time
_MAX_RECOGNITIONS_PER_FRAME = 2
_MAX_POSITION_OFFSET = 0.25  # between a restored position and its recognized location, in image widths


def recognize_locations(channel: Channel, incidents: Sequence[Incident], time_s: float) -> None:
    """Update `is_recognized` and the box of the undetected tracks on `channel`, least recently compared first."""
    scene = channel.get_signed_scene(time_s)
    due_incidents = []
    for incident in incidents:
        track = incident.tracks[channel]
        period_s = _RECOGNIZED_PERIOD_S if track.is_recognized else _RECOGNITION_PERIOD_S
        if scene is None or time_s - track.last_seen_s < _MIN_UNSEEN_S:
            track.is_recognized = False
        elif incident.level != Level.NONE and time_s - track.last_recognition_s >= period_s:
            due_incidents.append(incident)
    due_incidents.sort(key=lambda incident: incident.tracks[channel].last_recognition_s)
    for incident in due_incidents[:_MAX_RECOGNITIONS_PER_FRAME]:
        assert scene is not None
        track = incident.tracks[channel]
        box = incident.get_scene_references(track).locate_box(scene)
        track.is_recognized, track.last_recognition_s = box is not None, time_s
        if box and not track.is_active(time_s):
            track.box = track.anchor_box = box
            _verify_restored_position(incident, channel, box)


def is_location_visible(incident: Incident, track: Track, time_s: float) -> bool:
    """Return whether the latest frame of the channel of `track` shows the location of `incident`."""
    channel, references = track.channel, incident.get_scene_references(track)
    has_bearing = incident.position_estimator.ray is not None
    if has_bearing and not _is_in_view_by_pose(incident, channel):
        return False  # two aisles can look alike, so a known pose must agree
    if not (references.references or channel.has_signatures):  # a third-party detector, or an old event log
        return has_bearing or channel.is_box_in_view(track.box)
    if track.is_recognized:
        return True
    # A plain thermal scene cannot be recognized, but the pose or the color camera beside it can confirm the view.
    if channel.kind != HEAT or not references.references or references.is_recognizable:
        return False
    return has_bearing or any(
        other.is_recognized and other.channel.camera == channel.camera and other.channel.get_signed_scene(time_s)
        for other in incident.tracks.values()
    )


def is_out_of_view(incident: Incident, track: Track) -> bool:
    """Return whether the camera of `track` has evidently turned away from the location of `incident`."""
    channel, estimator = track.channel, incident.position_estimator
    if track.is_recognized or not (channel.has_moved or channel.is_moving):
        return False
    if estimator.ray and channel.view:
        expected_box = estimator.predict_box(channel.view, is_tracked=True)
        return expected_box is None or not channel.is_box_in_view(expected_box)
    if not channel.is_box_in_view(track.box):
        return True
    return track.last_recognition_s > track.last_seen_s and track.scene_references.is_recognizable


def _is_in_view_by_pose(incident: Incident, channel: Channel) -> bool:
    estimator = incident.position_estimator
    if channel.view is None or not estimator.is_near_known_viewpoint(channel.view.origin):
        return False
    expected_box = estimator.predict_box(channel.view)
    return expected_box is not None and channel.is_box_in_view(expected_box)


def _verify_restored_position(incident: Incident, channel: Channel, box: Box) -> None:
    """Discard a restored position that disagrees with the recognized `box`, which means that the map has changed."""
    estimator, view = incident.position_estimator, channel.view
    if not estimator.is_restored or view is None:
        return
    expected_box = estimator.predict_box(view)
    if expected_box is None or boxes.compute_gap(expected_box, box) > _MAX_POSITION_OFFSET * view.camera.size[0]:
        estimator.discard_restored_state()
