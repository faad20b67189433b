import base64
import math
import sqlite3
import threading
from contextlib import ExitStack, closing

import jinja2
import pytest

from fire_common.errors import FireError
from fire_perception.notifier.delivery import attempt_delivery, create_destinations
from fire_perception.notifier.dispatcher import Dispatcher
from fire_perception.notifier.events import build_event, build_incident_event
from fire_perception.notifier.outbox import Outbox
from fire_perception.notifier.settings import NotifierSettings
from support.command import run_fire
from support.incident_states import make_state, make_status
from support.receivers import PASSWORD, Broker, WebhookServer, create_certificate, get_json_messages
from support.waiting import find_free_port, wait_until


@pytest.fixture
def server():
    with WebhookServer() as server:
        yield server


@pytest.fixture
def start_dispatcher(tmp_path):
    def start(on_acknowledge=None, **values):
        settings = NotifierSettings(**values)
        destinations = create_destinations(settings, "r1", on_acknowledge)
        dispatcher = Dispatcher(settings, "r1", destinations, tmp_path / "queue", lambda state: b"jpeg")
        stack.callback(dispatcher.stop)
        return dispatcher

    with ExitStack() as stack:
        yield start


def list_sequences(events):
    return [event["sequence"] for event in events]


def test_webhook_receives_strict_json_with_basic_authentication(server, start_dispatcher):
    dispatcher = start_dispatcher(webhook_urls=server.url.replace("//", "//robot:a%40b@"))
    dispatcher.on_incident_change(make_state(latitude=47.5, longitude=-8.25, position_covariance=(math.inf,) * 9))
    (event,) = wait_until(lambda: server.events)
    expected = {"robot_id": "r1", "incident": "a1", "sequence": 1, "level": "alarm", "reason": "Flame.", "page": True}
    assert event.items() >= expected.items() and event["position_covariance"] == [None] * 9
    assert base64.b64decode(event["snapshot"]) == b"jpeg" and "mlat=47.500000&mlon=-8.250000" in event["map_url"]
    assert server.headers[0]["Authorization"] == f"Basic {base64.b64encode(b'robot:a@b').decode()}"


@pytest.mark.parametrize("is_url_corrected", [False, True])
def test_queue_survives_outage_and_restart_in_order(start_dispatcher, is_url_corrected):
    port, states = find_free_port(), [make_state(sequence) for sequence in range(1, 7)]
    earlier_threads = set(threading.enumerate())
    dispatcher = start_dispatcher(webhook_urls=f"http://127.0.0.1:{port}/{PASSWORD}")
    for state in states[:5]:
        dispatcher.on_incident_change(state)
    wait_until(lambda: any("(5 queued): the connection failed" in fault for fault in dispatcher.list_faults()))
    dispatcher.stop()
    wait_until(lambda: earlier_threads >= set(threading.enumerate()))  # an attempt in progress outlives stop()
    with WebhookServer(0 if is_url_corrected else port) as server:
        dispatcher = start_dispatcher(webhook_urls=server.url)
        for state in states:  # the history of fire/alarms
            dispatcher.on_incident_change(state)
        wait_until(lambda: 6 in list_sequences(server.events))
        assert list_sequences(server.events) == [1, 2, 3, 4, 5, 6] and not dispatcher.list_faults()


def test_stalled_destination_does_not_block_another(server, start_dispatcher):
    may_respond = threading.Event()
    with WebhookServer() as stalled_server:
        stalled_server.get_status_code = lambda body: 200 if may_respond.wait(60) else 500
        dispatcher = start_dispatcher(webhook_urls=[stalled_server.url, server.url])
        for sequence in (1, 2, 3):
            dispatcher.on_incident_change(make_state(sequence))
        wait_until(lambda: list_sequences(server.events) == [1, 2, 3])
        may_respond.set()
        wait_until(lambda: 3 in list_sequences(stalled_server.events))


@pytest.mark.parametrize("status_code", [302, 401, 503])
def test_event_is_repeated_until_it_is_accepted(server, start_dispatcher, status_code):
    server.get_status_code = lambda body: status_code
    dispatcher = start_dispatcher(webhook_urls=server.url)
    dispatcher.on_incident_change(make_state())
    assert f"HTTP {status_code}" in wait_until(dispatcher.list_faults)[0]
    server.get_status_code = lambda body: 200
    assert list_sequences(wait_until(lambda: server.events)) == [1]


def test_rejected_event_or_large_snapshot_does_not_block_an_alarm(server, start_dispatcher):
    server.get_status_code = lambda body: 400 if body["incident"] == "a1" else 413 if body["snapshot"] else 200
    dispatcher = start_dispatcher(webhook_urls=server.url)
    for incident in ("a1", "a2"):
        dispatcher.on_incident_change(make_state(incident=incident))
    assert wait_until(lambda: server.events)[0]["incident"] == "a2" and "dropped" in dispatcher.list_faults()[0]


def test_full_queue_drops_health_and_updates_before_a_page(tmp_path):
    outbox = Outbox(tmp_path / "queue", {"hook": "digest"}, max_bytes=5000)
    for sequence in range(1, 30):
        event = build_incident_event("incident", "r1", make_state(sequence), is_page=sequence == 1)
        outbox.append([("hook", event), ("hook", build_event("health", "r1", is_page=True))])
    restored_queue = Outbox(tmp_path / "queue", {"hook": "digest"}, 5000).queues["hook"]
    sequences = [queued.event["sequence"] for queued in restored_queue if queued.event["incident"]]
    assert sequences[0] == 1 and sequences[-1] == 29 and sum(queued.size_bytes for queued in restored_queue) <= 5000
    assert outbox.dropped_counts["hook"] == 58 - len(restored_queue)


@pytest.mark.parametrize("is_newer", [False, True])
def test_unreadable_queue_is_kept_and_alarms_are_still_sent(server, start_dispatcher, tmp_path, is_newer):
    if is_newer:
        with closing(sqlite3.connect(tmp_path / "queue")) as database:
            database.execute("PRAGMA user_version = 2")
    else:
        (tmp_path / "queue").write_text("not a database " * 20)
    content, dispatcher = (tmp_path / "queue").read_bytes(), start_dispatcher(webhook_urls=server.url)
    dispatcher.on_incident_change(make_state())
    assert wait_until(lambda: server.events) and "would not outlast a restart" in dispatcher.list_faults()[0]
    assert (tmp_path / "queue").read_bytes() == content


def test_events_are_stored_once_the_file_is_writable_again(tmp_path, monkeypatch):
    monkeypatch.setattr("fire_perception.notifier.outbox._WRITE_RETRY_PERIOD_S", 0)
    outbox, path = Outbox(tmp_path / "queue", {"hook": "digest"}, 1e6), tmp_path / "queue"
    moved_path = path.rename(tmp_path / "moved")
    path.mkdir()
    outbox.append([("hook", build_event("test", "r1", is_page=True))])
    assert "cannot write" in outbox.get_fault() and outbox.get_next("hook")
    path.rmdir()
    moved_path.rename(path)
    outbox.retry_failed_write()
    assert not outbox.get_fault() and len(Outbox(path, {"hook": "digest"}, 1e6).queues["hook"]) == 1


def test_apprise_receives_one_page_per_incident(server, start_dispatcher):
    dispatcher = start_dispatcher(notify_urls=server.url.replace("http", "json"))
    for state in (make_state(1), make_state(2), make_state(3, "cleared"), make_state(incident="a2")):
        dispatcher.on_incident_change(state)
    wait_until(lambda: any("a2" in page["message"] for page in server.events))
    assert [page["title"] for page in server.events] == ["FIRE ALARM (r1)"] * 2
    assert [base64.b64decode(page["attachments"][0]["base64"]) for page in server.events] == [b"jpeg"] * 2


def test_https_certificate_is_verified(tmp_path):
    certificate_path, event = create_certificate(tmp_path), build_event("test", "r1", is_page=True)
    with WebhookServer(certificate_path=certificate_path) as server:
        (default_ca_destination,), (custom_ca_destination,) = (
            create_destinations(NotifierSettings(webhook_urls=server.url, notify_ca_file=ca_file), "r1")
            for ca_file in ("", str(certificate_path))
        )
        assert (
            "TLS failed" in str(attempt_delivery(default_ca_destination, event))
            and attempt_delivery(custom_ca_destination, event) is None
        )


@pytest.mark.parametrize(
    "values",
    [
        {"webhook_urls": "htp://127.0.0.1/s3cret"},
        {"webhook_urls": "http://robot:s3cret/x@127.0.0.1"},
        {"webhook_urls": [["s3cret"]]},
        {"notify_urls": "unknown://s3cret"},
        {"mqtt_url": "mqtt:/robot:s3cret@127.0.0.1"},
    ],
)
def test_invalid_url_is_rejected_without_its_secret(values, caplog):
    with pytest.raises(FireError, match=next(iter(values))) as error:
        create_destinations(NotifierSettings.from_values(values), "r1")
    assert PASSWORD not in str(error.value) + caplog.text


def test_mqtt_survives_an_outage_and_ignores_a_retained_command(start_dispatcher, tmp_path):
    with Broker(tmp_path) as broker:
        client, commands = broker.connect(), []
        client.publish("fire/r1/acknowledge", "all", qos=1, retain=True).wait_for_publish()
        dispatcher = start_dispatcher(commands.append, mqtt_url=broker.url, notify_ca_file=str(broker.certificate_path))
        dispatcher.on_incident_change(make_state(1))
        wait_until(lambda: client.payloads.get("fire/r1/snapshot") == [b"jpeg"])
        broker.stop()
        wait_until(dispatcher.list_faults)
        for sequence in (2, 3):
            dispatcher.on_incident_change(make_state(sequence))
        broker.start()
        wait_until(lambda: len(client.payloads["fire/r1/events"]) >= 3)
        assert list_sequences(get_json_messages(client, "fire/r1/events")) == [1, 2, 3]
        client.publish("fire/r1/acknowledge", "a1\n", qos=1)
        assert wait_until(lambda: commands) == ["a1"]

        (entity,) = get_json_messages(client, "homeassistant/binary_sensor/fire_r1/alarm/config")[-1:]
        for status, expected in [
            (make_status(), "OFF"),
            (make_status("blind"), "None"),
            (make_status("degraded", make_state()), "ON"),
        ]:
            client.payloads.clear()
            dispatcher.tick(status)
            (value,) = wait_until(lambda: get_json_messages(client, entity["state_topic"]))
            assert jinja2.Template(entity["value_template"]).render(value_json=value) == expected
        dispatcher.stop()
        wait_until(lambda: get_json_messages(client, "fire/r1/status")[-1]["online"] is False)


def test_notify_command_reports_each_destination(server, tmp_path):
    (tmp_path / "urls").write_text(f"{server.url}\nhttp://127.0.0.1:{find_free_port()}/{PASSWORD}\n")
    with Broker(tmp_path) as broker:
        assignments = [f"webhook_urls=${{file:{tmp_path}/urls}}", f"mqtt_url={broker.url.replace('robot', 'other')}"]
        assignments.append(f"notify_ca_file={broker.certificate_path}")
        result = run_fire("notify", "--test", *(f"--set={assignment}" for assignment in assignments))
    assert result.returncode == 1 and PASSWORD not in result.stdout + result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok", "FAILED", "FAILED"]
    assert "Not authorized" in result.stdout and [event["event"] for event in server.events] == ["test"]
