"""Disk cache of compiled models. Each entry has a checksum, because a runtime may crash on a corrupt one."""

import contextlib
import hashlib
import re
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.files import read_bytes, write_atomically
from fire_common.paths import get_cache_directory

_DIGEST_BYTES = 32
_MAX_FILES = 48  # per kind; the oldest are evicted


def get_cache_path(kind: str, key: str) -> Path:
    """Return the path of the entry `key` in the cache subdirectory `kind`."""
    return get_cache_directory() / kind / re.sub(r"[^\w.-]", "_", key)


def read_cache_entry(path: Path) -> bytes | None:
    """Return the data of the entry at `path`, or None if it is missing or corrupt."""
    try:
        content = read_bytes(path)
    except FireError:
        return None
    data, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    return data if hashlib.sha256(data).digest() == digest else None


def write_cache_entry(path: Path, data: bytes) -> None:
    """Store `data` at `path` and evict the oldest entries. Write errors are ignored."""
    with contextlib.suppress(FireError, OSError):  # a full disk costs only another compilation
        write_atomically(path, data + hashlib.sha256(data).digest())
        for evicted_path in sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime)[:-_MAX_FILES]:
            evicted_path.unlink()
