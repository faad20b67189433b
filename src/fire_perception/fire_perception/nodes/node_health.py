"""The `fire/node_health` topic, on which the nodes after fusion report faults that belong in `fire/status`."""

import time

from fire_msgs.msg import SensorHealth
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from fire_common.health import RateMonitor

NODE_HEALTH_TOPIC = "fire/node_health"
_EFFECTS_OF_SILENCE = {"operator": "no target, hazards or evidence", "notifier": "no notifications"}


class NodeHealthSubscriber:
    """Keeps the last report of each node. A node that never reported is not expected."""

    def __init__(self, node: Node) -> None:
        self._reports: dict[str, SensorHealth] = {}
        self._rate_monitors = {name: RateMonitor() for name in _EFFECTS_OF_SILENCE}
        node.create_subscription(SensorHealth, NODE_HEALTH_TOPIC, self._on_report, qos_profile_sensor_data)

    def list_faults(self) -> list[str]:
        """Return a description of each node that is silent or not `ok`."""
        faults = []
        for name, report in self._reports.items():
            if self._rate_monitors[name].is_stale(time.monotonic()):
                faults.append(f"the {name} node is silent: {_EFFECTS_OF_SILENCE[name]}")
            elif report.state != SensorHealth.OK:
                faults.append(f"{name}: {report.detail or report.state}")
        return faults

    def _on_report(self, report: SensorHealth) -> None:
        if rate_monitor := self._rate_monitors.get(report.name):
            rate_monitor.record_arrival(time.monotonic())
            self._reports[report.name] = report
