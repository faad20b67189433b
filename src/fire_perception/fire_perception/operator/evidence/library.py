"""Read access to saved evidence for the history and the console. It never modifies the evidence."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from fire_common.paths import get_cache_directory
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.operator.evidence import clip
from fire_perception.operator.evidence.archive import CLIP_NAME, SNAPSHOT_NAME, EvidenceArchive, read_record
from fire_perception.operator.history.entries import HistoryEntry

_MAX_CACHED_CLIPS = 20
_IMPORTED_END_REASON = "Not recorded: this entry comes from saved evidence."


class EvidenceFiles(NamedTuple):
    """The evidence of one incident. A clip is listed only once it is complete."""

    snapshot_path: Path | None = None
    clip_path: Path | None = None
    clip_alarm_at_s: float | None = None
    clip_codec: str = ""


class EvidenceLibrary:
    """Finds evidence in `archives`, which are ordered by descending level."""

    def __init__(self, archives: Mapping[Level, EvidenceArchive]) -> None:
        self._archives = archives

    def find_files(self, incident_id: str) -> EvidenceFiles:
        """Return the evidence of `incident_id` at the highest level that has any."""
        entry_paths = (archive.find_entry(incident_id) for archive in self._archives.values())
        entry_path = next(filter(None, entry_paths), None)
        if entry_path is None:
            return EvidenceFiles()
        snapshot_path, clip_path = entry_path / SNAPSHOT_NAME, entry_path / CLIP_NAME
        files = EvidenceFiles(snapshot_path if snapshot_path.is_file() else None)
        clip_fields = read_record(entry_path).get("clip")
        if not isinstance(clip_fields, dict) or not clip_path.is_file():
            return files
        return files._replace(
            clip_path=clip_path, clip_alarm_at_s=clip_fields.get("alarm_at_s"), clip_codec=clip_fields.get("codec", "")
        )

    def get_playable_clip(self, incident_id: str) -> Path | None:
        """Return the path of a clip of `incident_id` that a browser can play, or None. Call it from one thread.

        A record without a codec has an MPEG-4 Part 2 clip, which is transcoded into the cache directory.
        """
        files = self.find_files(incident_id)
        if files.clip_path is None or files.clip_codec == clip.CODEC:
            return files.clip_path
        cache_directory = get_cache_directory() / "clips"
        cached_path = cache_directory / f"{files.clip_path.parent.name}.mp4"
        if not cached_path.exists():
            cache_directory.mkdir(parents=True, exist_ok=True)
            for path in sorted(cache_directory.iterdir(), key=lambda path: path.stat().st_mtime)[:-_MAX_CACHED_CLIPS]:
                path.unlink()
            temporary_path = cached_path.with_suffix(".partial")
            clip.transcode_clip(files.clip_path, temporary_path)
            temporary_path.replace(cached_path)
        return cached_path

    def read_missing_alarms(self, is_known: Callable[[str], object]) -> Iterator[HistoryEntry]:
        """Yield a history entry for each saved alarm whose id fails `is_known`, the newest first."""
        state_adapter = None  # slow to build, and not needed on most starts
        for archive_entry in reversed(self._archives[Level.ALARM].list_entries()):
            if is_known(archive_entry.incident):
                continue
            state_adapter = state_adapter or TypeAdapter(IncidentState)
            record = read_record(archive_entry.path)
            try:
                state = state_adapter.validate_python(record["alarm"])
                unix_s = datetime.fromisoformat(record["utc"]).timestamp()
                entry = HistoryEntry.from_state(state, str(record["world_frame"]), unix_s)
            except (KeyError, TypeError, ValueError):  # a corrupt record must not hide the others
                continue
            if not is_known(entry.incident):
                yield entry.model_copy(update={"is_open": False, "end_reason": _IMPORTED_END_REASON})
