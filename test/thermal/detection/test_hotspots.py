"""Detection and tracking of hot regions."""

from dataclasses import astuple

import cv2
import numpy as np
import pytest

from support.thermal_scenes import STOVE, PipelineDriver, make_room_frame, to_counts


def test_hotspot_fields_are_builtin_types():
    (hotspot,) = PipelineDriver().detect_hotspots(
        make_room_frame(((10, 20, 14, 22), 150), ((12, 21, 13, 22), 230), noise_c=0)
    )
    assert astuple(hotspot) == (1, (10, 20, 14, 22), (12.5, 21.5), 230, 160, 8, 0, 0, False, "", False)
    values = (*hotspot.box, *hotspot.peak_pixel, *astuple(hotspot)[3:])
    assert {type(value) for value in values} == {float, int, bool, str}


@pytest.mark.parametrize(
    ("frame", "expect_hotspot"),
    [
        (make_room_frame((STOVE[0], 37)), False),  # a person
        (make_room_frame((STOVE[0], 82)) - 45, False),  # a person in deep frost
        (make_room_frame((STOVE[0], 66)), False),  # a mug
        (
            make_room_frame(((0, 0, 160, 80), -30), ((0, 80, 160, 120), 55), (STOVE[0], 85)),
            False,
        ),  # sky, asphalt, a car's roof
        (make_room_frame((STOVE[0], 85)), True),  # a smoulder, by its rise
        (make_room_frame(((0, 0, 160, 120), 60), (STOVE[0], 105)), True),  # by the threshold, however warm the rest
    ],
)
def test_hotspot_is_detected_by_threshold_or_rise(frame, expect_hotspot):
    assert bool(PipelineDriver().detect_hotspots(frame)) == expect_hotspot


def test_hotspot_persists_but_does_not_start_at_hold_threshold():
    driver = PipelineDriver()
    ids = [
        [hotspot.id for hotspot in driver.detect_hotspots(make_room_frame((STOVE[0], celsius)))]
        for celsius in (72, 85, 72, 85, 72, 60)
    ]
    assert ids == [[], [1], [1], [1], [1], []]


def test_larger_warm_region_does_not_continue_track():
    road, driver = ((40, 62, 120, 75), 72), PipelineDriver()
    assert driver.detect_hotspots(make_room_frame(road, ((70, 52, 76, 58), 150)))
    assert not driver.detect_hotspots(make_room_frame(road))


@pytest.mark.parametrize("background_patches", [(), (((60, 40, 81, 61), 60),), (((60, 40, 100, 80), 72),)])
@pytest.mark.parametrize("value", [140, 382, np.inf, -273, np.nan])
def test_dead_pixels_are_ignored(background_patches, value):
    frame = make_room_frame(*background_patches)
    frame[[0, 0, 60, 119, 30, 31], [0, 159, 80, 159, 159, 0]] = value
    reading = PipelineDriver().process(frame)
    assert (reading.scan.hotspots, reading.fault) == ((), None)


@pytest.mark.parametrize("second_pixel", [(60, 81), (61, 80), (61, 81), (59, 81)])
@pytest.mark.parametrize("second_c", [400, 110])
def test_two_pixel_fire_is_detected(second_pixel, second_c):
    frame = make_room_frame()
    frame[60, 80], frame[second_pixel] = 400, second_c
    assert [(hotspot.area_px, hotspot.peak_c) for hotspot in PipelineDriver().detect_hotspots(frame)] == [(2, 400)]


def test_blurred_subpixel_fire_is_detected():
    point = np.zeros((24, 32), np.float32)
    point[10, 10] = 200
    (hotspot,) = PipelineDriver().detect_hotspots(
        make_room_frame(size=(32, 24)) + cv2.GaussianBlur(point, (3, 3), 0.45)
    )
    assert hotspot.area_px == 1


def test_small_regions_merge_and_similar_fires_stay_separate():
    rng = np.random.default_rng(1)
    embers = [((x, y, x + 2, y + 2), 150) for x, y in rng.integers(165, 275, (150, 2)).tolist()]
    fires = [((200, 200, 240, 240), 500), ((500, 50, 540, 90), 400), ((565, 50, 600, 90), 300)]
    hotspots = PipelineDriver().detect_hotspots(make_room_frame(*embers, *fires, size=(640, 512)))
    assert [round(hotspot.peak_c) for hotspot in hotspots] == [500, 400, 300]


def test_max_hotspots_keeps_hottest():
    positions = [(x, y) for x in range(2, 158, 6) for y in range(2, 118, 6)]
    frame = make_room_frame(*(((x, y, x + 2, y + 1), 110 + index) for index, (x, y) in enumerate(positions)), noise_c=0)
    assert [hotspot.peak_c for hotspot in PipelineDriver().detect_hotspots(frame)] == [
        109 + len(positions) - rank for rank in range(12)
    ]


@pytest.mark.parametrize("rate_hz", [5, 60])
def test_rates_are_independent_of_frame_rate(rate_hz):
    driver = PipelineDriver(rate_hz=rate_hz)
    for step in range(4 * rate_hz):
        side = round(30 * np.exp(0.05 * step / rate_hz))
        (hotspot,) = driver.detect_hotspots(
            make_room_frame(((20, 20, 20 + side, 20 + side), 150 + 10 * step / rate_hz))
        )
    assert (hotspot.id, hotspot.rise_c_per_s) == (1, pytest.approx(10, abs=1))
    assert hotspot.growth_per_s == pytest.approx(0.1, abs=0.025)


def test_shutter_freeze_holds_hotspots_and_long_freeze_is_fault():
    driver = PipelineDriver()
    for step in range(20):
        hotspots_before = driver.detect_hotspots(frame := to_counts(make_room_frame((STOVE[0], 150 + step))))
    readings = [driver.process(frame.copy()) for _ in range(30)]
    assert {reading.scan.hotspots for reading in readings} == {hotspots_before}
    assert readings[9].fault is None and "perhaps behind its shutter" in readings[14].fault.detail
    reading = driver.process(frame, after_s=0.5)
    assert (reading.fault.state, len(reading.scan.hotspots)) == ("blind", 1) and "frozen" in reading.fault.detail
    reading = driver.process(to_counts(make_room_frame(STOVE)))
    assert (reading.fault, reading.scan.hotspots[0].id) == (None, 1)


def test_track_survives_gap_in_stream():
    driver = PipelineDriver()
    assert (
        driver.detect_hotspots(make_room_frame(STOVE))[0].id
        == driver.detect_hotspots(make_room_frame(STOVE), after_s=3)[0].id
    )


def test_static_synthetic_frame_keeps_hotspot():
    driver, frame = PipelineDriver(), np.pad(np.full((10, 10), 300, np.float32), 40, constant_values=20)
    assert {(hotspot.id, hotspot.peak_c) for _ in range(100) for hotspot in driver.detect_hotspots(frame)} == {(1, 300)}


def test_hotspot_id_is_stable_during_pan():
    driver = PipelineDriver()
    for pan in range(0, 100, 10):
        scan = driver.process(make_room_frame(((140 - pan, 50, 143 - pan, 53), 300), pan=pan)).scan
        assert [hotspot.id for hotspot in scan.hotspots] == [1]
    assert scan.scene.camera_moved and scan.scene.shift == pytest.approx((-90, 0), abs=6)


@pytest.mark.parametrize("uniform_wall", [False, True])
@pytest.mark.parametrize(("width", "height", "celsius"), [(30, 20, 250), (18, 70, 35)])
def test_moving_object_is_not_camera_motion(uniform_wall, width, height, celsius):
    driver = PipelineDriver()
    for x in range(-30, 170, 4):
        wall_patches = [((0, 0, 160, 120), 20)] if uniform_wall else []
        scene = driver.process(make_room_frame(*wall_patches, ((x, 30, x + width, 30 + height), celsius))).scan.scene
        assert not scene.camera_moved and scene.shift == pytest.approx((0, 0), abs=3)
