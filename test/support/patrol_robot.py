"""The simulated robot of `examples/patrol_robot.yaml`, live or in a bag. A fire starts in view of its left camera."""

import math
import time
from dataclasses import replace
from functools import cache

import cv2
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fire_common.detections import CAMERA, THERMAL
from fire_common.message_fields import encode_camera_info, encode_header, encode_transform
from fire_common.ros.messages import build_camera_info_message, build_image_message, build_message
from fire_common.transforms import pose_to_matrix, to_pose_vector
from fire_simulation.cameras import CAMERA_MODELS, CAMERA_MOUNTS, SimulatedCamera, get_robot_pose
from fire_simulation.scenarios import get_scenario
from support.bags import make_image_message, to_time_ns, write_bag
from support.command import ROOT
from support.ros import LATCHED

PARAMS_FILE = ROOT / "examples/patrol_robot.yaml"
RATE_HZ, FRAME_COUNT = 5, 40
ROBOT_POSE = -4.5, 0.0, -math.pi / 2
TOPICS = {
    "front/camera": ("/realsense/color/image_raw", "/realsense/color/camera_info"),
    "front/thermal": ("/lepton/temperature", "/lepton/info"),
    "left/camera": ("/usb_cam_0/image_raw", "/usb_cam_0/camera_info"),
    "right/camera": ("/usb_cam_1/image_raw", "/usb_cam_1/camera_info"),
}
_YAWS = {"front": 0.0, "left": math.pi / 2, "right": -math.pi / 2}
_FIRE_FRAME_COUNT = 20  # a live robot repeats this many of the last frames


def get_frame_id(sensor):
    """Return the optical frame of `sensor`, such as `left/camera`."""
    return f"{sensor.replace('/', '_')}_optical"


def get_mount(sensor):
    """Return the pose of `sensor` in `base_link`."""
    camera, kind = sensor.split("/")
    pose = pose_to_matrix(get_robot_pose((0, 0, _YAWS[camera]))) @ pose_to_matrix(CAMERA_MOUNTS[kind])
    return to_pose_vector(pose[:3, :3], pose[:3, 3])


@cache
def _create_camera(sensor):
    camera, kind = sensor.split("/")
    x, y, yaw = ROBOT_POSE
    scenario = replace(get_scenario("flame_only"), path=lambda time_s: (x, y, yaw + _YAWS[camera]))
    return SimulatedCamera(scenario if camera == "left" else replace(scenario, objects=()), kind)


@cache
def render_frame(sensor, index):
    """Return the image of `sensor` at `index`."""
    return _create_camera(sensor).render_image(index / RATE_HZ)


def _get_model(sensor):
    return CAMERA_MODELS[THERMAL if sensor.endswith(THERMAL) else CAMERA]


def _encode_mounts(time_ns):
    transforms = [encode_transform(time_ns, "base_link", get_frame_id(sensor), get_mount(sensor)) for sensor in TOPICS]
    return {"transforms": transforms}


def _encode_pose(time_ns, parent="map"):
    return {"transforms": [encode_transform(time_ns, parent, "base_link", get_robot_pose(ROBOT_POSE))]}


def write_robot_bag(path, frame_count=FRAME_COUNT):
    """Write the robot's topics to a bag at `path`, and return the path."""
    messages = [("/tf_static", "tf2_msgs/msg/TFMessage", to_time_ns(0), _encode_mounts(to_time_ns(0)))]
    for index in range(frame_count):
        time_ns = to_time_ns(index / RATE_HZ)
        messages.append(("/tf", "tf2_msgs/msg/TFMessage", time_ns, _encode_pose(time_ns)))
        for sensor, (image_topic, info_topic) in TOPICS.items():
            frame_id, model = get_frame_id(sensor), _get_model(sensor)
            info = encode_camera_info(encode_header(time_ns, frame_id), model.size, model)
            messages.append((info_topic, "sensor_msgs/msg/CameraInfo", time_ns, info))
            messages.append(make_image_message(image_topic, index / RATE_HZ, render_frame(sensor, index), frame_id))
    return write_bag(path, messages)


class LiveRobot:
    """Publishes the robot's topics from the probe node of `graph`. Its attributes inject faults."""

    def __init__(self, graph, *, sensors=TOPICS, best_effort_sensors=(), has_fire=False):
        self.models = {sensor: _get_model(sensor) for sensor in sensors}
        self.root_frame, self.transform_delay_s = "map", 0.0
        self._graph, self._frame_count = graph, 0
        self._best_effort_sensors = best_effort_sensors
        self._first_index = FRAME_COUNT - _FIRE_FRAME_COUNT if has_fire else 0
        self._loop_length = _FIRE_FRAME_COUNT if has_fire else 2
        create_publisher = graph.node.create_publisher
        self._publishers = {
            sensor: (
                create_publisher(
                    Image, TOPICS[sensor][0], qos_profile_sensor_data if sensor in best_effort_sensors else 5
                ),
                create_publisher(CameraInfo, TOPICS[sensor][1], 5),
            )
            for sensor in sensors
        }
        self._tf_publisher = create_publisher(TFMessage, "/tf", 100)
        create_publisher(TFMessage, "/tf_static", LATCHED).publish(build_message(TFMessage, _encode_mounts(0)))

    def wait_until(self, condition, timeout_s=120):
        """Publish until `condition()` holds, and return its value."""
        return self._graph.wait_until(condition, timeout_s, self._publish_frames, 1 / RATE_HZ)

    def run_command(self, *command):
        """Publish until `command` ends, and return its process."""
        process = self._graph.start_process(*command)
        self.wait_until(lambda: process.popen.poll() is not None)
        return process

    def _publish_frames(self):
        time_ns = time.time_ns()
        index = self._first_index + self._frame_count % self._loop_length
        self._frame_count += 1
        pose = _encode_pose(time_ns - round(self.transform_delay_s * 1e9), self.root_frame)
        self._tf_publisher.publish(build_message(TFMessage, pose))
        for sensor, (image_publisher, info_publisher) in self._publishers.items():
            header, model = build_message(Header, encode_header(time_ns, get_frame_id(sensor))), self.models[sensor]
            info_publisher.publish(build_camera_info_message(header, (model or _get_model(sensor)).size, model))
            image = render_frame(sensor, index)
            if sensor.endswith(CAMERA) and sensor not in self._best_effort_sensors:
                image = cv2.pyrDown(image)  # the probe node has stock Fast DDS settings, which lose large frames
            image_publisher.publish(build_image_message(header, image))
