"""The evidence directory: one numbered directory per incident, within a quota. docs/operator.md has the format."""

import json
import os
import re
import shutil
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from fire_common.errors import FireError
from fire_common.io.files import write_atomically
from fire_common.paths import get_state_path
from fire_perception.fusion.state import Level
from fire_perception.operator.settings import OperatorSettings

RECORD_VERSION = 1
RECORD_NAME, SNAPSHOT_NAME, CLIP_NAME = "record.json", "picture.jpg", "clip.mp4"
_ENTRY_NAME_PATTERN = re.compile(r"(\d{6,})_\d{8}T\d{6}Z_([\w-]*)", re.ASCII)
_WARNING_QUOTA_FRACTION = 0.05
_MIN_FREE_BYTES = 5_000_000  # about the size of a few alarms' evidence


class ArchiveEntry(NamedTuple):
    """An entry directory, with the number and the sanitized incident id from its name."""

    number: int
    incident: str
    path: Path


class EvidenceArchive:
    """Entries are ordered by number, because a robot's clock may start at 1970. Other files are never touched."""

    def __init__(self, directory: Path, quota_bytes: float) -> None:
        self.directory, self._quota_bytes = directory, quota_bytes

    def list_entries(self, pattern: str = "*") -> list[ArchiveEntry]:
        """Return the entries whose directory names match the glob `pattern`, the oldest first."""
        matches = ((_ENTRY_NAME_PATTERN.fullmatch(path.name), path) for path in self.directory.glob(pattern))
        return sorted(
            ArchiveEntry(int(match[1]), match[2], path)
            for match, path in matches
            if match and path.is_dir() and not path.is_symlink()
        )

    def find_entry(self, incident_id: str) -> Path | None:
        """Return the non-empty entry directory of `incident_id`, or None."""
        name = _sanitize_id(incident_id)
        entries = self.list_entries(f"*Z_{name}")
        return next((entry.path for entry in entries if entry.incident == name and any(entry.path.iterdir())), None)

    def allocate_entry(self, incident_id: str, utc: datetime) -> Path | None:
        """Return the path for a new entry, or None if `incident_id` already has evidence, as after a restart."""
        if self.find_entry(incident_id):
            return None
        entries = self.list_entries()
        number = entries[-1].number + 1 if entries else 1
        return self.directory / f"{number:06}_{utc:%Y%m%dT%H%M%SZ}_{_sanitize_id(incident_id)}"

    def enforce_quota(self, protected_paths: Collection[Path]) -> list[Path]:
        """Delete the oldest entries, except `protected_paths`, until the rest fit. Return the deleted paths."""
        sizes = {path: sum(file.lstat().st_size for file in path.iterdir()) for _, _, path in self.list_entries()}
        excess_bytes, deleted_paths = sum(sizes.values()) - self._quota_bytes, []
        for path, size in sizes.items():
            if excess_bytes > 0 and path not in protected_paths:
                shutil.rmtree(path)
                excess_bytes -= size
                deleted_paths.append(path)
        return deleted_paths

    def check_writable(self) -> None:
        """Raise FireError if evidence could not be saved now. Nothing is created."""
        directory = self.directory.absolute()
        existing_path = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
        if not existing_path.is_dir() or not os.access(existing_path, os.W_OK | os.X_OK):
            raise FireError(f"{existing_path} is not a writable directory; set evidence_folder")
        if (free_bytes := shutil.disk_usage(existing_path).free) < _MIN_FREE_BYTES:
            raise FireError(f"the disk of {existing_path} has only {free_bytes / 1e6:.1f} MB free")


def create_archives(settings: OperatorSettings, namespace: str) -> dict[Level, EvidenceArchive]:
    """Return the archives of alarms and of warnings. Their quotas are separate, so warnings never evict an alarm."""
    directory = get_state_path("evidence", namespace)
    if settings.evidence_folder:
        directory = Path(settings.evidence_folder).expanduser()
    quota_bytes = settings.evidence_quota_mb * 1e6
    return {
        Level.ALARM: EvidenceArchive(directory, quota_bytes),
        Level.WARNING: EvidenceArchive(directory / "warnings", quota_bytes * _WARNING_QUOTA_FRACTION),
    }


def read_record(entry_path: Path) -> dict[str, Any]:
    """Return the record in `entry_path`, or an empty one if it is missing, corrupt or of another version."""
    try:
        record = json.loads((entry_path / RECORD_NAME).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("version") == RECORD_VERSION else {}


def write_record(entry_path: Path, record: dict[str, Any]) -> None:
    """Write `record` into `entry_path` atomically."""
    write_atomically(entry_path / RECORD_NAME, json.dumps(record, indent=2).encode())


def _sanitize_id(incident_id: str) -> str:
    return re.sub(r"[^\w-]", "-", incident_id[:64], flags=re.ASCII)
