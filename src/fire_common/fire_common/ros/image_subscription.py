"""A subscription to an image topic, on the transport that delivers its frames."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from fire_common.ros import transport

try:
    from rclpy.event_handler import SubscriptionEventCallbacks, UnsupportedEventTypeError
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks, UnsupportedEventTypeError

_DEFAULT, _UDP = "default", "udp"


class ImageSubscription:
    """Passes each message of `topic` to `on_message` once, and each count of lost messages to `on_loss`.

    A stock Fast DDS publisher overruns its shared memory with one frame, and with best effort does not send it again.
    A best-effort topic is therefore also received by UDP until its first frame. If that frame overruns the stock
    segment but fits the socket buffer, only UDP remains. Otherwise only the default transport does, until frames
    are missing.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        qos: QoSProfile,
        on_message: Callable[[Any], None],
        on_loss: Callable[[int], None],
    ) -> None:
        self.max_udp_frame_bytes = 0
        self._node, self._on_message, self._on_loss = node, on_message, on_loss
        self._create_subscription = partial(node.create_subscription, message_type, topic, qos_profile=qos)
        self._subscriptions: dict[str, Any] = {}
        self._message_counts: dict[str, int] = {}
        self._has_new_message = self._has_new_loss = False
        self._open_subscription(_DEFAULT)
        is_lossy = message_type is Image and qos.reliability == ReliabilityPolicy.BEST_EFFORT
        self._is_awaiting_first_frame = is_lossy and transport.select_udp_transport(topic)
        if self._is_awaiting_first_frame:
            self._open_subscription(_UDP)
            self.max_udp_frame_bytes = transport.enlarge_udp_buffers()

    def check_delivery(self) -> None:
        """Receive by UDP too, if it is available and frames were lost or absent since the previous call."""
        is_failing = self._has_new_loss or not self._has_new_message
        if is_failing and self.max_udp_frame_bytes and _UDP not in self._subscriptions:
            self._open_subscription(_UDP)
        self._has_new_message = self._has_new_loss = False

    def destroy(self) -> None:
        """Unsubscribe."""
        for transport_name in list(self._subscriptions):
            self._close_subscription(transport_name)

    def _open_subscription(self, transport_name: str) -> None:
        def create_subscription(on_loss: Any) -> Any:
            return self._create_subscription(
                callback=partial(self._handle_message, transport_name),
                event_callbacks=SubscriptionEventCallbacks(message_lost=on_loss, use_default_callbacks=False),
            )

        try:
            self._subscriptions[transport_name] = create_subscription(partial(self._handle_loss, transport_name))
        except UnsupportedEventTypeError:  # a middleware that cannot count lost messages
            self._subscriptions[transport_name] = create_subscription(None)
        self._message_counts = dict.fromkeys(self._subscriptions, 0)

    def _close_subscription(self, transport_name: str) -> None:
        self._node.destroy_subscription(self._subscriptions.pop(transport_name))
        del self._message_counts[transport_name]

    def _is_leading(self, transport_name: str) -> bool:
        return self._message_counts.get(transport_name) == max(self._message_counts.values(), default=0)

    def _handle_message(self, transport_name: str, message: Any) -> None:
        is_new = self._is_leading(transport_name)  # otherwise the other transport has delivered this frame
        self._message_counts[transport_name] += 1
        self._has_new_message = True
        if self._is_awaiting_first_frame:
            prefers_udp = transport.STOCK_SEGMENT_BYTES < len(message.data) <= self.max_udp_frame_bytes
            if prefers_udp == (transport_name == _UDP):
                self._is_awaiting_first_frame = False
                self._close_subscription(_DEFAULT if prefers_udp else _UDP)
        if is_new:
            self._on_message(message)

    def _handle_loss(self, transport_name: str, event: Any) -> None:
        if self._is_leading(transport_name):
            self._has_new_loss = True
            self._on_loss(event.total_count_change)
