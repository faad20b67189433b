"""The time for which ordinary footage is reported as faulty, and the delay until a synthetic fault is reported.

python benchmarks/image_health.py VIDEOS CLIPS [--cache DIRECTORY]

The model is not run, so no flame exempts a dark image, and no detection precedes smoke. Each fault starts after 4 s of
a clip. `--cache` keeps the decoded frames for the next run.
"""

import argparse
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from fire_perception.benchmark.tables import print_markdown_table
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.temporal_features import TemporalFeatureExtractor
from fire_simulation.image_faults import IMAGE_FAULTS, draw_text

RATE_HZ, FRAME_SIZE = 10, (256, 192)
FAULT_START_INDEX, FAULT_FRAME_COUNT = 40, 50


def read_gray_frames(path: Path, cache_directory: Path | None) -> np.ndarray:
    """Return the frames of the video at `path` in gray, at `RATE_HZ` and `FRAME_SIZE`."""
    cache_path = cache_directory / f"{path.stem}.npy" if cache_directory else None
    if cache_path and cache_path.exists():
        return np.load(cache_path)
    capture, frames, index = cv2.VideoCapture(str(path)), [], 0
    while capture.grab():
        if index / capture.get(cv2.CAP_PROP_FPS) + 1e-6 >= len(frames) / RATE_HZ:
            frames.append(cv2.resize(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2GRAY), FRAME_SIZE))
        index += 1
    if cache_path:
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache_path, frames)
    return np.array(frames)


def generate_fault_details(frames: Iterable[np.ndarray]) -> Iterator[str]:
    """Yield the reported fault at each of `frames`, or an empty string."""
    extractor = TemporalFeatureExtractor()
    for index, gray in enumerate(frames):
        extractor.update(InferenceResult([], cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR), FRAME_SIZE), index / RATE_HZ)
        yield extractor.fault.detail if extractor.fault else ""


def measure_ordinary_footage(paths: list[Path], cache_directory: Path | None) -> None:
    """Print each video's time with a fault, and the total."""
    rows, frame_count, fault_count = [], 0, 0
    for path in paths:
        details = list(generate_fault_details(read_gray_frames(path, cache_directory)))
        causes = Counter(detail.split(":")[0] if "smoke" not in detail else "smoke" for detail in details if detail)
        onset_count = sum(
            bool(current_detail) and not previous_detail
            for previous_detail, current_detail in zip(["", *details], details, strict=False)
        )
        frame_count, fault_count = frame_count + len(details), fault_count + causes.total()
        if causes:
            rows.append([path.name, f"{causes.total() / RATE_HZ:.1f}", str(onset_count), "; ".join(causes)])
    print_markdown_table(["Video", "Seconds not ok", "Onsets", "Causes"], rows)
    print(f"Not ok for {fault_count / frame_count:.2%} of {frame_count / RATE_HZ:.0f} s in {len(paths)} videos.\n")


def measure_fault_delays(paths: list[Path], cache_directory: Path | None) -> None:
    """Print, for each fault, in how many clips it is reported with its cause, and the longest delay."""
    clips, rng, rows = [read_gray_frames(path, cache_directory) for path in paths], np.random.default_rng(0), []
    for name, (apply_fault, cause) in {**IMAGE_FAULTS, "frozen under a clock": (None, "frozen")}.items():
        delays_s = []
        for clip in clips:
            looped_frames = np.concatenate([clip, clip[::-1]] * math.ceil(FAULT_FRAME_COUNT / len(clip)))
            faulty_frames = (
                apply_fault(looped_frames[FAULT_START_INDEX + index], index / RATE_HZ, rng)
                if apply_fault
                else draw_text(looped_frames[FAULT_START_INDEX], f"12:00:{index / RATE_HZ:05.2f}")
                for index in range(FAULT_FRAME_COUNT)
            )
            details = list(generate_fault_details([*looped_frames[:FAULT_START_INDEX], *faulty_frames]))[
                FAULT_START_INDEX:
            ]
            if cause in details[-1]:
                delays_s.append(next(index for index, detail in enumerate(details) if cause in detail) / RATE_HZ)
        rows.append([name, f"{len(delays_s)} of {len(clips)}", f"{max(delays_s, default=math.nan):.1f} s"])
    print_markdown_table(["Fault", "Named in", "Longest delay"], rows)


def main() -> None:
    """Run both measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    measure_ordinary_footage(sorted(arguments.videos.iterdir()), arguments.cache)
    measure_fault_delays(sorted(arguments.clips.iterdir()), arguments.cache)


if __name__ == "__main__":
    main()
