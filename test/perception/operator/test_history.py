"""The incident history and the action log."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from fire_perception.fusion.state import Level, Status
from fire_perception.operator.history import history as history_module
from fire_perception.operator.history.entries import ActionEntry
from fire_perception.operator.history.history import OperatorHistory
from fire_perception.operator.history.store import HistoryStore


@pytest.fixture
def store(tmp_path):
    return HistoryStore(tmp_path / "history.sqlite3")


def record_status(history, unix_s, *states):
    history.record_status(Status("ok", Level.NONE, "", states, ()), "map", unix_s)


def make_action(index):
    return ActionEntry(time=index, action="clear", incident="a", origin="::1", user_agent="", success=True, message="")


def flush(history):
    """Stop `history` once its writer has finished, however slow the disk is."""
    history.stop()
    history._writer._thread.join(30)


def test_entry_keeps_its_peaks_and_times_across_a_restart(store, alarm):
    history = OperatorHistory(store)
    record_status(history, 100, replace(alarm, level=Level.WARNING, peak_c=120.0, reason="Warm."))
    record_status(history, 101, replace(alarm, sequence=2, peak_c=300.0))
    record_status(history, 102, replace(alarm, sequence=2, peak_c=520.0))
    record_status(history, 103, replace(alarm, sequence=3, peak_c=299.0, acknowledged=True))
    cleared = replace(alarm, sequence=4, level=Level.CLEARED, peak_c=299.0, acknowledged=True, reason="Out.")
    history.record_change(cleared, "map", 110)
    history.record_action(make_action(105))
    flush(history)

    restarted = OperatorHistory(store)
    (entry,) = restarted.list_entries()
    assert (entry.peak_level, entry.peak_c, entry.reason, entry.end_reason) == ("alarm", 520, alarm.reason, "Out.")
    assert (entry.started_at, entry.alarm_at, entry.acknowledged_at, entry.ended_at) == (92, 101, 103, 110)
    assert restarted.list_actions() == [make_action(105)]


def test_watch_incidents_are_not_recorded(store, alarm):
    history = OperatorHistory(store)
    record_status(history, 100, replace(alarm, level=Level.WATCH))
    history.record_change(replace(alarm, sequence=2, level=Level.CLEARED), "map", 101)
    flush(history)
    assert not history.list_entries() and not store.path.exists()


def test_outdated_messages_do_not_reopen_an_entry_but_a_later_status_does(alarm):
    history = OperatorHistory(None)
    history.record_change(alarm, "map", 100)
    history.record_change(replace(alarm, sequence=2, level=Level.CLEARED), "map", 110)
    history.record_change(alarm, "map", 100)
    record_status(history, 110.1, alarm)
    assert not history.get_entry(alarm.incident).is_open
    record_status(history, 130, alarm)  # fusion restored it from a file that predates the clearing
    assert history.get_entry(alarm.incident).is_open


def test_entry_ends_when_the_status_no_longer_lists_it(alarm):
    history = OperatorHistory(None)
    record_status(history, 100, alarm)
    record_status(history, 100.1)
    assert history.get_entry(alarm.incident).is_open
    record_status(history, 500)
    entry = history.get_entry(alarm.incident)
    assert (entry.is_open, entry.ended_at) == (False, 100) and "not recorded" in entry.end_reason


def test_limits_evict_the_oldest_but_no_alarm_for_a_warning_and_no_open_entry(store, alarm, monkeypatch):
    monkeypatch.setattr(history_module, "MAX_ENTRIES_PER_LEVEL", 3)
    monkeypatch.setattr(history_module, "MAX_ACTIONS", 2)
    history = OperatorHistory(store)
    open_warning = replace(alarm, incident="open", level=Level.WARNING)
    record_status(history, 1000, alarm, open_warning)
    for index in range(10):  # the clock runs backward, which must not affect the order
        record_status(history, 900 - 10 * index, open_warning, replace(open_warning, incident=f"w{index}"))
        history.record_action(make_action(index))
    flush(history)
    restarted = OperatorHistory(store)
    assert [entry.incident for entry in restarted.list_entries()] == ["w9", "w8", "w7", "open", alarm.incident]
    assert [action.time for action in restarted.list_actions()] == [9, 8]


@pytest.mark.parametrize("cause", ["format version 2", "not a database"])
def test_unreadable_store_is_reported_and_left_unchanged(store, alarm, cause):
    if cause == "not a database":
        store.path.write_bytes(b"corrupt" * 100)
    else:
        with closing(sqlite3.connect(store.path)) as database:
            database.execute("PRAGMA user_version = 2")
    content, history = store.path.read_bytes(), OperatorHistory(store)
    record_status(history, 100, alarm)
    flush(history)
    assert cause in history.fault and history.get_entry(alarm.incident)
    assert store.path.read_bytes() == content


def test_failed_write_is_reported_and_retried(store, alarm):
    history = OperatorHistory(store)
    store.path.mkdir()
    record_status(history, 100, alarm)
    history._save_changes()
    assert "cannot write" in history.fault
    store.path.rmdir()
    flush(history)
    assert not history.fault and OperatorHistory(store).get_entry(alarm.incident)
