"""Fixtures that test the `operator` node alone, and its HTTP API."""

import http.client
import json
import re
from dataclasses import replace

import pytest
from fire_msgs.msg import FireAlarm, FireStatus
from fire_msgs.srv import IncidentRequest
from tf2_msgs.msg import TFMessage

from fire_common.health import HealthState, SensorHealth
from fire_common.ros.messages import build_message
from fire_perception.fusion.state import IncidentState, Level, Status
from fire_perception.pipeline.alarm_fields import encode_alarm, encode_status
from support.cameras import CameraPublisher, make_transform
from support.images import make_fire_image
from support.ros import LATCHED


@pytest.fixture
def alarm():
    """Return a located alarm whose reason looks like markup."""
    return IncidentState(
        incident="a1b2c3d4-fire",
        sequence=1,
        level=Level.ALARM,
        evidence=("flame", "heat"),
        reason="<img src=x onerror=alert(1)>",
        time_s=9.0,
        first_seen_s=1.0,
        last_seen_s=9.0,
        sensor="camera",
        box=(280.0, 170.0, 360.0, 300.0),
        peak_c=520.0,
        bearing_origin=(0.0, 0.0, 1.0),
        bearing=(0.6, 0.8, 0.0),
        position=(3.0, 4.0, 0.2),
        position_covariance=(0.01, 0, 0, 0, 0.01, 0, 0, 0, 0.01),
        radius_m=0.3,
        latitude=45.123456,
        longitude=7.654321,
    )


class ScriptedRobot:
    """Publishes frames and a status with the given `incidents` and `faults`, and serves acknowledge and clear."""

    def __init__(self, graph):
        self.incidents, self.faults, self.cameras = [], {}, CameraPublisher(graph, make_fire_image)
        self.publish_options = {"repeat": self.publish, "period_s": 0.1}
        self._graph = graph
        self._status_publisher = graph.node.create_publisher(FireStatus, "fire/status", 10)
        self._alarm_publisher = graph.node.create_publisher(FireAlarm, "fire/alarms", LATCHED)
        self._tf_publisher = graph.node.create_publisher(TFMessage, "/tf", 10)
        graph.node.create_service(IncidentRequest, "fire/acknowledge", self._acknowledge_incident)
        graph.node.create_service(IncidentRequest, "fire/clear", self._clear_incident)

    def wait_until(self, condition):
        """Publish until `condition()` holds, and return its value."""
        return self._graph.wait_until(condition, **self.publish_options)

    def publish(self):
        now = self._graph.node.get_clock().now()
        sensors = tuple(
            SensorHealth(name, HealthState.BLIND if name in self.faults else HealthState.OK, self.faults.get(name, ""))
            for name in ("flame", "smoke", "heat")
        )
        level = self.incidents[0].level if self.incidents else Level.NONE
        status = Status("degraded" if self.faults else "ok", level, "", tuple(self.incidents), sensors)
        self._tf_publisher.publish(make_transform(now.to_msg(), "base_link", (6, 0, 0, 0, 0, 0, 1)))
        self._status_publisher.publish(build_message(FireStatus, encode_status(status, now.nanoseconds, "map")))
        self.cameras.publish_frames()

    def _acknowledge_incident(self, request, response):
        self.incidents = [
            replace(state, acknowledged=True) if state.incident == request.incident else state
            for state in self.incidents
        ]
        response.success = True
        return response

    def _clear_incident(self, request, response):
        for state in [state for state in self.incidents if state.incident == request.incident]:
            self.incidents.remove(state)
            cleared = replace(state, sequence=state.sequence + 1, level=Level.CLEARED, reason="Cleared by a person.")
            fields = encode_alarm(cleared, self._graph.node.get_clock().now().nanoseconds, "map")
            self._alarm_publisher.publish(build_message(FireAlarm, fields))
            response.success = True
        return response


@pytest.fixture
def robot(graph):
    return ScriptedRobot(graph)


class Console:
    """A `fire run --web` process on a free loopback port, and a client of its API."""

    def __init__(self, graph, *arguments):
        self.process = graph.start_fire_run("--web", "--set", "web_port=0", *arguments)
        self.port = int(
            graph.wait_until(lambda: re.search(r"console is at http://127.0.0.1:(\d+)/", self.process.log))[1]
        )
        self.url = f"http://127.0.0.1:{self.port}/"

    def send_request(self, method, path, body=None, headers=None):
        """Return the status code and the body of the response, which is parsed if it is JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, content, {"Content-Type": "application/json", **(headers or {})})
        response = connection.getresponse()
        content = response.read()
        connection.close()
        return response.status, json.loads(content) if "json" in response.getheader("Content-Type", "") else content

    def get_json(self, path):
        status_code, content = self.send_request("GET", path)
        assert status_code == 200, content
        return content


@pytest.fixture
def start_console(graph):
    """Return a function that starts a console with the given arguments of `fire run`."""
    return lambda *arguments: Console(graph, *arguments)
