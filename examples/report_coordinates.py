"""Prints each alarm's latitude and longitude, and again whenever its error has halved.

python examples/report_coordinates.py
"""

import contextlib
import math

import rclpy
from fire_msgs.msg import FireAlarm, FireStatus
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

SIGMAS_95 = 2.45  # the radius of the 95% region of a 2D normal distribution


class ReportCoordinates(Node):
    """Subscribes to `fire/status`, and stores the last printed error of each open incident."""

    def __init__(self) -> None:
        super().__init__("report_coordinates")
        self.reported_errors_m: dict[str, float] = {}
        self.create_subscription(FireStatus, "fire/status", self.on_status, 10)

    def on_status(self, status: FireStatus) -> None:
        """Print each georeferenced alarm in `status` that is new, or whose position error has halved."""
        self.reported_errors_m = {
            incident.incident: self.reported_errors_m.get(incident.incident, math.inf) for incident in status.incidents
        }
        for incident in status.incidents:
            error_m = SIGMAS_95 * math.sqrt(incident.position_covariance[0] + incident.position_covariance[4])
            if (
                incident.level == FireAlarm.ALARM
                and incident.has_gps
                and error_m < self.reported_errors_m[incident.incident] / 2
            ):
                self.reported_errors_m[incident.incident] = error_m
                print(
                    f"{incident.latitude:.6f}, {incident.longitude:.6f} within {error_m:.1f} m: {incident.reason}",
                    flush=True,
                )


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(ReportCoordinates())
