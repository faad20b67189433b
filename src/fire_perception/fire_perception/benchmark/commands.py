"""Benchmarks `fire detect` and `fire replay` as child processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from fire_common.errors import FireError
from fire_perception.benchmark.measurements import BenchmarkResult, read_memory_mb
from fire_perception.camera.video import VideoReader

FIRE_COMMAND = (sys.executable, "-m", "fire_perception")


def time_command(result: BenchmarkResult, options: Sequence[str], video: Path, short_video: Path) -> None:
    """Record in `result` its command's run on `video`, minus the start-up time measured on `short_video`."""

    def run_on_video(path: Path) -> tuple[float, float, float]:
        with tempfile.TemporaryDirectory() as directory:
            output_option = f"--out={directory}/run" if result.interface == "replay" else "--jsonl"
            return measure_command(result.interface, str(path), *options, output_option)

    run_on_video(short_video)  # fills the compiled-model cache
    startup_s, startup_cpu_s, _ = run_on_video(short_video)
    total_s, total_cpu_s, result.peak_mb = run_on_video(video)
    elapsed_s = max(total_s - startup_s, 1e-3)
    frame_count = (VideoReader(video).frame_count or 0) - (VideoReader(short_video).frame_count or 0)
    result.fps = round(frame_count / elapsed_s, 1)
    result.cpu_percent = round(100 * (total_cpu_s - startup_cpu_s) / elapsed_s)


def measure_command(command: str, *arguments: str) -> tuple[float, float, float]:
    """Run `fire command arguments`, and return its wall-clock seconds, CPU seconds and peak memory in MB."""
    with tempfile.TemporaryFile("w+") as log_file:
        started_s = time.perf_counter()
        process = subprocess.Popen([*FIRE_COMMAND, command, *arguments], stdout=subprocess.DEVNULL, stderr=log_file)
        peak_mb = 0.0  # `ru_maxrss` is unsuitable: a child inherits its parent's value
        while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
            with contextlib.suppress(IndexError):  # the process has just exited
                peak_mb = read_memory_mb(process.pid)
            time.sleep(0.005)
        _, status, usage = wait_result
        process.returncode = status
        if status:
            log_file.seek(0)
            raise FireError(f"`fire {command}` failed: {log_file.read().strip()}")
        return time.perf_counter() - started_s, usage.ru_utime + usage.ru_stime, round(peak_mb)
