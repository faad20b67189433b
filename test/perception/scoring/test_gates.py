"""Scores, thresholds and exports never count what the recordings did not show."""

import os
from dataclasses import replace

import pytest

from fire_common.health import Fault, HealthState
from fire_perception.pipeline.events import FrameRejected
from fire_perception.scoring.summary import RunSummary
from support.bags import make_fire_frames, write_bag
from support.fusion_driver import make_flame
from support.images import make_hall_image, write_video
from support.replay_runs import ScriptedReplay, invoke_fire, make_camera_events, make_thermal_events

FROZEN = Fault(HealthState.DEGRADED, "the image is frozen")
FIRE = make_camera_events((1,), (4, make_flame()))


@pytest.fixture
def replay(tmp_path, monkeypatch):
    return ScriptedReplay(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("later_events", "expected_count"),
    [
        (make_camera_events((12,)), 1),
        (make_camera_events((12, make_flame(score=0.15))), 1),
        (make_camera_events((12, make_flame(score=0.9)), fault=FROZEN), 1),
        (make_camera_events((10,), (2, make_flame())), 2),
    ],
    ids=["absent", "weak", "frozen", "returns"],
)
def test_later_fire_is_caught_only_if_it_is_observed(replay, later_events, expected_count):
    result = replay.run({"a": FIRE + later_events[len(FIRE) :]}, "a,1,5\na,7,8\na,10,12", "--max-missed", 0)
    assert result.exit_code == 1 and replay.read_summary()["scores"]["caught"] == expected_count


@pytest.mark.parametrize("image", [make_hall_image(), make_hall_image() // 50], ids=["frozen", "dark"])
def test_unusable_video_fails_the_gate_and_has_no_fire_free_time(tmp_path, image):
    (tmp_path / "truth.csv").write_text("source,start,end\nhall,,")
    arguments = ["replay", write_video(tmp_path / "hall.avi", [image] * 20, 5), "--out", tmp_path / "run"]
    result = invoke_fire(*arguments, "--truth", tmp_path / "truth.csv", "--max-false-alarms", 0)
    assert result.exit_code == 1 and "blind, frozen or obscured for 4.0 s of 4.0 s" in result.stderr
    assert RunSummary.read(tmp_path / "run").scores.fire_free_hours == 0
    assert [invoke_fire(*arguments, "--max-blind-s", limit).exit_code for limit in (3, 5)] == [1, 0]


def test_truncated_recording_fails_only_a_gate(tmp_path):
    bag = write_bag(tmp_path / "bag", make_fire_frames(count=5), "lone-none")
    os.truncate(bag, bag.stat().st_size * 8 // 10)
    assert invoke_fire("replay", bag, "--out", tmp_path / "run").exit_code == 0
    result = invoke_fire("replay", bag, "--out", tmp_path / "run", "--max-blind-s", 9)
    assert result.exit_code == 1 and "bag.mcap: the recording is truncated" in result.stderr


@pytest.mark.parametrize(
    "thermal_events",
    [make_thermal_events((5,), fault=FROZEN), [FrameRejected(event.time_s, "thermal", "corrupt") for event in FIRE]],
    ids=["frozen", "undecodable"],
)
def test_sensor_that_never_worked_fails_the_gate(replay, thermal_events):
    result = replay.run({"a": FIRE + thermal_events}, "a,1,", "--max-blind-s", 0)
    assert result.exit_code == 1 and "the thermal sensor was blind" in result.stderr
    assert "thermal sensor 5.0 s" in result.stdout


def test_brief_freeze_is_excluded_from_fire_free_time_and_passes(replay):
    events = [replace(event, fault=FROZEN) if 10 <= event.time_s < 12 else event for event in make_camera_events((60,))]
    assert replay.run({"a": events}, "a,,", "--max-false-alarms-per-hour", 1).exit_code == 0
    assert 56 < replay.read_summary()["scores"]["fire_free_hours"] * 3600 <= 57


@pytest.mark.parametrize(
    ("truth_rows", "option", "cause"),
    [
        ("", "--max-missed", "has no rows"),
        ("a,1,\nloading bay,1,2", "--max-missed", "not inputs: loading bay"),
        ("a,1,\n#3 dock,1,2", "--max-missed", "not inputs: #3 dock"),
        ("a,0,", "--max-false-alarms-per-hour", "no fire-free time"),
    ],
)
def test_gate_fails_if_the_truth_does_not_support_it(replay, truth_rows, option, cause):
    assert replay.run({"a": FIRE}, truth_rows).exit_code == 0
    result = replay.run({"a": FIRE}, truth_rows, option, 0)
    assert result.exit_code == 1 and cause in result.stderr.partition("failed: ")[2]


@pytest.mark.parametrize("truth_rows", ["", "listed,1,"])
def test_input_with_assumed_truth_is_not_exported(replay, tmp_path, truth_rows):
    replay.run({"listed": FIRE, "unlisted": FIRE}, truth_rows)
    assert replay.read_summary()["scores"]["false_alarms"]
    result = invoke_fire("export-false-alarms", replay.run_directory, "--out", tmp_path / "negatives")
    assert "unlisted was skipped" in result.stderr and not (tmp_path / "negatives").exists()
