"""An incident clears only on positive evidence: the same scene, recognizably in view, with no fire in it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from fire_common.detections import FLAME, SMOKE, Hotspot
from fire_perception.fusion.tracking.incident import SavedIncident
from support.fusion_driver import (
    COLOR_SIZE,
    HOMOGRAPHY,
    FusionDriver,
    make_background,
    make_flame,
    make_hotspot,
    make_signatures,
    make_smoke,
)

deterministic = settings(derandomize=True, deadline=None, max_examples=12, database=None)
ROOM, OTHER_ROOM = make_background(0), make_background(1)
COVERED = np.full((48, 64), 20, np.uint8)
_ROWS, _COLUMNS = np.ogrid[-1:1:48j, -1:1:64j]
VIGNETTED = (180 - 18 * (_ROWS**2 + _COLUMNS**2)).astype(np.uint8)
BLACK_WITH_LED = np.where((abs(_ROWS - 0.5) < 0.05) & (abs(_COLUMNS) < 0.04), 255, 0).astype(np.uint8)
evidence_strategy = st.sampled_from(
    [(make_flame(),), (make_smoke(),), (make_hotspot(),), (make_flame(), make_hotspot())]
)


def start_alarm(*items, view=ROOM, **options):
    driver = FusionDriver(5, **options).set_view(view).feed_frames(1)
    driver.feed_frames(5, *items, thermal=any(isinstance(item, Hotspot) for item in items))
    assert driver.level == "alarm"
    return driver


def restart_fusion(driver, **replacements):
    """Return a new driver that has restored the incidents of `driver` from JSON."""
    adapter, restarted = TypeAdapter(list[SavedIncident]), FusionDriver(5)
    saved = adapter.dump_python(driver.fusion.export_incidents(driver.time_s), mode="json")
    restarted.time_s = driver.time_s + 10
    restarted.fusion.restore_incidents(
        adapter.validate_python([item | replacements for item in saved]), restarted.time_s
    )
    return restarted


@deterministic
@given(evidence_strategy, st.lists(st.sampled_from(range(6)), min_size=1, max_size=4), st.integers(0, 99))
def test_alarm_clears_only_in_its_own_scene(items, view_indices, seed):
    room = make_background(seed)
    views = [COVERED, VIGNETTED, BLACK_WITH_LED, *(make_background(seed + offset) for offset in (1, 2, 3))]
    driver = start_alarm(*items, view=room, homography=HOMOGRAPHY, clear_after_s=4)
    for index in view_indices:  # no fault is reported
        assert driver.set_view(views[index]).feed_frames(5).level == "alarm"
    assert driver.set_view(room).feed_frames(3.5).level == "alarm"
    assert driver.feed_frames(2).level == "none" and "in view and clear" in driver.changes[-1].reason


@deterministic
@given(evidence_strategy, st.floats(0, 3), st.sampled_from([1, 5]), st.sampled_from(["degraded", "blind"]))
def test_faulty_camera_clears_nothing_before_or_after_its_report(items, latency_s, clear_after_s, health):
    driver = start_alarm(*items, homography=HOMOGRAPHY, clear_after_s=clear_after_s).feed_frames(min(latency_s, 2.8))
    assert driver.feed_frames(8, health=health, color_health=health).level == "alarm"
    assert driver.feed_frames(max(clear_after_s, 3) - 0.5).level == "alarm"


def test_alarm_clears_after_clear_after_s_in_shifted_view():
    driver = start_alarm(make_flame()).set_view(make_background(0, 120))
    assert driver.feed_frames(14.5, moved=True).level == "alarm"
    assert driver.feed_frames(1.5, moved=True).level == "none"


def test_every_kind_of_evidence_needs_its_own_view():
    driver = start_alarm(make_flame(), make_hotspot(), homography=HOMOGRAPHY)
    driver.signatures = make_signatures(ROOM)[0], make_signatures(COVERED)[1]
    assert driver.feed_frames(30).level == "alarm"


def test_plain_thermal_scene_clears_only_while_color_camera_recognizes_the_view():
    driver, plain = FusionDriver(5, homography=HOMOGRAPHY), make_signatures(COVERED)[1]
    driver.signatures = make_signatures(ROOM)[0], plain
    driver.feed_frames(3, make_flame(), make_hotspot()).signatures = make_signatures(OTHER_ROOM)[0], plain
    driver.feed_frames(20).signatures = make_signatures(ROOM)[0], plain
    assert driver.level == "alarm" and driver.feed_frames(16).level == "none"


def test_scene_from_before_the_fire_is_a_reference():
    driver = FusionDriver(5).set_view(ROOM).feed_frames(4).set_view(OTHER_ROOM).feed_frames(10, make_flame())
    assert driver.set_view(ROOM).feed_frames(17).level == "none"


def test_scene_before_a_turn_toward_the_fire_is_no_reference():
    driver = FusionDriver(5).set_view(ROOM).feed_frames(4).set_view(OTHER_ROOM)
    driver.feed_frames(0.4, make_flame()).feed_frames(5, make_flame(), moved=True)
    assert driver.set_view(ROOM).feed_frames(20).level == "alarm"


def test_fire_at_the_same_pixels_of_another_scene_is_another_incident():
    driver = start_alarm(make_flame()).set_view(OTHER_ROOM).feed_frames(3, moved=True)
    first_id = driver.status.incidents[0].incident
    driver.feed_frames(4, make_flame(), moved=True).feed_frames(20, moved=True)
    assert driver.incident_count == 2 and [state.incident for state in driver.status.incidents] == [first_id]


def test_references_survive_a_restart():
    driver = restart_fusion(start_alarm(make_flame()))
    assert driver.set_view(OTHER_ROOM).feed_frames(20).level == "alarm"
    assert driver.set_view(ROOM).feed_frames(17).level == "none"


def test_incident_saved_without_references_clears_only_after_it_is_detected_again():
    driver = restart_fusion(start_alarm(make_flame()), references={})
    assert driver.set_view(ROOM).feed_frames(20).level == "alarm"
    assert driver.feed_frames(2, make_flame()).feed_frames(17).level == "none"


def test_missing_signature_does_not_clear_a_track_with_references():
    driver = start_alarm(make_flame())
    driver.signatures = b"", b""
    assert driver.feed_frames(20).level == "alarm"


def test_detector_without_signatures_clears_and_says_what_it_cannot_confirm():
    driver = FusionDriver(5).feed_frames(3, make_flame()).feed_frames(16)
    assert driver.level == "none" and "cannot confirm" in driver.changes[-1].reason


def test_third_party_flame_detector_uses_signatures_of_the_smoke_stream():
    driver = FusionDriver(5)
    on_cues = driver.fusion.on_cues
    driver.fusion.on_cues = lambda camera, label, *arguments: label == SMOKE and on_cues(camera, label, *arguments)
    driver.set_view(ROOM).feed_frames(4, make_flame())
    assert driver.set_view(COVERED).feed_frames(20).level == "alarm"
    assert driver.set_view(ROOM).feed_frames(16).level == "none"


def test_smoke_that_fills_a_blind_view_alarms_and_joins_the_flame_that_it_hides():
    full_view = make_smoke((0.0, 0.0, *COLOR_SIZE), 0.7)
    assert FusionDriver(5).set_view(VIGNETTED).feed_frames(5, full_view, color_health="blind").level == "alarm"
    driver = start_alarm(make_flame()).set_view(VIGNETTED).feed_frames(3, color_health="blind")
    (incident,) = driver.feed_frames(20, full_view, color_health="blind").status.incidents
    assert incident.evidence == (FLAME, SMOKE) and driver.incident_count == 1
    assert driver.set_view(ROOM).feed_frames(17).level == "none"


def test_covered_thermal_camera_does_not_delay_a_flame_before_its_fault_is_reported():
    driver = FusionDriver(homography=HOMOGRAPHY).set_view(ROOM).feed_frames(4)
    assert driver.feed_frames(3, make_flame()).level == "warning"
    driver = FusionDriver(homography=HOMOGRAPHY).set_view(ROOM).feed_frames(4)
    driver.signatures = make_signatures(ROOM)[0], make_signatures(COVERED)[1]
    assert driver.feed_frames(2.3, make_flame()).level == "alarm"


@pytest.mark.parametrize(("item", "duration_s"), [(make_flame(score=0.8), 0.4), (make_flame(), 0.8)])
def test_timeout_is_not_worded_as_all_clear(item, duration_s):
    driver = FusionDriver(5).set_view(ROOM).feed_frames(duration_s, item).set_view(OTHER_ROOM)
    driver.rate_hz = 1
    assert driver.feed_frames(310).level == "none" and "not an all-clear" in driver.changes[-1].reason


def test_heat_warning_stays_open_until_it_is_seen_cool():
    driver = FusionDriver(1).set_view(ROOM).feed_frames(4, make_hotspot(190))
    assert driver.set_view(OTHER_ROOM).feed_frames(320).level == "warning"
    assert driver.set_view(ROOM).feed_frames(17).level == "none"


def test_ignore_box_stays_off_after_restart_of_a_moved_cameras_detector():
    def start_ignored_flame():
        return FusionDriver(5, ignore_boxes=["camera 250 150 420 350"]).set_view(ROOM).feed_frames(5)

    def restart_detector(driver):
        driver.time_s += 5
        return driver.feed_frames(5, make_flame(score=0.9), thermal=False).level

    assert restart_detector(start_ignored_flame()) == "watch"
    assert restart_detector(start_ignored_flame().set_view(OTHER_ROOM).feed_frames(3, moved=True)) == "alarm"
    assert (
        restart_detector(start_ignored_flame().set_view(make_background(0, 100))) == "alarm"
    )  # moved while it was down
    moved_back = start_ignored_flame().set_view(OTHER_ROOM).feed_frames(3, moved=True).set_view(ROOM).feed_frames(1)
    assert restart_detector(moved_back) == "watch"
