"""Benchmark results, and measurement of CPU use, memory and power."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np

_TOTAL_RAILS = ("VDD_IN", "VIN")  # on a module that lists neither, the total is the sum of all rails


@dataclass
class BenchmarkResult:
    """The measurements of one interface at one image size. The fields are the keys of `fire bench --json`."""

    interface: str
    size: str
    streams: int
    fps: float = 0.0
    ms: dict[str, dict[str, float]] = field(default_factory=dict)  # p50 and p99 of "total", and of each stage
    cpu_percent: float = 0.0  # of one core
    peak_mb: float = 0.0
    pss_mb: float | None = None  # at the end; unlike `peak_mb`, it counts each shared page once
    startup_s: float | None = None  # of a live graph, until its first detections
    power_w: float | None = None

    def add_times(self, stage: str, durations_s: Sequence[float]) -> None:
        """Record the p50 and p99 of `durations_s` for `stage`, in milliseconds."""
        p50, p99 = (1000 * np.percentile(durations_s, (50, 99))).round(3).tolist()
        self.ms[stage] = {"p50": p50, "p99": p99}


@contextmanager
def measure_resources(result: BenchmarkResult, pids: Sequence[int]) -> Iterator[None]:
    """Record in `result` the CPU use and peak memory of the processes `pids` during the context."""
    started_s, start_cpu_s = time.monotonic(), sum(map(read_cpu_time_s, pids))
    yield
    result.cpu_percent = round(100 * (sum(map(read_cpu_time_s, pids)) - start_cpu_s) / (time.monotonic() - started_s))
    result.peak_mb = round(sum(map(read_memory_mb, pids)))
    result.pss_mb = round(sum(read_memory_mb(pid, "Pss", "smaps_rollup") for pid in pids))


def read_memory_mb(pid: int, status_field: str = "VmHWM", file_name: str = "status") -> float:
    """Return `status_field` of /proc/`pid`/`file_name` in MB; the default is the peak resident size."""
    return int(Path(f"/proc/{pid}/{file_name}").read_text().split(f"{status_field}:")[1].split()[0]) / 1024


@contextmanager
def measure_power(result: BenchmarkResult) -> Iterator[None]:
    """Record in `result` the mean power during the context, if `tegrastats` (Jetson) is available."""
    if not shutil.which("tegrastats"):
        yield
        return
    with tempfile.NamedTemporaryFile("r") as log_file:
        with subprocess.Popen(["tegrastats", "--interval", "200", "--logfile", log_file.name]) as process:
            try:
                yield
            finally:
                process.terminate()
        result.power_w = compute_mean_power_w(log_file)


def compute_mean_power_w(lines: Iterable[str]) -> float | None:
    """Return the mean total power in the `tegrastats` output `lines`, or None if they report no rails."""
    totals_mw = []
    for line in lines:
        if rails := {name: int(power_mw) for name, power_mw in re.findall(r"\b(V(?:DD|IN)\w*) (\d+)(?:mW)?/", line)}:
            totals_mw.append(next((rails[name] for name in _TOTAL_RAILS if name in rails), sum(rails.values())))
    return round(fmean(totals_mw) / 1000, 2) if totals_mw else None


def read_cpu_time_s(pid: int) -> float:
    """Return the user and system CPU time of the process `pid`."""
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")
