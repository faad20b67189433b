"""The entries of the history. Field names are keys of the stored format and of the HTTP API. Times are Unix seconds."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from fire_perception.fusion.state import IncidentState, Level, Vector


class HistoryEntry(BaseModel):
    """The summary of an incident that reached `warning` or `alarm`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    incident: str
    sequence: int
    peak_level: Level
    reason: str  # the latest one at `peak_level`
    evidence: tuple[str, ...]
    sensor: str
    started_at: float
    updated_at: float
    is_open: bool = True
    alarm_at: float | None = None
    acknowledged_at: float | None = None
    ended_at: float | None = None
    end_reason: str = ""
    merged_into: str = ""
    peak_c: float | None = None
    world_frame: str = ""
    position: Vector | None = None
    latitude: float | None = None
    longitude: float | None = None

    @classmethod
    def from_state(cls, state: IncidentState, world_frame: str, unix_s: float) -> "HistoryEntry":
        """Return the entry of an incident whose first known state is `state`, at the time `unix_s`."""
        entry = cls(
            incident=state.incident,
            sequence=state.sequence,
            peak_level=state.level,
            reason=state.reason,
            evidence=state.evidence,
            sensor=state.sensor,
            started_at=unix_s - (state.time_s - state.first_seen_s),
            updated_at=unix_s,
        )
        return entry.apply_state(state, world_frame, unix_s)

    def apply_peaks(self, state: IncidentState, unix_s: float) -> "HistoryEntry":
        """Return a copy with the peak level and temperature raised to those of `state`, which may be outdated."""
        changes: dict[str, Any] = {}
        if state.peak_c is not None and (self.peak_c is None or state.peak_c > self.peak_c):
            changes["peak_c"] = state.peak_c
        if state.level == Level.ALARM and self.alarm_at is None:
            changes |= {"peak_level": Level.ALARM, "alarm_at": unix_s, "reason": state.reason}
        return self.model_copy(update=changes)

    def apply_state(self, state: IncidentState, world_frame: str, unix_s: float) -> "HistoryEntry":
        """Return a copy that is updated with the incident's latest `state`, at the time `unix_s`."""
        entry, is_open = self.apply_peaks(state, unix_s), state.level != Level.CLEARED
        changes: dict[str, Any] = {
            "sequence": state.sequence,
            "updated_at": unix_s,
            "is_open": is_open,
            "acknowledged_at": (self.acknowledged_at or unix_s) if state.acknowledged else None,
            "ended_at": None if is_open else unix_s,
            "end_reason": "" if is_open else state.reason,
            "merged_into": state.merged_into,
        }
        if state.level == entry.peak_level:
            changes |= {"reason": state.reason, "evidence": state.evidence, "sensor": state.sensor}
        if state.position:
            changes |= {"world_frame": world_frame, "position": state.position}
        if state.latitude is not None:
            changes |= {"latitude": state.latitude, "longitude": state.longitude}
        return entry.model_copy(update=changes)


class ActionEntry(BaseModel):
    """One action that was requested through the HTTP API, and its result."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    time: float
    action: str
    incident: str
    origin: str  # the client's IP address
    user_agent: str
    success: bool
    message: str
