"""Writes a run's files. Existing results are moved to a backup directory, never overwritten."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_common.io.files import read_bytes, write_atomically
from fire_perception.replay.batch import ReplayJob
from fire_perception.replay.staging import lock_directory
from fire_perception.reports.map_files import format_map_files
from fire_perception.reports.replay_report import render_report
from fire_perception.scoring.summary import SUMMARY_FILE, RunSummary, build_alarm_line

REPORT_FILE = "report.html"
_GEOJSON_FILE = "incidents.geojson"


def write_run(output_directory: Path, summary: RunSummary, jobs: Sequence[ReplayJob]) -> Path | None:
    """Write the report, summary, alarms and maps to `output_directory`. Return the backup directory, if any."""
    lines = (build_alarm_line(job.source, change) for job in jobs if job.result for change in job.result.changes)
    files = {
        "alarms.jsonl": "".join(json.dumps(line) + "\n" for line in lines),
        REPORT_FILE: render_report(summary, jobs),
        _GEOJSON_FILE: _format_geojson(summary.incidents),
        **format_map_files([job.result for job in jobs if job.result]),
        SUMMARY_FILE: summary.model_dump_json(indent=1) + "\n",
    }
    return write_with_backup(output_directory, files)


def write_with_backup(output_directory: Path, files: Mapping[str, str | None]) -> Path | None:
    """Write `files`, a mapping of name to text, to `output_directory`; None means that a file must not exist.

    If an existing file differs, first move them all to a new `earlier-N` directory and return its path.
    """
    try:
        with lock_directory(output_directory):  # every writer holds it, so any partial file is from a killed process
            for name in files:
                for partial_path in output_directory.glob(f".{name}.*.partial"):
                    partial_path.unlink()
            return _replace_files(output_directory, files)
    except OSError as error:
        raise FireError(f"cannot write results in {output_directory}: {error.strerror}") from None


def _replace_files(output_directory: Path, files: Mapping[str, str | None]) -> Path | None:
    contents = {output_directory / name: None if text is None else text.encode() for name, text in files.items()}
    existing_paths = [path for path in contents if path.exists()]
    backup_directory = None
    if any(read_bytes(path) != contents[path] for path in existing_paths):
        backup_directory = next(
            path for number in itertools.count(1) if not (path := output_directory / f"earlier-{number}").exists()
        )
        backup_directory.mkdir()
        for path in existing_paths:
            path.rename(backup_directory / path.name)
    for path, data in contents.items():
        if data is not None:
            write_atomically(path, data)
    return backup_directory


def _format_geojson(incidents: Sequence[dict[str, Any]]) -> str | None:
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [incident["longitude"], incident["latitude"]]},
            "properties": incident,
        }
        for incident in incidents
        if incident["latitude"] is not None and not incident["merged_into"]
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1) + "\n" if features else None
