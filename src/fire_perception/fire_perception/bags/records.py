"""The types and stream functions that the three storage format readers share."""

import bz2
import io
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

import lz4.frame
import zstandard

from fire_common.errors import FireError

MAX_RECORD_BYTES = 1 << 29
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "": lambda stream: stream,
    "none": lambda stream: stream,
    "bz2": bz2.open,
    "lz4": lz4.frame.open,
    "zstd": lambda stream: zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True),
}
# The exceptions that parsers and decompressors raise on corrupt or truncated data.
CORRUPTION_ERRORS = (EOFError, KeyError, OSError, RuntimeError, ValueError, zstandard.ZstdError)


class Record(NamedTuple):
    """One serialized message of a bag."""

    topic: str
    type: str
    time_ns: int  # when the recorder received it
    data: bytes


Records = Iterator[Record]


class CorruptBagError(Exception):
    """Raised after the last readable record of a truncated or corrupt file."""


def read_at_most(stream: IO[bytes], size: int) -> bytes:
    """Return up to `size` bytes of `stream`. Raise ValueError if `size` exceeds MAX_RECORD_BYTES."""
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"record size={size} exceeds the limit of {MAX_RECORD_BYTES} bytes")
    return stream.read(size)


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    """Return `size` bytes of `stream`. Raise EOFError if fewer remain."""
    data = read_at_most(stream, size)
    if len(data) < size:
        raise EOFError
    return data


def open_decompressor(compression: str, data: bytes) -> IO[bytes]:
    """Return a stream that decompresses `data` incrementally, so a truncated chunk yields its first records."""
    if compression not in _DECOMPRESSORS:
        raise FireError(f"unknown chunk compression {compression[:20]!r}; supported: bz2, lz4, zstd")
    return _DECOMPRESSORS[compression](io.BytesIO(data))  # type: ignore[no-any-return]
