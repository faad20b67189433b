"""Both nodes as real processes."""

import json
import sys

import numpy as np
import pytest
from fire_msgs.msg import HeatSource as HeatSourceMessage
from fire_msgs.msg import HotspotArray, SensorHealth
from fire_msgs.srv import AddHeatSource, ListHeatSources, RemoveHeatSource
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TransformStamped
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fire_common.ros.messages import build_camera_info_message, build_image_message
from fire_thermal.heat_sources.store import HeatSourceStore
from support.command import FIRE_EXECUTABLE
from support.ros import LATCHED
from support.thermal_scenes import CAMERA, STOVE, make_room_frame, to_counts

DETECTOR_ENTRY_POINT = "fire_thermal.nodes.hotspot_detector:main"
DRIVER_ENTRY_POINT = "fire_thermal.nodes.thermal_driver:main"
COMPOSED_SCRIPT = """
import json, sys
from fire_common.ros.node_container import run_standalone
from fire_common.ros.node import NodeOptions
from fire_thermal.nodes.hotspot_detector import HotspotDetector
from fire_thermal.nodes.thermal_driver import ThermalDriver
driver = NodeOptions(sys.argv[1], json.loads(sys.argv[2]))
detector = NodeOptions(sys.argv[1], {"profile": "fahrenheit"})
run_standalone(lambda container: (ThermalDriver(container, driver), HotspotDetector(container, detector))[1])
"""


def build_mono16_message(samples, byte_order="<"):
    height, width = samples.shape
    data = samples.astype(f"{byte_order}u2").tobytes()
    return Image(
        height=height, width=width, encoding="mono16", is_bigendian=byte_order == ">", step=2 * width, data=data
    )


class DetectorHarness:
    """A detector process, and a publisher of test images to it."""

    def __init__(self, graph, **parameters):
        self.graph, self.process = graph, graph.start_node(DETECTOR_ENTRY_POINT, **parameters)
        self.scans = graph.collect_messages(HotspotArray, "fire/hotspots")
        self.health = graph.collect_messages(SensorHealth, "fire/health")
        self._image_publisher = graph.node.create_publisher(Image, "thermal/image_raw", 5)

    def publish_until(self, make_image, condition):
        """Publish `make_image()` until `condition` holds for the latest scan (or None) and the latest health."""
        self.scans.clear()
        self.health.clear()
        self.graph.wait_until(
            lambda: self.health and condition(self.scans[-1] if self.scans else None, self.health[-1]),
            repeat=lambda: self._image_publisher.publish(make_image()),
        )

    def wait_for_stove_label(self, name):
        def build_stove_message():
            return build_image_message(Header(frame_id="optical"), make_room_frame(STOVE))

        self.publish_until(
            build_stove_message, lambda scan, _: scan and [hotspot.known_source for hotspot in scan.hotspots] == [name]
        )


def test_detector_survives_invalid_frames_and_format_changes(graph):
    harness = DetectorHarness(graph)
    harness.publish_until(
        lambda: build_mono16_message(to_counts(make_room_frame(STOVE)), ">"),
        lambda scan, health: scan and health.state == "ok",
    )
    assert harness.scans[-1].hotspots[0].peak_c == pytest.approx(200, abs=1)
    assert "0.01 °C a count" in harness.health[-1].backend

    mono8_message = Image(height=120, width=160, encoding="mono8", step=160, data=bytes(19200))
    harness.publish_until(lambda: mono8_message, lambda _, health: health.state == "blind" and "8-bit" in health.detail)

    def build_float_message():
        return build_image_message(Header(frame_id="optical"), make_room_frame(STOVE, size=(320, 256)))

    harness.publish_until(build_float_message, lambda scan, _: scan and scan.width == 320 and scan.hotspots)
    assert harness.scans[-1].header.frame_id == "optical"
    assert harness.scans[-1].hotspots[0].peak_c == pytest.approx(200, abs=1)
    assert harness.process.interrupt() == 0
    assert "Traceback" not in harness.process.log


def test_services_manage_sources_and_corrupt_store_disables_suppression(graph):
    harness, store = DetectorHarness(graph), HeatSourceStore.for_namespace(namespace=graph.namespace)
    stove = HeatSourceMessage(name="stove", box=[68.0, 48.0, 92.0, 72.0], max_c=250.0)
    assert graph.call_service(AddHeatSource, "fire/heat_sources/add", source=stove).success
    harness.wait_for_stove_label("stove")
    duplicate_response = graph.call_service(AddHeatSource, "fire/heat_sources/add", source=stove)
    assert not duplicate_response.success and "already" in duplicate_response.message
    invalid_response = graph.call_service(
        AddHeatSource, "fire/heat_sources/add", source=HeatSourceMessage(name="nowhere", max_c=99.0)
    )
    assert not invalid_response.success and "box" in invalid_response.message
    list_response = graph.call_service(ListHeatSources, "fire/heat_sources/list")
    (listed_source,) = list_response.sources
    assert list_response.success
    assert (listed_source.name, list(listed_source.box), listed_source.expires_in_s > 86400) == (
        "stove",
        [68, 48, 92, 72],
        True,
    )

    graph.wait_until(lambda: store.list_entries()[0].view)
    original_bytes = store.path.read_bytes()
    store.path.write_bytes(b"not a database" * 100)
    harness.wait_for_stove_label("")
    graph.wait_until(lambda: harness.health[-1].state != "ok" and "corrupt" in harness.health[-1].detail)
    list_response = graph.call_service(ListHeatSources, "fire/heat_sources/list")
    assert not list_response.success and "corrupt" in list_response.message
    assert store.path.read_bytes() == b"not a database" * 100
    store.path.write_bytes(original_bytes)
    harness.wait_for_stove_label("stove")

    assert graph.call_service(RemoveHeatSource, "fire/heat_sources/remove", name="stove").success
    harness.wait_for_stove_label("")


def test_map_source_requires_camera_info_and_transform(graph):
    harness = DetectorHarness(graph)
    stove = HeatSourceMessage(name="stove", frame_id="map", position=Point(z=5.0), radius_m=0.4, max_c=250.0)
    assert graph.call_service(AddHeatSource, "fire/heat_sources/add", source=stove).success
    harness.publish_until(
        lambda: build_image_message(Header(), make_room_frame(STOVE)), lambda _, health: "camera_info" in health.detail
    )

    transform = TransformStamped(header=Header(frame_id="map"), child_frame_id="optical")
    graph.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[transform]))
    info_publisher = graph.node.create_publisher(CameraInfo, "thermal/camera_info", 1)
    graph.node.create_timer(
        0.1, lambda: info_publisher.publish(build_camera_info_message(Header(), CAMERA.size, CAMERA))
    )
    harness.wait_for_stove_label("stove")


def test_map_source_is_matched_with_the_pose_and_gimbal_of_mavros(graph):
    harness, create_publisher = DetectorHarness(graph, mavros_namespace="mavros"), graph.node.create_publisher
    stove = HeatSourceMessage(name="stove", frame_id="map", position=Point(x=7.0, z=3.0), radius_m=0.4, max_c=250.0)
    assert graph.call_service(AddHeatSource, "fire/heat_sources/add", source=stove).success
    pose_publisher = create_publisher(PoseStamped, "mavros/local_position/pose", 1)
    attitude_publisher = create_publisher(Quaternion, "mavros/mount_control/orientation", 1)
    info_publisher = create_publisher(CameraInfo, "thermal/camera_info", 1)

    def publish_pose_and_build_image():
        stamp = graph.node.get_clock().now().to_msg()
        pose = Pose(position=Point(x=2.0, z=3.0))
        attitude_publisher.publish(Quaternion(w=1.0))
        pose_publisher.publish(PoseStamped(header=Header(stamp=stamp, frame_id="map"), pose=pose))
        info_publisher.publish(build_camera_info_message(Header(), CAMERA.size, CAMERA))
        return build_image_message(Header(stamp=stamp, frame_id="gimbal_optical"), make_room_frame(STOVE))

    harness.publish_until(publish_pose_and_build_image, lambda scan, _: scan and scan.hotspots[0].known_source)
    assert harness.scans[-1].hotspots[0].known_source == "stove"


@pytest.mark.parametrize("composed", [False, True])
def test_unit_and_saturation_are_preserved_from_driver_to_detector(graph, tmp_path, composed):
    """Only the driver has the ceiling, and the detector's profile must not convert the frame again."""
    frames = [to_counts(make_room_frame(((40, 30, 42, 31), 123), noise_c=0.05)) for _ in range(3)]
    np.save(tmp_path / "fire.npy", frames)
    parameters = {"source": str(tmp_path / "fire.npy"), "loop": True, "saturation_c": 120.0}
    if composed:
        graph.start_process(sys.executable, "-c", COMPOSED_SCRIPT, graph.namespace, json.dumps(parameters))
    else:
        graph.start_node(DRIVER_ENTRY_POINT, **parameters)
        graph.start_node(DETECTOR_ENTRY_POINT, profile="fahrenheit")
    scans, images = (
        graph.collect_messages(HotspotArray, "fire/hotspots"),
        graph.collect_messages(Image, "thermal/image_raw"),
    )
    graph.wait_until(lambda: scans and images)
    (hotspot,) = scans[0].hotspots
    assert (hotspot.saturated, round(hotspot.peak_c), list(hotspot.box)) == (True, 123, [40, 30, 42, 31])
    assert (images[0].encoding, images[0].header.frame_id) == ("32FC1", "thermal_optical_frame")
    assert np.median(np.frombuffer(images[0].data, np.float32)) == pytest.approx(21, abs=2)


@pytest.mark.long
def test_learn_subscribes_to_running_detector(graph):
    harness = DetectorHarness(graph)
    learn_process = graph.start_process(
        FIRE_EXECUTABLE, "heat-sources", "learn", "--namespace", graph.namespace, "--seconds", 1
    )
    harness.publish_until(
        lambda: build_image_message(Header(), make_room_frame(STOVE)), lambda *_: learn_process.popen.poll() is not None
    )
    assert "box: [68.0, 48.0, 92.0, 72.0]" in learn_process.output, learn_process.log
    assert HeatSourceStore.for_namespace(namespace=graph.namespace).list_entries() == []
