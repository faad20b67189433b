"""`fire hotspots` and `fire heat-sources`."""

import json
import os

import numpy as np
import pytest

from fire_common.errors import FireError
from fire_thermal.heat_sources.heat_source import read_heat_sources
from fire_thermal.heat_sources.store import HeatSourceStore
from support.command import assert_rejected, run_fire
from support.thermal_scenes import STOVE, make_room_frame, to_counts


def test_hotspots_reports_each_file_and_continues_after_invalid_one(tmp_path):
    (tmp_path / "1.tiff").write_text("no image")
    np.save(tmp_path / "2 é.npy", [make_room_frame(), make_room_frame(STOVE, ((5, 5, 9, 9), 120), noise_c=0)])
    result = run_fire("hotspots", tmp_path, "--jsonl", "--threshold-c", 150)
    assert_rejected(result, "1.tiff", "1 of 2")
    cold_record, hot_record = map(json.loads, result.stdout.splitlines())
    assert (cold_record["source"], cold_record["frame"], cold_record["hotspots"]) == (str(tmp_path / "2 é.npy"), 0, [])
    assert [(hotspot["box"], hotspot["peak_c"]) for hotspot in hot_record["hotspots"]] == [([70, 50, 90, 70], 200)]


def test_hotspots_applies_custom_profile_and_names_skipped_file(tmp_path):
    np.save(tmp_path / os.fsdecode(b"caf\xe9.npy"), to_counts(make_room_frame(STOVE), 0.04))
    (tmp_path / "flight.mp4").write_bytes(b"")
    result = run_fire("hotspots", tmp_path, "--jsonl", "--profile", "custom", "--set", "scale_c_per_count=0.04")
    record = json.loads(result.stdout)
    assert (result.returncode, record["max_c"], record["fault"]) == (0, pytest.approx(200, abs=0.5), None)
    assert record["source"].endswith(r"caf\xe9.npy")
    assert f"skipped {tmp_path / 'flight.mp4'}" in result.stderr


def test_heat_sources_round_trip_through_all_commands(tmp_path):
    np.save(tmp_path / "kitchen.npy", [make_room_frame(STOVE) for _ in range(12)])
    (tmp_path / "learned.yaml").write_text(run_fire("heat-sources", "learn", tmp_path / "kitchen.npy").stdout)
    assert HeatSourceStore.for_namespace().list_entries() == []
    assert run_fire("heat-sources", "import", tmp_path / "learned.yaml").returncode == 0
    run_fire(
        "heat-sources", "add", "Küche", "--position", 3, -1, 0.5, "--radius-m", 0.4, "--max-c", 300, "--with-flame"
    )
    (tmp_path / "all.yaml").write_text(run_fire("heat-sources", "export").stdout)
    added_source, learned_source = read_heat_sources(tmp_path / "all.yaml")
    assert (added_source.frame_id, added_source.position, added_source.with_flame, learned_source.box) == (
        "map",
        (3, -1, 0.5),
        True,
        (68, 48, 92, 72),
    )
    assert run_fire("heat-sources", "remove", learned_source.name).returncode == 0
    assert run_fire("heat-sources", "list").stdout.startswith(
        "Küche: up to 300 °C with flame, within 0.4 m of 3 -1 0.5"
    )
    assert_rejected(run_fire("heat-sources", "remove", "Küche", "--namespace", "other"), "no heat source named")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "no `heat_sources:` list"),
        ("version: 2\nheat_sources: []", "version: 2"),
        ("version: 1\nheat_sources: [{name: a, box: [0, 0, 5, 5]}]", "entry 1: max_c is missing"),
        ("version: 1\nheat_sources: [{name: a, maxc: 99}]", "Did you mean 'max_c'"),
        ("version: 1\nheat_sources: [{name: a, max_c: 99, box: [9, 0, 5, 5]}]", "x1 < x2"),
        ("version: 1\nheat_sources: [{name: a, max_c: .inf, box: [0, 0, 5, 5]}]", "max_c cannot be"),
        ("version: 1\nheat_sources: [{name: a, max_c: 99, position: [0, 0, 5]}]", "radius_m"),
    ],
)
def test_invalid_yaml_is_rejected_with_cause(tmp_path, text, expected_message):
    (tmp_path / "sources.yaml").write_text(text)
    with pytest.raises(FireError, match=expected_message):
        read_heat_sources(tmp_path / "sources.yaml")


def test_list_prints_unicode_name_in_any_locale():
    name = "poêle\xa0👨\u200d🍳"
    assert run_fire("heat-sources", "add", name, "--box", 1, 1, 9, 9, "--max-c", 200).returncode == 0
    assert name in run_fire("heat-sources", "list", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_multiple_cameras_require_namespace(tmp_path):
    (tmp_path / "robot.yaml").write_text("fusion: {ros__parameters: {cameras: [front, rear]}}")
    add_arguments = (
        "heat-sources",
        "add",
        "oven",
        "--box",
        1,
        1,
        9,
        9,
        "--max-c",
        200,
        "--params-file",
        tmp_path / "robot.yaml",
    )
    assert_rejected(run_fire(*add_arguments), "--namespace", "front or rear")
    assert "heat_sources.front" in run_fire(*add_arguments, "--namespace", "front").stderr
