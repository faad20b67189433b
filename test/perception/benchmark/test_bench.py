"""`fire bench` and its measurements."""

import json

import pytest

from fire_perception.benchmark.inputs import write_flame_stream
from fire_perception.benchmark.measurements import BenchmarkResult, compute_mean_power_w
from fire_perception.benchmark.tables import print_results
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from support.command import assert_rejected, run_fire
from support.images import make_fire_image


@pytest.mark.long
def test_bench_times_every_interface_and_stage():
    rows = json.loads(run_fire("bench", "--json", "--size", "VGA", "--frames", 30).stdout)["rows"]
    assert [(row["interface"], row["streams"]) for row in rows] == [
        ("library", 2),
        ("library", 1),
        *((name, 2) for name in ("paced", "detect", "replay", "composed", "idle", "separate")),
    ]
    assert all(0 < row["pss_mb"] <= row["peak_mb"] and row["startup_s"] > 0 for row in rows[-3:])
    assert all(row["fps"] > 0 and row["peak_mb"] > 50 for row in rows)
    stages = {stage for row in rows for stage, times in row["ms"].items() if 0 < times["p50"] <= times["p99"]}
    assert stages >= {"decode", "preprocess", "network", "boxes", "hotspots", "fusion", "publish"}
    assert_rejected(run_fire("bench", "--size", "8k"), "'8k'")


def test_flame_stream_model_is_smaller_and_detects_the_same_flames(tmp_path):
    full_detector = Detector(DetectorSettings(verify=False))
    path = write_flame_stream(full_detector.model, tmp_path / "flame.onnx")
    assert Detector(DetectorSettings(model=str(path))).detect(make_fire_image()) == [
        detection for detection in full_detector.detect(make_fire_image()) if detection.label == "flame"
    ]
    assert path.stat().st_size < 0.9 * len(full_detector.model.content)


def test_results_are_printed_as_unwrapped_markdown_tables(capsys):
    result = BenchmarkResult("library", "vga", 2, fps=99.5, power_w=4.8)
    result.add_times("total", [0.01])
    result.add_times("network", [0.008])
    print_results([result])
    lines = [line for line in capsys.readouterr().out.splitlines() if line.strip()]
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert cells[2] == ["library", "vga", "2", "99.5", "10.00 / 10.00", "", "0.0", "0.0", "4.8"]
    assert cells[3::2] == [["Size", "Streams", "Network"], ["vga", "2", "8.00 / 8.00"]]


@pytest.mark.parametrize(
    ("line", "watts"),
    [
        (
            "RAM 2448/7620MB tj@47.5C VDD_IN 4800mW/4700mW VDD_CPU_GPU_CV 600mW/590mW VDD_SOC 1400mW/1390mW",
            4.8,
        ),
        ("RAM 3100/30536MB VDD_GPU_SOC 3200mW/3100mW VDD_CPU_CV 800mW/700mW VIN_SYS_5V0 4000mW/3900mW", 8.0),
        ("RAM 3100/30536MB", None),
    ],
)
def test_power_is_read_from_tegrastats(line, watts):
    assert compute_mean_power_w([line]) == watts
