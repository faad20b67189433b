"""Subscriptions that update a `Rig` from `camera_info` and `/tf`."""

from collections.abc import Iterable
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from fire_common.geometry.camera_model import CameraModel, is_rectified_topic
from fire_common.geometry.rig import Rig
from fire_common.transforms import TransformBuffer

_DYNAMIC_TF_QOS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
STATIC_TF_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def listen_for_transforms(node: Node, buffer: TransformBuffer, tf_topic: str = "") -> list[object]:
    """Add the transforms on `tf_topic` and its `_static` topic to `buffer`, and return the subscriptions of `node`.

    An empty `tf_topic` selects the `tf` of the innermost namespace around `node` that has messages, or else `/tf`.
    """
    parts = node.get_namespace().rstrip("/").split("/")
    topics = [tf_topic] if tf_topic else ["/".join([*parts[: depth + 1], "tf"]) for depth in range(len(parts))]
    active_depths = {False: 0, True: 0}  # by whether the topic is static

    def on_message(is_static: bool, depth: int, message: TFMessage) -> None:
        if depth >= active_depths[is_static]:  # an outer namespace may hold another robot's frames of the same names
            active_depths[is_static] = depth
            buffer.add_message(message, static=is_static)

    subscriptions: list[object] = []
    for is_static, suffix, qos in ((False, "", _DYNAMIC_TF_QOS), (True, "_static", STATIC_TF_QOS)):
        # A remapping of `/tf` makes its target the only source.
        is_remapped = node.resolve_topic_name(topics[0] + suffix) != topics[0] + suffix
        for depth, topic in enumerate(topics[:1] if is_remapped else topics):
            callback = partial(on_message, is_static, depth)
            subscriptions.append(node.create_subscription(TFMessage, topic + suffix, callback, qos))
    return subscriptions


def subscribe_to_rig(node: Node, rig: Rig, sensors: Iterable[str], tf_topic: str) -> None:
    """Update `rig`, on the executor's thread, from `tf_topic` and the `camera_info` of each of `sensors`."""
    listen_for_transforms(node, rig.transforms, tf_topic)

    def on_camera_info(sensor: str, is_rectified: bool, info: CameraInfo) -> None:
        rig.cameras[sensor] = CameraModel.from_camera_info(info, is_rectified=is_rectified)

    for sensor in sensors:
        is_rectified = is_rectified_topic(node.resolve_topic_name(f"{sensor}/image_raw"))
        node.create_subscription(
            CameraInfo, f"{sensor}/camera_info", partial(on_camera_info, sensor, is_rectified), qos_profile_sensor_data
        )
