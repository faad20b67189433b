import base64
from pathlib import Path

import cv2
import numpy as np
import pytest
from rcl_interfaces.srv import GetParameters

from support.cameras import CameraPublisher
from support.command import run_fire
from support.images import make_fire_image
from support.receivers import PASSWORD, Broker, WebhookServer, get_json_messages, parse_strict_json
from support.waiting import find_free_port


@pytest.mark.long
def test_alarm_reaches_a_webhook_and_a_dead_one_shows_in_status(graph):
    with WebhookServer() as server:
        urls = f"webhook_urls:=[{server.url}, http://127.0.0.1:{find_free_port()}/{PASSWORD}]"
        options = ["--thermal", "sim:moving_robot", "--set", "sensors=[heat]", "--set", "loop=true", "--jsonl"]
        process = graph.start_fire_run(*options, "--ros-args", "-p", urls, "-p", "notify_on_recordings:=true")
        graph.wait_for_status(lambda status: "notifier: webhook_urls[1] is not receiving" in status.detail)
        event = graph.wait_until(lambda: next((event for event in server.events if event["incident"]), None))
        located_status = graph.wait_for_status(lambda status: status.incidents and status.incidents[0].has_position)
    assert (located_status.incidents[0].position.x, located_status.incidents[0].position.y) == pytest.approx(
        (0, 0), abs=1.5
    )
    assert event["level"] == "alarm" and event["robot_id"].endswith(graph.namespace[1:])
    assert cv2.imdecode(np.frombuffer(base64.b64decode(event["snapshot"]), np.uint8), 1).shape == (480, 640, 3)
    assert event["incident"] in [parse_strict_json(line)["incident"] for line in process.output.splitlines()]
    parameters = graph.call_service(GetParameters, "notifier/get_parameters", names=["webhook_urls"])
    assert parameters.values[0].string_array_value == ["***", "***"]
    assert PASSWORD not in process.log + str(located_status) + Path(f"/proc/{process.popen.pid}/cmdline").read_text()
    result = run_fire("status", "--json", "--namespace", graph.namespace)
    assert (result.returncode, parse_strict_json(result.stdout)["state"]) in ((1, "degraded"), (2, "blind"))


def test_mqtt_acknowledges_and_reports_silent_fusion_and_a_killed_notifier(graph, tmp_path):
    options = CameraPublisher(graph, make_fire_image, ["thermal"]).publish_options
    with Broker(tmp_path) as broker:
        client = broker.connect()
        settings = {"mqtt_url": f"{broker.url}/site", "notify_ca_file": broker.certificate_path, "robot_id": "r1"}
        notifier = graph.start_node("fire_perception.nodes.notifier:main", health_delay_s=0.5, **settings)
        fusion = graph.start_fire_run("--nodes", "hotspot_detector,fusion", "--set", "sensors=[heat]")

        def wait_for_message(topic, **expected):
            def find_message():
                messages = get_json_messages(client, f"site/r1/{topic}")
                return next((message for message in messages if message.items() >= expected.items()), None)

            return graph.wait_until(find_message, **options)

        client.publish("site/r1/acknowledge", wait_for_message("events", level="alarm")["incident"])
        wait_for_message("acknowledge/result", success=True)
        wait_for_message("events", acknowledged=True, level="alarm")
        wait_for_message("status", state="ok", level="alarm", online=True)
        fusion.kill()
        wait_for_message("events", state="blind", reason="nothing arrives on fire/status: is fusion running?")
        notifier.kill()
        wait_for_message("status", online=False)
        client = broker.connect()
        assert wait_for_message("status", online=False)["state"] == "blind" and PASSWORD not in notifier.log
