import math

import pytest

from fire_common import boxes
from fire_common.detections import Scene, VideoCues
from fire_common.errors import FireError
from fire_perception.fusion.clock import SteadyRosClock
from support.fusion_driver import BOX, HOMOGRAPHY, FusionDriver, make_flame, make_hotspot, make_smoke

OTHER_BOX = (40.0, 200.0, 100.0, 300.0)


def make_moving_item(make_item):
    return lambda time_s: make_item(box=boxes.shift_box(OTHER_BOX, 120 * time_s, 0))


@pytest.mark.parametrize(
    ("items", "thermal", "within_s"),
    [
        ([make_flame(), make_hotspot()], True, 1),
        ([make_flame()], False, 3),
        ([make_smoke()], True, 5),
        ([make_hotspot()], True, 2),
    ],
)
def test_time_to_alarm_is_independent_of_frame_rate(items, thermal, within_s):
    slow_result, fast_result = (
        FusionDriver(rate, homography=HOMOGRAPHY)
        .feed_frames(1, thermal=thermal)
        .feed_frames(6, *items, thermal=thermal)
        .first_alarm_s
        - 1
        for rate in (5, 60)
    )
    assert max(slow_result, fast_result) <= within_s and abs(slow_result - fast_result) < 0.45


def test_evidence_is_grouped_into_one_incident_per_fire():
    driver = FusionDriver(homography=HOMOGRAPHY).feed_frames(5, make_flame(), make_smoke(), make_hotspot())
    assert [(state.level, state.evidence) for state in driver.status.incidents] == [
        ("alarm", ("flame", "smoke", "heat"))
    ]
    assert (
        driver.feed_frames(
            5, make_flame(), make_smoke(), make_hotspot(), make_flame(OTHER_BOX), make_hotspot(box=OTHER_BOX)
        ).incident_count
        == 2
    )


def test_steady_fire_publishes_only_numbered_level_changes():
    driver = FusionDriver().feed_frames(60, make_flame(), thermal=False)
    assert [(change.sequence, change.level) for change in driver.changes] == [(1, "watch"), (2, "alarm")]


def test_track_survives_flicker_occlusion_and_rotation():
    driver = FusionDriver()
    for _ in range(8):
        driver.feed_frames(0.4, make_flame(), thermal=False).feed_frames(0.1, thermal=False)
    driver.feed_frames(4, thermal=False)
    for step in range(1, 5):
        driver.image_shift = (-70.0 * step, 0.0)
        driver.feed_frames(0.1, thermal=False, moved=True)
    driver.feed_frames(3, make_flame(boxes.shift_box(BOX, -280, 0)), thermal=False, moved=True)
    assert (driver.level, driver.incident_count) == ("alarm", 1)


def test_static_detection_alarms_only_with_high_score():
    assert FusionDriver().feed_frames(60, make_flame(score=0.45), thermal=False, change=0.03).level == "warning"
    assert FusionDriver().feed_frames(3, make_flame(score=0.8), thermal=False, change=0.03).level == "alarm"


def test_moving_object_alarms_only_with_flame_and_heat():
    def get_first_alarm_s(*factories):
        return FusionDriver(homography=HOMOGRAPHY).feed_frames(4.5, *map(make_moving_item, factories)).first_alarm_s

    assert get_first_alarm_s(lambda box: make_hotspot(220, box)) is None
    assert FusionDriver().feed_frames(4.5, make_moving_item(make_flame), thermal=False).first_alarm_s is None
    assert get_first_alarm_s(make_flame, make_hotspot) < 1


@pytest.mark.parametrize("hotspot", [make_hotspot(140, saturated=True), lambda time_s: make_hotspot(90 + 10 * time_s)])
def test_saturated_or_growing_heat_alarms_and_steady_heat_warns(hotspot):
    assert FusionDriver().feed_frames(8, hotspot).level == "alarm"
    assert FusionDriver().feed_frames(60, make_hotspot(120)).level == "warning"


def test_cold_flame_warns_until_it_persists_grows_or_smokes():
    def start_cold_flame():
        return FusionDriver(homography=HOMOGRAPHY).feed_frames(4, make_flame())

    assert start_cold_flame().level == "warning"
    assert start_cold_flame().feed_frames(12, make_flame()).first_alarm_s == pytest.approx(15, abs=0.3)
    assert start_cold_flame().feed_frames(2, make_flame(boxes.pad_box(BOX, 40))).level == "alarm"
    assert start_cold_flame().feed_frames(2, make_flame(), make_smoke()).level == "alarm"


def test_enrolled_flame_is_suppressed_until_it_exceeds_its_region():
    burner = make_hotspot(known_source="burner", explains_flame=True)
    driver = FusionDriver(homography=HOMOGRAPHY).feed_frames(30, make_flame(), burner)
    assert driver.level == "watch" and "burner" in driver.status.incidents[0].reason
    assert driver.feed_frames(3, make_flame((150.0, 20.0, 500.0, 300.0)), burner).level == "alarm"


def test_alarm_clears_after_location_is_observed_empty():
    driver = FusionDriver(homography=HOMOGRAPHY).feed_frames(2, make_flame(), make_hotspot())
    assert driver.feed_frames(60, thermal=False).level == "alarm"
    assert driver.feed_frames(14).level == "alarm"
    assert driver.feed_frames(2).level == "none" and driver.changes[-1].level == "cleared"


def test_cleared_active_fire_opens_new_incident():
    driver = FusionDriver().feed_frames(3, make_hotspot())
    (cleared,) = driver.fusion.clear_incidents("all", driver.time_s)
    assert (
        driver.feed_frames(3, make_hotspot()).level == "alarm"
        and driver.status.incidents[0].incident != cleared.incident
    )
    with pytest.raises(FireError, match="no open incident"):
        driver.fusion.clear_incidents(cleared.incident, driver.time_s)


def test_higher_sensitivity_alarms_earlier():
    times = [
        FusionDriver(sensitivity=name).feed_frames(9, make_flame(), thermal=False).first_alarm_s
        for name in ("high", "normal", "low")
    ]
    assert times[0] < times[1] < times[2]


def test_silent_camera_degrades_multi_camera_status():
    driver = FusionDriver(cameras=["front", "rear"]).feed_frames(3, make_hotspot(), camera="rear")
    assert (driver.status.state, driver.status.incidents[0].sensor) == ("degraded", "rear/thermal")
    assert "front/fire/flame/detections" in driver.status.detail


def test_invalid_detections_do_not_mask_fire():
    invalid_items = (
        make_flame((math.nan,) * 4),
        make_flame((5.0, 5.0, 1.0, 1.0)),
        make_flame(score=math.inf),
        make_hotspot(math.nan),
    )
    assert FusionDriver().feed_frames(3, *invalid_items, make_flame()).level == "alarm"


def test_restored_alarm_keeps_id_and_acknowledgement():
    original_driver = FusionDriver().feed_frames(3, make_flame(), thermal=False)
    original_driver.fusion.acknowledge_incidents("all", original_driver.time_s)
    restarted_driver = FusionDriver()
    restarted_driver.time_s = 60
    (restored,) = restarted_driver.fusion.restore_incidents(
        original_driver.fusion.export_incidents(original_driver.time_s), restarted_driver.time_s
    )
    (incident,) = restarted_driver.feed_frames(5, make_flame(), thermal=False).status.incidents
    assert (incident.incident, incident.level, incident.acknowledged) == (restored.incident, "alarm", True)
    assert restored.sequence > original_driver.status.incidents[0].sequence
    assert restarted_driver.feed_frames(16, thermal=False).level == "none"


@pytest.mark.parametrize("simulated", [False, True])
def test_clock_reports_jumps_and_stays_monotonic(simulated):
    clock, times = SteadyRosClock(simulated=simulated), []
    for steady_s, (ros_s, is_jump) in enumerate([(50, False), (51, False), (9, True), (10, False), (9000, True)]):
        assert clock.advance(ros_s, steady_s) == is_jump
        times.append(clock.time_s)
    clock.advance(9000, 5)
    assert [*times, clock.time_s] == [0, 1, 2, 3, 4, 5]


def test_stale_clear_time_of_failed_sensor_does_not_clear_alarm():
    driver = (
        FusionDriver(homography=HOMOGRAPHY).feed_frames(2, make_flame(), make_hotspot()).feed_frames(20, make_hotspot())
    )
    assert driver.feed_frames(60, color=False).level == "alarm"


def test_frame_bursts_confirm_and_long_gaps_degrade():
    driver = FusionDriver(100)
    for _ in range(4):
        driver.feed_frames(0.05, make_flame(), thermal=False).time_s += 1.4
    assert driver.level == "alarm"
    slow_result = FusionDriver(0.2).feed_frames(20, make_flame(), make_hotspot())
    assert (slow_result.status.state, slow_result.level) == (
        "degraded",
        "warning",
    ) and "gaps of over 4 s" in slow_result.status.detail


def test_cues_with_zero_image_size_are_ignored():
    driver = FusionDriver().feed_frames(1, make_flame())
    driver.fusion.on_cues("", "flame", VideoCues(Scene((0, 0))), driver.time_s)
    assert driver.feed_frames(2, make_flame()).level == "alarm"


def test_intermittent_smoke_does_not_accumulate_to_alarm():
    driver = FusionDriver(30)
    for _ in range(20):
        driver.feed_frames(1.5, make_smoke()).feed_frames(8)
    assert driver.changes and driver.first_alarm_s is None
