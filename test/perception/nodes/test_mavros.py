"""The `drone` preset with the topics, frames and QoS of MAVROS's default configuration, which sends no pose on /tf."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, NavSatFix, NavSatStatus
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fire_common.ros.messages import build_camera_info_message, build_image_message
from fire_common.transforms import TransformBuffer
from fire_simulation.cameras import CAMERA_MODELS
from support.bags import write_bag
from support.cameras import make_transform
from support.flights import generate_mavros_messages, make_ground
from support.ros import LATCHED

NADIR_MOUNT = (0, 0, 0, 1, 0, 0, 0)
METERS_PER_DEGREE = 111_132  # of latitude, at 45° north


def make_pose(stamp):
    pose = Pose(position=Point(x=30.0, y=40.0, z=50.0), orientation=Quaternion(w=1.0))
    return PoseStamped(header=Header(stamp=stamp, frame_id="map"), pose=pose)


@pytest.mark.parametrize(("mount_source", "expected_east_m"), [("tf", 30), ("none", 30), ("gimbal", 80)])
@pytest.mark.long
def test_the_drone_preset_locates_a_fire_on_the_optical_axis(graph, mount_source, expected_east_m):
    camera, create_publisher = CAMERA_MODELS["thermal"], graph.node.create_publisher
    poses = create_publisher(PoseStamped, "mavros/local_position/pose", qos_profile_sensor_data)
    fixes = create_publisher(NavSatFix, "mavros/global_position/global", qos_profile_sensor_data)
    images = create_publisher(Image, "thermal/image_raw", 5)
    infos = create_publisher(CameraInfo, "thermal/camera_info", 5)
    mount = make_transform(graph.node.get_clock().now().to_msg(), "thermal", NADIR_MOUNT)
    mount.transforms[0].header.frame_id = "base_link"
    if mount_source == "tf":
        create_publisher(TFMessage, "tf_static", LATCHED).publish(mount)
    attitudes = create_publisher(Quaternion, "mavros/mount_control/orientation", 10)
    remappings = [word for topic in ("tf", "tf_static") for word in ("-r", f"/{topic}:={graph.namespace}/{topic}")]
    graph.start_fire_run("--preset", "drone", "--set", "sensors=[heat]", "--ros-args", *remappings)
    rng, (rows, columns) = np.random.default_rng(0), np.indices(camera.size[::-1])
    fire_celsius = 450 * np.exp(-((columns - camera.cx) ** 2 + (rows - camera.cy) ** 2) / 8)

    def publish_messages():
        stamp = graph.node.get_clock().now().to_msg()
        if mount_source != "none":  # 45° down; TF takes precedence
            attitudes.publish(Quaternion(y=-math.sin(math.pi / 8), w=math.cos(math.pi / 8)))
        poses.publish(make_pose(stamp))
        fix_header, fix_status = Header(stamp=stamp, frame_id="base_link"), NavSatStatus(status=NavSatStatus.STATUS_FIX)
        fixes.publish(NavSatFix(header=fix_header, status=fix_status, latitude=45.0, longitude=7.0))
        header = Header(stamp=stamp, frame_id="thermal")
        infos.publish(build_camera_info_message(header, camera.size, camera))
        images.publish(build_image_message(header, np.float32(fire_celsius + rng.normal(20, 0.5, rows.shape))))

    status = graph.wait_for_status(
        lambda status: any(fire.has_gps for fire in status.incidents), repeat=publish_messages
    )
    (fire,) = status.incidents
    assert (fire.position.x, fire.position.y, fire.position.z) == pytest.approx((expected_east_m, 40, 0), abs=2)
    expected_longitude = 7 + (expected_east_m - 30) / (METERS_PER_DEGREE * math.cos(math.pi / 4))
    assert (fire.latitude, fire.longitude) == pytest.approx((45, expected_longitude), abs=3 / METERS_PER_DEGREE)


def test_a_mavros_bag_is_located_in_a_live_graph(graph, tmp_path):
    gimbal = "mount_control/orientation", 0, 0, -45
    messages = generate_mavros_messages(make_ground((10, 5, 1, 476)), [(-40, 5, 50)] * 15, 90, gimbal, (160, 128))
    bag = write_bag(tmp_path / "flight", list(messages))
    graph.start_fire_run("--preset", "drone", "--bag", bag, "--set", "sensors=[heat]", "--set", "loop=true")
    fire = graph.wait_for_status(lambda status: any(fire.has_gps for fire in status.incidents)).incidents[0]
    assert (fire.position.x, fire.position.y) == pytest.approx((10, 5), abs=2)


def test_tf_takes_precedence_over_the_pose_topic():
    buffer, pose = TransformBuffer(), make_pose(Header().stamp)
    pose.header.stamp.sec = 1
    buffer.add_pose(pose, "base_link")
    assert buffer.lookup("map", "base_link", 1)[0, 3] == 30
    buffer.add("odom", "base_link", 1, (5, 0, 0, 0, 0, 0, 1))
    buffer.add_pose(pose, "base_link")
    assert buffer.lookup("odom", "base_link", 1)[0, 3] == 5 and buffer.lookup("map", "base_link", 1) is None
