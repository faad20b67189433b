"""Reads the messages of a ROS 1 bag, format 2.0.

`rosbags.rosbag1.Reader` rejects a bag without an index and sorts by time, so only its header parser is used.
"""

import io
from pathlib import Path
from typing import IO

from rosbags.rosbag1.reader import Header, ReaderError, RecordType

from fire_common.errors import FireError
from fire_perception.bags import records
from fire_perception.bags.records import CorruptBagError, Record, Records

_MAGIC = b"#ROSBAG V2.0\n"


def read_records(path: Path) -> Records:
    """Yield the readable messages of `path` in file order, then raise CorruptBagError if any data was lost."""
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise FireError(f"{path.name} is not a ROS 1 bag of format 2.0")
        try:
            header, _ = _read_raw_record(file, file.read(4))
            if header.get("encryptor"):
                raise FireError(f"{path.name} is encrypted")
            yield from _read_messages(file, {})
            if not 0 < header.get_uint64("index_pos") <= path.stat().st_size:
                raise CorruptBagError
        except (*records.CORRUPTION_ERRORS, ReaderError):
            raise CorruptBagError from None


def _read_raw_record(stream: IO[bytes], size_prefix: bytes) -> tuple[Header, bytes]:
    """Return the header and data of the record that starts with `size_prefix`. Only a chunk may be incomplete."""
    header = Header.read(io.BytesIO(size_prefix + records.read_exactly(stream, int.from_bytes(size_prefix, "little"))))
    length = int.from_bytes(records.read_exactly(stream, 4), "little")
    if header.get_uint8("op") != RecordType.CHUNK:
        return header, records.read_exactly(stream, length)
    # A recorder fills in a chunk's length when it ends the chunk, so after a crash the last one runs to the end.
    return header, records.read_at_most(stream, length) if length else stream.read(records.MAX_RECORD_BYTES)


def _read_messages(stream: IO[bytes], connections: dict[int, tuple[str, str]]) -> Records:
    while size_prefix := stream.read(4):
        header, data = _read_raw_record(stream, size_prefix)
        record_type = header.get_uint8("op")
        if record_type == RecordType.CHUNK:
            yield from _read_messages(records.open_decompressor(header.get_string("compression"), data), connections)
        elif record_type == RecordType.CONNECTION:
            fields = Header.read(io.BytesIO(len(data).to_bytes(4, "little") + data))
            connections[header.get_uint32("conn")] = header.get_string("topic"), fields.get_string("type")
        elif record_type == RecordType.MSGDATA:
            yield Record(*connections[header.get_uint32("conn")], header.get_time("time"), data)
