"""Repair of the evidence entries that a crash or a power failure left incomplete."""

from pathlib import Path
from typing import Any

from fire_perception.operator.evidence import clip
from fire_perception.operator.evidence.archive import CLIP_NAME, read_record, write_record

PENDING_CLIP_KEY = "pending_clip"  # in a record while its clip is written
# Temporary files of `write_atomically`, and release 0.1's unfinished clip, which has no index and cannot be decoded.
_PARTIAL_PATTERNS = (".*.partial", f".partial.{CLIP_NAME}")


def finalize_record(entry_path: Path, record: dict[str, Any], frame_count: int, *, is_interrupted: bool) -> None:
    """Rewrite `record` with its pending clip completed at `frame_count` frames. A clip without frames is deleted."""
    record = dict(record)
    clip_fields = record.pop(PENDING_CLIP_KEY)
    if frame_count:
        record["clip"] = {"frames": frame_count, **clip_fields, "interrupted": is_interrupted}
    else:
        (entry_path / CLIP_NAME).unlink(missing_ok=True)
    write_record(entry_path, record)


def recover_entry(entry_path: Path) -> None:
    """Complete the interrupted clip in `entry_path`, and delete its temporary files. A complete entry is unchanged."""
    record, clip_path = read_record(entry_path), entry_path / CLIP_NAME
    if PENDING_CLIP_KEY in record:
        try:
            frame_count = clip.repair_clip(clip_path) if clip_path.exists() else 0
        except BlockingIOError:  # another process that shares the directory is recording it
            return
        finalize_record(entry_path, record, frame_count, is_interrupted=True)
    for pattern in _PARTIAL_PATTERNS:
        for path in entry_path.glob(pattern):
            path.unlink()
    if not any(entry_path.iterdir()):
        entry_path.rmdir()
