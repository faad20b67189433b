"""`fire doctor` against a running robot."""

import re

import pytest

from fire_common.geometry.camera_model import CameraModel
from support.command import FIRE_EXECUTABLE
from support.patrol_robot import PARAMS_FILE, TOPICS, LiveRobot


def run_doctor(robot, *options):
    process = robot.run_command(FIRE_EXECUTABLE, "doctor", "--params-file", PARAMS_FILE, *options)
    assert "Traceback" not in process.log, process.log
    return process.popen.returncode, process.output


def test_correct_robot_passes(graph):
    exit_code, output = run_doctor(LiveRobot(graph), "--namespace", "robot1", "--timeout-s", 60)
    assert exit_code == 0, output
    assert [line.split()[:2] for line in output.splitlines()] == [["ok", sensor] for sensor in TOPICS for _ in range(4)]


def test_each_fault_is_reported_with_its_remedy(graph):
    robot = LiveRobot(graph, sensors=list(TOPICS)[:3], best_effort_sensors=["left/camera"])
    robot.models |= {"front/camera": CameraModel.from_field_of_view((640, 480), 66), "front/thermal": None}
    robot.root_frame = "odom"
    exit_code, output = run_doctor(robot, "--timeout-s", 4)
    assert exit_code == 1
    for pattern in (
        r"FAILED +front/camera .*640x480, which does not fit 320x192",
        r"FAILED +front/thermal +/lepton/info holds no calibration",
        r"FAILED +front/camera +no transform .* ends at 'odom'.*world_frame",
        r"left/camera .*(QoS is best-effort; 0 of|best-effort publisher loses large frames)",
        r"FAILED +right/camera +no frames on /usb_cam_1/image_raw.*camera_topic.*/usb_cam_0/image_raw",
    ):
        assert re.search(pattern, output), output


@pytest.mark.long
def test_transform_later_than_the_timeout_fails(graph):
    robot = LiveRobot(graph, sensors=["front/camera"])
    robot.transform_delay_s = 0.8
    options = "--set=cameras=[front, left, right]", "--set=sensors=[front/flame]", "--set=transform_timeout_s=0.2"
    exit_code, output = run_doctor(robot, *options, "--timeout-s", 60)
    assert exit_code == 1 and re.search(r"FAILED .* arrives \S+ s after its image.*transform_timeout_s=0.2", output)
