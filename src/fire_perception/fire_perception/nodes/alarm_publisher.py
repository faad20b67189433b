"""Publishes `fire/alarms` so that a late subscriber receives every open incident, and no long-closed alarm."""

import time

from fire_msgs.msg import FireAlarm
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from fire_common.ros.messages import build_message
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.pipeline.alarm_fields import encode_alarm

ALARM_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_REPUBLISH_AFTER_MESSAGES = ALARM_QOS.depth - 10
_REPLACEMENT_DELAY_S = 5.0  # for the subscribers to discover the new publisher, and to receive the last message


class LatchedAlarmPublisher:
    """Keeps the latest message of each open incident within the transient-local history."""

    def __init__(self, node: Node, world_frame: str) -> None:
        self._clock, self._world_frame = node.get_clock(), world_frame
        self._publisher = node.create_publisher(FireAlarm, "fire/alarms", ALARM_QOS)
        self._node = node
        self._replacement: tuple[Publisher, float] | None = None  # with the time at which it takes over
        self._has_urgent_history = False  # the history holds a warning or an alarm
        self._message_count = 0
        self._latest_messages: dict[str, tuple[int, FireAlarm]] = {}  # by incident id, with the message's number

    def publish_change(self, state: IncidentState) -> None:
        """Publish `state`, stamped with the current ROS time."""
        fields = encode_alarm(state, self._clock.now().nanoseconds, self._world_frame)
        self._publish_message(build_message(FireAlarm, fields))

    def republish_expiring(self) -> None:
        """Publish again, unchanged, each open incident's message that is about to leave the history."""
        for message_number, message in list(self._latest_messages.values()):
            if self._message_count - message_number >= _REPUBLISH_AFTER_MESSAGES:
                self._publish_message(message)

    def discard_closed_history(self) -> None:
        """Drop closed warnings and alarms from the history once none is open. Call this periodically.

        DDS cannot remove messages from a history, so an empty publisher replaces the current one.
        """
        open_messages = [message for _, message in self._latest_messages.values()]
        if not self._has_urgent_history or any(message.level != Level.WATCH for message in open_messages):
            if self._replacement:
                self._node.destroy_publisher(self._replacement[0])
                self._replacement = None
        elif self._replacement is None:
            publisher = self._node.create_publisher(FireAlarm, "fire/alarms", ALARM_QOS)
            self._replacement = publisher, time.monotonic() + _REPLACEMENT_DELAY_S
        elif (
            time.monotonic() >= self._replacement[1]
            and self._replacement[0].get_subscription_count() >= self._publisher.get_subscription_count()
        ):
            self._node.destroy_publisher(self._publisher)
            self._publisher, self._replacement, self._has_urgent_history = self._replacement[0], None, False
            for message in open_messages:
                self._publish_message(message)

    def _publish_message(self, message: FireAlarm) -> None:
        self._publisher.publish(message)
        self._message_count += 1
        self._has_urgent_history |= message.level in (Level.WARNING, Level.ALARM)
        if message.level == Level.CLEARED:
            self._latest_messages.pop(message.incident, None)
        else:
            self._latest_messages[message.incident] = self._message_count, message
