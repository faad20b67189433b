import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from fire_perception.config import loader
from fire_perception.config.node_placement import plan_nodes
from fire_perception.fusion.incident_saver import IncidentSaver
from fire_perception.fusion.incident_store import IncidentStore
from support.fusion_driver import FusionDriver, make_flame, make_hotspot
from support.waiting import wait_until

RELEASED_INCIDENTS = Path(__file__).resolve().parents[4] / "shared/released/b4a7268/state/incidents.json"


def save_alarm():
    driver, store = (
        FusionDriver().feed_frames(3, make_flame(), make_hotspot(rise_c_per_s=float("nan"))),
        IncidentStore("/robot"),
    )
    store.save((driver.fusion.export_incidents(driver.time_s), driver.time_s))
    return driver, store


def test_saved_incidents_are_restored_only_in_their_namespace():
    original_driver, _ = save_alarm()
    restored = FusionDriver().fusion.restore_incidents(IncidentStore("/robot").load(), 0)
    assert {(state.incident, state.level, state.box) for state in restored} == {
        (state.incident, "alarm", state.box) for state in original_driver.status.incidents
    }
    assert all(state.first_seen_s < -2.8 for state in restored) and not IncidentStore("/").load()


def test_restored_alarm_of_removed_camera_stays_open():
    save_alarm()
    driver = FusionDriver(cameras=["front"])
    driver.fusion.restore_incidents(IncidentStore("/robot").load(), 0)
    assert driver.feed_frames(60, camera="front").level == "alarm"


@pytest.mark.parametrize(
    "corrupt",
    [lambda text: text[:99], lambda text: "", lambda text: text.replace('version":2', 'version":3')],
)
def test_invalid_file_is_unchanged_and_reported_until_it_is_removed(corrupt):
    driver, store = save_alarm()
    store.path.write_text(text := corrupt(store.path.read_text()))
    assert store.load() == []
    store.save((driver.fusion.export_incidents(driver.time_s), driver.time_s))
    restarted_store = IncidentStore("/robot")
    assert len(restarted_store.load()) == len(driver.status.incidents) and store.path.read_text() == text
    assert f"{store.path} is corrupt or from a later release" in restarted_store.get_fault()
    store.path.unlink()
    assert not restarted_store.get_fault()


def test_file_that_becomes_readable_is_merged():
    driver, store = save_alarm()
    readable_path = store.path.rename(store.path.with_name("readable"))
    store.path.mkdir()
    assert store.load() == [] and "cannot read" in store.get_fault()
    second = driver.fusion.export_incidents(0)[0]
    store.save(([replace(second, state=replace(second.state, incident="second"))], 0))
    store.path.rmdir()
    readable_path.rename(store.path)
    incidents = store.load()
    assert {saved.state.incident for saved in incidents} == {
        "second",
        *(state.incident for state in driver.status.incidents),
    }
    store.save((incidents, 0))
    assert list(store.path.parent.iterdir()) == [store.path] and len(store.load()) == len(incidents)


def test_exception_while_saving_is_reported_and_saving_continues(monkeypatch):
    driver, store = save_alarm()
    saver = IncidentSaver(driver.fusion, store)
    with monkeypatch.context() as patch:
        patch.setattr("fire_perception.fusion.incident_store.write_atomically", lambda *_: 1 / 0)
        saver.save_incidents(0)
        wait_until(lambda: "ZeroDivisionError" in saver.get_fault())
    saver.save_incidents(0)
    wait_until(lambda: not saver.get_fault())
    saver.stop()


def test_write_error_is_reported_until_a_write_succeeds():
    store = IncidentStore("/")
    store.path.mkdir()
    store.save(([], 0))
    assert "would not outlast a restart" in store.get_fault()
    store.path.rmdir()
    store.save(([], 0))
    assert not store.get_fault()


@pytest.mark.parametrize(
    ("source", "is_kept"), [("/dev/null", True), ("rtsp://cam/1", True), (__file__, False), ("sim:lamp", False)]
)
def test_incidents_are_not_saved_for_recorded_sources(source, is_kept):
    placements = plan_nodes(loader.load_configuration(assignments=[f"camera_driver.source={source}"]))
    assert (
        next(placement for placement in placements if placement.node == "fusion").values.get("keep_incidents", True)
        == is_kept
    )


@pytest.mark.skipif(not RELEASED_INCIDENTS.is_file(), reason="the released samples in ../shared/released are absent")
def test_released_incident_file_loads_without_loss():
    store, released_document = IncidentStore("/"), json.loads(RELEASED_INCIDENTS.read_text())
    shutil.copy(RELEASED_INCIDENTS, store.path)
    (loaded_incident,), (expected,) = store.load(), released_document["incidents"]
    (restored,) = FusionDriver().fusion.restore_incidents([loaded_incident], 0)
    assert (restored.incident, restored.level) == (expected["state"]["incident"], "alarm")
    assert restored.peak_c == expected["state"]["peak_c"]

    store.save(([loaded_incident], 0))
    (actual,) = json.loads(store.path.read_text())["incidents"]
    # Loading shifts both times by the age of the file.
    durations_s = [
        saved["state"].pop("last_seen_s") - saved["state"].pop("first_seen_s") for saved in (actual, expected)
    ]
    assert durations_s[0] == pytest.approx(durations_s[1], abs=1e-3)
    assert actual["state"].items() >= expected["state"].items()
    assert actual["seen"] == expected["seen"]
