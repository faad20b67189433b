"""One subscription per image topic, shared by all the nodes of a process."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from fire_common.io import images
from fire_common.io.lazy_image import ColorImage
from fire_common.io.video_packets import COLOR_TRANSPORTS, PACKET_TYPE_DEFINITIONS, to_compressed_image
from fire_common.ros import transport
from fire_common.ros.image_subscription import ImageSubscription
from fire_common.ros.node import FireNode
from fire_common.ros.packet_worker import MAX_QUEUED_PACKETS, PacketWorker

_MESSAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", *PACKET_TYPE_DEFINITIONS)
FRAME_LOSS_REMEDY = (
    "A best-effort publisher loses large frames unless they fit the socket buffer: make it reliable, run "
    "`sudo sysctl net.core.rmem_max=33554432` and restart this node, or start the publisher with "
    f"{transport.get_profile_variable()}={transport.PROFILE_PATH}"
)


class ReceivedFrame:
    """A received message, or the image of a driver in this process. It is decoded at most once, on first use."""

    def __init__(self, header: Header, content: Any) -> None:
        self.header, self._content = header, content

    @property
    def content(self) -> Any:
        """The original message or array, for callers that store frames without their decoded copies."""
        return self._content

    @property
    def has_bgr(self) -> bool:
        """Whether `bgr` has been read, which means that the frame is used as a color image."""
        return "bgr" in vars(self)

    @cached_property
    def bgr(self) -> ColorImage:
        """The frame as an 8-bit BGR image."""
        return self._content if isinstance(self._content, ColorImage) else images.to_bgr(self._content)

    @cached_property
    def samples(self) -> np.ndarray:
        """The unconverted samples, for thermal and depth images."""
        return self._content if isinstance(self._content, np.ndarray) else images.to_array(self._content)


class ImageSubscriber:
    """Receives frames from a driver in this process, or else subscribes with the publishers' type and QoS."""

    @classmethod
    def get_or_create(cls, node: FireNode, topic: str) -> "ImageSubscriber":
        """Return the process's subscriber for `topic`, creating it on `node` if there is none."""
        name = node.resolve_topic_name(topic)
        return node.container.get_shared(("image_subscriber", name), lambda: cls(node, name))

    def __init__(self, node: FireNode, topic: str) -> None:
        self.topic = topic
        self.lost_count = 0  # messages lost in transport
        self.get_driver_error: Callable[[], str] | None = None  # set by a driver in this process
        self._node: Node = node
        self._listeners: tuple[Callable[[ReceivedFrame], None], ...] = ()
        self._subscription: ImageSubscription | None = None
        self._subscription_spec: tuple[str, type, ReliabilityPolicy] | None = None
        self._packet_worker = PacketWorker(lambda header, content: self.deliver(ReceivedFrame(header, content)))
        node.create_steady_timer(0.25, self._update_subscription)

    def add_listener(self, listener: Callable[[ReceivedFrame], None]) -> None:
        """Call `listener` with each frame. It runs on the thread that receives frames, so it must not block."""
        self._listeners += (listener,)

    def remove_listener(self, listener: Callable[[ReceivedFrame], None]) -> None:
        """Stop calling `listener`."""
        self._listeners = tuple(
            existing_listener for existing_listener in self._listeners if existing_listener != listener
        )

    def deliver(self, frame: ReceivedFrame) -> None:
        """Pass `frame` to every listener."""
        for listener in self._listeners:
            listener(frame)

    @property
    def is_best_effort(self) -> bool:
        """Whether a publisher is best-effort, so that lost fragments of a frame are not sent again."""
        return _select_reliability(self._find_publishers()[1]) == ReliabilityPolicy.BEST_EFFORT

    @property
    def max_udp_frame_bytes(self) -> int:
        """The largest best-effort frame that fits the socket buffer, or 0 if the topic is not received by UDP."""
        return self._subscription.max_udp_frame_bytes if self._subscription else 0

    def describe_missing_frames(self) -> str:
        """Return a message with the likely reason why no frames arrive, and its remedy."""
        if self.get_driver_error:
            return f"no frames on {self.topic}: {self.get_driver_error() or 'its driver has read none'}"
        topic, publishers = self._find_publishers()
        descriptions = [
            f"{publisher.node_name}: {publisher.topic_type}, {publisher.qos_profile.reliability.name.lower()}, "
            f"{publisher.qos_profile.durability.name.lower()}"
            for publisher in publishers
        ]
        if not descriptions:
            remedy = "Start the camera, or set camera_topic or thermal_topic"
            return f"no frames on {topic}: it has 0 publishers, so no QoS to match. {remedy}"
        if not _select_message_type(publishers):
            message_type = publishers[0].topic_type
            package = message_type.partition("/")[0].replace("_", "-")
            remedy = f"install ros-$ROS_DISTRO-{package}" if message_type in _MESSAGE_TYPES else "it is not supported"
            return f"no frames on {topic}: its type is {message_type}; {remedy}"
        text = f"no frames on {topic}: it has {len(descriptions)} publisher(s), with QoS ({'; '.join(descriptions)})"
        return f"{text}. {FRAME_LOSS_REMEDY}" if self.is_best_effort else text

    def _find_publishers(self) -> tuple[str, list[Any]]:
        """Return the first transport of the topic that has readable publishers, or else any, with its publishers."""
        unreadable_topics = []
        for suffix in ("", *COLOR_TRANSPORTS, "/compressedDepth"):
            if publishers := self._node.get_publishers_info_by_topic(self.topic + suffix):
                if _select_message_type(publishers):
                    return self.topic + suffix, publishers
                unreadable_topics.append((self.topic + suffix, publishers))
        return unreadable_topics[0] if unreadable_topics else (self.topic, [])

    def _update_subscription(self) -> None:
        if self._subscription:
            self._subscription.check_delivery()
        requested_spec = None
        if self._listeners and not self.get_driver_error:
            topic, publishers = self._find_publishers()
            if self._subscription and not publishers:
                return
            if message_type := _select_message_type(publishers) if publishers else Image:
                requested_spec = topic, message_type, _select_reliability(publishers)
        if requested_spec == self._subscription_spec:
            return
        if self._subscription:
            self._subscription.destroy()
        self._subscription, self._subscription_spec = None, requested_spec
        if requested_spec:
            topic, message_type, reliability = requested_spec
            qos = QoSProfile(depth=5 if message_type is Image else MAX_QUEUED_PACKETS, reliability=reliability)
            self._subscription = ImageSubscription(
                self._node, message_type, topic, qos, self._on_message, self._on_messages_lost
            )

    def _on_message(self, message: Any) -> None:
        if not isinstance(message, Image | CompressedImage):
            message = to_compressed_image(message)
            message.header = Header(stamp=message.header.stamp, frame_id=message.header.frame_id)
        if images.get_video_codec(message):
            self._packet_worker.submit(message)
        else:
            self.deliver(ReceivedFrame(message.header, message))

    def _on_messages_lost(self, count: int) -> None:
        self.lost_count += count


def _select_message_type(publishers: list[Any]) -> type | None:
    """Return the class of the first type of `publishers` that is supported and installed, or None."""
    for publisher in publishers:
        if publisher.topic_type in _MESSAGE_TYPES:
            package, _, name = publisher.topic_type.split("/")
            with suppress(ImportError, AttributeError):
                return getattr(import_module(f"{package}.msg"), name)
    return None


def _select_reliability(publishers: list[Any]) -> ReliabilityPolicy:
    """Return reliable, which retransmits the fragments of a large frame, unless a publisher is best-effort."""
    has_best_effort_publisher = any(
        publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for publisher in publishers
    )
    return ReliabilityPolicy.BEST_EFFORT if has_best_effort_publisher else ReliabilityPolicy.RELIABLE
