"""Runs `fire replay` in this process on scripted events, in place of a recording and the model."""

import json
from contextlib import nullcontext

import numpy as np
from typer.testing import CliRunner

from fire_common.detections import CAMERA, FLAME, SMOKE, THERMAL, Cue, Scene, Stamp, ThermalScan, VideoCues
from fire_perception.cli.main import app
from fire_perception.pipeline.events import CameraResult, ThermalResult
from fire_perception.replay import cameras
from fire_perception.replay.recordings import Recording
from support.fusion_driver import COLOR_SIZE, THERMAL_SIZE

RATE_HZ = 10


def make_camera_events(*segments, change=0.5, fault=None):
    """Return color frames for `segments`, each a duration in seconds followed by the detections of its frames."""
    events = []
    for time_s, detections in _generate_frames(segments):
        cues = VideoCues(Scene(COLOR_SIZE), tuple(Cue(detection.box, change, 0.0) for detection in detections))
        events.append(CameraResult(time_s, Stamp("", time_s), detections, {FLAME: cues, SMOKE: cues}, fault))
    return events


def make_thermal_events(*segments, fault=None):
    """Return thermal frames for `segments`, each a duration in seconds followed by the hotspots of its frames."""
    return [
        ThermalResult(time_s, Stamp("", time_s), ThermalScan(Scene(THERMAL_SIZE), tuple(hotspots)), fault)
        for time_s, hotspots in _generate_frames(segments)
    ]


def _generate_frames(segments):
    frames = [items for duration_s, *items in segments for _ in range(round(duration_s * RATE_HZ))]
    return [(index / RATE_HZ, items) for index, items in enumerate(frames)]


def invoke_fire(*arguments):
    """Run `fire` with `arguments` in this process, and return the result."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


class ScriptedReplay:
    """Replays scripted events into `directory`/run."""

    def __init__(self, directory, monkeypatch):
        self.directory, self.run_directory, self._events = directory, directory / "run", {}
        monkeypatch.chdir(directory)
        monkeypatch.setattr(cameras, "open_recording", self._open_recording)
        monkeypatch.setattr(cameras, "process_recording", self._process_recording)

    def run(self, events_by_name, truth_rows, *options):
        """Replay one input for each entry of `events_by_name` against the CSV `truth_rows`, and return the result."""
        self._events = events_by_name
        for name, events in events_by_name.items():
            (self.directory / name).write_text(repr(events))  # the cache key depends on the file
        (self.directory / "truth.csv").write_text(f"source,start_s,end_s\n{truth_rows}")
        return invoke_fire("replay", *events_by_name, "--out", self.run_directory, "--truth", "truth.csv", *options)

    def read_summary(self):
        return json.loads((self.run_directory / "summary.json").read_text())

    def _open_recording(self, path, *_):
        events = sorted(self._events[path.name], key=lambda event: event.time_s)
        recording = Recording([name for name in (CAMERA, THERMAL) if name in {e.sensor for e in events}], len(events))
        recording.events, recording.duration_s = events, events[-1].time_s + 1 / RATE_HZ
        recording.read_items = lambda: iter(())  # no frames for the report's images
        return nullcontext(recording)

    def _process_recording(self, recording, _):
        images = {CAMERA: np.zeros((48, 64, 3), np.uint8), THERMAL: np.zeros((12, 16), np.float32)}
        return ((event, images[event.sensor]) for event in recording.events)
