"""The HTTP API: access control, bad requests, and actions on a real graph."""

import socket

import numpy as np
import pytest
from fire_msgs.msg import SensorHealth
from fire_msgs.srv import ListHeatSources

from fire_common.errors import FireError
from fire_perception.operator.web.access import load_token
from support.cameras import CameraPublisher
from support.images import make_fire_image

TOKEN = "correct-horse-battery"
CLEAR_PATH = "/api/incidents/all/clear"


def test_cross_site_and_malformed_requests_are_rejected(start_console):
    console = start_console("--nodes", "operator")
    cases = [
        (200, "GET", "/api/status", None, {"Host": "localhost:9000"}),
        (200, "GET", "/", None, {"Sec-Fetch-Site": "cross-site"}),
        (403, "GET", "/api/status", None, {"Host": "other.test"}),
        (403, "GET", "/api/status", None, {"Sec-Fetch-Site": "same-site"}),
        (403, "POST", CLEAR_PATH, {}, {"Origin": "http://other.test"}),
        (403, "POST", CLEAR_PATH, {}, {"Origin": "http://127.0.0.1:1"}),
        (403, "POST", CLEAR_PATH, {}, {"Origin": "null"}),
        (415, "POST", CLEAR_PATH, "{}", {"Content-Type": "text/plain"}),
        (415, "POST", CLEAR_PATH, "a=b", {"Content-Type": "application/x-www-form-urlencoded"}),
        (405, "GET", CLEAR_PATH, None, {}),
        (404, "POST", "/api/incidents//clear", {}, {}),
        (404, "POST", "/api/incidents/%20/clear", {}, {}),
        (404, "POST", "/api/incidents/unknown/proposals", {}, {}),
        (404, "GET", "/api/incidents/..%2F..%2Frecord/clip.mp4", None, {}),
        (400, "GET", "/api/history?limit=-1", None, {}),
        (400, "POST", "/api/incidents/a/harmless", "[" * 4000, {}),
        (400, "POST", "/api/incidents/a/harmless", {"proposal": "a", "name": " "}, {}),
        (400, "POST", "/api/incidents/a/harmless", {"proposal": "a", "name": "b", "expires_in_s": -1}, {}),
        (409, "POST", "/api/incidents/a/harmless", {"proposal": "a", "name": "b"}, {}),
        (413, "POST", "/api/incidents/a/harmless", " " * 5000, {}),
    ]
    assert [(console.send_request(*case[1:])[0], *case[1:]) for case in cases] == cases
    assert console.get_json("/api/actions")["total"] == 0

    status_code, content = console.send_request("POST", CLEAR_PATH, {})
    assert status_code == 409 and "fire/clear is not available" in content["error"]
    (action,) = console.get_json("/api/actions")["entries"]
    assert (action["action"], action["origin"], action["success"]) == ("clear", "127.0.0.1", False)


def test_token_protects_every_api_route_and_is_never_logged(start_console, monkeypatch):
    monkeypatch.setenv("FIRE_WEB_TOKEN", TOKEN)
    console = start_console("--nodes", "operator")
    paths = ["status", "history", "actions", "cameras/camera.jpg", "incidents/a", "incidents/a/clip.mp4"]
    requests = [*(("GET", f"/api/{path}") for path in paths), ("POST", CLEAR_PATH), ("GET", "/%61pi/status")]
    for headers in ({}, {"Authorization": "Bearer wrong-é"}, {"Authorization": "Bearer"}):
        assert {console.send_request(*request, headers=headers)[0] for request in requests} == {401}
    assert console.send_request("POST", "/api/session", {"token": TOKEN[:-1]})[0] == 401
    assert console.send_request("GET", "/api/status", headers={"Authorization": f"Bearer {TOKEN}"})[0] == 200
    with socket.create_connection(("127.0.0.1", console.port)) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
        assert b" 400 " in connection.recv(100)
    assert console.process.interrupt() == 0
    assert TOKEN not in console.process.log + console.process.output


def test_console_does_not_listen_off_loopback_without_a_token(graph):
    reports = graph.collect_messages(SensorHealth, "fire/node_health")
    process = graph.start_fire_run("--nodes", "operator", "--web", "--set", "web_host=0.0.0.0", "--set", "web_port=0")
    graph.wait_until(lambda: reports)
    assert reports[-1].state == "degraded" and "requires an access token" in reports[-1].detail
    assert "console is at" not in process.log


def test_token_file_accepts_an_editors_encoding_and_errors_do_not_quote_it(tmp_path):
    path = tmp_path / "token"
    path.write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b"\r\n")
    assert load_token(str(path)) == TOKEN
    for content in ("", "hunter2", f"hunter2 {TOKEN}"):
        path.write_text(content)
        with pytest.raises(FireError, match="16 to 256 ASCII") as error:
            load_token(str(path))
        assert "hunter2" not in str(error.value)


def make_steady_fire_image(index, sensor):
    """Return a fire of constant size, with new sensor noise for each `index`."""
    image = make_fire_image(0, sensor)
    return image + np.random.default_rng(index).normal(0, 0.1, image.shape).astype(image.dtype)


def test_actions_reach_fusion_and_a_stalled_client_delays_no_alarm(graph, start_console):
    cameras, console = CameraPublisher(graph, sensors=["thermal"]), start_console("--set", "sensors=[heat]")
    graph.wait_for_status(lambda status: status.state == "ok", **cameras.publish_options)

    def wait_for_incident(condition):
        def find_incident():
            return next(filter(condition, console.get_json("/api/status")["incidents"]), None)

        return graph.wait_until(find_incident, **cameras.publish_options)

    with socket.create_connection(("127.0.0.1", console.port)) as stalled_connection:
        stalled_connection.sendall(b"GET /api/cameras/thermal.jpg HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
        cameras.scene = make_steady_fire_image
        path = f"/api/incidents/{wait_for_incident(lambda incident: incident['level'] == 'alarm')['incident']}"
        assert console.send_request("POST", f"{path}/acknowledge", {})[0] == 200
        wait_for_incident(lambda incident: incident["acknowledged"])

        proposals = graph.wait_until(
            lambda: console.send_request("POST", f"{path}/proposals", {})[1].get("proposals"), **cameras.publish_options
        )
        assert console.send_request("GET", f"/{proposals[0]['preview_urls'][0]}")[0] == 200
        body = {"proposal": proposals[0]["id"], "name": "burner"}
        assert console.send_request("POST", f"{path}/harmless", body)[0] == 200
        wait_for_incident(lambda incident: incident["level"] == "watch" and "burner" in incident["reason"])
        (source,) = graph.call_service(ListHeatSources, "fire/heat_sources/list").sources
        assert f"Heat up to {source.max_c:g} °C" in proposals[0]["stops_alarming"]
        assert [action["action"] for action in console.get_json(path)["actions"]] == ["acknowledge", "harmless"]
        assert console.process.interrupt() == 0
    assert "Error" not in console.process.log
