"""The `operator` node's subscriptions and overlay publisher for one camera."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fire_msgs.msg import HotspotArray
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from fire_common.ros import messages
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.node import FireNode
from fire_common.worker import LatestItemWorker
from fire_perception.fusion.channel import prefix_camera
from fire_perception.operator import overlay
from fire_perception.operator.settings import OperatorSettings
from fire_perception.operator.state_cache import CachedFrame, OperatorStateCache


class CameraSubscriber:
    """Subscribes to frames and hotspots only while they are required, and renders only for an overlay subscriber."""

    def __init__(self, node: FireNode[OperatorSettings], cache: OperatorStateCache, camera: str) -> None:
        self._node, self._cache, self._camera = node, cache, camera
        self._overlay_publisher = node.create_publisher(Image, prefix_camera(camera, "fire/overlay"), 1)
        self._renderer: LatestItemWorker[float] = LatestItemWorker("overlay", self._publish_overlay)
        self._listeners: dict[str, tuple[ImageSubscriber, Callable[[ReceivedFrame], None]]] = {}
        self._hotspot_subscription: Any = None
        self._has_overlay_subscriber, self._next_render_s = False, 0.0

    def update(self, *, are_frames_required: bool) -> None:
        """Subscribe if the overlay has a subscriber or `are_frames_required` is set, and unsubscribe otherwise."""
        self._has_overlay_subscriber = self._overlay_publisher.get_subscription_count() > 0
        self._set_frame_subscriptions(self._has_overlay_subscriber or are_frames_required)
        self._set_hotspot_subscription(self._has_overlay_subscriber or are_frames_required)
        # Render without a new frame too, so that a stopped camera does not leave a frozen overlay.
        if self._has_overlay_subscriber and time.monotonic() > self._next_render_s + 0.5:
            self._renderer.submit(time.monotonic())

    def stop(self) -> None:
        """Unsubscribe from frames and stop the rendering thread."""
        self._set_frame_subscriptions(False)
        self._renderer.stop()

    def _set_frame_subscriptions(self, is_enabled: bool) -> None:
        if not is_enabled:
            while self._listeners:
                subscriber, listener = self._listeners.popitem()[1]
                subscriber.remove_listener(listener)
            return
        for sensor in self._cache.cameras[self._camera].keys() - self._listeners:
            subscriber, listener = (
                ImageSubscriber.get_or_create(self._node, f"{sensor}/image_raw"),
                partial(self._on_frame, sensor),
            )
            self._listeners[sensor] = subscriber, listener
            subscriber.add_listener(listener)

    def _set_hotspot_subscription(self, is_enabled: bool) -> None:
        if is_enabled and not self._hotspot_subscription:
            topic = prefix_camera(self._camera, "fire/hotspots")
            self._hotspot_subscription = self._node.create_subscription(
                HotspotArray, topic, self._on_scan, qos_profile_sensor_data
            )
        elif self._hotspot_subscription and not is_enabled:
            self._node.destroy_subscription(self._hotspot_subscription)
            self._hotspot_subscription = None

    def _on_scan(self, message: HotspotArray) -> None:
        self._cache.update_hotspots(self._camera, messages.parse_scan(message).hotspots, time.monotonic())

    def _on_frame(self, sensor: str, frame: ReceivedFrame) -> None:
        now_s = time.monotonic()
        self._cache.frames[sensor] = CachedFrame(frame.header, frame.content, now_s)
        if self._has_overlay_subscriber and now_s >= self._next_render_s:
            period_s = 1 / self._node.settings.overlay_rate_hz
            self._next_render_s = max(self._next_render_s + period_s, now_s + period_s / 2)
            self._renderer.submit(now_s)

    def _publish_overlay(self, now_s: float) -> None:
        snapshot = self._cache.get_snapshot(self._camera, now_s)
        headers = [sensor_snapshot.frame.header for sensor_snapshot in snapshot.sensors if sensor_snapshot.frame]
        try:
            header = headers[0] if headers else Header(stamp=self._node.get_clock().now().to_msg())
            image = overlay.draw_camera_snapshot(snapshot, self._node.settings.overlay_height_px)
            self._overlay_publisher.publish(messages.build_image_message(header, image))
        except Exception as error:  # a bad frame never ends the overlay
            self._node.log_fault("the overlay", f"the overlay could not be drawn: {error!r}")
