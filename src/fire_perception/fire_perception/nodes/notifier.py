"""The `notifier` node, which sends incidents and health out of ROS."""

import time
from collections import deque
from functools import partial
from typing import Any

from fire_msgs.msg import FireAlarm, FireStatus, SensorHealth
from fire_msgs.srv import IncidentRequest

from fire_common.health import HealthState
from fire_common.io.images import encode_jpeg
from fire_common.isolation import RECORDING_NAMESPACE
from fire_common.paths import get_state_path
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_common.secret_references import is_reference
from fire_common.state_lock import StateLock
from fire_perception.fusion.state import IncidentState, Status
from fire_perception.nodes.alarm_publisher import ALARM_QOS
from fire_perception.nodes.node_health import NODE_HEALTH_TOPIC
from fire_perception.nodes.operator_messages import parse_incident, parse_status
from fire_perception.notifier.delivery import create_destinations
from fire_perception.notifier.dispatcher import Dispatcher
from fire_perception.notifier.settings import URL_SETTINGS, NotifierSettings
from fire_perception.operator import overlay
from fire_perception.operator.state_cache import CachedFrame, OperatorStateCache

_TICK_PERIOD_S = 0.25
_MAX_PENDING_ACKNOWLEDGEMENTS = 32
_SNAPSHOT_HEIGHT_PX = 480
_MAX_SNAPSHOT_DELAY_S = 5.0  # a later image may no longer show the fire


class NotifierNode(FireNode[NotifierSettings]):
    """Connects a `Dispatcher` to fusion's topics and to `fire/acknowledge`."""

    _dispatcher: Dispatcher | None = None
    _state_lock: StateLock | None = None

    def __init__(self, container: NodeContainer, options: NodeOptions | None = None) -> None:
        super().__init__(container, "notifier", NotifierSettings, options)
        self._state_lock = StateLock("notifier", self.get_namespace())
        self._cache = OperatorStateCache(self.get_namespace())
        self._subscribed_sensors: set[str] = set()
        self._acknowledgements: deque[str] = deque(maxlen=_MAX_PENDING_ACKNOWLEDGEMENTS)
        self._acknowledge_client = self.create_client(IncidentRequest, "fire/acknowledge")
        self._health_publisher = self.create_publisher(SensorHealth, NODE_HEALTH_TOPIC, 1)
        self.create_subscription(FireAlarm, "fire/alarms", self._on_alarm, ALARM_QOS)
        self.create_subscription(FireStatus, "fire/status", self._on_status, 10)
        self.create_steady_timer(_TICK_PERIOD_S, self._on_timer)

    def start(self) -> None:
        """Connect to the destinations, which a graph that fails to start must not do."""
        namespace, settings = self.get_namespace(), self.settings
        is_recording = self.get_parameter("use_sim_time").value or namespace.startswith(RECORDING_NAMESPACE)
        if is_recording and not settings.notify_on_recordings:
            self.get_logger().warning("no notifications are sent for a recording, unless notify_on_recordings is true")
        elif not settings.has_destinations:
            self.get_logger().warning(f"no notifications are sent, because {', '.join(URL_SETTINGS)} are empty")
        else:
            robot_id = settings.get_robot_id(namespace)
            self._destinations = create_destinations(settings, robot_id, self._acknowledgements.append)
            queue_path = get_state_path("notifications", namespace, "sqlite")
            self._dispatcher = Dispatcher(settings, robot_id, self._destinations, queue_path, self._render_snapshot)
            names = ", ".join(destination.name for destination in self._destinations)
            self.get_logger().info(f"sending events of '{robot_id}' to {names}")

    def stop(self) -> None:
        """Finish sending, and release the queue."""
        if self._dispatcher:
            self._dispatcher.stop()
        if self._state_lock:
            self._state_lock.release()

    def redact_parameter_value(self, name: str, value: Any) -> Any:
        """Return `value` with `***` for each URL, since any part of one may be a token."""
        if name not in URL_SETTINGS:
            return value
        if isinstance(value, list):
            return [self.redact_parameter_value(name, url) for url in value]
        return value if not value or is_reference(value) else "***"

    def _on_alarm(self, message: FireAlarm) -> None:
        if self._dispatcher:
            self._dispatcher.on_incident_change(parse_incident(message))

    def _on_status(self, message: FireStatus) -> None:
        if self._dispatcher:
            status = parse_status(message)
            self._cache.update_status(status, message.header.frame_id, time.monotonic())
            self._dispatcher.on_status(status)
            if self.settings.notify_snapshots:
                self._subscribe_to_frames()

    def _subscribe_to_frames(self) -> None:
        for sensor in set().union(*self._cache.cameras.values()) - self._subscribed_sensors:
            self._subscribed_sensors.add(sensor)
            ImageSubscriber.get_or_create(self, f"{sensor}/image_raw").add_listener(partial(self._on_frame, sensor))

    def _on_frame(self, sensor: str, frame: ReceivedFrame) -> None:
        self._cache.frames[sensor] = CachedFrame(frame.header, frame.content, time.monotonic())

    def _render_snapshot(self, state: IncidentState) -> bytes | None:
        """Return the current image of the sensor that shows `state`, with its box, on the dispatcher's thread."""
        sensor_snapshot = self._cache.get_sensor_snapshot(state.sensor, time.monotonic())
        delay_s = self.get_clock().now().nanoseconds * 1e-9 - state.last_seen_s
        if delay_s > _MAX_SNAPSHOT_DELAY_S or not sensor_snapshot.frame:
            return None
        status = Status(HealthState.OK, state.level, "", (state,), ())
        return encode_jpeg(overlay.draw_sensor_snapshot(sensor_snapshot, status, _SNAPSHOT_HEIGHT_PX))

    def _on_timer(self) -> None:
        if not self._dispatcher:
            return
        self._dispatcher.tick(self._cache.get_status(time.monotonic()))
        detail = "; ".join(self._dispatcher.list_faults())
        self.log_fault("delivery", detail)
        state = SensorHealth.DEGRADED if detail else SensorHealth.OK
        self._health_publisher.publish(SensorHealth(name="notifier", state=state, detail=detail))
        while self._acknowledgements:
            self._request_acknowledgement(self._acknowledgements.popleft())

    def _request_acknowledgement(self, incident_id: str) -> None:
        def report_result(success: bool, message: str) -> None:
            self.get_logger().info(f"acknowledgement of {incident_id!r} through MQTT: {message!r}")
            for destination in self._destinations:
                destination.report_acknowledgement(incident_id, success, message)

        if not self._acknowledge_client.service_is_ready():
            report_result(False, "nothing serves fire/acknowledge")
            return
        future = self._acknowledge_client.call_async(IncidentRequest.Request(incident=incident_id))
        future.add_done_callback(lambda _: report_result(future.result().success, future.result().message))


def main() -> None:
    """Run the node in its own process."""
    run_standalone(NotifierNode)
