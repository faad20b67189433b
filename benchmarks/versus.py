"""`fire detect` against Ultralytics YOLO26n's `predict`, including decoding, in alternating runs.

    make bench-peer [VIDEO=FILE]
    python benchmarks/versus.py PEER_PYTHON [VIDEO...] [--large-video VIDEO] [--rounds N] [--peer-directory DIRECTORY]

The peer searches every frame, so `fire detect` runs both with its defaults and with `skip_unchanged_frames` off. On the
first video it also runs at the peer's input size.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

import av

from fire_perception.benchmark.commands import FIRE_COMMAND
from fire_perception.benchmark.inputs import SIZES, write_video
from fire_perception.benchmark.tables import print_markdown_table
from fire_perception.camera.video import VideoReader
from fire_perception.inference.backends.cpu import get_core_count

WARM_UP_FRAMES, PROBE_FRAMES = 30, 90
PEER_INPUT = "384", "640"
PEER_SCRIPT = str(Path(__file__).with_name("yolo26n.py"))
EVERY_FRAME_OPTION, PEER_INPUT_OPTION = "--set=skip_unchanged_frames=false", "--set=long_side_px=640"
DETECT_OPTIONS = {"`fire detect`": [], "`fire detect`, every frame": [EVERY_FRAME_OPTION]}
PEER_INPUT_OPTIONS = {f"{name}, 384×640": [*options, PEER_INPUT_OPTION] for name, options in DETECT_OPTIONS.items()}


def compute_frame_rate(times_s: list[float]) -> float:
    """Return the rate of the frames that ended at `times_s`, after the warm-up."""
    if len(times_s) < WARM_UP_FRAMES + 2:
        sys.exit(f"a run gave {len(times_s)} frames, and at least {WARM_UP_FRAMES + 2} are needed")
    return (len(times_s) - WARM_UP_FRAMES - 1) / (times_s[-1] - times_s[WARM_UP_FRAMES])


def measure_command(command: list[str], max_frame_count: int | None = None) -> tuple[float, float]:
    """Return the frames per second of `command`, which prints one line per frame, and the fraction that it searched."""
    with tempfile.TemporaryFile("w+") as log_file:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log_file) as process:
            times_s = [time.perf_counter() for _ in islice(process.stdout, max_frame_count)]
            if is_stopped := len(times_s) == max_frame_count:
                process.terminate()
        log_file.seek(0)
        log = log_file.read()
    if process.returncode and not is_stopped:
        sys.exit(f"{' '.join(command)} failed: {log}")
    skipped_count = sum(map(int, re.findall(r"skipped (\d+) unchanged", log)))
    return compute_frame_rate(times_s), 1 - skipped_count / len(times_s)


def measure_decoder(video: Path) -> float:
    """Return the frames per second at which `video` is decoded, without any conversion."""
    return compute_frame_rate([time.perf_counter() for _ in VideoReader(video).read_frames()])


def build_detect_command(video: Path, *options: str) -> list[str]:
    """Return the command line of `fire detect` for `video`."""
    return [*FIRE_COMMAND, "detect", "--jsonl", str(video), *options]


def build_peer_command(python: str, model: str, video: Path) -> list[str]:
    """Return the command line that runs the peer's exported `model` on `video`."""
    return [python, PEER_SCRIPT, "predict", model, str(video), *PEER_INPUT]


def select_peer_model(python: str, directory: Path, video: Path) -> tuple[str, str]:
    """Return the name and path of the peer's fastest format. Export the formats unless `directory` holds them."""
    if not (index_path := directory / "models.json").exists():
        command = [python, PEER_SCRIPT, "export", str(directory), str(video), *PEER_INPUT]
        index_path.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return max(
        json.loads(index_path.read_bytes()).items(),
        key=lambda item: measure_command(build_peer_command(python, item[1], video), PROBE_FRAMES),
    )


def describe_video(video: Path) -> str:
    """Return the name, size, codec and bit rate of `video`."""
    with av.open(video) as container:
        context = container.streams.video[0].codec_context
        return f"{video.name}: {context.width}×{context.height} {context.name}, {container.bit_rate / 1e6:.1f} Mbit/s"


def describe_processor() -> str:
    """Return the processor's model, its core count and its instruction sets for eight-bit inference."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    extensions = {"avx2", "avx_vnni", "avx512_vnni", "amx_int8"}.intersection(fields.get("flags", "").split())
    model = f"{fields.get('model name')} (family {fields.get('cpu family')}, model {fields.get('model')})"
    return ", ".join([model, f"{get_core_count()} cores", *sorted(extensions)])


def compare_on_video(video: Path, commands: dict[str, list[str]], round_count: int) -> dict[str, float]:
    """Print and return the median frame rate of each of `commands`. The first is the peer's."""
    rounds = [[measure_command(command) for command in commands.values()] for _ in range(round_count)]
    rates, rows = {}, []
    for index, name in enumerate(commands):
        rates[name] = median(results[index][0] for results in rounds)
        ratios = [results[index][0] / results[0][0] for results in rounds]
        ratio_cells = f"{median(ratios):.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"
        rows.append((name, f"{rounds[0][index][1]:.0%}", f"{rates[name]:.0f}", *ratio_cells))
    print(describe_video(video))
    print_markdown_table(["Detector", "Frames searched", "Frames/s", "Against the peer", "Range"], rows)
    return rates


def compare_with_decoder(video: Path, reference_rate: float, round_count: int) -> None:
    """Print the frame rate of `fire detect` and of the decoder on `video`, also relative to `reference_rate`."""
    rounds = [(measure_command(build_detect_command(video))[0], measure_decoder(video)) for _ in range(round_count)]
    rates = zip(("`fire detect`", "Decoding alone"), map(median, zip(*rounds, strict=True)), strict=True)
    print(describe_video(video))
    print_markdown_table(
        ["Run", "Frames/s", "Against `fire detect` on the first video"],
        [(name, f"{rate:.0f}", f"{rate / reference_rate:.2f}") for name, rate in rates],
    )


def main() -> None:
    """Print a table for each video."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer_python")
    parser.add_argument("videos", nargs="*", type=Path, help="default: a simulated fire in MPEG-4")
    parser.add_argument("--large-video", type=Path, help="the first video at a larger size, such as 4K")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer-directory", type=Path, help="keeps the peer's exported models for later runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ |= {"PYTHONUNBUFFERED": "1", "YOLO_CONFIG_DIR": directory}
        videos = arguments.videos or [write_video(Path(directory, "720p.mp4"), SIZES["720p"], 600)]
        peer_directory = (arguments.peer_directory or Path(directory)).resolve()
        peer_directory.mkdir(parents=True, exist_ok=True)
        peer_name, peer_model = select_peer_model(arguments.peer_python, peer_directory, videos[0])
        print(describe_processor(), end="\n\n")
        rates = []
        for index, video in enumerate(videos):
            commands = {f"YOLO26n, {peer_name}, 384×640": build_peer_command(arguments.peer_python, peer_model, video)}
            for name, options in (DETECT_OPTIONS if index else DETECT_OPTIONS | PEER_INPUT_OPTIONS).items():
                commands[name] = build_detect_command(video, *options)
            rates.append(compare_on_video(video, commands, arguments.rounds))
        if arguments.large_video:
            compare_with_decoder(arguments.large_video, rates[0]["`fire detect`"], arguments.rounds)


if __name__ == "__main__":
    main()
