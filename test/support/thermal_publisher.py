"""A calibrated, located thermal camera for tests of a running graph."""

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fire_common.ros.messages import build_camera_info_message, build_image_message
from fire_simulation.cameras import CAMERA_MODELS
from support.cameras import make_transform
from support.ros import LATCHED


class ThermalSpotPublisher:
    """Publishes a spot of `spot_c` in the center of the image of a camera at the origin, which faces along x."""

    def __init__(self, graph, spot_c, namespace="", tf_topic="/tf_static"):
        self._graph, self._camera, self._rng = graph, CAMERA_MODELS["thermal"], np.random.default_rng(0)
        self._images = graph.node.create_publisher(Image, f"{namespace}thermal/image_raw", 5)
        self._infos = graph.node.create_publisher(CameraInfo, f"{namespace}thermal/camera_info", 5)
        mount = make_transform(graph.node.get_clock().now().to_msg(), "thermal", (0, 0, 0, -0.5, 0.5, -0.5, 0.5))
        graph.node.create_publisher(TFMessage, tf_topic, LATCHED).publish(mount)
        self._celsius = np.kron(self._rng.uniform(15, 25, (12, 16)), np.ones((10, 10)))
        self._celsius[57:63, 77:83] = spot_c

    def publish_frame(self):
        header = Header(stamp=self._graph.node.get_clock().now().to_msg(), frame_id="thermal")
        self._infos.publish(build_camera_info_message(header, self._camera.size, self._camera))
        self._images.publish(build_image_message(header, np.float32(self._rng.normal(self._celsius, 0.1))))

    def wait_for_reason(self, level, text):
        self._graph.wait_for_status(
            lambda status: any(incident.level == level and text in incident.reason for incident in status.incidents),
            repeat=self.publish_frame,
            period_s=0.1,
        )
