"""Subscribes to a running hotspot detector, for `fire heat-sources learn`."""

import time
from collections.abc import Callable

from fire_msgs.msg import HotspotArray

from fire_common.detections import ThermalScan
from fire_common.errors import FireError
from fire_common.ros import messages
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer
from fire_common.settings import Settings

_FIRST_MESSAGE_TIMEOUT_S = 10.0


def subscribe_to_hotspots(namespace: str, duration_s: float, on_scan: Callable[[ThermalScan, float], None]) -> None:
    """Call `on_scan` with each scan in `namespace` and the seconds since the first, for `duration_s` or until SIGINT.

    Raise FireError if no message arrives.
    """
    with NodeContainer() as container:
        node = FireNode(container, "heat_learner", Settings, NodeOptions(namespace or None))
        first_message_s, last_message_s = None, time.monotonic()

        def on_message(message: HotspotArray) -> None:
            nonlocal first_message_s, last_message_s
            last_message_s = time.monotonic()
            first_message_s = first_message_s or last_message_s
            on_scan(messages.parse_scan(message), last_message_s - first_message_s)

        topic = node.create_subscription(HotspotArray, "fire/hotspots", on_message, 10).topic_name

        def is_finished() -> bool:
            deadline_s = first_message_s + duration_s if first_message_s else last_message_s + _FIRST_MESSAGE_TIMEOUT_S
            return time.monotonic() > deadline_s

        container.spin(is_finished)
    if first_message_s is None:
        raise FireError(f"no message on {topic}: start the hotspot detector, or name a file or device to learn from")
