"""Delivery to an MQTT broker, with a retained status, a last will and remote acknowledgement."""

import base64
import math
import re
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from fire_common.errors import FireError
from fire_common.health import HealthState
from fire_perception.fusion.state import Level, Status
from fire_perception.notifier.destination import TIMEOUT_S, DeliveryError, Destination, create_tls_context
from fire_perception.notifier.events import Event, encode_json, format_current_time, get_status_fields
from fire_perception.notifier.home_assistant import build_discovery_messages
from fire_perception.notifier.settings import NotifierSettings

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_S = 10
_MAX_RECONNECT_DELAY_S = 5
_STATUS_PERIOD_S = 10.0
_CLOSE_TIMEOUT_S = 0.3
_MAX_COMMAND_BYTES = 100
_OFFLINE_STATUS = Status(HealthState.BLIND, Level.NONE, "the notifier is not connected", (), ())


class MqttDestination(Destination):
    """Publishes under PREFIX/ROBOT, and calls `on_acknowledge` on paho's thread with each requested incident id.

    Without `on_acknowledge` it only publishes events, so that a test does not disturb a running robot's topics.
    """

    def __init__(self, settings: NotifierSettings, robot_id: str, on_acknowledge: Callable[[str], None] | None) -> None:
        super().__init__("mqtt_url", settings.mqtt_url)
        url = self.parse_url(settings.mqtt_url.strip(), _DEFAULT_PORTS)
        prefix = url.path.strip("/") or "fire"
        if re.search("[+@]", prefix) or url.fragment or url.query:
            raise FireError("the topic prefix in mqtt_url cannot contain + # ? or @; percent-encode them in a password")
        if url.scheme == "mqtt" and settings.mqtt_cert_file:
            raise FireError("mqtt_cert_file needs the scheme mqtts in mqtt_url")
        topic_name = re.sub(r"[^\w-]", "_", quote(robot_id, safe=" ."))
        self._base_topic = f"{prefix}/{topic_name}"
        self._settings, self._robot_id, self._on_acknowledge = settings, robot_id, on_acknowledge
        self._is_connected = threading.Event()
        self._last_status: tuple[object, float] = None, -math.inf
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"fire-{topic_name}" if on_acknowledge else "")
        if url.username:
            client.username_pw_set(unquote(url.username), unquote(url.password or ""))
        if url.scheme == "mqtts":
            client.tls_set_context(create_tls_context(settings.notify_ca_file, settings.mqtt_cert_file))
        if on_acknowledge:
            client.will_set(f"{self._base_topic}/status", self._encode_status(None), qos=1, retain=True)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_connect_fail = lambda *_: self._on_failure("cannot connect; check the address and the certificates")
        client.on_disconnect = lambda *_: self._on_failure(self.connection_error or "the connection was lost")
        client.suppress_exceptions = True  # an exception in a callback would end paho's thread
        client.reconnect_delay_set(1, _MAX_RECONNECT_DELAY_S)
        client.connect_async(url.hostname or "", url.port or _DEFAULT_PORTS[url.scheme], _KEEPALIVE_S)
        client.loop_start()

    def deliver(self, event: Event) -> None:
        """Publish `event` with QoS 1, and its snapshot on a separate topic too."""
        if not self._is_connected.wait(0 if self.connection_error else TIMEOUT_S):
            raise DeliveryError(self.connection_error or f"no connection within {TIMEOUT_S:g} s")
        message_info = self._client.publish(f"{self._base_topic}/events", encode_json(event), qos=1)
        if not message_info.rc:
            message_info.wait_for_publish(TIMEOUT_S)
        if message_info.rc or not message_info.is_published():
            raise DeliveryError("the broker did not confirm an event")
        if event["snapshot"]:
            self._client.publish(f"{self._base_topic}/snapshot", base64.b64decode(event["snapshot"]), retain=True)

    def update_status(self, status: Status) -> None:
        """Publish `status` as the retained status when it changes, and periodically."""
        summary = status.state, status.level, [(state.incident, state.sequence) for state in status.incidents]
        last_summary, published_s = self._last_status
        if self._is_connected.is_set() and (
            summary != last_summary or time.monotonic() > published_s + _STATUS_PERIOD_S
        ):
            self._last_status = summary, time.monotonic()
            # With QoS 1, paho could resend an older status after a reconnection.
            self._client.publish(f"{self._base_topic}/status", self._encode_status(status), retain=True)

    def report_acknowledgement(self, incident_id: str, success: bool, message: str) -> None:
        """Publish the response to a remote acknowledgement."""
        result = {"incident": incident_id, "success": success, "message": message}
        self._client.publish(f"{self._base_topic}/acknowledge/result", encode_json(result))

    def close(self) -> None:
        """Publish the offline status, since a broker discards the will of a client that disconnects."""
        if self._on_acknowledge and self._is_connected.is_set():
            self._is_connected.clear()
            message_info = self._client.publish(f"{self._base_topic}/status", self._encode_status(None), 1, retain=True)
            if not message_info.rc:
                message_info.wait_for_publish(_CLOSE_TIMEOUT_S)
        self._client.disconnect()

    def _encode_status(self, status: Status | None) -> str:
        fields = {"robot_id": self._robot_id, "online": bool(status), "time": status and format_current_time()}
        return encode_json(fields | get_status_fields(status or _OFFLINE_STATUS))

    def _on_connect(self, client: Client, _userdata: Any, _flags: Any, reason_code: Any, _properties: Any) -> None:
        if reason_code.is_failure:
            self._on_failure(f"the broker refused the connection: {reason_code}")
            return
        settings = self._settings
        if self._on_acknowledge and settings.mqtt_acknowledge:
            client.subscribe(f"{self._base_topic}/acknowledge", qos=1)
        if self._on_acknowledge and settings.mqtt_discovery_prefix:
            for topic, configuration in build_discovery_messages(
                settings.mqtt_discovery_prefix,
                self._base_topic,
                self._robot_id,
                can_acknowledge=settings.mqtt_acknowledge,
            ).items():
                client.publish(topic, encode_json(configuration), retain=True)
        self.connection_error, self._last_status = "", (None, -math.inf)
        self._is_connected.set()

    def _on_failure(self, description: str) -> None:
        self._is_connected.clear()
        self.connection_error = description

    def _on_message(self, _client: Client, _userdata: Any, message: MQTTMessage) -> None:
        # The broker sets `retain` on a stored message, which would acknowledge a later fire at each reconnection.
        if self._on_acknowledge and message.payload and not message.retain:
            self._on_acknowledge(message.payload[:_MAX_COMMAND_BYTES].decode(errors="replace").strip())
