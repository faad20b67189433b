"""Alarms under hard viewing conditions, and on real fire and fire-free videos.

    python benchmarks/robustness.py DATA_DIRECTORY CACHE_DIRECTORY [--group NAME]... [--set NAME=VALUE]...

DATA_DIRECTORY holds `clips/` and `videos/`, whose file names start with `fire_`, `smoke_` or `clear_`. The networks run
once for each input, and their events are cached; delete CACHE_DIRECTORY after changing a model or the camera stage.
`--set` changes a fusion setting, which takes only seconds. Within each label, `videos/` is sorted by name: even indices
are for tuning, and odd ones are held out.
"""

import argparse
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import yaml

from fire_common.detections import Stamp
from fire_perception.camera.video import VideoReader
from fire_perception.fusion.fusion import Fusion
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import Level
from fire_perception.inference.detector import Detector
from fire_perception.pipeline.camera_stage import CameraStage
from fire_perception.pipeline.fusion_stage import FusionStage
from fire_perception.replay.event_log import open_event_log, read_event_log

Frames = Iterator[tuple[np.ndarray, float]]
MAX_RATE_HZ = 15  # of the altered clips
MAX_WIDTH_PX = 640
FIELD_OF_VIEW_DEG, TURN_RATE_DEG_PER_S, PASS_COUNT = 60, 45, 5
CARRY_DURATION_S = 5.0
SMOKE_START_S, SMOKE_FILL_S, SMOKE_END_S = 2.0, 5.0, 16.0


def read_frames(path: Path, max_rate_hz: float = math.inf) -> Frames:
    video = VideoReader(path)
    step = max(round(video.rate_hz / max_rate_hz), 1)
    for index, (image, _) in enumerate(video.read_frames()):
        if index % step == 0:
            yield np.asarray(image), index / video.rate_hz


def resize_to_width(image: np.ndarray, width: int) -> np.ndarray:
    return cv2.resize(image, (width, image.shape[0] * width // image.shape[1]), interpolation=cv2.INTER_AREA)


def read_small_frames(path: Path) -> Frames:
    for image, time_s in read_frames(path, MAX_RATE_HZ):
        yield resize_to_width(image, min(image.shape[1], MAX_WIDTH_PX)), time_s


def loop_frames(path: Path, duration_s: float) -> Frames:
    """Yield the clip forward and backward, at its own rate, for `duration_s`."""
    images, times_s = zip(*read_small_frames(path), strict=True)
    images += images[-2:0:-1]
    for index in range(round(duration_s / times_s[1])):
        yield images[index % len(images)], index * times_s[1]


def make_background(width: int, height: int, cell_px: int = 24) -> np.ndarray:
    """Return a gray texture with enough detail for motion estimation."""
    cells = np.random.default_rng(0).integers(60, 150, (height // cell_px + 1, width // cell_px + 1, 1), np.uint8)
    return cv2.resize(cells.repeat(3, axis=2), (width, height), interpolation=cv2.INTER_CUBIC)


def convert_to_gray(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def shift_hue(image: np.ndarray) -> np.ndarray:
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    hsv[..., 0] = (hsv[..., 0].astype(int) + 90) % 180
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)


def whiten_flames(image: np.ndarray) -> np.ndarray:
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    hsv[((hsv[..., 0] < 35) | (hsv[..., 0] > 172)) & (hsv[..., 2] > 150), 1] //= 8
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)


def map_images(transform: Callable[[np.ndarray], np.ndarray]) -> Callable[[Path], Frames]:
    return lambda path: ((transform(image), time_s) for image, time_s in read_small_frames(path))


def embed_in_1080p(path: Path) -> Frames:
    background = make_background(1920, 1080, 96)
    for image, time_s in read_frames(path):
        frame, inset = background.copy(), resize_to_width(image, 320)
        frame[500 : 500 + inset.shape[0], 1100:1420] = inset
        yield frame, time_s


def turn_camera(path: Path) -> Frames:
    """Yield the view of a camera that turns on the spot, in a panorama of which the clip fills one view."""
    panorama = None
    for image, time_s in loop_frames(path, PASS_COUNT * 360 / TURN_RATE_DEG_PER_S):
        height, width = image.shape[:2]
        if panorama is None:
            panorama = make_background(width * 360 // FIELD_OF_VIEW_DEG, height)
        panorama[:, 2 * width : 3 * width] = image
        left = round(time_s * TURN_RATE_DEG_PER_S / FIELD_OF_VIEW_DEG * width)
        yield panorama.take(range(left, left + width), axis=1, mode="wrap"), time_s


def carry_across_view(path: Path) -> Frames:
    for image, time_s in loop_frames(path, CARRY_DURATION_S):
        height, width = image.shape[:2]
        frame, inset = make_background(width, height), resize_to_width(image, width // 2)
        left, top = round(time_s / CARRY_DURATION_S * (width - inset.shape[1])), height // 4
        frame[top : top + inset.shape[0], left : left + inset.shape[1]] = inset
        yield frame, time_s


def fill_with_smoke(path: Path) -> Frames:
    """Yield a fire-free clip that fades into a rising gray texture."""
    smoke = None
    for image, time_s in loop_frames(path, SMOKE_END_S):
        height, width = image.shape[:2]
        if smoke is None:
            smoke = make_background(width, 4 * height, width // 5) // 4 + 130
        top = round(time_s / SMOKE_END_S * 3 * height)
        opacity = float(np.clip((time_s - SMOKE_START_S) / SMOKE_FILL_S, 0, 0.97))
        yield cv2.addWeighted(image, 1 - opacity, smoke[top : top + height], opacity, 0), time_s


FIRE_CONDITIONS: dict[str, Callable[[Path], Frames]] = {
    "unaltered": read_frames,
    "gray": map_images(convert_to_gray),
    "infrared": map_images(lambda image: cv2.transform(convert_to_gray(image), np.diag([1.15, 0.8, 1.15]))),
    "blue": map_images(shift_hue),
    "overexposed": map_images(lambda image: cv2.convertScaleAbs(image, alpha=3)),
    "white": map_images(whiten_flames),
    "small-in-1080p": embed_in_1080p,
    "turning": turn_camera,
    "carried": carry_across_view,
}


@dataclass(frozen=True)
class Group:
    paths: list[Path]
    generate_frames: Callable[[Path], Frames] = read_frames


def list_groups(data_directory: Path) -> dict[str, Group]:
    clips = sorted((data_directory / "clips").glob("*_*"))
    clear_clips = [path for path in clips if path.name.startswith("clear_")]
    fire_clips = [path for path in clips if path not in clear_clips]
    groups = {name: Group(fire_clips, generate_frames) for name, generate_frames in FIRE_CONDITIONS.items()}
    groups["smoke-filled"] = Group(clear_clips, fill_with_smoke)
    groups["clear-clips"] = Group(clear_clips)
    groups["clear-clips-gray"] = Group(clear_clips, FIRE_CONDITIONS["gray"])
    for label in ("fire", "clear"):
        videos = sorted((data_directory / "videos").glob(f"{label}_*"))
        groups[f"{label}-tuning"], groups[f"{label}-held-out"] = Group(videos[::2]), Group(videos[1::2])
    groups["clear-tuning-gray"] = Group(groups["clear-tuning"].paths, FIRE_CONDITIONS["gray"])
    return groups


@cache
def get_detector() -> Detector:
    return Detector()


def record_events(frames: Frames, log_path: Path) -> None:
    detector = get_detector()
    detector.reset_tile_schedule()
    stage, partial_path = CameraStage(detector), log_path.with_suffix(".partial")
    log_path.parent.mkdir(parents=True, exist_ok=True)
    with open_event_log(partial_path) as write_event:
        for image, time_s in frames:
            write_event(stage.process_frame(image, time_s, Stamp()))
    partial_path.replace(log_path)


def fuse_events(log_path: Path, settings: FusionSettings) -> dict[Level, float]:
    """Return the time at which each level was first reached."""
    stage, first_times_s = FusionStage(Fusion(settings)), {}
    for event in read_event_log(log_path):
        for change in stage.process_event(event):
            first_times_s.setdefault(change.level, change.time_s)
    return first_times_s


def format_row(name: str, results: dict[str, dict[Level, float]]) -> str:
    alarm_times_s = {stem: times_s[Level.ALARM] for stem, times_s in results.items() if Level.ALARM in times_s}
    warned = [stem for stem, times_s in results.items() if Level.WARNING in times_s and stem not in alarm_times_s]
    is_fire_free = name.startswith("clear")
    errors = [*alarm_times_s, *warned] if is_fire_free else [stem for stem in results if stem not in alarm_times_s]
    median = f"{statistics.median(alarm_times_s.values()):.1f} s" if alarm_times_s else ""
    return f"| {name} | {len(alarm_times_s)} of {len(results)} | {len(warned)} | {median} | {' '.join(errors)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("cache_directory", type=Path)
    parser.add_argument("--group", action="append", help="run only this row of the table")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    arguments = parser.parse_args()
    overrides = {name: yaml.safe_load(value) for name, value in (entry.split("=", 1) for entry in arguments.set)}
    settings = FusionSettings.from_values({"sensors": ["flame", "smoke"], **overrides})
    groups = list_groups(arguments.data_directory)
    cv2.setNumThreads(1)
    print("| Inputs | Alarm | Warning only | Median time to alarm | Wrong |\n|---|---|---|---|---|")
    for name in arguments.group or groups:
        results = {}
        for path in groups[name].paths:
            log_path = arguments.cache_directory / name / f"{path.stem}.jsonl.gz"
            if not log_path.exists():
                record_events(groups[name].generate_frames(path), log_path)
            results[path.stem] = fuse_events(log_path, settings)
        print(format_row(name, results), flush=True)


if __name__ == "__main__":
    main()
