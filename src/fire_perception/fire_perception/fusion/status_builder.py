"""Builds the status from the health of the channels and the open incidents."""

from collections.abc import Iterable, Sequence

from fire_common.geometry.rig import Rig
from fire_common.health import HealthState, SensorHealth
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.state import Level, Status
from fire_perception.fusion.tracking.incident import Incident

_MAX_UNGROUPED_COUNT = 3  # the streams of one pair of cameras


def build_status(
    channels: Sequence[Channel],
    incidents: Sequence[Incident],
    faults: Sequence[str],
    rig: Rig,
    time_s: float,
    *,
    enabled: bool,
    max_incidents: int,
) -> Status:
    """Return the status of `channels` and `incidents`. Any entry in `faults` makes the state `degraded` at best."""
    sensors = tuple(channel.get_health(time_s) for channel in channels)
    details = [] if enabled else ["disabled through fire/set_enabled"]
    details += _group_details(
        (
            sensor.name,
            sensor.detail,
            sensor.detail.replace(channel.topic, "its topic").replace(f"{channel.sensor}/", ""),
        )
        for channel, sensor in zip(channels, sensors, strict=True)
        if sensor.state != HealthState.OK
    )
    by_urgency = sorted(incidents, key=lambda incident: incident.urgency, reverse=True)
    if unlisted := by_urgency[max_incidents:]:
        overflow = (
            f"{len(unlisted)} more open incident(s), up to {unlisted[0].level}, exceed max_incidents={max_incidents}"
        )
        if unlisted[0].level == Level.WATCH:
            details.append(overflow)
        else:
            faults = [*faults, overflow]
    details += faults
    details += _describe_missing_views(channels, rig, time_s)
    if not rig.is_unanchored and (unlocated_count := sum(map(_lacks_range, by_urgency))):
        details.append(
            f"no position for {unlocated_count} incident(s), only a bearing: move the camera sideways, "
            "or get a range from use_ground_plane, scan_topic or depth_topic"
        )
    details += [
        f"the position of {incident.id} is from before the restart, and is wrong if the map has changed"
        for incident in by_urgency[:max_incidents]
        if incident.position_estimator.is_restored
    ]
    return Status(
        state=_combine_health_states(sensors, faults) if enabled else HealthState.BLIND,
        level=by_urgency[0].level if by_urgency else Level.NONE,
        detail="; ".join(details),
        incidents=tuple(incident.get_state(time_s, rig) for incident in by_urgency[:max_incidents]),
        sensors=sensors,
    )


def _combine_health_states(sensors: Sequence[SensorHealth], faults: Sequence[str]) -> HealthState:
    states = {sensor.state for sensor in sensors}
    if states <= {HealthState.BLIND}:
        return HealthState.BLIND
    return HealthState.OK if states == {HealthState.OK} and not faults else HealthState.DEGRADED


def _describe_missing_views(channels: Sequence[Channel], rig: Rig, time_s: float) -> list[str]:
    """Return why each working sensor without a calibration or a pose gives no positions, without duplicates."""
    entries = {}
    for channel in channels:
        if (channel.view is None or rig.is_unanchored) and channel.get_state(time_s) != HealthState.BLIND:
            cause = rig.describe_missing_view(channel.sensor, channel.stamp, channel.size)
            general_cause = cause.replace(f"from '{channel.stamp.frame_id}' ", "").replace(f"{channel.sensor}/", "")
            entries[channel.sensor] = channel.sensor, cause, general_cause
    return [f"no positions from {detail}" for detail in _group_details(entries.values())]


def _group_details(entries: Iterable[tuple[str, str, str]]) -> list[str]:
    """Return `NAME: DETAIL` for each (name, detail, general detail), or one line for many of one general detail."""
    groups: dict[str, dict[str, str]] = {}
    for name, detail, general_detail in entries:
        groups.setdefault(general_detail, {})[name] = detail
    lines = []
    for general_detail, details in groups.items():
        if len(details) > _MAX_UNGROUPED_COUNT:
            lines.append(f"{', '.join(details)}: {general_detail}")
        else:
            lines += [f"{name}: {detail}" for name, detail in details.items()]
    return lines


def _lacks_range(incident: Incident) -> bool:
    estimator = incident.position_estimator
    return incident.level.rank >= Level.WARNING.rank and estimator.ray is not None and estimator.position is None
