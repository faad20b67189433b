"""The history in memory. A worker thread copies its changes to the store, so no caller waits for the disk."""

import threading
import time
from collections.abc import Iterable

from pydantic import BaseModel

from fire_common.errors import FireError
from fire_common.worker import LatestItemWorker
from fire_perception.fusion.state import IncidentState, Level, Status
from fire_perception.operator.history.entries import ActionEntry, HistoryEntry
from fire_perception.operator.history.store import ACTIONS_TABLE, INCIDENTS_TABLE, HistoryStore

MAX_ENTRIES_PER_LEVEL = 2000  # separate limits, so that warnings never evict an alarm
MAX_ACTIONS = 5000
_REORDERING_WINDOW_S = 2.0  # `fire/status` and `fire/alarms` are not ordered relative to each other
_SAVE_PERIOD_S = 10  # for an open incident whose only changes are its time and position
_UNRECORDED_END_REASON = "It was no longer in the status; how it ended was not recorded."


class OperatorHistory:
    """Thread-safe. Entries are ordered by row number rather than time, because a robot's clock may start at 1970.

    Without a `store`, or with an unreadable one, the history is kept only in memory and the file stays unchanged.
    """

    def __init__(self, store: HistoryStore | None) -> None:
        self.fault = ""
        self.revision = time.time_ns() // 1000  # differs after each change, and after a restart
        self._store, self._lock = store, threading.Lock()
        self._entries: dict[int, HistoryEntry] = {}
        self._actions: dict[int, ActionEntry] = {}
        self._unsaved_rows: dict[tuple[str, int], BaseModel | None] = {}
        try:
            if store:
                self._entries, self._actions = store.load()
        except FireError as error:
            self._store, self.fault = None, f"the history is not stored: {error}; move that file away and restart"
        self._row_numbers = {entry.incident: number for number, entry in self._entries.items()}
        self._open_ids = {entry.incident for entry in self._entries.values() if entry.is_open}
        self._writer: LatestItemWorker[bool] = LatestItemWorker("history", lambda _: self._save_changes())

    def stop(self) -> None:
        """Save the remaining changes and stop the worker thread."""
        self.request_save()
        self._writer.stop(finish=True)

    def request_save(self) -> None:
        """Save any unsaved changes in the background. Call it periodically, which also retries a failed write."""
        if self._unsaved_rows:
            self._writer.submit(True)

    def increment_revision(self) -> None:
        """Signal to clients that the evidence of an entry changed."""
        with self._lock:
            self.revision += 1

    def get_entry(self, incident_id: str) -> HistoryEntry | None:
        """Return the entry of `incident_id`, or None."""
        number = self._row_numbers.get(incident_id)
        return None if number is None else self._entries.get(number)

    def list_entries(self) -> list[HistoryEntry]:
        """Return all entries, the newest first."""
        with self._lock:
            return [self._entries[number] for number in sorted(self._entries, reverse=True)]

    def list_actions(self) -> list[ActionEntry]:
        """Return all actions, the newest first."""
        with self._lock:
            return list(reversed(self._actions.values()))

    def record_action(self, action: ActionEntry) -> None:
        """Append `action` to the action log."""
        with self._lock:
            number = next(reversed(self._actions), 0) + 1
            self._actions[number] = action
            self._mark_unsaved(ACTIONS_TABLE, number, action)
            while len(self._actions) > MAX_ACTIONS:
                oldest_number = next(iter(self._actions))
                del self._actions[oldest_number]
                self._mark_unsaved(ACTIONS_TABLE, oldest_number, None)
            self.revision += 1
        self.request_save()

    def record_change(self, state: IncidentState, world_frame: str, unix_s: float) -> None:
        """Record `state` from `fire/alarms`, which also repeats old states to a new subscriber."""
        with self._lock:
            entry = self.get_entry(state.incident)
            if entry and state.sequence <= entry.sequence:
                self._put_entry(entry.apply_peaks(state, unix_s))
            else:
                self._apply_state(state, world_frame, unix_s)

    def record_status(self, status: Status, world_frame: str, unix_s: float) -> None:
        """Record the incidents of `status`, and end the open entries that it no longer lists."""
        with self._lock:
            for state in status.incidents:
                entry = self.get_entry(state.incident)
                if not (entry and state.sequence < entry.sequence and _is_recent(entry, unix_s)):
                    self._apply_state(state, world_frame, unix_s)
            for incident_id in self._open_ids - {state.incident for state in status.incidents}:
                entry = self.get_entry(incident_id)
                if entry and not _is_recent(entry, unix_s):
                    changes = {"is_open": False, "ended_at": entry.updated_at, "end_reason": _UNRECORDED_END_REASON}
                    self._put_entry(entry.model_copy(update=changes))

    def import_alarms(self, entries: Iterable[HistoryEntry]) -> None:
        """Add `entries`, the newest first, as older than all present ones. Stop at the limit, evicting nothing."""
        with self._lock:
            free_count = MAX_ENTRIES_PER_LEVEL - len(self._list_row_numbers(Level.ALARM))
            first_number = min(self._entries, default=1)
            for index, entry in zip(range(free_count), entries, strict=False):
                self._put_entry(entry, first_number - 1 - index)

    def _apply_state(self, state: IncidentState, world_frame: str, unix_s: float) -> None:
        if entry := self.get_entry(state.incident):
            self._put_entry(entry.apply_state(state, world_frame, unix_s))
        elif state.level.rank >= Level.WARNING.rank:
            self._put_entry(HistoryEntry.from_state(state, world_frame, unix_s), max(self._entries, default=0) + 1)
            self._evict_oldest()

    def _put_entry(self, entry: HistoryEntry, new_number: int = 0) -> None:
        """Store `entry` in its existing row, or else in the row `new_number`."""
        number = self._row_numbers.setdefault(entry.incident, new_number)
        previous, self._entries[number] = self._entries.get(number), entry
        if entry.is_open:
            self._open_ids.add(entry.incident)
        else:
            self._open_ids.discard(entry.incident)
        if previous is None or _compute_change_key(previous) != _compute_change_key(entry):
            self._mark_unsaved(INCIDENTS_TABLE, number, entry)
            self.revision += 1

    def _list_row_numbers(self, level: Level) -> list[int]:
        return sorted(number for number, entry in self._entries.items() if entry.peak_level == level)

    def _evict_oldest(self) -> None:
        for level in (Level.WARNING, Level.ALARM):
            for number in self._list_row_numbers(level)[:-MAX_ENTRIES_PER_LEVEL]:
                if not self._entries[number].is_open:
                    del self._row_numbers[self._entries.pop(number).incident]
                    self._mark_unsaved(INCIDENTS_TABLE, number, None)

    def _mark_unsaved(self, table: str, number: int, entry: BaseModel | None) -> None:
        if self._store:
            self._unsaved_rows[table, number] = entry

    def _save_changes(self) -> None:
        with self._lock:
            rows, self._unsaved_rows = self._unsaved_rows, {}
        if not (rows and self._store):
            return
        try:
            self._store.save(rows)
            self.fault = ""
        except FireError as error:
            self.fault = f"the history is not stored: {error}"
            with self._lock:
                self._unsaved_rows = rows | self._unsaved_rows


def _is_recent(entry: HistoryEntry, unix_s: float) -> bool:
    return abs(unix_s - entry.updated_at) < _REORDERING_WINDOW_S


def _compute_change_key(entry: HistoryEntry) -> tuple[object, ...]:
    """Return a value that changes whenever `entry` must be saved."""
    peak_c = entry.peak_c and round(entry.peak_c)
    save_interval = entry.updated_at // _SAVE_PERIOD_S
    return entry.sequence, entry.peak_level, entry.is_open, entry.acknowledged_at, peak_c, save_interval
