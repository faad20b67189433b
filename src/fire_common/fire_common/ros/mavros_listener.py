"""Subscriptions that update a `Rig` from MAVROS, whose default `tf.send: false` leaves the pose out of `/tf`."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from geometry_msgs.msg import PoseStamped, Quaternion
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import NavSatFix

from fire_common.geometry import gimbal
from fire_common.geometry.rig import Rig
from fire_common.transforms import seconds


def subscribe_to_mavros(
    node: Node, rig: Rig, mavros_namespace: str, list_camera_frames: Callable[[], Iterable[str]]
) -> None:
    """Update `rig` with the vehicle's pose and GPS fix, and with the gimbal's attitude.

    Each frame of `list_camera_frames()` is attached to `base_link`, unless `/tf` gives it a parent.
    """
    buffer = rig.transforms
    prefix, qos, mount = mavros_namespace.rstrip("/"), qos_profile_sensor_data, gimbal.GimbalMount()
    status_topic = node.resolve_topic_name(f"{prefix}/{gimbal.GIMBAL_STATUS_TOPIC}")
    is_status_subscribed = False
    with suppress(ImportError):  # mavros_msgs is installed with MAVROS, which may run on another computer
        from mavros_msgs.msg import GimbalDeviceAttitudeStatus

        node.create_subscription(GimbalDeviceAttitudeStatus, status_topic, mount.add_status, qos)
        is_status_subscribed = True

    def on_pose(message: PoseStamped) -> None:
        buffer.add_pose(message, gimbal.VEHICLE_FRAME)
        time_s = seconds(message.header.stamp)
        camera_pose = mount.compute_camera_pose(gimbal.parse_vehicle_pose(message), time_s)
        if camera_pose is None:
            return
        if not is_status_subscribed and node.count_publishers(status_topic):
            node.get_logger().warning(f"install mavros_msgs to read the gimbal from {status_topic}", once=True)
            return
        for frame in set(list_camera_frames()) - {gimbal.VEHICLE_FRAME, message.header.frame_id}:
            if mount.is_nadir_assumed and buffer.lookup(gimbal.VEHICLE_FRAME, frame, time_s) is None:
                node.get_logger().warning(gimbal.NADIR_WARNING, once=True)
            buffer.add(gimbal.VEHICLE_FRAME, frame, time_s, camera_pose, from_pose_topic=True)

    node.create_subscription(Quaternion, f"{prefix}/{gimbal.MOUNT_ORIENTATION_TOPIC}", mount.add_orientation, qos)
    node.create_subscription(PoseStamped, f"{prefix}/{gimbal.POSE_TOPIC}", on_pose, qos)
    node.create_subscription(NavSatFix, f"{prefix}/{gimbal.GPS_TOPIC}", rig.add_gps_fix, qos)
