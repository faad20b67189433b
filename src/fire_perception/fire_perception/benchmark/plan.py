"""Enumerates the benchmark cases and runs them."""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from fire_common.errors import FireError
from fire_common.settings import format_suggestion
from fire_perception.benchmark import commands, inputs, library
from fire_perception.benchmark.measurements import BenchmarkResult, measure_power
from fire_perception.camera.video import VideoReader
from fire_perception.config import isolation
from fire_perception.inference.models.model import Model
from fire_perception.inference.settings import DetectorSettings

LIVE_INTERFACES = ("composed", "idle", "separate")  # `idle` is the composed graph on a fire-free scene
INTERFACES = ("library", "paced", "detect", "replay", *LIVE_INTERFACES)
_COMMAND_FRAME_FACTOR = 6  # commands process more frames, so that start-up jitter is negligible
_MAX_LOOPED_FRAMES = 300


@dataclass(frozen=True)
class BenchmarkPlan:
    """The sizes, interfaces and stream counts to measure, in every combination."""

    sizes: Sequence[str]
    interfaces: Sequence[str]
    streams: Sequence[int]  # empty selects two streams, and also one stream for the library
    frame_count: int
    settings: DetectorSettings
    video: Path | None = None  # instead of the simulated ones

    def __post_init__(self) -> None:
        for names, valid_names in (self.sizes, inputs.SIZES), (self.interfaces, INTERFACES):
            for name in set(names) - set(valid_names):
                raise FireError(f"unknown size or interface '{name}'. {format_suggestion(name, valid_names)}")

    def create_results(self) -> list[BenchmarkResult]:
        """Return an empty result for each case."""
        sizes = self.sizes
        if self.video:
            first_image, _ = next(iter(VideoReader(self.video)))
            sizes = [f"{first_image.shape[1]}x{first_image.shape[0]}"]
        is_shipped_model = not self.settings.model
        return [
            BenchmarkResult(interface, size, stream_count)
            for size in sizes
            for interface in self.interfaces
            for stream_count in self.streams or ((2, 1) if interface == "library" and is_shipped_model else (2,))
        ]


def run_plan(plan: BenchmarkPlan, model: Model) -> Iterator[BenchmarkResult]:
    """Yield the result of each case of `plan`. `model` is the model that `plan.settings` selects."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory, settings_by_streams = Path(directory_name), {2: plan.settings}
        for result in plan.create_results():
            if result.streams not in settings_by_streams:
                flame_model_path = inputs.write_flame_stream(model, directory / "flame.onnx")
                settings_by_streams[1] = plan.settings.model_copy(update={"model": str(flame_model_path)})
            size = inputs.SIZES.get(result.size) or tuple(map(int, result.size.split("x")))
            video, short_video = plan.video or directory / f"{result.size}.mp4", directory / f"{result.size}-short.mp4"
            if result.interface == "idle":
                video = directory / f"{result.size}-idle.mp4"
            video_frame_count = _COMMAND_FRAME_FACTOR * plan.frame_count
            if result.interface == "idle" or set(plan.interfaces) <= {"paced", *LIVE_INTERFACES}:
                video_frame_count = min(video_frame_count, _MAX_LOOPED_FRAMES)
            for path, frame_count in (video, video_frame_count), (short_video, 2):
                if not path.exists():
                    has_fire = result.interface != "idle" or path == short_video
                    inputs.write_video(path, (size[0], size[1]), frame_count, has_fire=has_fire)
            with measure_power(result):
                _measure_case(result, settings_by_streams[result.streams], video, short_video, plan.frame_count)
            yield result


def _measure_case(
    result: BenchmarkResult, settings: DetectorSettings, video: Path, short_video: Path, frame_count: int
) -> None:
    options = [f"--model={settings.model}", f"--backend={settings.backend}"]
    if result.interface in LIVE_INTERFACES:
        from fire_perception.benchmark.live_graph import time_graph

        namespace = f"/fire_bench_{os.getpid()}"
        options += [f"--camera={video}", "--set=loop=true", "--set=keep_incidents=false"]
        time_graph(result, options, frame_count / inputs.RATE_HZ / 2, isolation.isolate_graph(namespace), namespace)
    elif result.interface in ("detect", "replay"):
        commands.time_command(result, options, video, short_video)
    else:  # in a new process, whose peak memory is the library's alone
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            vars(result).update(
                vars(executor.submit(library.time_library, result, settings, video, frame_count).result())
            )
