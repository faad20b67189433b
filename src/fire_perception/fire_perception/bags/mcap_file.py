"""Reads the messages of an MCAP file.

`StreamReader` parses the chunks. The top-level records are delimited here, because `StreamReader` discards a truncated
chunk and cannot continue after a corrupt record.
"""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader

from fire_common.errors import FireError
from fire_perception.bags import records
from fire_perception.bags.records import CorruptBagError, Record, Records

_MAGIC = b"\x89MCAP0\r\n"
_RECORD_PREFIX = struct.Struct("<BQ")  # opcode, length
_CORRUPTION_ERRORS = (*records.CORRUPTION_ERRORS, McapError, MemoryError, OverflowError, struct.error)


def read_records(path: Path) -> Records:
    """Yield the readable messages of `path` in file order, then raise CorruptBagError if any data was lost."""
    resolver = _ChannelResolver()
    is_finished = is_corrupt = False
    with path.open("rb") as file:
        if not _MAGIC.startswith(file.read(len(_MAGIC))):
            raise FireError(f"{path.name} is not an MCAP file")
        try:
            for opcode, body, is_complete in _split_records(file):
                if is_finished := opcode in (Opcode.DATA_END, Opcode.FOOTER):
                    break
                try:
                    yield from resolver.resolve_messages(_parse_record(opcode, body, is_complete))
                except _CORRUPTION_ERRORS:  # the next chunk may be intact
                    is_corrupt = True
        except _CORRUPTION_ERRORS:
            is_corrupt = True
    if is_corrupt or not is_finished:
        raise CorruptBagError


def _split_records(file: IO[bytes]) -> Iterator[tuple[int, bytes, bool]]:
    """Yield the opcode and body of each top-level record in `file`, and whether the body is complete."""
    while prefix := file.read(_RECORD_PREFIX.size):
        opcode, length = _RECORD_PREFIX.unpack(prefix)
        if not opcode:  # a power failure can leave the end of a file zero-filled
            raise EOFError
        body = records.read_at_most(file, length)
        yield opcode, body, len(body) == length


def _parse_record(opcode: int, body: bytes, is_complete: bool) -> Iterator[McapRecord]:
    """Yield the schemas, channels and messages in a top-level record. Only a chunk may be incomplete."""
    stream = ReadDataStream(io.BytesIO(body))
    if opcode == Opcode.CHUNK:
        yield from _parse_chunk(Chunk.read(stream))
    elif not is_complete:
        raise EOFError
    elif opcode == Opcode.SCHEMA:
        yield Schema.read(stream)
    elif opcode == Opcode.CHANNEL:
        yield Channel.read(stream)
    elif opcode == Opcode.MESSAGE:
        yield Message.read(stream, len(body))


def _parse_chunk(chunk: Chunk) -> Iterator[McapRecord]:
    if not chunk.uncompressed_size:
        return
    stream = records.open_decompressor(chunk.compression, chunk.data)
    reader = StreamReader(stream, skip_magic=True, emit_chunks=True, record_size_limit=records.MAX_RECORD_BYTES)
    for record in reader.records:
        yield record
        if stream.tell() == chunk.uncompressed_size:  # a chunk has no footer at which the reader would stop
            return
    raise EOFError


class _ChannelResolver:
    """Tracks a file's schemas and channels to give each message its topic and type."""

    def __init__(self) -> None:
        self._types_by_schema_id = {0: ""}
        self._channels: dict[int, tuple[str, str]] = {}  # by channel id: topic and type

    def resolve_messages(self, mcap_records: Iterator[McapRecord]) -> Records:
        """Yield the messages among `mcap_records`, and store the schemas and channels."""
        for record in mcap_records:
            if isinstance(record, Message):
                yield Record(*self._channels[record.channel_id], record.log_time, record.data)
            elif isinstance(record, Schema):
                self._types_by_schema_id[record.id] = record.name
            elif isinstance(record, Channel):
                is_ros = record.message_encoding in ("cdr", "ros1")
                message_type = self._types_by_schema_id[record.schema_id]
                self._channels[record.id] = (
                    record.topic,
                    message_type if is_ros else f"{message_type} ({record.message_encoding})",
                )
