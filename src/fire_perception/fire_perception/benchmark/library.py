"""Benchmarks the library call and each processing stage of a frame."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fire_common.detections import Stamp
from fire_perception.benchmark.inputs import RATE_HZ, render_thermal_frames
from fire_perception.benchmark.measurements import BenchmarkResult, measure_resources
from fire_perception.camera.video import VideoReader
from fire_perception.fusion.fusion import Fusion
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from fire_perception.pipeline.camera_stage import CameraStage
from fire_perception.pipeline.fusion_stage import FusionStage
from fire_perception.pipeline.thermal_stage import ThermalStage
from fire_thermal.settings import HotspotSettings


def time_library(result: BenchmarkResult, settings: DetectorSettings, video: Path, frame_count: int) -> BenchmarkResult:
    """Record in `result` the times for `frame_count` frames of `video`, and return `result`."""
    detector, paced = Detector(settings), result.interface == "paced"
    _time_process_frame(result, detector, video, frame_count // 2 if paced else frame_count, paced=paced)
    if not paced:
        _time_stages(result, detector, video, frame_count)
    detector.close()
    return result


def _time_process_frame(
    result: BenchmarkResult, detector: Detector, video: Path, frame_count: int, *, paced: bool
) -> None:
    """Time `process_frame`. `paced` waits for each frame as with a camera, which lets CPU caches go cold."""
    images = [image for image, _ in itertools.islice(VideoReader(video), 3)]
    detector.process_frame(images[0])
    times = []
    with measure_resources(result, [os.getpid()]):
        for image in itertools.islice(itertools.cycle(images), frame_count):
            started_s = time.perf_counter()
            detector.process_frame(image)
            times.append(time.perf_counter() - started_s)
            if paced:
                time.sleep(max(1 / RATE_HZ - times[-1], 0))
    result.add_times("total", times)
    result.fps = round(min(len(times) / sum(times), RATE_HZ if paced else float("inf")), 1)


def _time_stages(result: BenchmarkResult, detector: Detector, video: Path, frame_count: int) -> None:
    times: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def time_stage(stage: str) -> Iterator[None]:
        started_s = time.perf_counter()
        yield
        times[stage].append(time.perf_counter() - started_s)

    model, images, thermal_images = detector.model, iter(VideoReader(video)), itertools.cycle(render_thermal_frames())
    camera_stage, thermal_stage = CameraStage(detector), ThermalStage(HotspotSettings())
    fusion_stage = FusionStage(Fusion())
    for _index in range(frame_count):
        with time_stage("decode"):
            image, time_s = next(images, (None, 0.0))
        if image is None:
            break
        size, stamp = (image.shape[1], image.shape[0]), Stamp("", time_s)
        with time_stage("preprocess"):
            resized_image = model.resize_image(image)
            tensor = model.build_input_tensor(resized_image, size)
        with time_stage("network"):
            output = detector.backend.run(tensor)
        with time_stage("boxes"):
            inference = detector.decode_output(output, resized_image, size)
        with time_stage("cues"):  # includes the verifier, which needs the source image
            camera_result = camera_stage.process_inference(replace(inference, image=image), time_s, stamp)
        with time_stage("hotspots"):
            thermal_result, _ = thermal_stage.process_frame(next(thermal_images), time_s, stamp)
        for event in (camera_result, thermal_result):
            with time_stage("fusion"):
                fusion_stage.process_event(event)
    for stage, durations_s in times.items():
        result.add_times(stage, durations_s[1:])
