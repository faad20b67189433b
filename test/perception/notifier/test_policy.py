import pytest

from fire_perception.config.loader import load_configuration
from fire_perception.config.node_placement import plan_nodes
from fire_perception.notifier.policy import NotificationHistory, NotificationPolicy
from fire_perception.notifier.settings import NotifierSettings
from support.incident_states import make_state, make_status


def make_policy(**values):
    return NotificationPolicy(NotifierSettings(**values), "r1", NotificationHistory(), 0)


def send_changes(policy, *states):
    return [(event["sequence"], event["page"]) for state in states for event in policy.on_incident_change(state, 0)]


def list_tick_events(policy, get_status, duration_s):
    times_s = (index / 4 for index in range(duration_s * 4))
    return [(time_s, event) for time_s in times_s for event in policy.tick(get_status(time_s), time_s)]


def test_incident_pages_once_and_its_later_changes_are_events():
    levels = ["watch", "warning", "alarm", "alarm", "warning", "alarm", "cleared"]
    states = [make_state(index, level) for index, level in enumerate(levels, 1)]
    policy = make_policy()
    assert send_changes(policy, *states) == [(3, True), (4, False), (5, False), (6, False), (7, False)]
    assert send_changes(policy, *states) == []


def test_escalation_and_rekindling_page_again():
    states = make_state(1, "warning"), make_state(2), make_state(3, acknowledged=True), make_state(4)
    assert send_changes(make_policy(notify_min_level="warning"), *states) == [
        (1, True),
        (2, True),
        (3, False),
        (4, True),
    ]


def test_change_after_a_restart_of_fusion_is_sent_despite_its_sequence():
    assert send_changes(make_policy(), make_state(5), make_state(4, "cleared", time_s=9)) == [(5, True), (4, False)]


@pytest.mark.parametrize("last_state", [make_state(2, acknowledged=True), make_state(2, "cleared")])
def test_reminders_continue_until_acknowledged_or_cleared(last_state):
    policy = make_policy(reminder_period_s=10)
    send_changes(policy, make_state())
    events = list_tick_events(policy, lambda _: make_status(), 25)
    assert [(time_s, event["event"]) for time_s, event in events] == [(10, "reminder"), (20, "reminder")]
    send_changes(policy, last_state)
    assert policy.tick(make_status(), 1000) == []


def test_status_supplies_a_missed_alarm_and_a_lost_incident_is_no_all_clear():
    policy = make_policy()
    assert [event["page"] for event in policy.on_status(make_status("ok", make_state()), 5)] == [True]
    assert [(event["event"], event["level"]) for event in policy.on_status(make_status(), 6)] == [("lost", "alarm")]
    assert policy.on_status(make_status(), 7) == policy.tick(make_status(), 1000) == []


@pytest.mark.parametrize(
    ("get_status", "expected_states"),
    [
        (lambda time_s: make_status("blind" if time_s < 10 or 30 < time_s < 32 else "ok"), []),
        (lambda time_s: make_status("blind"), ["blind"]),
        (lambda time_s: make_status("blind" if 5 < time_s < 20 else "ok"), ["blind", "ok"]),
        (lambda time_s: make_status("degraded" if time_s % 4 > 2 else "ok"), ["degraded"]),
        (
            lambda time_s: make_status("degraded", faulty_sensors=["heat", "flame"][: 1 + (time_s > 30)]),
            ["degraded"] * 2,
        ),
    ],
    ids=["start-up and a short fault", "never works", "outage", "intermittent fault", "second sensor"],
)
def test_health_events(get_status, expected_states):
    assert [event["state"] for _, event in list_tick_events(make_policy(), get_status, 60)] == expected_states


@pytest.mark.parametrize("template", ["{},{}", "[{}, {}]", '["{}","{}"]', "['{}', '{}']", "{}\n{}\n"])
def test_url_list_is_accepted_as_typed(template):
    urls = ["http://127.0.0.1/a?to=x,y#z", "${file:/run/hook}"]
    configuration = load_configuration(assignments=[f"webhook_urls={template.format(*urls)}"])
    assert NotifierSettings.from_values(configuration.get_values("notifier")).webhook_urls == urls


@pytest.mark.parametrize(
    ("assignments", "expected"),
    [([], True), (["thermal_driver.source=sim:lamp"], False), ([f"bag={__file__}", "notify_on_recordings=true"], True)],
)
def test_recording_has_no_notifier_unless_requested(assignments, expected):
    placements = plan_nodes(load_configuration(assignments=["webhook_urls=http://127.0.0.1", *assignments]), "robot")
    assert any(placement.node == "notifier" for placement in placements) == expected
