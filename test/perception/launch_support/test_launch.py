"""Runs `ros2 launch`, so these tests need a system ROS and a sourced colcon build of this workspace."""

import shutil
from pathlib import Path

import pytest
from ament_index_python import get_packages_with_prefixes
from sensor_msgs.msg import Image

from support.bags import make_fire_frames, write_bag
from support.cameras import CameraPublisher
from support.images import make_fire_image, write_fire_video
from support.receivers import PASSWORD, WebhookServer
from support.waiting import find_free_port

pytestmark = pytest.mark.skipif(
    not shutil.which("ros2") or "fire_perception" not in get_packages_with_prefixes(),
    reason="needs a system ROS and a sourced colcon build of this workspace",
)
composed_and_separate = pytest.mark.parametrize("composed", ["true", "false"])


def start_launch(graph, name, **arguments):
    assignments = [f"{key}:={value}" for key, value in ({"namespace": graph.namespace} | arguments).items()]
    return graph.start_process(
        "ros2", "launch", "--noninteractive", "fire_perception", f"{name}.launch.py", *assignments
    )


def wait_for_alarm_and_stop(graph, process, **options):
    status = graph.wait_for_status(lambda status: (status.level, status.state) == ("alarm", "ok"), **options)
    assert process.interrupt() == 0 and "Traceback" not in process.output + process.log
    return status


@composed_and_separate
def test_demo(graph, composed, state_directory):
    assert len(wait_for_alarm_and_stop(graph, start_launch(graph, "demo", composed=composed)).sensors) == 3
    assert not list(state_directory.iterdir())


@composed_and_separate
def test_jetson_with_a_params_file(graph, composed, tmp_path):
    (tmp_path / "params.yaml").write_text("camera_driver:\n  ros__parameters:\n    loop: true\n    frame_id: mast\n")
    frames, video = graph.collect_messages(Image, "camera/image_raw", 1), write_fire_video(tmp_path / "é #1: a.mp4")
    options = {"params_file": tmp_path / "params.yaml", "preset": "patrol", "camera": video, "thermal": "none"}
    process = start_launch(graph, "jetson", composed=composed, **options)
    assert graph.wait_until(lambda: frames)[0].header.frame_id == "mast"
    wait_for_alarm_and_stop(graph, process)


@composed_and_separate
def test_a_device_number_and_a_password_reach_the_drivers_unchanged_and_unlogged(graph, composed):
    address = f"127.0.0.1:{find_free_port()}/live"
    process = start_launch(graph, "jetson", composed=composed, camera=f"rtsp://admin:s3cret@{address}", thermal="987")
    graph.wait_until(lambda: address in process.output and "/dev/video987" in process.output)
    child_ids = Path(f"/proc/{process.popen.pid}/task/{process.popen.pid}/children").read_text().split()
    assert child_ids and not any("s3cret" in Path(f"/proc/{pid}/cmdline").read_text() for pid in child_ids)
    assert "s3cret" not in process.output + process.log


@composed_and_separate
def test_perception(graph, composed):
    process = start_launch(graph, "perception", composed=composed, preset="drone")
    status = wait_for_alarm_and_stop(graph, process, **CameraPublisher(graph, make_fire_image).publish_options)
    assert status.sensors[0].backend


@composed_and_separate
def test_replay_loops_on_the_bags_time(graph, composed, tmp_path):
    bag = write_bag(tmp_path / "bag", make_fire_frames())
    process = start_launch(graph, "replay", composed=composed, bag=bag, loop="true")
    status = graph.wait_for_status(lambda status: status.level == "alarm" and status.sensors[0].frames > 30)
    assert status.header.stamp.sec - 1_750_000_000 in range(6) and not graph.node.count_publishers("/clock")
    assert process.interrupt() == 0


@composed_and_separate
def test_notifier_reads_its_webhook_from_a_params_file(graph, composed, tmp_path):
    with WebhookServer() as server:
        (tmp_path / "params.yaml").write_text(f"notifier: {{ros__parameters: {{webhook_urls: ['{server.url}']}}}}")
        process = start_launch(graph, "perception", composed=composed, params_file=tmp_path / "params.yaml")
        options = CameraPublisher(graph, make_fire_image).publish_options
        graph.wait_until(lambda: any(event["level"] == "alarm" for event in server.events), **options)
    assert process.interrupt() == 0 and PASSWORD not in process.output + process.log


def test_an_invalid_argument_stops_the_launch(graph):
    process = start_launch(graph, "perception", preset="dorne")
    assert process.popen.wait(60) and "Did you mean 'drone'" in process.output + process.log
