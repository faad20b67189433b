"""Measures fusion's time per message, and how it scales with ten times the cameras, detections or hotspots."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from fire_common.detections import FLAME, SMOKE, Cue, Detection, Hotspot, Scene, Stamp, ThermalScan, VideoCues
from fire_common.geometry.camera_model import CameraModel
from fire_perception.benchmark.tables import print_markdown_table
from fire_perception.fusion.fusion import Fusion
from fire_perception.fusion.settings import FusionSettings

RATE_HZ, FRAME_COUNT = 30, 240
ROUND_COUNT = 9  # interleaved; the minimum is reported, because machine load can only add time
SCENE = Scene((1280, 720))


def generate_boxes(count: int, offset_px: float) -> Iterator[tuple[float, float, float, float]]:
    """Yield `count` non-overlapping boxes in rows of ten, shifted horizontally by `offset_px`."""
    for index in range(count):
        row, column = divmod(index, 10)
        left, top = 50 + 120 * column + offset_px, 50 + 130 * row
        yield left, top, left + 30, top + 40


def measure_frame_ms(
    camera_count: int = 1, flame_count: int = 0, hotspot_count: int = 0, *, moving: bool = False
) -> float:
    """Return the mean ms to fuse one frame of every camera (three messages each), with localization if `moving`."""
    names = [f"camera{index}" for index in range(camera_count)]
    fusion = Fusion(
        FusionSettings(cameras=names, homography=np.eye(3).ravel().tolist() * camera_count, max_incidents=64)
    )
    fusion.rig.cameras = {
        channel.sensor: CameraModel.from_field_of_view(SCENE.size, 66) for channel in fusion.channels.values() if moving
    }
    times = []
    for index in range(FRAME_COUNT):
        time_s = index / RATE_HZ
        robot_x_m = np.sin(time_s / 2) if moving else 0.0
        fusion.rig.transforms.add("map", "optical", time_s, (robot_x_m, 0, 0, 0, 0, 0, 1))
        flame_boxes, hotspot_boxes = (
            list(generate_boxes(count, -98 * robot_x_m)) for count in (flame_count, hotspot_count)
        )
        detections, stamp = [Detection(FLAME, 0.6, box) for box in flame_boxes], Stamp("optical", time_s)
        cues = VideoCues(SCENE, tuple(Cue(box, 0.5, 0) for box in flame_boxes[:3]))
        scan = ThermalScan(
            SCENE, tuple(Hotspot(0, box, (box[0] + 15, box[1] + 30), 500, 300, 900) for box in hotspot_boxes)
        )
        started_s = time.perf_counter()
        for name, label in itertools.product(names, (FLAME, SMOKE)):
            if index % 3 == 0:
                fusion.on_cues(name, label, cues, time_s)
            fusion.on_detections(name, label, detections, stamp, time_s)
        for name in names:
            fusion.on_thermal(name, scan, stamp, time_s)
        if index % 8 == 0:
            fusion.tick(time_s)
        times.append(time.perf_counter() - started_s)
    return 1000 * float(np.mean(times[FRAME_COUNT // 4 :]))


def main() -> None:
    """Print the time per message, then the scaling of each load."""
    print_markdown_table(
        ["Fusion", "Mean ms per message"],
        [
            ("No fire", f"{measure_frame_ms(1, 0, 0) / 3:.3f}"),
            ("One fire, with heat", f"{measure_frame_ms(1, 1, 1) / 3:.3f}"),
            ("The same, located from a moving robot", f"{measure_frame_ms(1, 1, 1, moving=True) / 3:.3f}"),
        ],
    )
    loads = {
        "1 camera with a fire": ((1, 1, 1), (10, 1, 1)),
        "3 flames": ((1, 3, 0), (1, 30, 0)),
        "3 hotspots": ((1, 0, 3), (1, 0, 30)),
        "3 flames with heat": ((1, 3, 3), (1, 30, 30)),
    }
    rows = []
    for name, (base_load, scaled_load) in loads.items():
        base_ms, scaled_ms = np.min(
            [(measure_frame_ms(*base_load), measure_frame_ms(*scaled_load)) for _ in range(ROUND_COUNT)], axis=0
        )
        rows.append((name, f"{base_ms:.3f}", f"{scaled_ms:.3f}", f"{scaled_ms / base_ms:.1f}"))
    print_markdown_table(["Load", "Ms per frame", "With ten times as many", "Ratio"], rows)


if __name__ == "__main__":
    main()
