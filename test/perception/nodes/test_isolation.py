"""A recording stays apart from a live graph, one graph owns its state, and passwords stay private."""

import os
import re
import sys
from pathlib import Path

import pytest
from fire_msgs.msg import FireStatus, SensorHealth
from rcl_interfaces.msg import ParameterEvent
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import Image

from fire_common.errors import FireError
from fire_common.isolation import is_recording
from fire_common.paths import get_state_path
from fire_common.secret_references import expand_references
from fire_common.state_lock import StateLock
from fire_perception.config import loader
from fire_perception.config.node_placement import plays_recording
from support.command import FIRE_EXECUTABLE
from support.waiting import find_free_port


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (__file__, True),
        (f" {Path(__file__).parent} ", True),
        ("sim:lamp", True),
        ("filesrc location=a.mp4 ! decodebin", True),
        ("uridecodebin uri=file:///a.mp4", True),
        ("v4l2src ! videoconvert", False),
        ("/dev/null", False),
        ("rtsp://127.0.0.1/filesrc", False),
        ("", False),
    ],
)
def test_recordings_are_recognized(source, expected):
    assert is_recording(source) == expected


def test_recording_is_recognized_in_ros_arguments_and_for_any_camera(tmp_path):
    (tmp_path / "ros.yaml").write_text("/**: {ros__parameters: {cameras: [front, rear], wheel_count: 4}}")
    configuration = loader.load_configuration(assignments=["rear/thermal_driver.source=sim:lamp"])
    assert plays_recording(loader.add_ros_parameters(configuration, ["--params-file", str(tmp_path / "ros.yaml")]))
    assert plays_recording(
        loader.add_ros_parameters(loader.Configuration(), ["-p", "camera_driver:source:='sim:lamp'"])
    )
    assert not plays_recording(loader.add_ros_parameters(loader.Configuration(), ["-p", "planner:source:=sim:lamp"]))


def test_simulation_uses_no_live_topic_or_state(graph, state_directory):
    live_state = {name: name.encode() for name in ("incidents.json", "heat_sources.sqlite")}
    for name, content in live_state.items():
        (state_directory / name).write_bytes(content)
    other_run = StateLock("run", "/fire_replay")
    statuses = graph.collect_messages(FireStatus, "/fire_replay_2/fire/status")
    process = graph.start_process(FIRE_EXECUTABLE, "run", "--thermal", "sim:growing_fire", "--set", "sensors=[heat]")
    graph.wait_until(lambda: statuses and statuses[-1].level == "alarm" and "under /fire_replay_2" in process.log)
    other_run.release()
    assert graph.node.count_publishers("/fire_replay_2/diagnostics") == 1
    for topic in ("/fire/status", "/fire/hotspots", "/thermal/image_raw", "/diagnostics", "/tf", "/tf_static"):
        assert not graph.node.count_publishers(topic), topic
    assert process.interrupt() == 0
    actual_state = {
        path.name: path.read_bytes() for path in state_directory.iterdir() if "fire_replay" not in path.name
    }
    assert actual_state == live_state


def test_standalone_driver_moves_a_recording_out_of_the_root_namespace(graph, tmp_path):
    (tmp_path / "params.yaml").write_text("thermal_driver: {ros__parameters: {source: 'sim:lamp', frame_id: mast}}")
    frames = graph.collect_messages(Image, "/fire_replay/thermal/image_raw", 2)
    code = "from fire_thermal.nodes.thermal_driver import main; main()"
    process = graph.start_process(sys.executable, "-c", code, "--ros-args", "--params-file", tmp_path / "params.yaml")
    assert graph.wait_until(lambda: frames)[0].header.frame_id == "mast" and "under /fire_replay" in process.log
    assert not graph.node.count_publishers("/thermal/image_raw")


def test_one_graph_owns_the_state_and_reports_faults_of_its_store_and_nodes(graph):
    store_path = get_state_path("incidents", graph.namespace, "json")
    store_path.write_text(text := '{"format_version": 99}')
    first = graph.start_fire_run("--nodes", "fusion")
    assert "from a later release" in graph.wait_for_status().detail
    second = graph.start_fire_run("--nodes", "fusion")
    assert second.popen.wait(60) == 2 and f"already running in the namespace {graph.namespace}" in second.log

    publisher = graph.node.create_publisher(SensorHealth, "fire/node_health", 1)
    report = SensorHealth(name="operator", state="degraded", detail="the quota is full")
    graph.wait_for_status(
        lambda status: "operator: the quota is full" in status.detail, repeat=lambda: publisher.publish(report)
    )
    graph.wait_for_status(lambda status: "the operator node is silent" in status.detail)
    first.kill()
    StateLock("fusion", graph.namespace).release()
    assert store_path.read_text() == text


@pytest.mark.parametrize("password", ["s3cret", "${CAMERA_PASSWORD}"])
def test_password_is_in_no_parameter_event_command_line_or_log(graph, password):
    events = graph.collect_messages(ParameterEvent, "/parameter_events", 1000)
    source = f"source:=rtsp://admin:{password}@127.0.0.1:{find_free_port()}/live"
    environment = os.environ | {"CAMERA_PASSWORD": "s3cret"}
    process = graph.start_fire_run("--nodes", "camera_driver,fusion", "--ros-args", "-p", source, env=environment)
    driver, fusion = (
        graph.call_service(GetParameters, f"{node}/get_parameters", names=["source"])
        for node in ("camera_driver", "fusion")
    )
    assert driver.values[0].string_value.endswith("/live")
    command_line = Path(f"/proc/{process.popen.pid}/cmdline").read_text()
    assert "s3cret" not in f"{driver} {fusion} {events} {command_line} {process.log}"


def test_secret_is_read_from_a_file_or_the_environment(tmp_path, monkeypatch):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfa$b\\1\r\n")
    monkeypatch.setenv("FIRE_TEST_USER", "robot")
    assert expand_references([f"${{FIRE_TEST_USER}}:${{file:{tmp_path}/token}}", "$x"]) == ["robot:a$b\\1", "$x"]
    for reference in ("${FIRE_TEST_UNSET}", f"${{file:{tmp_path}/absent}}"):
        with pytest.raises(FireError, match=re.escape(reference)):
            expand_references(reference)
