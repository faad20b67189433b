"""Rotates a robot in place until it faces the most urgent alarm. It needs only a bearing, not a position.

python examples/turn_toward_fire.py [--ros-args -r cmd_vel:=... -p enable_stamped_cmd_vel:=true]

As in Nav2, `enable_stamped_cmd_vel` selects TwistStamped instead of Twist. Nav2 uses TwistStamped from Kilted on.
"""

import contextlib
import math
import time

import rclpy
from fire_msgs.msg import FireAlarm, FireStatus
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_msgs.msg import Header

from fire_common.ros.rig_listener import listen_for_transforms
from fire_common.transforms import TransformBuffer, seconds

BASE_FRAME = "base_link"
GAIN_PER_S, MAX_YAW_RATE_RAD_PER_S = 1.5, 0.6
STATUS_TIMEOUT_S = 1.0
POSE_LAG_S = 0.1  # the latest transform is slightly older than the status


class TurnTowardFire(Node):
    """Subscribes to `fire/status`, and publishes a yaw rate on `cmd_vel`."""

    def __init__(self) -> None:
        super().__init__("turn_toward_fire")
        self.transforms = TransformBuffer()
        self.yaw_rate, self.last_status_s, self.was_turning = 0.0, 0.0, False
        self.is_stamped = self.declare_parameter("enable_stamped_cmd_vel", False).value
        listen_for_transforms(self, self.transforms)
        self.create_subscription(FireStatus, "fire/status", self.on_status, 10)
        self.velocity_publisher = self.create_publisher(TwistStamped if self.is_stamped else Twist, "cmd_vel", 10)
        self.create_timer(0.1, self.publish_velocity)

    def on_status(self, status: FireStatus) -> None:
        """Set `yaw_rate` in proportion to the angle to the most urgent alarm in `status`, or to 0 without one."""
        self.yaw_rate, self.last_status_s = 0.0, time.monotonic()
        time_s = seconds(status.header.stamp) - POSE_LAG_S
        base_from_world = self.transforms.lookup(BASE_FRAME, status.header.frame_id, time_s)
        if status.level == FireAlarm.ALARM and status.incidents[0].has_bearing and base_from_world is not None:
            incident = status.incidents[0]
            target, homogeneous_w = (incident.position, 1) if incident.has_position else (incident.bearing, 0)
            x, y, *_ = base_from_world @ (target.x, target.y, target.z, homogeneous_w)
            self.yaw_rate = min(max(GAIN_PER_S * math.atan2(y, x), -MAX_YAW_RATE_RAD_PER_S), MAX_YAW_RATE_RAD_PER_S)

    def publish_velocity(self) -> None:
        """Stop if the status has timed out. Without a fire, publish nothing, so that other nodes control `cmd_vel`."""
        yaw_rate = self.yaw_rate if time.monotonic() - self.last_status_s < STATUS_TIMEOUT_S else 0.0
        if yaw_rate or self.was_turning:
            twist = Twist(angular=Vector3(z=yaw_rate))
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=BASE_FRAME)
            self.velocity_publisher.publish(TwistStamped(header=header, twist=twist) if self.is_stamped else twist)
        self.was_turning = bool(yaw_rate)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(TurnTowardFire())
