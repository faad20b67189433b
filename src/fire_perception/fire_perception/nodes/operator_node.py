"""The `operator` node: robot guidance, overlays, the history, evidence and the console, all from fusion's status."""

import time
from typing import TYPE_CHECKING, Any

from fire_msgs import msg
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from fire_common.errors import FireError
from fire_common.health import HealthState, SensorHealth
from fire_common.paths import get_state_path
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_common.ros.rig_listener import listen_for_transforms
from fire_common.transforms import seconds
from fire_perception.fusion.state import Status
from fire_perception.nodes import operator_messages as messages
from fire_perception.nodes.alarm_publisher import ALARM_QOS
from fire_perception.nodes.node_health import NODE_HEALTH_TOPIC
from fire_perception.nodes.operator_camera import CameraSubscriber
from fire_perception.nodes.operator_keepout import KeepoutPublisher
from fire_perception.nodes.operator_services import ServiceClients
from fire_perception.operator import guidance
from fire_perception.operator.evidence import clip
from fire_perception.operator.evidence.archive import create_archives
from fire_perception.operator.evidence.library import EvidenceLibrary
from fire_perception.operator.evidence.recorder import EvidenceRecorder
from fire_perception.operator.history.history import OperatorHistory
from fire_perception.operator.history.store import HistoryStore
from fire_perception.operator.settings import OperatorSettings
from fire_perception.operator.state_cache import OperatorStateCache

if TYPE_CHECKING:
    from fire_perception.operator.web.server import ConsoleServer

_SERVER_RETRY_PERIOD_S = 2.0


class OperatorNode(FireNode[OperatorSettings]):
    """Subscribes to `fire/status` and `fire/alarms`, and reports its own health on `fire/node_health`."""

    _history: OperatorHistory | None = None
    _recorder: EvidenceRecorder | None = None
    _server: "ConsoleServer | None" = None

    def __init__(self, container: NodeContainer, options: NodeOptions | None = None) -> None:
        self._camera_subscribers: dict[str, CameraSubscriber] = {}
        super().__init__(container, "operator", OperatorSettings, options)
        settings, namespace = self.settings, self.get_namespace()
        self._cache = OperatorStateCache(namespace)
        self._server_fault, self._next_server_start_s = "", 0.0
        self._transform_subscriptions: list[Any] = []
        self._unix_offset_s = 0.0  # Unix time minus fusion's ROS time, which may be simulated
        self._service_clients = ServiceClients(self) if settings.web else None
        self._target_publisher = self.create_publisher(PoseStamped, "fire/target", 1)
        self._hazard_publisher = self.create_publisher(PointCloud2, "fire/hazards", 1)
        self._keepout_publisher = KeepoutPublisher(self, settings.map_topic)
        self._marker_publisher = self.create_publisher(MarkerArray, "fire/markers", 1)
        self._health_publisher = self.create_publisher(msg.SensorHealth, NODE_HEALTH_TOPIC, 1)

        archives = create_archives(settings, namespace)
        self._library = EvidenceLibrary(archives)
        store = HistoryStore(get_state_path("history", namespace, "sqlite3")) if settings.keep_history else None
        self._history = history = OperatorHistory(store)
        try:
            history.import_alarms(self._library.read_missing_alarms(history.get_entry))
        except OSError as error:
            self.get_logger().warning(f"cannot list the saved evidence: {error}")
        if settings.save_evidence:
            self._recorder = EvidenceRecorder(
                self._cache, archives, settings, self.get_logger().info, history.increment_revision
            )
        self._alarm_subscription: Any = None
        self.create_subscription(msg.FireStatus, "fire/status", self._on_status, 10)
        self.create_steady_timer(1 / clip.RATE_HZ, self._on_timer)
        if settings.web:
            self._start_server()

    def stop(self) -> None:
        """Stop the threads of the components that were started."""
        for component in (self._recorder, self._server, self._history, *self._camera_subscribers.values()):
            if component:
                component.stop()

    def _on_status(self, message: msg.FireStatus) -> None:
        assert self._history
        status, now_s, unix_s = messages.parse_status(message), time.monotonic(), time.time()
        self._cache.update_status(status, message.header.frame_id, now_s)
        self._publish_guidance(message.header, status)
        self._unix_offset_s = unix_s - seconds(message.header.stamp)
        self._history.record_status(status, message.header.frame_id, unix_s)
        if self._recorder:
            self._recorder.queue_new_incidents(now_s)
        if self._alarm_subscription is None:  # only now can the times of the latched messages be converted
            self._alarm_subscription = self.create_subscription(msg.FireAlarm, "fire/alarms", self._on_alarm, ALARM_QOS)

    def _on_alarm(self, message: msg.FireAlarm) -> None:
        assert self._history
        state = messages.parse_incident(message)
        unix_s = min(state.time_s + self._unix_offset_s, time.time())
        self._history.record_change(state, message.header.frame_id, unix_s)

    def _publish_guidance(self, header: Header, status: Status) -> None:
        min_level = self.settings.guide_from_level
        if target := guidance.select_target(status, min_level):
            self._target_publisher.publish(messages.build_target_message(header, target))
        if self._hazard_publisher.get_subscription_count():
            points = guidance.compute_hazard_points(status, min_level, self.settings.hazard_margin_m)
            self._hazard_publisher.publish(messages.build_cloud_message(header, points))
        discs = guidance.list_hazard_discs(status, min_level, self.settings.hazard_margin_m)
        self._keepout_publisher.update_mask(header, discs)
        if self._marker_publisher.get_subscription_count():
            self._marker_publisher.publish(messages.build_markers_message(header, status))

    def _on_timer(self) -> None:
        assert self._history
        if self.settings.web and not self._server and time.monotonic() >= self._next_server_start_s:
            self._start_server()
        health = self._get_health()
        self._health_publisher.publish(msg.SensorHealth(name=health.name, state=health.state, detail=health.detail))
        self.log_fault("the operator node", health.detail)
        has_clients = bool(self._server and self._server.has_clients)
        self._set_transform_subscriptions(has_clients)
        for camera in self._cache.cameras:
            if camera not in self._camera_subscribers:
                self._camera_subscribers[camera] = CameraSubscriber(self, self._cache, camera)
                if self._service_clients:
                    self._service_clients.add_camera(camera)
            self._camera_subscribers[camera].update(are_frames_required=has_clients or self.settings.save_evidence)
        if self._recorder:
            self._recorder.sample_frames(time.monotonic())
        self._history.request_save()

    def _get_health(self) -> SensorHealth:
        faults = [component.fault for component in (self._recorder, self._history) if component]
        detail = "; ".join(filter(None, [*faults, self._server_fault]))
        return SensorHealth("operator", HealthState.DEGRADED if detail else HealthState.OK, detail)

    def _start_server(self) -> None:
        """Start the console. A failure, such as a port in use, is a fault that is retried; detection continues."""
        from fire_perception.operator.web.server import ConsoleBackend, ConsoleServer  # aiohttp is slow to import

        assert self._history and self._service_clients
        backend = ConsoleBackend(
            self._cache, self._history, self._library, self._service_clients, self._get_health, self.get_logger().info
        )
        try:
            self._server = ConsoleServer(backend, self.settings)
        except FireError as error:
            self._server_fault = f"the console is not served: {error}"
            self._next_server_start_s = time.monotonic() + _SERVER_RETRY_PERIOD_S
            return
        self._server_fault = ""
        audience = "holders of its access token" if self._server.requires_token else "this machine only"
        self.get_logger().info(f"the console is at {self._server.url} for {audience}")

    def _set_transform_subscriptions(self, is_enabled: bool) -> None:
        """Subscribe to /tf only while the map is displayed, because receiving it is expensive in Python."""
        if is_enabled and not self._transform_subscriptions:
            self._transform_subscriptions = listen_for_transforms(self, self._cache.transforms, self.settings.tf_topic)
        while self._transform_subscriptions and not is_enabled:
            self.destroy_subscription(self._transform_subscriptions.pop())


def main() -> None:
    """Run the node in its own process."""
    run_standalone(OperatorNode, publishes_images=True)
