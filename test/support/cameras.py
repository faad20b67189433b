"""Fake third-party camera drivers: plain rclpy publishers on the probe node."""

import itertools

from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fire_common.ros.messages import build_camera_info_message, build_image_message
from fire_common.transforms import pose_to_matrix, to_pose_vector
from fire_simulation.cameras import CAMERA_MODELS, CAMERA_MOUNTS, get_robot_pose
from support.images import make_hall_image


class CameraPublisher:
    """Publishes frames of `scene`. `edits` maps a sensor to a function that alters a frame, or drops it with None."""

    def __init__(self, graph, scene=make_hall_image, sensors=("camera", "thermal"), qos=10):
        self.scene, self.edits, self.pose = scene, {}, None
        self._node, self._frame_counter = graph.node, itertools.count()
        self.images = {name: graph.node.create_publisher(Image, f"{name}/image_raw", qos) for name in sensors}
        self._info_publishers = {
            name: graph.node.create_publisher(CameraInfo, f"{name}/camera_info", 10) for name in sensors
        }
        self._tf_publisher = graph.node.create_publisher(TFMessage, "/tf", 10)
        self._prefix = graph.namespace.strip("/")
        self.publish_options = {"repeat": self.publish_frames, "period_s": 0.1}

    def publish_frames(self):
        """Publish the next frame of every sensor."""
        index, stamp = next(self._frame_counter), self._node.get_clock().now().to_msg()
        for sensor, publisher in self.images.items():
            header = Header(stamp=stamp, frame_id=f"{self._prefix}/{sensor}")
            if self.pose:
                pose = pose_to_matrix(get_robot_pose(self.pose)) @ pose_to_matrix(CAMERA_MOUNTS[sensor])
                self._tf_publisher.publish(
                    make_transform(stamp, header.frame_id, to_pose_vector(pose[:3, :3], pose[:3, 3]))
                )
                self._info_publishers[sensor].publish(
                    build_camera_info_message(header, CAMERA_MODELS[sensor].size, CAMERA_MODELS[sensor])
                )
            content = self.edits.get(sensor, lambda pixels: pixels)(self.scene(index, sensor))
            if isinstance(content, Image):
                content.header = header
            if content is not None:
                publisher.publish(content if isinstance(content, Image) else build_image_message(header, content))


def make_transform(stamp, child_frame, pose_vector):
    """Return a TF message from `map` to `child_frame`. `pose_vector` is x, y, z and a quaternion."""
    link = TransformStamped(header=Header(stamp=stamp, frame_id="map"), child_frame_id=child_frame)
    translation, orientation = link.transform.translation, link.transform.rotation
    translation.x, translation.y, translation.z, orientation.x, orientation.y, orientation.z, orientation.w = map(
        float, pose_vector
    )
    return TFMessage(transforms=[link])
