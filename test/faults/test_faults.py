"""Each fault must be reported within 2 s, recover within its limit, and lose no incident. Run on an idle machine."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from fire_msgs.srv import IncidentRequest
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header

from fire_common.paths import get_cache_directory
from fire_common.ros.messages import build_image_message
from fire_thermal.heat_sources.store import HeatSourceStore
from support.cameras import CameraPublisher
from support.executables import RTSP_SERVER
from support.images import make_fire_image, make_hall_image, write_video
from support.waiting import find_free_port

pytestmark = pytest.mark.long
MAX_DETECTION_S, MAX_RECOVERY_S = 2, 5
MAX_RESTART_S = 10  # includes starting a process, DDS discovery and compiling the models
RNG = np.random.default_rng(0)


class FaultInjector:
    """Waits for an alarm and acknowledges it, and then checks that it persists through injected faults."""

    def __init__(self, graph, record_result, publish_options=None):
        self.graph, self._record_result, self.publish_options = graph, record_result, publish_options or {}
        self._diagnostics = graph.collect_messages(DiagnosticArray, "/diagnostics")
        graph.node.create_subscription(DiagnosticArray, "diagnostics", self._diagnostics.append, 100)  # of a recording
        self.wait_for_status(lambda status: (status.state, status.level) == ("ok", "alarm"))
        graph.spin_for(1, **self.publish_options)
        graph.call_service(IncidentRequest, "fire/acknowledge", incident="all")
        self.alarm_ids = self._get_acknowledged_alarm_ids(
            self.wait_for_status(lambda status: all(state.acknowledged for state in status.incidents))
        )

    def wait_for_status(self, condition):
        return self.graph.wait_for_status(condition, **self.publish_options)

    @staticmethod
    def _get_acknowledged_alarm_ids(status):
        return {state.incident for state in status.incidents if state.level == "alarm" and state.acknowledged}

    def _is_diagnosed(self):
        graph_entries = [
            message.status[0] for message in self._diagnostics if message.status[0].hardware_id == self.graph.namespace
        ]
        return any(entry.level != DiagnosticStatus.OK for entry in graph_entries)

    def assert_fault_handled(self, name, inject, repair, expected_detail, limit_s=MAX_RECOVERY_S):
        self._diagnostics.clear()
        inject()
        start_s = time.monotonic()
        status = self.wait_for_status(lambda status: status.state != "ok" and expected_detail in status.detail)
        self.graph.wait_until(self._is_diagnosed, **self.publish_options)
        detection_s = time.monotonic() - start_s
        self.graph.spin_for(1, **self.publish_options)
        self.assert_recovery(name, repair, status.state, f"{detection_s:.1f} s", limit_s=limit_s)
        assert detection_s <= MAX_DETECTION_S

    def assert_recovery(self, name, repair, *table_cells, limit_s=MAX_RECOVERY_S):
        repair()
        start_s = time.monotonic()
        status = self.wait_for_status(lambda status: status.state == "ok")
        recovery_s = time.monotonic() - start_s
        self._record_result(name, *table_cells, f"{recovery_s:.1f} s")
        assert self.alarm_ids and self._get_acknowledged_alarm_ids(status) >= self.alarm_ids
        assert recovery_s <= limit_s

    def assert_no_fault(self, name):
        self.wait_for_status(lambda status: True)
        self.graph.spin_for(4, **self.publish_options)
        statuses = self.graph.statuses
        self._record_result(name, "ok", "no fault", "")
        assert len(statuses) >= 8 and {status.state for status in statuses} == {"ok"}
        assert self._get_acknowledged_alarm_ids(statuses[-1]) >= self.alarm_ids


@pytest.fixture
def cameras(graph):
    return CameraPublisher(graph, make_fire_image)


def make_uniform_edit(level):
    return lambda pixels: RNG.integers(level, level + 3, pixels.shape, np.uint8)


def make_encoding_edit(encoding, convert=lambda pixels: pixels):
    def edit(pixels):
        message = build_image_message(Header(), convert(pixels))
        message.encoding = encoding
        return message

    return edit


IMAGE_FAULTS = {
    "Colour camera unplugged or stalled": ("camera", lambda _: None, "camera/image_raw"),
    "Thermal camera unplugged or stalled": ("thermal", lambda _: None, "thermal/image_raw"),
    "Frozen image": ("camera", lambda _: make_fire_image(), "frozen"),
    "Frozen thermal image": ("thermal", lambda _: make_fire_image(0, "thermal"), "frozen"),
    "Covered lens": ("camera", make_uniform_edit(90), "featureless"),
    "Dark image": ("camera", make_uniform_edit(0), "dark"),
    "Dazzled camera": ("camera", make_uniform_edit(252), "dazzled"),
    "Fogged lens": ("camera", lambda pixels: cv2.blur(pixels, (61, 61)), "fogged"),
    "Covered thermal camera": (
        "thermal",
        lambda celsius: RNG.normal(25, 0.08, celsius.shape).astype(np.float32),
        "covered",
    ),
    "Change to an unknown encoding": ("camera", make_encoding_edit("nv24"), "nv24"),
    "Thermal turns to 8-bit video": ("thermal", lambda _: make_hall_image(), "8-bit"),
    "NaN temperatures": ("thermal", lambda celsius: celsius * np.nan, "NaN"),
}


def test_image_faults_are_reported_and_recover(graph, record_result, cameras):
    graph.start_fire_run()
    injector = FaultInjector(graph, record_result, cameras.publish_options)
    for name, (sensor, edit, expected_detail) in IMAGE_FAULTS.items():
        injector.assert_fault_handled(
            name, partial(cameras.edits.update, {sensor: edit}), cameras.edits.clear, expected_detail
        )
    cameras.edits = {name: lambda pixels: cv2.resize(pixels, None, fx=2, fy=2) for name in ("camera", "thermal")}
    injector.assert_no_fault("Change of resolution")
    cameras.edits = {"camera": make_encoding_edit("rgb8", lambda pixels: pixels[..., ::-1])}
    injector.assert_no_fault("Change to another known encoding")
    cameras.scene = make_hall_image
    injector.assert_no_fault("A quiet scene")


def test_rtsp_server_failure_is_reported_and_recovers(graph, record_result, tmp_path):
    port, video = find_free_port(), write_video(tmp_path / "fire.avi", list(map(make_fire_image, range(20))))
    start_server = partial(graph.start_process, sys.executable, RTSP_SERVER, port, video)
    server = start_server()
    graph.start_fire_run("--no-thermal", "--camera", f"rtsp://127.0.0.1:{port}/live")
    injector = FaultInjector(graph, record_result)
    stop, resume = (
        partial(server.popen.send_signal, signal_number) for signal_number in (signal.SIGSTOP, signal.SIGCONT)
    )
    injector.assert_fault_handled("RTSP server stalls", stop, resume, "no frames")
    injector.assert_fault_handled("RTSP server exits and restarts", server.kill, start_server, "no frames")


FAULTY_INFERENCE_SCRIPT = """
import os, time
from fire_perception.cli.main import main
from fire_perception.inference.backends import cpu

def inject_faults(backend, run):
    def run_with_faults(*arguments):
        while os.path.exists("{directory}/hang"):
            time.sleep(0.05)
        if os.path.exists("{directory}/error"):
            raise RuntimeError("injected failure")
        return run(*arguments)
    backend.run = run_with_faults

for backend in cpu.OpenVinoBackend, cpu.OnnxRuntimeBackend:
    inject_faults(backend, backend.run)
main()
"""


def test_inference_failure_is_reported_and_recovers(graph, record_result, cameras, tmp_path):
    graph.start_process(
        sys.executable, "-c", FAULTY_INFERENCE_SCRIPT.format(directory=tmp_path), "run", "--namespace", graph.namespace
    )
    injector = FaultInjector(graph, record_result, cameras.publish_options)
    for name, expected_detail in {"error": "injected failure", "hang": "hung"}.items():
        injector.assert_fault_handled(
            f"Inference {name}", (tmp_path / name).touch, (tmp_path / name).unlink, expected_detail
        )


def test_killed_node_is_reported_and_recovers(graph, record_result, tmp_path):
    video = write_video(tmp_path / "fire.mp4", list(map(make_fire_image, range(20))))
    np.save(tmp_path / "heat.npy", [make_fire_image(index, "thermal") for index in range(20)])
    expected_detail = {"camera_driver": "camera/", "thermal_driver": "thermal/", "operator": "operator", "fusion": ""}
    expected_detail |= {"flame_detector": "flame:", "smoke_detector": "smoke:", "hotspot_detector": "heat:"}
    sources = ["--camera", video, "--thermal", tmp_path / "heat.npy", "--set", "loop=true"]
    sources += ["--set", "keep_incidents=true"]  # off by default for a recording
    start_functions = {node: partial(graph.start_fire_run, "--nodes", node, *sources) for node in expected_detail}
    processes = {node: start() for node, start in start_functions.items()}
    injector = FaultInjector(graph, record_result)
    for node in filter(expected_detail.get, expected_detail):
        injector.assert_fault_handled(
            f"`{node}` killed", processes[node].kill, start_functions[node], expected_detail[node], MAX_RESTART_S
        )
    processes["fusion"].kill()
    graph.spin_for(0.5)
    graph.statuses.clear()
    graph.spin_for(1)
    assert not graph.statuses
    injector.assert_recovery("`fusion` killed", start_functions["fusion"], "silence", "at once", limit_s=MAX_RESTART_S)


def test_clock_jump_is_reported_and_recovers(graph, record_result, cameras):
    clock, offset_s = graph.node.create_publisher(Clock, "clock", 10), [0]

    def publish_clock_and_frames():
        clock.publish(Clock(clock=Time(seconds=time.time() + offset_s[-1]).to_msg()))
        cameras.publish_frames()

    graph.start_fire_run("--set", "use_sim_time=true", "--ros-args", "-r", f"/clock:={graph.namespace}/clock")
    injector = FaultInjector(graph, record_result, {"repeat": publish_clock_and_frames, "period_s": 0.1})
    for name, step_s in {"Clock jumps back": -3600, "Clock jumps ahead": 86400}.items():
        injector.assert_fault_handled(name, partial(offset_s.append, step_s), lambda: None, "clock has jumped")


def fill_disk(path):
    with suppress(OSError):
        path.write_bytes(bytes(shutil.disk_usage(path.parent).total))


def test_full_disk_is_reported_and_recovers(graph, record_result, cameras, state_directory):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", state_directory], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        graph.start_fire_run("--set", "clip_after_s=0.5")
        injector, filler_path = FaultInjector(graph, record_result, cameras.publish_options), state_directory / "filler"
        graph.spin_for(4, **cameras.publish_options)  # a clip that is lost would be reported for a minute
        injector.assert_fault_handled("Full disk", partial(fill_disk, filler_path), filler_path.unlink, "full")
    finally:
        subprocess.run(["umount", "--lazy", state_directory])


def test_corrupt_files_are_reported_and_recover(graph, record_result, cameras):
    process = graph.start_fire_run()
    injector = FaultInjector(graph, record_result, cameras.publish_options)
    store_path = HeatSourceStore.for_namespace("", graph.namespace).path
    injector.assert_fault_handled(
        "Corrupt heat-source store",
        lambda: store_path.write_bytes(os.urandom(9000)),
        store_path.unlink,
        "no heat is suppressed",
    )
    process.kill()
    for path in get_cache_directory().glob("*/*"):
        os.truncate(path, 1000)
    graph.spin_for(0.5)
    injector.assert_recovery(
        "Corrupt cache of compiled models, at a restart",
        graph.start_fire_run,
        "silence",
        "no fault",
        limit_s=MAX_RESTART_S,
    )


SUBSCRIBER_SCRIPT = """
import rclpy, sys
from fire_msgs.msg import FireStatus
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray
rclpy.init()
node = rclpy.create_node("stalled_subscriber", namespace=sys.argv[1])
topics = {"fire/status": FireStatus, "fire/flame/detections": Detection2DArray}
topics |= {"camera/image_raw": Image, "fire/overlay": Image}
for topic, kind in topics.items():
    node.create_subscription(kind, topic, lambda _, topic=topic: print(topic, flush=True), 10)
rclpy.spin(node)
"""


def test_stalled_subscriber_causes_no_fault(graph, record_result, tmp_path):
    graph.start_fire_run(
        "--no-thermal",
        "--camera",
        write_video(tmp_path / "fire.mp4", list(map(make_fire_image, range(20))), 30),
        "--set",
        "loop=true",
    )
    injector = FaultInjector(graph, record_result)
    subscriber = graph.start_process(sys.executable, "-c", SUBSCRIBER_SCRIPT, graph.namespace)
    graph.wait_until(lambda: len(set(subscriber.output.split())) == 4)
    subscriber.popen.send_signal(signal.SIGSTOP)
    try:
        graph.spin_for(8)
        injector.assert_no_fault("A subscriber stops reading")
    finally:
        subscriber.kill()
