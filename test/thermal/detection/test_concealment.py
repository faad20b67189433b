"""Hot backgrounds, crowded views, and covered or frozen cameras must not conceal heat."""

import numpy as np
import pytest

from fire_thermal.io.radiometric_files import read_radiometric_frames
from support.thermal_scenes import STOVE, PipelineDriver, make_room_frame

FULL_VIEW = (0, 0, 160, 120)


def contains_point(box, x, y):
    return box[0] <= x < box[2] and box[1] <= y < box[3]


@pytest.mark.parametrize("seed", range(20))
def test_area_above_90_c_is_hotspot_at_any_size_and_background(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.choice([3, 48, 100, 160]))
    frame = make_room_frame((FULL_VIEW, rng.uniform(-20, 69)), ((0, 0, width, 120), rng.uniform(91, 99)))
    assert [hotspot.box for hotspot in PipelineDriver().detect_hotspots(frame)] == [(0, 0, width, 120)]


@pytest.mark.parametrize("width", [48, 120, 160])
def test_large_warm_area_in_room_is_hotspot(width):
    assert PipelineDriver().detect_hotspots(make_room_frame(((0, 0, width, 120), 83)))


def test_warm_wall_does_not_hide_smoulder():
    frame = make_room_frame(((0, 0, 50, 120), 60), (STOVE[0], 84))
    assert [hotspot.box for hotspot in PipelineDriver().detect_hotspots(frame)] == [STOVE[0]]


@pytest.mark.parametrize("seed", range(20))
def test_sunlit_ground_and_people_are_no_hotspots(seed):
    rng = np.random.default_rng(seed)
    sky = (0, 0, 160, rng.integers(0, 90)), rng.uniform(-50, 18)
    frame = make_room_frame((FULL_VIEW, rng.uniform(40, 76)), sky, (STOVE[0], 37))
    assert not PipelineDriver().detect_hotspots(frame)


@pytest.mark.parametrize("pipe_count", [12, 30])
@pytest.mark.parametrize("growth", ["temperature", "area"])
@pytest.mark.parametrize("seed", range(2))
def test_steady_pipes_do_not_displace_growing_spot(pipe_count, growth, seed):
    rng, driver = np.random.default_rng(seed), PipelineDriver(rate_hz=5)
    pipes = [((x, 10, x + 2, 70), rng.uniform(155, 190)) for x in range(4, 4 + 5 * pipe_count, 5)]
    spot_ids = []
    for step in range(40):
        side, celsius = (3, 90 + step) if growth == "temperature" else (3 + step // 4, 110)
        hotspots = driver.detect_hotspots(make_room_frame(*pipes, ((20, 75, 20 + side, 75 + side), celsius)))
        spot_ids.append([hotspot.id for hotspot in hotspots if hotspot.box[:2] == (20, 75)])
        assert sum(contains_point(hotspot.box, hotspot.box[0], 40) for hotspot in hotspots) == 12
    assert len(spot_ids[-1]) == 1 and spot_ids[15:] == spot_ids[-1:] * 25


def test_omitted_hotspots_are_reported():
    spots = [((x, 10, x + 3, 13), 150) for x in (10, 40, 70)]
    assert "max_hotspots" in PipelineDriver(max_hotspots=2).process(make_room_frame(*spots)).fault.detail
    assert PipelineDriver(max_hotspots=3).process(make_room_frame(*spots)).fault is None


@pytest.mark.parametrize("size", [(32, 24), (80, 60), (160, 120), (640, 512)])
@pytest.mark.parametrize("vignetting_c", [0, 2])
def test_covered_lens_is_blind_within_3_s_and_recovers(size, vignetting_c):
    rng, driver = np.random.default_rng(0), PipelineDriver(rate_hz=4)
    y, x = np.ogrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j]
    assert driver.process(make_room_frame(size=size)).fault is None
    for _ in range(11):
        reading = driver.process(rng.normal(25 + vignetting_c * (x * x + y * y) / 2, 0.08).astype(np.float32))
    assert reading.fault.state == "blind" and "covered" in reading.fault.detail
    assert [driver.process(make_room_frame(size=size)).fault for _ in range(4)][-1] is None


@pytest.mark.parametrize("clock_rows", [slice(2, 10), slice(56, 64), slice(110, 118)])
def test_frozen_image_under_clock_is_reported_within_3_s(clock_rows):
    rng, driver, frozen_frame = np.random.default_rng(0), PipelineDriver(), make_room_frame()
    for _ in range(29):
        frame = frozen_frame.copy()
        frame[clock_rows, 5:60] = rng.choice([20, 40], (8, 55))
        reading = driver.process(frame)
    assert "frozen" in reading.fault.detail


@pytest.mark.parametrize("contrast", [1, 0.2])
def test_low_contrast_room_is_ok_and_has_signature(contrast):
    driver = PipelineDriver()
    for _ in range(30):
        reading = driver.process(21 + (make_room_frame(noise_c=0.08 / contrast) - 21) * contrast)
        assert reading.fault is None and reading.scan.scene.signature


@pytest.mark.parametrize("name", ["mug_lepton.png", "bird_flir.jpg"])
def test_real_scene_is_not_covered(shared_data, name):
    rng, driver = np.random.default_rng(0), PipelineDriver(rate_hz=4)
    celsius = PipelineDriver().process(next(read_radiometric_frames(shared_data / "thermal" / name))).celsius
    for _ in range(12):
        assert driver.process(celsius + 0.05 * rng.standard_normal(celsius.shape, np.float32)).fault is None
