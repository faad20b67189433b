"""The known heat sources of one thermal camera, in SQLite."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fire_common.errors import FireError
from fire_common.namespaces import normalize_namespace
from fire_common.paths import get_state_path
from fire_thermal.heat_sources.heat_source import HeatSource

SCHEMA_VERSION = 1
MAX_SOURCES = 1000
_LOCK_TIMEOUT_S = 1.0
_SCHEMA = """CREATE TABLE heat_sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,  -- JSON, as enrolled; never updated
    expires_at REAL NOT NULL,  -- Unix time
    view BLOB  -- what a fixed camera saw after the enrolment
)"""


@dataclass(frozen=True)
class StoreEntry:
    """A stored heat source with its remaining lifespan and, for a box, its serialized reference image."""

    id: int
    source: HeatSource
    expires_in_s: float
    view: bytes | None = None


class HeatSourceStore:
    """Each call is one transaction on its own connection, so any thread or process may use the file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def for_namespace(cls, store_file: str = "", namespace: str = "") -> "HeatSourceStore":
        """Return the store in `store_file` or, if that is empty, the default store of `namespace`."""
        if store_file:
            return cls(Path(store_file).expanduser())
        return cls(get_state_path("heat_sources", normalize_namespace(namespace), "sqlite3"))

    def list_entries(self) -> list[StoreEntry]:
        """Return the unexpired entries, sorted by name. Reading never creates or modifies the file."""
        with self._open_transaction(write=False) as database:
            return _read_entries(database) if database else []

    def add(self, sources: Iterable[HeatSource]) -> None:
        """Insert `sources` atomically. Raise FireError for a duplicate name or more than MAX_SOURCES entries."""
        with self._open_transaction(write=True) as database:
            assert database
            now = time.time()
            database.execute("DELETE FROM heat_sources WHERE expires_at <= ?", (now,))
            names = {entry.source.name for entry in _read_entries(database)}
            for source in sources:
                if source.name in names:
                    raise FireError(f"there is already a heat source named '{source.name}': remove it first")
                if len(names) >= MAX_SOURCES:
                    raise FireError(f"{self.path} would be over the limit of {MAX_SOURCES} heat sources: remove some")
                names.add(source.name)
                database.execute(
                    "INSERT INTO heat_sources (name, source, expires_at) VALUES (?, ?, ?)",
                    (source.name, source.model_dump_json(), now + source.lifespan_s),
                )

    def remove(self, name: str) -> None:
        """Delete the source called `name`. Raise FireError if there is none."""
        if all(entry.source.name != name for entry in self.list_entries()):
            raise FireError(f"there is no heat source named '{name}' in {self.path}; see `fire heat-sources list`")
        with self._open_transaction(write=True) as database:
            assert database
            database.execute("DELETE FROM heat_sources WHERE name = ?", (name,))

    def renew(self, renewals: Mapping[int, tuple[float, bytes | None]]) -> None:
        """Save `renewals`, which maps an entry id to its remaining lifespan in seconds and its reference image.

        No other field can change, and an expiry time never decreases, even if the system clock is behind.
        """
        with self._open_transaction(write=True) as database:
            assert database
            database.executemany(
                "UPDATE heat_sources SET expires_at = max(expires_at, ?), view = ? WHERE id = ?",
                [
                    (time.time() + remaining_lifespan_s, view, entry_id)
                    for entry_id, (remaining_lifespan_s, view) in renewals.items()
                ],
            )

    @contextmanager
    def _open_transaction(self, *, write: bool) -> Iterator[sqlite3.Connection | None]:
        """Yield a connection inside a transaction, or None when reading a store that has no schema yet."""
        try:
            if write:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            elif not self.path.exists():
                yield None
                return
            with closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_S, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database if self._ensure_schema(database, create=write) else None
                database.execute("COMMIT")
        except (sqlite3.OperationalError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise FireError(f"cannot {'write' if write else 'read'} the heat sources in {self.path}: {cause}") from None
        except (sqlite3.Error, ValueError, TypeError):
            raise FireError(f"{self.path} is corrupt: move it away, and enroll the heat sources again") from None

    def _ensure_schema(self, database: sqlite3.Connection, *, create: bool) -> bool:
        """Return whether `database` has the schema, creating it if `create`. Raise FireError for another version."""
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == SCHEMA_VERSION:
            return True
        if version or database.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise FireError(f"{self.path} has schema version {version}, but this release reads {SCHEMA_VERSION}")
        if create:
            database.execute(_SCHEMA)
            database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        return create


def _read_entries(database: sqlite3.Connection) -> list[StoreEntry]:
    now = time.time()
    entries = []
    query = "SELECT id, source, expires_at, view FROM heat_sources WHERE expires_at > ? ORDER BY name"
    for entry_id, source_json, expires_at, view in database.execute(query, (now,)):
        source = HeatSource.model_validate_json(source_json)
        expires_in_s = min(expires_at - now, source.lifespan_s)  # the system clock may have been set back
        entries.append(StoreEntry(entry_id, source, expires_in_s, view))
    return entries
