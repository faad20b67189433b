"""A bounded queue of events for each destination, in memory and on disk."""

import json
import sqlite3
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fire_perception.notifier.events import Event, encode_json
from fire_perception.notifier.policy import NotificationHistory

_FORMAT_VERSION = 1
_MAX_EVENT_COUNT = 5000
_LOCK_TIMEOUT_S = 1.0
_WRITE_RETRY_PERIOD_S = 5.0
_SCHEMA = f"""
BEGIN;
CREATE TABLE events (event_id TEXT, destination TEXT, url_digest TEXT, payload TEXT);
CREATE INDEX events_by_id ON events (event_id);
CREATE TABLE history (json TEXT);
PRAGMA user_version = {_FORMAT_VERSION};
COMMIT;
"""
_DELETE_EVENT = "DELETE FROM events WHERE event_id = ? AND destination = ? AND url_digest = ?"
_INSERT_EVENT = "INSERT INTO events VALUES (?, ?, ?, ?)"
_Statement = tuple[str, tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class QueuedEvent:
    """An event that one destination has not received."""

    event: Event
    size_bytes: int
    row_key: tuple[str, str, str]

    @property
    def priority(self) -> int:
        """At the queue's limit, the oldest event of the lowest priority is dropped."""
        if self.event["event"] != "incident":
            return 0
        return 2 if self.event["page"] else 1


class Outbox:
    """The queues of the destinations in `url_digests`, which maps each name to a digest of its URL.

    Events are delivered from memory, so a slow, full or corrupt disk delays none; `get_fault` then says that they
    would not outlast a restart. Any thread may call any method.
    """

    def __init__(self, path: Path, url_digests: Mapping[str, str], max_bytes: float) -> None:
        self.history = NotificationHistory()
        self.queues: dict[str, list[QueuedEvent]] = {name: [] for name in url_digests}
        self.dropped_counts = dict.fromkeys(url_digests, 0)
        self.wakeups = {name: threading.Event() for name in url_digests}
        self._path, self._url_digests, self._max_bytes = path, url_digests, max_bytes
        self._queue_lock, self._database_lock = threading.Lock(), threading.Lock()
        self._read_error = self._write_error = ""
        self._last_write_s = 0.0
        try:
            self._load_database()
        except (OSError, sqlite3.Error, ValueError, LookupError, TypeError) as error:
            cause = "its history is invalid" if isinstance(error, ValidationError) else error
            self._read_error = f"cannot read {path}: {cause}. Move or delete the file, and restart"

    def get_fault(self) -> str:
        """Return why the queues are not on disk, or an empty string."""
        error = self._read_error or self._write_error
        return error and f"undelivered notifications would not outlast a restart: {error}"

    def get_next(self, destination: str) -> QueuedEvent | None:
        """Return the oldest event of `destination`, without removing it."""
        with self._queue_lock:
            return next(iter(self.queues[destination]), None)

    def append(self, deliveries: Sequence[tuple[str, Event]]) -> None:
        """Queue each (destination, event) of `deliveries`, and store them and `history` in one transaction."""
        with self._database_lock:  # held from the start, so that a row is inserted before it is deleted
            statements: list[_Statement] = []
            for destination, event in deliveries:
                with self._queue_lock:
                    statements += self._enqueue_event(destination, event)
                self.wakeups[destination].set()
            history = ("INSERT INTO history VALUES (?)", (self.history.model_dump_json(),))
            self._write_statements([*statements, ("DELETE FROM history", ()), history])

    def remove(self, destination: str, queued: QueuedEvent, *, is_delivered: bool = True) -> None:
        """Remove `queued`. It counts as dropped unless `is_delivered`."""
        with self._queue_lock:
            if queued in self.queues[destination]:
                self.queues[destination].remove(queued)
                self.dropped_counts[destination] += not is_delivered
        with self._database_lock:
            self._write_statements([(_DELETE_EVENT, queued.row_key)])

    def retry_failed_write(self) -> None:
        """Store the queues again if the last write failed and the retry period has elapsed."""
        if self._write_error and time.monotonic() - self._last_write_s > _WRITE_RETRY_PERIOD_S:
            self.append([])

    def _enqueue_event(self, destination: str, event: Event) -> list[_Statement]:
        queue = self.queues[destination]
        if event["event"] == "reminder" and any(
            queued.event["page"] and queued.event["incident"] == event["incident"] for queued in queue
        ):
            return []
        payload, row_key = encode_json(event), (event["event_id"], destination, self._url_digests[destination])
        queue.append(QueuedEvent(json.loads(payload), len(payload), row_key))
        statements: list[_Statement] = [(_INSERT_EVENT, (*row_key, payload))]
        excess_bytes = sum(queued.size_bytes for queued in queue) - self._max_bytes
        while len(queue) > 1 and (excess_bytes > 0 or len(queue) > _MAX_EVENT_COUNT):
            queue.remove(dropped := min(queue, key=lambda queued: queued.priority))
            excess_bytes -= dropped.size_bytes
            self.dropped_counts[destination] += 1
            statements.append((_DELETE_EVENT, dropped.row_key))
        return statements

    def _load_database(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch(0o600)
        names_by_digest = {digest: name for name, digest in self._url_digests.items()}
        with closing(sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_S)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > _FORMAT_VERSION:
                raise ValueError(f"its format version {version} is from a later release")
            if not version:
                database.executescript(_SCHEMA)
            for event_id, name, digest, payload in database.execute("SELECT * FROM events ORDER BY rowid"):
                # Events follow their URL if the list is reordered, and their position if the URL is corrected.
                queue = self.queues.get(names_by_digest.get(digest, name), [])
                queue.append(QueuedEvent(json.loads(payload), len(payload), (event_id, name, digest)))
            for (text,) in database.execute("SELECT json FROM history"):
                self.history = NotificationHistory.model_validate_json(text)

    def _write_statements(self, statements: list[_Statement]) -> None:
        if self._read_error:
            return
        self._last_write_s = time.monotonic()
        if self._write_error:  # the file lacks some insertions and deletions
            with self._queue_lock:
                queued_events = [queued for queue in self.queues.values() for queued in queue]
            statements.append(("DELETE FROM events", ()))
            statements += [(_INSERT_EVENT, (*queued.row_key, encode_json(queued.event))) for queued in queued_events]
        try:
            with closing(sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_S)) as database, database:
                for statement in statements:
                    database.execute(*statement)
            self._write_error = ""
        except sqlite3.Error as error:
            self._write_error = f"cannot write {self._path}: {error}"
