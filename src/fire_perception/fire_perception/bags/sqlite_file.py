"""Reads the messages of a rosbag2 SQLite file."""

import sqlite3
from contextlib import closing
from pathlib import Path

from fire_common.errors import FireError
from fire_perception.bags.records import CorruptBagError, Record, Records


def read_records(path: Path) -> Records:
    """Yield the readable messages of `path` in row order, then raise CorruptBagError if any data was lost."""
    # After a crash the newest messages are in the write-ahead log, which `immutable` would ignore.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    topics = None
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # otherwise SQLite rejects a truncated file
            topics = {
                topic_id: (name, message_type)
                for topic_id, name, message_type in database.execute("SELECT id, name, type FROM topics")
            }
            for topic_id, time_ns, data in database.execute(
                "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
            ):
                yield Record(*topics[topic_id], int(time_ns), data)
    except (sqlite3.Error, KeyError, TypeError) as error:
        if topics is None and path.stat().st_size:
            raise FireError(f"{path.name} is not a rosbag2 SQLite file: {error}") from None
        raise CorruptBagError from None
