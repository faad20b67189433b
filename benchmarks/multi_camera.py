"""Measures replay of three 720p cameras against one: python benchmarks/multi_camera.py [DURATION_S]"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fire_common.detections import CAMERA
from fire_perception.bags.writer import create_bag
from fire_perception.benchmark.commands import measure_command
from fire_perception.benchmark.tables import print_markdown_table
from fire_simulation.cameras import SimulatedCamera
from fire_simulation.scenarios import get_scenario

CAMERAS = "front", "left", "right"
SIZE = 1280, 720
START_NS = 1_700_000_000 * 10**9
ROUND_COUNT = 3  # interleaved; the minimum is reported, because machine load can only add time
MAX_RATIO = 3.2


def write_bag(path: Path, cameras: tuple[str, ...], duration_s: float) -> None:
    """Write a bag in which each of `cameras` shows the same fire, as JPEG at 10 Hz."""
    scenario = replace(get_scenario("flame_only"), duration_s=duration_s)
    with create_bag(path) as bag:
        for image, time_s in SimulatedCamera(scenario, CAMERA).generate_frames():
            resized_image, time_ns = cv2.resize(image, SIZE), START_NS + round(time_s * 1e9)
            for camera in cameras:
                bag.write_jpeg(f"/{camera}/image_raw/compressed", time_ns, f"{camera}_optical", resized_image)


def measure_replay(bag: Path, cameras: tuple[str, ...]) -> tuple[float, float, float]:
    """Return the wall-clock seconds, CPU seconds and peak memory in MB of a replay of `cameras`, with its start-up."""
    with tempfile.TemporaryDirectory() as output_directory:
        options = [f"--camera-topic=/{camera}/image_raw" for camera in cameras]
        return measure_command("replay", str(bag), f"--out={output_directory}", *options)


def main() -> None:
    """Print the measurements for one camera and for three, and their ratios."""
    duration_s = float(sys.argv[1]) if len(sys.argv) > 1 else 60.0
    with tempfile.TemporaryDirectory() as directory:
        cameras_by_bag = {Path(directory, "one"): CAMERAS[:1], Path(directory, "three"): CAMERAS}
        for bag, cameras in cameras_by_bag.items():
            write_bag(bag, cameras, duration_s)
        rounds = [[measure_replay(*item) for item in cameras_by_bag.items()] for _ in range(ROUND_COUNT)]
    single, triple = np.min(rounds, axis=0)
    rows = {"1": single, "3": triple, f"Ratio (target for time: at most {MAX_RATIO})": triple / single}
    print_markdown_table(
        (f"Cameras, {duration_s:g} s of 720p", "Time, s", "CPU time, s", "Peak memory, MB"),
        [(name, *(f"{value:.2f}" for value in values)) for name, values in rows.items()],
    )


if __name__ == "__main__":
    main()
