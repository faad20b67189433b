"""The base classes of the nodes that read a camera or a recording."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fire_common.geometry.camera_model import CameraModel
from fire_common.io.capture import CaptureLoop, DriverSettings, FrameSource, redact_credentials
from fire_common.io.lazy_image import ColorImage
from fire_common.io.posed_source import PosedFrameSource
from fire_common.isolation import is_recording
from fire_common.message_fields import encode_transform
from fire_common.ros import messages
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.node import FireNode
from fire_common.ros.rig_listener import STATIC_TF_QOS
from fire_common.settings import SettingsT
from fire_common.worker import LatestItemWorker

_POSE_LEAD_S = 0.2  # so that the pose of a frame arrives before its detections

DriverSettingsT = TypeVar("DriverSettingsT", bound=DriverSettings)


class SourceNode(FireNode[SettingsT]):
    """A node that reads its source on a separate thread, from `start` to `stop`."""

    _capture_loop: CaptureLoop | None = None

    def create_capture_loop(
        self, source: FrameSource, on_frame: Callable[[Any, float], None], *, loop: bool
    ) -> CaptureLoop:
        """Create and return the capture loop that passes each frame of `source` to `on_frame`."""
        self._capture_loop = capture_loop = CaptureLoop(source, on_frame, loop=loop)
        self.create_steady_timer(0.5, lambda: self.log_fault(source.name, capture_loop.fault))
        self.get_logger().info(f"reading {source.name}")
        return capture_loop

    @property
    def plays_recording(self) -> bool:
        """Whether the source is a recording or a simulation. A node without a `source` setting plays a bag."""
        source = getattr(self.settings, "source", None)
        return source is None or is_recording(source)

    @property
    def has_ended(self) -> bool:
        """Whether the source is a recording that has ended."""
        return self._capture_loop is not None and self._capture_loop.has_ended

    def start(self) -> None:
        """Start the capture thread."""
        if self._capture_loop:
            self._capture_loop.start()

    def stop(self) -> None:
        """Stop the capture thread."""
        if self._capture_loop:
            self._capture_loop.stop()


class DriverNode(SourceNode[DriverSettingsT]):
    """Passes frames by reference to nodes in this process, and publishes them while another process subscribes."""

    def configure_driver(
        self, source: FrameSource, sensor: str, frame_id: str, calibration: CameraModel | None = None
    ) -> None:
        """Serve `SENSOR/image_raw` from the 8-bit BGR or float32 frames of `source`.

        The setting `calibration_file` takes precedence over `calibration`.
        """
        path = self.settings.calibration_file
        self._calibration = CameraModel.from_file(Path(path).expanduser()) if path else calibration
        self._frame_id = frame_id
        self._image_publisher = self.create_publisher(Image, f"{sensor}/image_raw", 2)
        self._camera_info_publisher = self.create_publisher(CameraInfo, f"{sensor}/camera_info", 2)
        self._posed_source = source if isinstance(source, PosedFrameSource) else None
        if self._posed_source:
            topic, qos = ("/tf", 100) if self._posed_source.is_moving else ("/tf_static", STATIC_TF_QOS)
            self._transform_publisher = self.create_publisher(TFMessage, topic, qos)
        self._publish_worker: LatestItemWorker[tuple[Header, ColorImage]] = LatestItemWorker(
            f"{sensor} publisher", self._publish_frame
        )
        capture_loop = self.create_capture_loop(source, self._handle_frame, loop=self.settings.loop)
        self._image_subscriber = ImageSubscriber.get_or_create(self, f"{sensor}/image_raw")
        self._image_subscriber.get_driver_error = lambda: capture_loop.fault

    def stop(self) -> None:
        """Stop the capture and publisher threads."""
        super().stop()
        if self._capture_loop:
            self._publish_worker.stop()

    def redact_parameter_value(self, name: str, value: Any) -> Any:
        """Return `value`, without credentials if `name` is `source`."""
        return redact_credentials(value) if name == "source" else value

    def _handle_frame(self, image: ColorImage, captured_s: float) -> None:
        stamp_ns = self.get_clock().now().nanoseconds - round((time.monotonic() - captured_s) * 1e9)
        header = Header(stamp=Time(nanoseconds=max(stamp_ns, 0)).to_msg(), frame_id=self._frame_id)
        if self._posed_source:
            self._publish_pose(self._posed_source, stamp_ns)
        self._image_subscriber.deliver(ReceivedFrame(header, image))
        self._publish_worker.submit((header, image))  # so that a slow subscriber never blocks capture

    def _publish_pose(self, source: PosedFrameSource, stamp_ns: int) -> None:
        pose_ns, pose = stamp_ns + round(_POSE_LEAD_S * 1e9), source.get_pose(_POSE_LEAD_S)
        fields = {"transforms": [encode_transform(pose_ns, "map", self._frame_id, pose)]}
        self._transform_publisher.publish(messages.build_message(TFMessage, fields))

    def _publish_frame(self, frame: tuple[Header, ColorImage]) -> None:
        header, image = frame
        size = image.shape[1], image.shape[0]
        calibration = self._calibration and self._calibration.rescale(size)
        if self._calibration and not calibration:
            self.log_fault("calibration", f"the calibration is for {self._calibration.size}, but frames are {size}")
        try:
            self._camera_info_publisher.publish(messages.build_camera_info_message(header, size, calibration))
            if self._image_publisher.get_subscription_count():
                self._image_publisher.publish(messages.build_image_message(header, np.asarray(image)))
        except RuntimeError as error:
            self.log_fault("publishing", f"a frame could not be published: {error}")
