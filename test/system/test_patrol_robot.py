"""The commands of docs/patrol-robot.md, on a simulated robot with three color cameras and one thermal camera."""

import json
import re
import shlex

import numpy as np
import pytest
from fire_msgs.msg import FireAlarm, FireStatus
from scipy.spatial.transform import Rotation

from fire_common.transforms import pose_to_matrix
from support.command import FIRE_EXECUTABLE, ROOT
from support.patrol_robot import PARAMS_FILE, TOPICS, LiveRobot, get_frame_id, get_mount, write_robot_bag
from support.receivers import WebhookServer

GUIDE = (ROOT / "docs/patrol-robot.md").read_text()
COMMANDS = [
    shlex.split(line)
    for block in re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)
    for line in block.replace("\\\n", "").splitlines()
]


def test_the_guide_agrees_with_the_example_and_the_robot():
    assert all(line in PARAMS_FILE.read_text() for line in re.search(r"```yaml\n([^`]*)", GUIDE)[1].splitlines())
    mount_command, record_command = (command for command in COMMANDS if command[0] == "ros2")
    assert set(record_command[5:]) == {"/tf", "/tf_static", *(topic for pair in TOPICS.values() for topic in pair)}
    options = dict(zip(mount_command[4::2], mount_command[5::2], strict=True))
    x, y, z, *angles = (float(options[f"--{name}"]) for name in ("x", "y", "z", "roll", "pitch", "yaw"))
    assert options["--child-frame-id"] == get_frame_id("left/camera")
    pose = pose_to_matrix((x, y, z, *Rotation.from_euler("xyz", angles).as_quat()))
    np.testing.assert_allclose(pose, pose_to_matrix(get_mount("left/camera")), atol=1e-3)


@pytest.mark.long
def test_separate_processes_follow_the_params_file(graph):
    robot = LiveRobot(graph, has_fire=True)
    graph.start_fire_run("--params-file", PARAMS_FILE, "--nodes", "flame_detector,smoke_detector,hotspot_detector")
    graph.start_node("fire_perception.nodes.fusion:main", ros_args=["--params-file", PARAMS_FILE])
    statuses = graph.collect_messages(FireStatus, "fire/status")
    robot.wait_until(lambda: statuses and has_located_alarm(statuses[-1]) and statuses[-1].state == FireStatus.OK)


def has_located_alarm(status):
    return any(incident.level == FireAlarm.ALARM and incident.has_position for incident in status.incidents)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_every_fire_command_of_the_guide_works(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_robot_bag(tmp_path / "patrol")
    (tmp_path / "fires.csv").write_text(re.search(r"```csv\n([^`]*)", GUIDE)[1])
    robot, statuses = LiveRobot(graph, has_fire=True), graph.collect_messages(FireStatus, "/robot1/fire/status")
    with WebhookServer() as server:
        params = re.sub(r"# (webhook_urls: ).*", rf'\1["{server.url}"]', PARAMS_FILE.read_text())
        (tmp_path / "robot.yaml").write_text(params)
        for command in (command[1:] for command in COMMANDS if command[0] == "fire"):
            if command[:2] == ["run", "--params-file"]:
                live_process = graph.start_process(FIRE_EXECUTABLE, *command)
                robot.wait_until(lambda: any(event.get("level") == "alarm" for event in server.events))
                robot.wait_until(lambda: has_located_alarm(statuses[-1]) and statuses[-1].state == FireStatus.OK)
                continue
            if command[0] == "replay":  # the live graph is no longer needed
                assert live_process.interrupt() == 0
                event_count = len(server.events)
            is_redirected = command[-2] == ">"
            process = robot.run_command(FIRE_EXECUTABLE, *(command[:-2] if is_redirected else command))
            assert process.popen.returncode == 0, f"{command}\n{process.output}\n{process.log}"
            if is_redirected:
                (tmp_path / command[-1]).write_text(process.output)
        assert "alarm" in process.output.lower() and len(server.events) == event_count  # the bag sends nothing
    assert "boiler" in (tmp_path / "heat.yaml").read_text()
    (incident,) = json.loads((tmp_path / "run/summary.json").read_text())["incidents"]
    assert incident["sensor"] == "left/camera" and np.linalg.norm(incident["position"]) < 1.5
