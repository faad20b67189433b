"""The SQLite file of the history: one table of JSON rows for incidents, and one for actions."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fire_common.errors import FireError
from fire_perception.operator.history.entries import ActionEntry, HistoryEntry

FORMAT_VERSION = 1
INCIDENTS_TABLE, ACTIONS_TABLE = "incidents", "actions"
_LOCK_TIMEOUT_S = 1.0

RowChanges = Mapping[tuple[str, int], BaseModel | None]  # by table and row number; None deletes the row


class HistoryStore:
    """Reads and writes the file at `path`, which is created by the first write."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def load(self) -> tuple[dict[int, HistoryEntry], dict[int, ActionEntry]]:
        """Return the incidents and the actions by row number. Raise FireError if the file is unreadable."""
        with self._convert_errors("read"):
            if not self.path.exists():
                return {}, {}
            with closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_S)) as database:
                if not self._is_initialized(database):
                    return {}, {}
                incident_rows, action_rows = (
                    database.execute(f"SELECT number, entry FROM {table} ORDER BY number").fetchall()
                    for table in (INCIDENTS_TABLE, ACTIONS_TABLE)
                )
            return (
                {number: HistoryEntry.model_validate_json(text) for number, text in incident_rows},
                {number: ActionEntry.model_validate_json(text) for number, text in action_rows},
            )

    def save(self, changes: RowChanges) -> None:
        """Apply `changes` in one transaction. Raise FireError if that fails."""
        with self._convert_errors("write"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_S)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                if not self._is_initialized(database):
                    for table in (INCIDENTS_TABLE, ACTIONS_TABLE):
                        database.execute(f"CREATE TABLE {table} (number INTEGER PRIMARY KEY, entry TEXT NOT NULL)")
                    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                for (table, number), entry in changes.items():
                    if entry is None:
                        database.execute(f"DELETE FROM {table} WHERE number = ?", (number,))
                    else:
                        database.execute(f"REPLACE INTO {table} VALUES (?, ?)", (number, entry.model_dump_json()))

    def _is_initialized(self, database: sqlite3.Connection) -> bool:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version not in (0, FORMAT_VERSION):
            raise FireError(f"{self.path} has format version {version}, but this release reads {FORMAT_VERSION}")
        return bool(version)

    @contextmanager
    def _convert_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise FireError(f"cannot {verb} {self.path}: {error}") from None
        except ValidationError:
            raise FireError(f"cannot {verb} {self.path}: it contains an invalid entry") from None
