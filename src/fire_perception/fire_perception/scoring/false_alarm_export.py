"""Exports a run's false alarms as fire-free training images in the YOLO layout."""

import csv
import io
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from fire_common.detections import HEAT
from fire_common.errors import FireError
from fire_common.io.files import write_atomically
from fire_common.io.images import encode_jpeg
from fire_perception.replay.options import ReplayOptions, split_sensor_name
from fire_perception.replay.snapshots import read_frames_at
from fire_perception.scoring.summary import InputSummary, RunSummary

_FRAMES_PER_ALARM = 5
_SAMPLE_WINDOW_S = 3.0


def export_false_alarms(summary: RunSummary, output_directory: Path, advance: Callable[[], None]) -> int:
    """Write the false alarms' frames to `output_directory` and return the image count.

    An input that the ground truth does not list is skipped, since its alarms may be real fires. Each input is one
    scene, so that its frames stay in one split. `advance` is called after each input.
    """
    if summary.scores is None:
        raise FireError("the run has no ground truth, so no alarm is known to be false: replay with --truth")
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise FireError(f"{output_directory} exists already: empty it, or choose another name")
    try:
        return _write_dataset(summary, output_directory, advance)
    except BaseException:  # a partial dataset has no manifest, and would block the next attempt
        for name in ("images", "labels"):
            shutil.rmtree(output_directory / name, ignore_errors=True)
        raise


def _write_dataset(summary: RunSummary, output_directory: Path, advance: Callable[[], None]) -> int:
    manifest_rows = []
    for input_summary in summary.inputs:
        scene = Path(input_summary.folder).name
        try:
            for camera, time_s, bgr in _read_false_alarm_frames(input_summary, summary.options):
                if not _is_near_fire(input_summary, time_s, summary.slack_s):
                    name = "-".join(filter(None, (scene, camera, f"{round(time_s * 1000):08}")))
                    write_atomically(output_directory / "images" / f"{name}.jpg", encode_jpeg(bgr, 95))
                    write_atomically(output_directory / "labels" / f"{name}.txt", b"")
                    manifest_rows.append((f"images/{name}.jpg", scene))
        except FireError as error:
            raise FireError(f"{input_summary.path}: {error}") from None
        advance()
    if manifest_rows:
        manifest = io.StringIO()
        csv.writer(manifest).writerows([("file", "scene"), *manifest_rows])
        write_atomically(output_directory / "manifest.csv", manifest.getvalue().encode())
        write_atomically(output_directory / "classes.txt", b"flame\nsmoke\n")
    return len(manifest_rows)


def _read_false_alarm_frames(
    input_summary: InputSummary, options: ReplayOptions
) -> Iterator[tuple[str, float, np.ndarray]]:
    for camera in options.cameras or [""]:
        if times_s := _list_sample_times(input_summary, camera):
            yield from (
                (camera, *frame) for frame in read_frames_at(Path(input_summary.path), options, times_s, camera)
            )


def _list_sample_times(input_summary: InputSummary, camera: str) -> list[float]:
    """Return evenly spaced times before each false alarm of `camera` whose evidence includes a model detection."""
    return [
        float(time_s)
        for alarm in (
            input_summary.marks.false_alarms if input_summary.marks and not input_summary.is_truth_assumed else ()
        )
        if set(alarm.evidence) != {HEAT} and camera in ("", split_sensor_name(alarm.sensor)[0])
        for time_s in np.linspace(
            max(alarm.first_seen_s, alarm.time_s - _SAMPLE_WINDOW_S), alarm.time_s, _FRAMES_PER_ALARM
        )
    ]


def _is_near_fire(input_summary: InputSummary, time_s: float, tolerance_s: float) -> bool:
    assert input_summary.marks
    return any(fire.start_s - tolerance_s <= time_s <= fire.end_s + tolerance_s for fire in input_summary.marks.fires)
