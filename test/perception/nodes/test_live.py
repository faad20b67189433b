import json
import re
import subprocess
import threading
import urllib.request

import cv2
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from fire_msgs.msg import FireAlarm, SensorHealth
from fire_msgs.srv import IncidentRequest
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from std_srvs.srv import SetBool
from vision_msgs.msg import Detection2DArray

from fire_common.paths import get_state_path
from fire_common.ros.image_subscriber import ImageSubscriber
from fire_common.ros.messages import build_image_message
from fire_common.ros.node_container import NodeContainer
from fire_perception.config import loader
from fire_perception.config.node_placement import plan_nodes
from fire_perception.inference.detector import Detector
from fire_perception.nodes.graph import create_nodes
from fire_perception.nodes.messages import parse_detections
from fire_perception.replay.scenario_bag import write_scenario_bag
from fire_simulation.scenarios import get_scenario
from support.bags import make_fire_frames, write_bag
from support.calibration import CALIBRATION
from support.cameras import CameraPublisher
from support.command import FIRE_EXECUTABLE, assert_rejected, run_fire
from support.images import make_fire_image, write_fire_video
from support.ros import LATCHED


def record_inferences(monkeypatch, may_finish=None):
    """Return a list that receives the index of each inferred frame. Inference blocks until `may_finish` is set."""
    indices, process_frame = [], Detector.process_frame

    def record_and_process(detector, bgr, **options):
        indices.append(int(bgr[0, 0, 0]))
        if may_finish:
            may_finish.wait(60)
        return process_frame(detector, bgr, **options)

    monkeypatch.setattr(Detector, "process_frame", record_and_process)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return indices


def start_detectors(graph, container, node_names):
    """Create `node_names` in `container`, and return a function that publishes a frame with its index in pixel 0."""
    publisher = graph.node.create_publisher(Image, "camera/image_raw", 10)
    create_nodes(container, plan_nodes(loader.load_configuration(), graph.namespace, node_names))
    spin_until(graph, container, publisher.get_subscription_count)

    def publish_frame(index):
        image = make_fire_image(index).copy()
        image[0, 0] = index
        publisher.publish(build_image_message(Header(), image))

    return publish_frame


def spin_until(graph, container, condition):
    graph.wait_until(condition, repeat=lambda: container.spin_for(0.02, lambda: False))


def test_demo_reports_fire_and_leaves_no_state(state_directory):
    result = run_fire("demo")
    assert result.returncode == 0 and re.search(
        r"ALARM .* flame\S*heat.* At \(-?0\.\d, -?0\.\d, 0\.2\)", result.stdout
    ), result.stderr
    assert not list(state_directory.iterdir())


@pytest.mark.long
def test_web_demo_serves_the_console_until_interrupted(graph):
    process = graph.start_process(FIRE_EXECUTABLE, "demo", "--web", "--set", "web_port=0")
    url = graph.wait_until(lambda: "ALARM" in process.output and re.search(r"http://127\S+", process.log))[0]
    graph.spin_for(3.5)  # longer than the demo runs without --web
    with urllib.request.urlopen(url, timeout=30) as response:
        assert response.status == 200
    assert process.interrupt() == 0 and "Traceback" not in process.log


def test_status_is_blind_with_cause_without_camera(graph):
    silent_publisher = graph.node.create_publisher(Image, "camera/image_raw", qos_profile_sensor_data)
    diagnostics, process = graph.collect_messages(DiagnosticArray, "/diagnostics"), graph.start_fire_run()
    assert graph.wait_for_status().state == "blind"
    graph.wait_until(
        lambda: re.search(
            rf"{silent_publisher.topic_name}: it has 1 publisher.*best_effort.*make it reliable", process.log
        )
    )
    graph.wait_until(lambda: "thermal/image_raw: it has 0 publishers" in process.log)
    graph.wait_until(lambda: diagnostics)
    own_entries = [entry for message in diagnostics for entry in message.status if entry.hardware_id == graph.namespace]
    assert {entry.level for entry in own_entries if entry.name.endswith("perception")} == {DiagnosticStatus.ERROR}
    assert process.interrupt() == 0 and "Traceback" not in process.log


def test_alarm_is_latched_survives_crash_and_responds_to_services(graph):
    cameras, process = (
        CameraPublisher(graph, make_fire_image, ["thermal"]),
        graph.start_fire_run("--nodes", "hotspot_detector,fusion"),
    )
    status = graph.wait_for_status(lambda status: status.level == "alarm", **cameras.publish_options)
    assert status.state == "degraded" and "flame: nothing arrives" in status.detail
    incident_id, late_alarms = status.incidents[0].incident, graph.collect_messages(FireAlarm, "fire/alarms", LATCHED)
    graph.wait_until(lambda: [item for item in late_alarms if (item.incident, item.level) == (incident_id, "alarm")])
    assert not graph.call_service(IncidentRequest, "fire/acknowledge", incident="other").success
    assert graph.call_service(IncidentRequest, "fire/acknowledge", incident=incident_id).success
    store_path = get_state_path("incidents", graph.namespace, "json")
    graph.wait_until(lambda: store_path.exists() and '"acknowledged":true' in store_path.read_text())
    process.kill()
    killed_ns = graph.node.get_clock().now().nanoseconds
    graph.start_fire_run("--nodes", "hotspot_detector,fusion")

    def is_from_restarted_node(status):
        return status.state == "degraded" and Time.from_msg(status.header.stamp).nanoseconds > killed_ns

    (incident,) = graph.wait_for_status(is_from_restarted_node, **cameras.publish_options).incidents
    assert (incident.incident, incident.level, incident.acknowledged) == (incident_id, "alarm", True)
    graph.call_service(SetBool, "fire/set_enabled", data=False)
    graph.wait_for_status(
        lambda status: status.state == "blind" and "disabled" in status.detail, **cameras.publish_options
    )
    assert not graph.call_service(IncidentRequest, "fire/clear").success and late_alarms[-1].level == "alarm"
    assert graph.call_service(IncidentRequest, "fire/clear", incident="all").success
    graph.wait_until(lambda: late_alarms[-1].level == "cleared")


@pytest.mark.parametrize("composed", [True, False])
def test_nodes_match_library_detections_after_invalid_frame(graph, composed):
    if composed:
        graph.start_fire_run("--no-thermal")
    else:
        for entry_point in ("detector:flame_main", "detector:smoke_main", "fusion:main"):
            graph.start_node(f"fire_perception.nodes.{entry_point}")
    image, publisher = (
        cv2.resize(make_fire_image(), (1280, 720)),
        graph.node.create_publisher(Image, "camera/image_raw", 10),
    )
    received = {
        label: graph.collect_messages(Detection2DArray, f"fire/{label}/detections") for label in ("flame", "smoke")
    }
    invalid_message, valid_message = (build_image_message(Header(frame_id=name), image) for name in ("bad", "good"))
    invalid_message.step = 7
    graph.wait_for_status(
        lambda status: status.detail.count("step is 7") == 2,
        repeat=lambda: publisher.publish(invalid_message),
        period_s=0.2,
    )
    graph.wait_until(lambda: all(received.values()), repeat=lambda: publisher.publish(valid_message), period_s=0.2)
    expected = Detector().process_frame(image).detections
    for label, (message, *_) in received.items():
        assert message.header == valid_message.header
        expected_rows = [(item.score, *item.box) for item in expected if item.label == label]
        assert expected_rows and [(item.score, *item.box) for item in parse_detections(message, label)] == list(
            map(pytest.approx, expected_rows)
        )
    assert all("Traceback" not in process.log for process in graph.processes)


def test_best_effort_compressed_camera_is_received(graph):
    graph.start_fire_run("--no-thermal")
    publisher = graph.node.create_publisher(CompressedImage, "camera/image_raw/compressed", qos_profile_sensor_data)
    frame = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", make_fire_image())[1].tobytes())
    status = graph.wait_for_status(
        lambda status: status.incidents and status.sensors[0].backend, repeat=lambda: publisher.publish(frame)
    )
    assert status.sensors[0].backend == Detector().backend.name


def test_detectors_sharing_a_model_run_one_inference_per_frame(graph, monkeypatch):
    inferred_indices = record_inferences(monkeypatch)
    detections = [graph.collect_messages(Detection2DArray, f"fire/{label}/detections") for label in ("flame", "smoke")]
    with NodeContainer() as container:
        publish_frame = start_detectors(graph, container, ["flame_detector", "smoke_detector"])
        for index in range(1, 6):
            publish_frame(index)
            spin_until(graph, container, lambda index=index: all(len(messages) >= index for messages in detections))
    assert inferred_indices == [1, 2, 3, 4, 5]


def test_driver_publishes_stamped_frames_and_calibration(graph, tmp_path):
    (tmp_path / "lens.yaml").write_text(CALIBRATION.replace("480", "384"))
    frames, infos = (
        graph.collect_messages(Image, "camera/image_raw", 2),
        graph.collect_messages(CameraInfo, "camera/camera_info"),
    )
    options = {
        "source": write_fire_video(tmp_path / "fire.mp4"),
        "loop": True,
        "calibration_file": tmp_path / "lens.yaml",
    }
    graph.start_node("fire_perception.nodes.camera_driver:main", **options)
    graph.wait_until(lambda: frames and [info for info in infos if info.header == frames[-1].header])
    assert (frames[0].width, frames[0].encoding, infos[0].k[4], infos[0].d[0]) == (640, "bgr8", 510, -0.1)
    assert 0 <= graph.node.get_clock().now().to_msg().sec - frames[-1].header.stamp.sec < 30


def test_invalid_setting_stops_node_with_one_message(graph, tmp_path):
    node = graph.start_node("fire_perception.nodes.fusion:main", sensitivty="high")
    assert_rejected(run_fire("run", "--camera", tmp_path / "gone.mp4"), "gone.mp4", "No such file")
    assert_rejected(run_fire("run", "--bag", tmp_path / "gone"), "no such file")
    assert node.popen.wait(60) == 2 and "Did you mean 'sensitivity'" in node.log and "Traceback" not in node.log


@pytest.mark.long
def test_live_bag_playback_matches_replay(graph, tmp_path):
    write_scenario_bag(get_scenario("moving_robot"), tmp_path / "bag")
    run_fire("replay", tmp_path / "bag", "--out", tmp_path / "run")
    replayed_incidents = json.loads((tmp_path / "run" / "summary.json").read_text())["incidents"]
    (expected,) = [incident for incident in replayed_incidents if not incident["merged_into"]]
    process = graph.start_fire_run("--bag", tmp_path / "bag", "--exit-at-end")
    graph.wait_for_status()
    graph.wait_until(lambda: process.popen.poll() is not None)
    (live,) = graph.statuses[-1].incidents
    assert (live.level, list(live.evidence)) == (expected["level"], expected["evidence"])
    assert [live.position.x, live.position.y, live.position.z] == pytest.approx(expected["position"], abs=0.15)
    assert live.header.stamp.sec - 1_700_000_000 in range(13)


@pytest.mark.long
def test_looping_ros1_bag_keeps_one_incident(graph, tmp_path):
    graph.start_fire_run(
        "--no-thermal", "--bag", write_bag(tmp_path / "old", make_fire_frames(count=20), "ros1"), "--set", "loop=true"
    )
    first = graph.wait_for_status(lambda status: status.level == "alarm")
    after_loop = graph.wait_for_status(lambda status: status.sensors[0].frames > 30)
    assert [(item.incident, item.level) for item in after_loop.incidents] == [(first.incidents[0].incident, "alarm")]


@pytest.mark.long
def test_real_clips_alarm_only_on_fire(shared_data, graph):
    for clip in sorted((shared_data / "clips").iterdir()):
        result = run_fire("run", "--namespace", graph.namespace, "--camera", clip, "--exit-at-end")
        assert result.returncode == 0 and ("ALARM" in result.stdout) != clip.name.startswith("clear_"), clip.name


@pytest.mark.long
def test_graph_survives_closed_stdout(graph):
    nodes = "thermal_driver,hotspot_detector,fusion"
    command = [
        FIRE_EXECUTABLE,
        "run",
        "--namespace",
        graph.namespace,
        "--thermal",
        "sim:growing_fire",
        "--nodes",
        nodes,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.close()
            graph.wait_for_status(lambda status: status.level == "alarm")
        finally:
            process.terminate()
    assert process.returncode == 0


def test_slow_detector_processes_newest_frame_and_counts_drops(graph, monkeypatch):
    may_finish, received_frames = threading.Event(), []
    inferred_indices = record_inferences(monkeypatch, may_finish)
    reports = graph.collect_messages(SensorHealth, "fire/health")
    with NodeContainer() as container:
        publish_frame = start_detectors(graph, container, ["flame_detector"])
        ImageSubscriber.get_or_create(container.nodes[0], "camera/image_raw").add_listener(received_frames.append)
        try:
            for index in range(1, 7):
                publish_frame(index)
                spin_until(graph, container, lambda index=index: inferred_indices and len(received_frames) == index)
        finally:
            may_finish.set()
        spin_until(graph, container, lambda: 6 in inferred_indices and any(report.dropped == 4 for report in reports))
    assert inferred_indices == [1, 6]


@pytest.mark.long
def test_cli_shows_acknowledges_and_clears_alarm(graph):
    def run_command(*arguments):
        return run_fire(*arguments, "--namespace", graph.namespace)

    cameras = CameraPublisher(graph, make_fire_image, ["thermal"])
    graph.start_fire_run("--nodes", "hotspot_detector,fusion")
    short_id = (
        graph.wait_for_status(lambda status: status.level == "alarm", **cameras.publish_options)
        .incidents[0]
        .incident[:8]
    )
    assert_rejected(run_command("clear", "xyz"), "0 open incidents")
    assert run_command("acknowledge", short_id).returncode == 0
    assert re.search(
        rf"level alarm.*nothing arrives.*ALARM +{short_id}.*Acknowledged", run_command("status").stdout, re.S
    )
    assert run_command("clear", "all").returncode == 0 and graph.wait_for_status(lambda status: status.level == "none")
    assert_rejected(run_fire("status", "--namespace", "robot-1"), "not a ROS namespace")
