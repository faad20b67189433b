"""Encodes fusion's output as ROS message fields, for the fusion node and the output bag."""

import math
from dataclasses import asdict

from fire_common.message_fields import MessageFields, encode_header, encode_time
from fire_perception.fusion.state import IncidentState, Status, Vector


def encode_alarm(state: IncidentState, time_ns: int, world_frame: str) -> MessageFields:
    """Return the fields of a `fire_msgs/FireAlarm`. `time_ns` is the ROS time that corresponds to `state.time_s`."""
    fields = {
        "header": encode_header(time_ns, world_frame),
        "incident": state.incident,
        "sequence": state.sequence,
        "level": state.level,
        "evidence": state.evidence,
        "reason": state.reason,
        "acknowledged": state.acknowledged,
        "merged_into": state.merged_into,
        "first_seen": encode_time(time_ns - round((state.time_s - state.first_seen_s) * 1e9)),
        "last_seen": encode_time(time_ns - round((state.time_s - state.last_seen_s) * 1e9)),
        "sensor": state.sensor,
        "box": state.box,
        "score": state.score,
        "peak_c": math.nan if state.peak_c is None else state.peak_c,
        "radius_m": state.radius_m,
    }
    if state.bearing and state.bearing_origin:
        fields |= {
            "has_bearing": True,
            "bearing_origin": _encode_vector(state.bearing_origin),
            "bearing": _encode_vector(state.bearing),
        }
    if state.position:
        fields |= {
            "has_position": True,
            "position": _encode_vector(state.position),
            "position_covariance": state.position_covariance,
        }
    if state.latitude is not None:
        fields |= {"has_gps": True, "latitude": state.latitude, "longitude": state.longitude}
    return fields


def encode_status(status: Status, time_ns: int, world_frame: str) -> MessageFields:
    """Return the fields of a `fire_msgs/FireStatus` that is stamped with `time_ns`."""
    return {
        "header": encode_header(time_ns, world_frame),
        "state": status.state,
        "level": status.level,
        "detail": status.detail,
        "incidents": [encode_alarm(incident, time_ns, world_frame) for incident in status.incidents],
        "sensors": [asdict(sensor) for sensor in status.sensors],
    }


def _encode_vector(vector: Vector) -> MessageFields:
    return dict(zip("xyz", vector, strict=True))
