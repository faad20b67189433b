"""Incidents keep their identity under tiling, overflow and neighboring fires, and a rekindled fire is published."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fire_common import boxes
from fire_common.errors import FireError
from support.fusion_driver import BOX, HOMOGRAPHY, FusionDriver, make_background, make_flame, make_hotspot, make_smoke

deterministic = settings(derandomize=True, deadline=None, max_examples=10, database=None)


def make_box_grid(count):
    return [boxes.shift_box((20.0, 20.0, 40.0, 44.0), 75 * (index % 8), 75 * (index // 8)) for index in range(count)]


def feed_tiled_frames(driver, duration_s, tiles, fire_boxes):
    """Search one of `tiles` per frame, in turn, with an ideal detector."""
    for step in range(round(duration_s * driver.rate_hz)):
        driver.searched_boxes = (tile := tiles[step % len(tiles)],)
        flames = [make_flame(box, 0.6) for box in fire_boxes if boxes.compute_fraction_inside(box, tile) == 1]
        driver.feed_frames(1 / driver.rate_hz, *flames, thermal=False)
    return driver


@pytest.mark.parametrize(("tile_count", "within_s"), [(4, 3), (8, 4), (24, 8)])
def test_unsearched_tile_is_no_miss(tile_count, within_s):
    fire_boxes = make_box_grid(tile_count)
    tiles = [boxes.pad_box(box, 15) for box in fire_boxes]
    driver = feed_tiled_frames(FusionDriver(), within_s, tiles, fire_boxes)
    assert (
        [state.level for state in driver.status.incidents]
        == ["alarm"] * tile_count
        == ["alarm"] * driver.incident_count
    )
    assert feed_tiled_frames(driver, 20, tiles[1:], []).status.incidents[0].box == fire_boxes[0]
    assert len(driver.status.incidents) == 1


@deterministic
@given(st.integers(1, 32), st.integers(1, 12))
def test_overflow_is_reported_and_never_published_as_cleared(limit, excess_count):
    flames = [make_flame(box) for box in make_box_grid(limit + excess_count)]
    driver = FusionDriver(2, max_incidents=limit).feed_frames(6, *flames)
    assert driver.incident_count == len(flames) and all(change.level != "cleared" for change in driver.changes)
    assert (driver.status.state, len(driver.status.incidents)) == ("degraded", limit)
    assert f"{excess_count} more open incident(s), up to alarm" in driver.status.detail
    assert driver.feed_frames(17, flames[0]).status.state == "ok"


def test_incidents_beyond_the_memory_limit_are_counted_and_not_cleared():
    cameras = [f"camera{index}" for index in range(6)]
    driver = FusionDriver(cameras=cameras)
    for camera in cameras:
        driver.feed_frames(0.1, *(make_hotspot(box=box) for box in make_box_grid(40)), color=False, camera=camera)
    assert "80 warning(s) or alarm(s) were dropped" in driver.status.detail
    assert all(change.level != "cleared" for change in driver.changes)
    driver.fusion.clear_incidents("all", driver.time_s)
    assert "dropped" not in driver.status.detail


@deterministic
@given(st.lists(st.tuples(st.floats(-10, 90), st.booleans()), min_size=4, max_size=10))
def test_two_fires_stay_two_with_their_acknowledgements(steps):
    def make_items(gap_px, has_smoke):
        second_box = boxes.shift_box(BOX, 60 + gap_px, 0)
        return make_flame(), make_flame(second_box), *([make_smoke((280.0, 60.0, 520.0, 220.0))] if has_smoke else [])

    driver = FusionDriver().feed_frames(4, *make_items(90, False), thermal=False)
    acknowledged_ids = {change.incident for change in driver.fusion.acknowledge_incidents("all", driver.time_s)}
    for step in steps:
        driver.feed_frames(1, *make_items(*step), thermal=False)
    assert len(acknowledged_ids) == 2
    assert {(state.incident, state.acknowledged) for state in driver.status.incidents} == {
        (incident_id, True) for incident_id in acknowledged_ids
    }


@pytest.mark.parametrize(
    ("gap_s", "gap_items", "gap_options", "is_published"),
    [
        (20, [], {"thermal": False}, True),
        (20, [make_hotspot(120)], {}, True),
        (400, [], {"thermal": False, "color": False}, True),
        (5, [], {}, False),
        (60, [], {"thermal": False, "color": False}, False),
    ],
)
def test_rekindled_fire_is_published_once_without_acknowledgement(gap_s, gap_items, gap_options, is_published):
    driver = FusionDriver(5, homography=HOMOGRAPHY).feed_frames(3, make_flame(), make_hotspot())
    (acknowledged,) = driver.fusion.acknowledge_incidents("all", driver.time_s)
    driver.feed_frames(gap_s, *gap_items, **gap_options).changes.clear()
    driver.feed_frames(0.2, make_flame(score=0.2), thermal=False).feed_frames(2, **gap_options)
    assert not driver.changes
    driver.feed_frames(8, make_flame(), thermal=False)
    assert [(change.incident, change.level, change.acknowledged) for change in driver.changes] == [
        (acknowledged.incident, "alarm", False)
    ] * is_published
    assert driver.status.incidents[0].acknowledged != is_published


@pytest.mark.parametrize("method", ["acknowledge_incidents", "clear_incidents"])
def test_empty_id_is_rejected_and_all_is_explicit(method):
    driver = FusionDriver().feed_frames(3, make_hotspot())
    with pytest.raises(FireError, match="id is empty"):
        getattr(driver.fusion, method)("", driver.time_s)
    assert len(getattr(driver.fusion, method)("all", driver.time_s)) == 1


def test_incident_keeps_its_own_fire_when_adjacent_boxes_separate():
    driver = FusionDriver().feed_frames(3, make_flame(), thermal=False)
    first_id = driver.status.incidents[0].incident
    for offset_px in (100, 140):
        driver.feed_frames(3, make_flame(), make_flame(boxes.shift_box(BOX, offset_px, 0), 0.7), thermal=False)
    assert driver.incident_count == 2
    assert next(state.box for state in driver.status.incidents if state.incident == first_id) == BOX


@pytest.mark.parametrize(("is_turning", "expected_alarm_count"), [(True, 1), (False, 0)])
def test_short_passes_add_up_only_if_the_camera_turned_away_between_them(is_turning, expected_alarm_count):
    driver = FusionDriver(5)
    for _ in range(4):
        driver.set_view(make_background(0)).feed_frames(1, make_flame(), thermal=False, moved=True)
        driver.set_view(make_background(int(is_turning))).feed_frames(7, thermal=False, moved=True)
    assert len({change.incident for change in driver.changes if change.level == "alarm"}) == expected_alarm_count


def test_spurious_flame_during_an_absence_does_not_mask_rekindled_heat():
    driver = FusionDriver(5, homography=HOMOGRAPHY).feed_frames(3, make_flame(), make_hotspot())
    driver.fusion.acknowledge_incidents("all", driver.time_s)
    driver.feed_frames(20, thermal=False).feed_frames(0.2, make_flame(score=0.2), thermal=False)
    assert driver.feed_frames(3, thermal=False).status.incidents[0].acknowledged
    assert not driver.feed_frames(3, make_hotspot()).status.incidents[0].acknowledged
