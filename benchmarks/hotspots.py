"""Times `ThermalPipeline` on 640x512 frames and one core.

.venv/bin/python benchmarks/hotspots.py [--hours H] [RADIOMETRIC_FILE...]
"""

import argparse
import itertools
import resource
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from fire_common.detections import Stamp
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.io.radiometric_files import read_radiometric_frames
from fire_thermal.pipeline import ThermalPipeline
from fire_thermal.radiometry.profiles import CENTIKELVIN
from fire_thermal.settings import HotspotSettings

RATE_HZ = 30
FRAME_COUNT = 900
_rng = np.random.default_rng(0)


def make_room_scene(patches: Sequence[tuple[int, int, int]] = ()) -> np.ndarray:
    """Return a 640x512 scene in °C. Each of `patches` is the x, y and side of a square at 200 °C."""
    scene = cv2.resize(_rng.uniform(17, 25, (24, 32)).astype(np.float32), (640, 512), interpolation=cv2.INTER_NEAREST)
    for x, y, side in patches:
        scene[y : y + side, x : x + side] = 200
    return scene


def generate_noisy_frames(scene: np.ndarray, as_counts: bool = False) -> Iterator[np.ndarray]:
    """Return endless noisy copies of `scene`. Identical frames would be treated as a shutter freeze."""
    frames = [scene + 0.05 * _rng.standard_normal(scene.shape, np.float32) for _ in range(4)]
    if as_counts:
        frames = [((frame - CENTIKELVIN.offset_c) * 100).astype(np.uint16) for frame in frames]
    return itertools.cycle(frames)


def measure_latencies_ms(
    pipeline: ThermalPipeline, frames: Iterator[np.ndarray], count: int, rate_hz: float
) -> np.ndarray:
    """Return the time in ms that `pipeline` takes for each of the first `count` of `frames`."""
    latencies = np.empty(count)
    for index, frame in zip(range(count), frames, strict=False):
        start = time.perf_counter()
        pipeline.process_frame(frame, index / rate_hz, Stamp("thermal", index / rate_hz))
        latencies[index] = time.perf_counter() - start
    return latencies * 1000


def print_table_row(name: str, latencies: np.ndarray) -> None:
    """Print the median, mean and 99th percentile of `latencies` as a Markdown table row."""
    print(
        f"| {name} | {np.median(latencies):.2f} | {latencies.mean():.2f} | {np.percentile(latencies, 99):.2f} |",
        flush=True,
    )


def make_stove_case(count: int) -> tuple[Iterator[np.ndarray], list[HeatSource]]:
    """Return the frames of a scene with `count` stoves, and their heat sources."""
    corners = [(20 + 60 * (index % 10), 20 + 48 * (index // 10)) for index in range(count)]
    heat_sources = [HeatSource(name=f"{x},{y}", box=(x - 2, y - 2, x + 12, y + 12), max_c=250) for x, y in corners]
    return generate_noisy_frames(make_room_scene([(x, y, 10) for x, y in corners])), heat_sources


def generate_transient_fires() -> Iterator[np.ndarray]:
    """Yield frames with an enrolled stove and fires at changing positions, so that tracks keep starting and ending."""
    stove_scene = make_room_scene([(20, 20, 10)])
    for frame in generate_noisy_frames(stove_scene):
        x, y = _rng.integers(60, 480, 2)
        for _ in range(3):
            fire_frame = frame.copy()
            fire_frame[y : y + 20, x : x + 20] = _rng.uniform(200, 400)
            yield fire_frame


def main() -> None:
    """Run the benchmark and print its table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="radiometric frames to time as well")
    parser.add_argument(
        "--hours", type=float, default=1.0, help="duration of the 9 Hz stream that checks for a slowdown"
    )
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    fire_scene = make_room_scene([(300, 200, 40)])
    cases = {
        "No heat": (generate_noisy_frames(make_room_scene()), []),
        "One fire": (generate_noisy_frames(fire_scene), []),
        "One fire, `mono16`": (generate_noisy_frames(fire_scene, as_counts=True), []),
        "10 known sources": make_stove_case(10),
        "100 known sources": make_stove_case(100),
        "100 unexplained hotspots": (make_stove_case(100)[0], []),
        **{
            f"`{path.name}`": (generate_noisy_frames(next(read_radiometric_frames(path))), [])
            for path in arguments.files
        },
        "Fire over half the view": (generate_noisy_frames(make_room_scene([(100, 50, 405)])), []),
    }
    print(f"| Scene, at {RATE_HZ} Hz | Median, ms | Mean, ms | 99th percentile, ms |\n|---|---|---|---|")
    for name, (frames, heat_sources) in cases.items():
        pipeline = ThermalPipeline(HotspotSettings(), heat_sources=heat_sources)
        print_table_row(name, measure_latencies_ms(pipeline, frames, FRAME_COUNT, RATE_HZ)[1:])
    if count := round(arguments.hours * 3600 * 9):
        before_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        latencies = measure_latencies_ms(
            ThermalPipeline(HotspotSettings(), heat_sources=make_stove_case(1)[1]), generate_transient_fires(), count, 9
        )
        print_table_row(f"First tenth of {arguments.hours:g} h at 9 Hz", latencies[: count // 10])
        print_table_row("Last tenth", latencies[-count // 10 :])
        print(f"\nPeak memory rose by {(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kib) >> 10} MiB.")


if __name__ == "__main__":
    main()
