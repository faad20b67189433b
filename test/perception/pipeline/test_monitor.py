import json
import re

import numpy as np
import pytest

from fire_common.errors import FireError
from fire_perception import FireMonitor
from fire_perception.camera.video import VideoReader
from fire_simulation.cameras import CAMERA_MODELS
from support.command import ROOT, run_fire
from support.images import make_fire_image, make_hall_image, write_fire_video


def test_monitor_returns_the_same_changes_as_replay(tmp_path):
    video_path = write_fire_video(tmp_path / "fire.mp4")
    assert run_fire("replay", video_path, "--out", tmp_path / "run").returncode == 0
    expected = [json.loads(line) for line in (tmp_path / "run" / "alarms.jsonl").read_text().splitlines()]

    monitor = FireMonitor()
    changes = [change for image, time_s in VideoReader(video_path) for change in monitor.process(image, time_s=time_s)]

    def drop_identifiers(line):
        return {name: value for name, value in line.items() if name not in ("source", "incident", "merged_into")}

    assert "alarm" in [change.level for change in changes]
    assert [drop_identifiers(change.to_dict()) for change in changes] == list(map(drop_identifiers, expected))


def test_status_is_blind_before_the_first_frame_and_after_the_last():
    monitor = FireMonitor()
    assert monitor.get_status().state == "blind"
    for index in range(5):
        monitor.process(make_hall_image(index), time_s=1.7e9 + index / 10)
    status = monitor.get_status(1.7e9 + 0.4)
    assert (status.state, status.level) == ("ok", "none")
    assert monitor.get_status(1.7e9 + 5).state == "blind"


def test_thermal_frames_and_a_pose_give_an_alarm_with_a_bearing():
    monitor = FireMonitor(camera_model=CAMERA_MODELS["camera"], thermal_model=CAMERA_MODELS["thermal"])
    pose, changes = np.eye(4), []
    pose[:3, 3] = 1, 2, 3
    for index in range(10):
        changes += monitor.process(make_fire_image(index), make_fire_image(index, "thermal"), pose, index / 10)
    alarm = next(change for change in changes if change.level == "alarm")
    assert {"flame", "heat"} <= set(alarm.evidence)
    assert alarm.bearing_origin == pytest.approx((1, 2, 3)) and alarm.bearing[2] > 0.8


def test_settings_override_the_defaults():
    monitor = FireMonitor(settings={"fusion.heat_confirm_s": 0.2})
    for index in range(6):
        monitor.process(None, make_fire_image(index, "thermal"), time_s=index / 10)
    assert monitor.get_status(0.5).level == "alarm"
    with pytest.raises(FireError, match="heat_confirm_s"):
        FireMonitor(settings={"heat_confirm": 1})


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ({"image": None}, "both None"),
        ({"image": np.zeros((8, 8), np.uint8)}, "BGR"),
        ({"pose": [1, 2, 3]}, "pose="),
        ({"time_s": 0.5}, "time_s=0.5"),
        ({"time_s": float("nan")}, "time_s=nan"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(arguments, expected_text):
    monitor = FireMonitor()
    monitor.process(make_hall_image(), time_s=1.0)
    with pytest.raises(FireError, match=expected_text):
        monitor.process(**{"image": make_hall_image(), "time_s": 2.0} | arguments)


def test_readme_example_prints_an_alarm(tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    write_fire_video(tmp_path / "video.mp4")
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert "alarm" in capsys.readouterr().out
