"""Decides which incident changes and health changes become events, and which of those page a person."""

from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict

from fire_common.health import HealthState
from fire_perception.fusion.state import IncidentState, Level, Status
from fire_perception.notifier.events import Event, build_event, build_incident_event, get_status_fields
from fire_perception.notifier.settings import NotifierSettings

_MAX_CLOSED_INCIDENTS = 120  # more than the history of `fire/alarms`, so that none of it is sent twice
_STARTUP_DELAY_S = 15.0  # status starts blind
_ALARM_TOPIC_DELAY_S = 1.0
_FAULT_DECAY_RATIO = 0.25  # an intermittent fault is sent if it is present for over a fifth of the time


@dataclass
class _IncidentRecord:
    state: IncidentState
    paged_rank: int = 0
    is_open: bool = True


class NotificationHistory(BaseModel):
    """What has been sent. It is stored with the queue, so that a restart repeats no page."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    incidents: dict[str, _IncidentRecord] = {}
    health: tuple[str, ...] = (HealthState.OK.value,)  # the state, then the names of the faulty sensors


class NotificationPolicy:
    """Turns incident changes and statuses into events. `now_s` is from any monotonic clock."""

    def __init__(self, settings: NotifierSettings, robot_id: str, history: NotificationHistory, now_s: float) -> None:
        self.history = history
        self._settings, self._robot_id = settings, robot_id
        self._start_s = self._last_change_s = self._last_health_s = now_s
        self._health_mismatch_s = 0.0
        self._has_been_ok = False
        self._last_pages_s: dict[str, float] = {}

    def on_incident_change(self, state: IncidentState, now_s: float) -> list[Event]:
        """Return the event for a message of `fire/alarms`, unless it is a repeat or has never reached the level."""
        self._last_change_s = now_s
        return self._update_incident(state, now_s)

    def on_status(self, status: Status, now_s: float) -> list[Event]:
        """Return events for what `fire/alarms` did not announce: a missed change, or an incident that fusion lost."""
        if now_s - self._last_change_s < _ALARM_TOPIC_DELAY_S:  # the two topics are not ordered with each other
            return []
        events = [event for state in status.incidents for event in self._update_incident(state, now_s)]
        open_ids = {state.incident for state in status.incidents}
        for incident_id, record in self.history.incidents.items():
            if record.is_open and incident_id not in open_ids:
                record.is_open = False
                state = replace(record.state, reason="Fusion no longer lists this incident. It was not seen to clear.")
                events.append(build_incident_event("lost", self._robot_id, state, is_page=False))
        return events

    def tick(self, status: Status, now_s: float) -> list[Event]:
        """Return the due reminders and any health event. `status` must be `blind` while fusion is silent."""
        return [*self._build_reminders(now_s), *self._update_health(status, now_s)]

    def _update_incident(self, state: IncidentState, now_s: float) -> list[Event]:
        records = self.history.incidents
        record = records.get(state.incident)
        if record is None:
            if state.level.rank < Level(self._settings.notify_min_level).rank:
                return []
            record = records[state.incident] = _IncidentRecord(state)
        elif not _is_newer(state, record):
            if state.sequence == record.state.sequence and record.is_open:
                record.state = state  # a reminder has the current position
            return []
        is_rekindled = record.state.acknowledged and not state.acknowledged and self._needs_attention(state)
        is_page = state.level.rank > record.paged_rank or is_rekindled
        record.state, record.is_open = state, state.level != Level.CLEARED
        if is_page:
            record.paged_rank, self._last_pages_s[state.incident] = state.level.rank, now_s
        closed_ids = [incident_id for incident_id in records if not records[incident_id].is_open]
        for incident_id in sorted(closed_ids, key=lambda key: records[key].state.time_s)[:-_MAX_CLOSED_INCIDENTS]:
            del records[incident_id]
            self._last_pages_s.pop(incident_id, None)
        return [build_incident_event("incident", self._robot_id, state, is_page=is_page)]

    def _needs_attention(self, state: IncidentState) -> bool:
        return not state.acknowledged and state.level.rank >= Level(self._settings.notify_min_level).rank

    def _build_reminders(self, now_s: float) -> list[Event]:
        events, period_s = [], self._settings.reminder_period_s
        for incident_id, record in self.history.incidents.items():
            is_due = 0 < period_s <= now_s - self._last_pages_s.get(incident_id, self._start_s)
            if is_due and record.is_open and self._needs_attention(record.state):
                self._last_pages_s[incident_id] = now_s
                events.append(build_incident_event("reminder", self._robot_id, record.state, is_page=True))
        return events

    def _update_health(self, status: Status, now_s: float) -> list[Event]:
        elapsed_s, self._last_health_s = now_s - self._last_health_s, now_s
        self._has_been_ok |= status.state == HealthState.OK
        if not self._has_been_ok and now_s - self._start_s < _STARTUP_DELAY_S:
            return []
        faulty_sensors = sorted(sensor.name for sensor in status.sensors if sensor.state != HealthState.OK)
        health = (status.state.value, *faulty_sensors)
        if health == self.history.health:
            decayed_s = max(self._health_mismatch_s - _FAULT_DECAY_RATIO * elapsed_s, 0)
            self._health_mismatch_s = decayed_s if status.state == HealthState.OK else 0
            return []
        self._health_mismatch_s += elapsed_s
        if self._health_mismatch_s < self._settings.health_delay_s:
            return []
        self.history.health, self._health_mismatch_s = health, 0
        reason = "All sensors are working." if status.state == HealthState.OK else status.detail
        fields = {name: value for name, value in get_status_fields(status).items() if name in ("state", "sensors")}
        return [build_event("health", self._robot_id, is_page=True, reason=reason, **fields)]


def _is_newer(state: IncidentState, record: _IncidentRecord) -> bool:
    """Return whether `state` follows the record. A restored incident can resume at an earlier sequence number."""
    last = record.state
    has_changed = not record.is_open or (state.level, state.acknowledged) != (last.level, last.acknowledged)
    return state.sequence > last.sequence or (has_changed and state.time_s > last.time_s)
