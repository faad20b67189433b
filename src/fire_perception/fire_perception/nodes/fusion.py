"""The `fusion` node, which subscribes to every detector and publishes alarms, status and diagnostics."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from fire_msgs.msg import CueArray, FireStatus, HotspotArray, SensorHealth
from fire_msgs.srv import IncidentRequest
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, NavSatFix
from std_srvs.srv import SetBool
from vision_msgs.msg import Detection2DArray

from fire_common.detections import FLAME, SMOKE
from fire_common.errors import FireError
from fire_common.ros import messages as common
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.mavros_listener import subscribe_to_mavros
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_common.ros.rig_listener import subscribe_to_rig
from fire_common.state_lock import StateLock
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.clock import SteadyRosClock
from fire_perception.fusion.fusion import Fusion, IncidentChanges
from fire_perception.fusion.incident_saver import IncidentSaver
from fire_perception.fusion.incident_store import IncidentStore
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.nodes import messages
from fire_perception.nodes.alarm_publisher import LatchedAlarmPublisher
from fire_perception.nodes.node_health import NodeHealthSubscriber
from fire_perception.nodes.site_services import SiteServices
from fire_perception.pipeline.alarm_fields import encode_status

_STATUS_PERIOD_S = 0.25
# Small messages arrive whole either way, and only best effort matches publishers of both reliabilities.
_EVIDENCE_QOS = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)


class FusionNode(FireNode[FusionSettings]):
    """Connects `Fusion` to topics and services. Each of `listeners` is called with every incident change."""

    _saver: IncidentSaver | None = None
    _state_lock: StateLock | None = None

    def __init__(self, container: NodeContainer, options: NodeOptions | None = None) -> None:
        super().__init__(container, "fusion", FusionSettings, options)
        self._state_lock = StateLock("fusion", self.get_namespace())
        self.fusion = Fusion(self.settings)
        self.listeners: list[Callable[[IncidentState], None]] = []
        self._steady_clock = SteadyRosClock(simulated=bool(self.get_parameter("use_sim_time").value))
        self._alarm_publisher = LatchedAlarmPublisher(self, self.settings.world_frame)
        self._status_publisher = self.create_publisher(FireStatus, "fire/status", 10)
        self._diagnostics_publisher = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        for camera in self.settings.cameras or [""]:
            self._subscribe_to_camera(camera)
        self._node_health = NodeHealthSubscriber(self)
        sensors = {channel.sensor for channel in self.fusion.channels.values()}
        subscribe_to_rig(self, self.fusion.rig, sensors, self.settings.tf_topic)
        if self.settings.scan_topic:
            self.create_subscription(
                LaserScan, self.settings.scan_topic, self.fusion.rig.add_scan, qos_profile_sensor_data
            )
        if self.settings.mavros_namespace:
            subscribe_to_mavros(self, self.fusion.rig, self.settings.mavros_namespace, self._list_frame_ids)
        if self.settings.enu_frame:
            self.create_subscription(
                NavSatFix, self.settings.gps_topic, self.fusion.rig.add_gps_fix, qos_profile_sensor_data
            )
        self.create_service(
            IncidentRequest, "fire/acknowledge", partial(self._on_incident_request, self.fusion.acknowledge_incidents)
        )
        self.create_service(
            IncidentRequest, "fire/clear", partial(self._on_incident_request, self.fusion.clear_incidents)
        )
        self.create_service(SetBool, "fire/set_enabled", self._on_set_enabled)
        self._site_store = SiteServices(self, self.fusion, lambda: self._steady_clock.time_s).store
        self.create_steady_timer(_STATUS_PERIOD_S, self._on_status_timer)
        self._storage_fault = ""
        if self.settings.keep_incidents:
            self._saver = IncidentSaver(self.fusion, IncidentStore(self.get_namespace()))

    def start(self) -> None:
        """Restore and publish the saved incidents."""
        if self._saver:
            saved_incidents = self._saver.store.load()
            self._storage_fault = self._saver.get_fault()
            self._publish_changes(self.fusion.restore_incidents(saved_incidents, self._advance_clock()))

    def apply_settings(self) -> None:
        """Use the new thresholds, times and ignore zones, also for the open incidents."""
        self.fusion.update_settings(self.settings)

    def stop(self) -> None:
        """Finish saving the incidents, and release the state."""
        if self._saver:
            self._saver.stop()
        if self._state_lock:
            self._state_lock.release()

    def _subscribe_to_camera(self, camera: str) -> None:
        def subscribe_to_evidence(message_type: type, topic: str, label: str = "") -> None:
            callback = partial(self._on_evidence, camera, label)
            self.create_subscription(message_type, prefix_camera(camera, topic), callback, _EVIDENCE_QOS)

        for label in (FLAME, SMOKE):  # cues first: the executor serves subscriptions in this order
            subscribe_to_evidence(CueArray, f"fire/{label}/cues", label)
            subscribe_to_evidence(Detection2DArray, f"fire/{label}/detections", label)
        subscribe_to_evidence(HotspotArray, "fire/hotspots")
        subscribe_to_evidence(SensorHealth, "fire/health")
        if self.settings.depth_topic:
            ImageSubscriber.get_or_create(self, prefix_camera(camera, self.settings.depth_topic)).add_listener(
                partial(self._on_depth, camera)
            )

    def _list_frame_ids(self) -> list[str]:
        return [channel.stamp.frame_id for channel in self.fusion.channels.values() if channel.has_received_frames]

    def _on_evidence(self, camera: str, label: str, message: Any) -> None:
        self._publish_changes(messages.parse_evidence(message, label).apply(self.fusion, camera, self._advance_clock()))

    def _on_depth(self, camera: str, frame: ReceivedFrame) -> None:
        try:
            self.fusion.rig.add_depth(prefix_camera(camera, "camera"), common.parse_stamp(frame.header), frame.samples)
        except FireError as error:
            self.log_fault("depth", f"rejected a depth image: {error}")

    def _on_incident_request(self, action: Callable[[str, float], IncidentChanges], request: Any, response: Any) -> Any:
        try:
            changes = action(request.incident.strip(), self._advance_clock())
        except FireError as error:
            response.message = str(error)
            return response
        self._publish_changes(changes)
        response.success, response.message = True, f"{len(changes)} incident(s) changed"
        return response

    def _on_set_enabled(self, request: Any, response: Any) -> Any:
        self.fusion.enabled = request.data
        response.success, response.message = True, "enabled" if request.data else "disabled: status reads blind"
        self.get_logger().warning(f"fire perception is {response.message}")
        self._publish_status()
        return response

    def _advance_clock(self) -> float:
        """Advance fusion's clock, handle any jump of ROS time, and return the time in seconds."""
        if self._steady_clock.advance(self.get_clock().now().nanoseconds * 1e-9, time.monotonic()):
            self.fusion.handle_time_jump(self._steady_clock.time_s)
        return self._steady_clock.time_s

    def _on_status_timer(self) -> None:
        self._storage_fault = self._saver.get_fault() if self._saver else ""
        self.log_fault("saving", self._storage_fault)
        if changes := self.fusion.tick(self._advance_clock()):
            self._publish_changes(changes)
        else:
            self._publish_status()
        self._alarm_publisher.discard_closed_history()
        if self._saver:
            self._saver.save_if_due(self._steady_clock.time_s)

    def _publish_changes(self, changes: IncidentChanges) -> None:
        """Publish `changes` and the status, and save the open incidents, unless `changes` is empty."""
        if not changes:
            return
        for state in changes:
            self._alarm_publisher.publish_change(state)
            if state.level in (Level.WARNING, Level.ALARM) and not self.listeners:
                self.get_logger().warning(f"{state.level.upper()} {state.incident}: {state.reason}")
            for listener in self.listeners:
                listener(state)
        self._alarm_publisher.republish_expiring()
        self._publish_status()
        if self._saver:
            self._saver.save_incidents(self._steady_clock.time_s)

    def _publish_status(self) -> None:
        status = self.fusion.get_status(
            self._steady_clock.time_s, self._storage_fault, self._site_store.fault, *self._node_health.list_faults()
        )
        fields = encode_status(status, self.get_clock().now().nanoseconds, self.settings.world_frame)
        message = common.build_message(FireStatus, fields)
        self._status_publisher.publish(message)
        self._diagnostics_publisher.publish(
            messages.build_diagnostics_message(message.header, status, self.get_namespace())
        )


def main() -> None:
    """Run the node in its own process."""
    run_standalone(FusionNode)
