"""Profiles, telemetry, saturation, and frames that hold no temperatures."""

from typing import get_args

import cv2
import numpy as np
import pytest

from fire_common.errors import FireError
from fire_thermal.radiometry.profiles import PROFILES
from fire_thermal.settings import HotspotSettings, ProfileName
from support.thermal_scenes import STOVE, PipelineDriver, make_room_frame, to_counts

HOT_PATCH = (70, 50, 90, 70), 120


def make_lepton_frame(celsius, *, tlinear=1, high_resolution=1, low_gain=0, shutter=3, header=False):
    words = np.zeros(320, np.uint16)
    words[[0, 3, 30, 165, 208, 209]] = 14, shutter << 4, 58744, low_gain, tlinear, high_resolution
    return np.vstack(
        [to_counts(celsius, 0.01 if high_resolution else 0.1), words.reshape(2, 160)][:: -1 if header else 1]
    )


def make_p2_frame(celsius):
    temperatures = to_counts(celsius, 1 / 64).astype("<u2").view(np.uint8).reshape(192, 256, 2)
    return np.vstack([np.full_like(temperatures, 200), temperatures])


def make_clipped_frame(*patches, ceiling_c):
    return np.minimum(cv2.GaussianBlur(make_room_frame(*patches), (3, 3), 0), ceiling_c)


SENSORS = [
    ("auto", make_room_frame(HOT_PATCH)),
    ("auto", make_room_frame(HOT_PATCH).astype(np.float64)),
    ("auto", to_counts(make_room_frame(HOT_PATCH))),
    ("auto", make_p2_frame(make_room_frame(HOT_PATCH, size=(256, 192)))),
    ("auto", make_lepton_frame(make_room_frame(HOT_PATCH), high_resolution=0, low_gain=1)),
    ("celsius", make_room_frame(HOT_PATCH)),
    ("kelvin", make_room_frame(HOT_PATCH) + 273.15),
    ("fahrenheit", make_room_frame(HOT_PATCH) * 1.8 + 32),
    ("lepton", to_counts(make_room_frame(HOT_PATCH))),
    ("lepton", make_room_frame(HOT_PATCH)),  # converted by another driver
    ("lepton_low_gain", to_counts(make_room_frame(HOT_PATCH), 0.1)),
    ("boson", to_counts(make_room_frame(HOT_PATCH, size=(320, 256)))),
    ("boson_low_gain", to_counts(make_room_frame(HOT_PATCH, size=(640, 512)), 0.02)),
    ("p2pro", make_p2_frame(make_room_frame(HOT_PATCH, size=(256, 192)))),
    ("tc001", to_counts(make_room_frame(HOT_PATCH, size=(256, 192)), 1 / 64)),
    ("optris", to_counts(make_room_frame(HOT_PATCH), 0.1, -100)),
    ("mlx90640", make_room_frame(HOT_PATCH)),
]


@pytest.mark.parametrize(("profile", "frame"), SENSORS, ids=[name for name, _ in SENSORS])
def test_all_sensors_yield_same_temperatures(profile, frame):
    reading = PipelineDriver(profile=profile).process(frame)
    (hotspot,) = reading.scan.hotspots
    assert (hotspot.box, hotspot.area_px, hotspot.saturated, reading.fault) == ((70, 50, 90, 70), 400, False, None)
    assert hotspot.mean_c == pytest.approx(120, abs=0.1)


def test_every_profile_is_selectable():
    assert set(get_args(ProfileName)) == {*PROFILES, "auto", "custom"}


def test_custom_scale_is_applied_once():
    custom = {"profile": "custom", "scale_c_per_count": 0.05, "offset_c": 0}
    for frame in (to_counts(make_room_frame(HOT_PATCH), 0.05, 0), make_room_frame(HOT_PATCH)):
        assert PipelineDriver(**custom).detect_hotspots(frame)[0].mean_c == pytest.approx(120, abs=0.1)
    with pytest.raises(FireError, match="require profile='custom'"):
        HotspotSettings.from_values({"scale_c_per_count": 0.05})


@pytest.mark.parametrize("header", [False, True])
def test_telemetry_rows_are_not_hotspots(header):
    """A telemetry word of 58744 would be 314 °C if it were read as a pixel."""
    for frame in (
        make_lepton_frame(make_room_frame(), header=header),
        np.insert(to_counts(make_room_frame()), [0 if header else 120] * 2, 58744, axis=0),
    ):
        reading = PipelineDriver().process(frame)
        assert (reading.celsius.shape, reading.scan.hotspots) == ((120, 160), ())
    boson = np.insert(to_counts(make_room_frame(size=(640, 512))), [0 if header else 512] * 2, 58744, axis=0)
    assert PipelineDriver(profile="boson").process(boson).celsius.max() < 25


def test_telemetry_gain_change_updates_profile():
    driver = PipelineDriver(profile="lepton")
    assert driver.detect_hotspots(make_lepton_frame(make_room_frame((STOVE[0], 141))))[0].saturated
    assert driver.pipeline.profile_description == "lepton, 0.01 °C a count, tops out at 140 °C"
    (hotspot,) = driver.detect_hotspots(make_lepton_frame(make_room_frame(STOVE), high_resolution=0, low_gain=1))
    assert (round(hotspot.mean_c), hotspot.saturated) == (200, False)
    assert driver.pipeline.profile_description == "lepton_low_gain, 0.1 °C a count, tops out at 400 °C"


def test_closed_shutter_keeps_previous_hotspots():
    driver = PipelineDriver()
    previous_hotspots = driver.detect_hotspots(make_lepton_frame(make_room_frame(HOT_PATCH)))
    for _ in range(25):
        reading = driver.process(make_lepton_frame(make_room_frame(), shutter=2))
        assert reading.scan.hotspots == previous_hotspots
    assert (
        "longer than a shutter"
        in driver.process(make_lepton_frame(make_room_frame(), shutter=2), after_s=1).fault.detail
    )


@pytest.mark.parametrize(
    ("settings", "frame"),
    [
        ({"profile": "lepton"}, to_counts(make_room_frame(((70, 50, 72, 51), 140), noise_c=0))),
        (
            {"profile": "lepton", "threshold_c": 200, "floor_c": 200},
            to_counts(make_clipped_frame(STOVE, ceiling_c=140)),
        ),
        ({}, to_counts(make_clipped_frame(STOVE, ceiling_c=140))),
        ({}, to_counts(make_room_frame((STOVE[0], 900)))),
        ({}, make_clipped_frame(STOVE, ceiling_c=163.7)),
        ({}, np.pad(np.full((8, 8), 140, np.float32), 30, constant_values=20)),
        ({}, make_room_frame((STOVE[0], np.inf))),
    ],
)
def test_clipped_hotspot_is_saturated(settings, frame):
    (hotspot,) = PipelineDriver(**settings).detect_hotspots(frame)
    assert hotspot.saturated and np.isfinite([hotspot.peak_c, hotspot.mean_c]).all()


def test_uniform_hot_plate_is_not_saturated():
    driver = PipelineDriver(profile="optris")
    assert not any(driver.detect_hotspots(to_counts(make_room_frame(STOVE), 0.1, -100))[0].saturated for _ in range(50))


def make_depth_image_m(holes):
    depth = np.tile(np.linspace(1, 6, 160, dtype=np.float32), (120, 1))
    if holes is not None:
        depth += make_room_frame() / 10
        depth[:, :10] = holes
    return depth


GRAY_IMAGE = cv2.normalize(make_room_frame(), None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
REJECTED_FRAMES = [
    ("auto", GRAY_IMAGE, "8-bit"),
    ("lepton", cv2.applyColorMap(GRAY_IMAGE, cv2.COLORMAP_JET), "palette"),
    ("p2pro", np.zeros((192, 256, 2), np.uint8), "8-bit"),
    ("auto", GRAY_IMAGE.astype(np.float32), "8-bit"),
    ("auto", GRAY_IMAGE / np.float32(255), "0 to 1"),
    ("auto", GRAY_IMAGE.astype(np.uint16) * 257, "implausible"),
    ("auto", to_counts(make_room_frame()) - 21500, "non-radiometric"),  # a Lepton's 14 bits
    ("auto", to_counts(make_room_frame()) - 7000, "non-radiometric"),  # a Boson's counts
    ("boson", to_counts(make_room_frame()) - 9000, "non-radiometric"),
    ("auto", make_lepton_frame(make_room_frame(), tlinear=0), "TLinear"),
    ("auto", to_counts(make_room_frame(), 0.1, -100), "matching profiles: optris"),
    ("celsius", to_counts(make_room_frame()), "takes floats"),
    ("auto", (make_depth_image_m(0) * 1000).astype(np.uint16), "depth"),
    ("auto", make_depth_image_m(0) * 1000, "depth in millimeters"),
    ("auto", make_depth_image_m(None) * 250, "depth in millimeters"),
    ("auto", make_depth_image_m(0), "depth in meters"),
    ("auto", make_depth_image_m(np.nan), "depth in meters"),
    ("auto", make_depth_image_m(np.inf), "depth in meters"),
    ("auto", make_depth_image_m(None), "depth in meters"),
    ("auto", np.zeros((120, 160), np.uint16), "implausible"),
    ("auto", np.full((120, 160), np.nan, np.float32), "NaN"),
    ("auto", np.broadcast_to(np.float32(20), (3000, 3000)), "limit"),
]


@pytest.mark.parametrize(
    ("profile", "frame", "expected_message"),
    REJECTED_FRAMES,
    ids=[f"{profile}-{expected_message}" for profile, _, expected_message in REJECTED_FRAMES],
)
def test_non_thermal_frame_is_rejected_with_cause(profile, frame, expected_message):
    with pytest.raises(FireError, match=expected_message):
        PipelineDriver(profile=profile).process(frame)


@pytest.mark.parametrize(
    "frame",
    [
        make_room_frame() - 17,
        make_room_frame() - 45,
        make_room_frame(((0, 0, 160, 90), -70)),
        make_room_frame()[:1, :1],
    ],
)
def test_cold_scene_is_accepted(frame):
    reading = PipelineDriver().process(frame)
    assert np.array_equal(reading.celsius, frame) and not reading.scan.hotspots


def test_full_view_fire_is_not_read_as_kelvin():
    fire_frame = (make_room_frame() - 21) * 20 + 300
    driver = PipelineDriver()
    driver.process(make_room_frame())
    assert driver.detect_hotspots(fire_frame)[0].area_px == fire_frame.size
    assert PipelineDriver(profile="celsius").detect_hotspots(fire_frame)[0].area_px == fire_frame.size


def test_full_view_fire_in_first_frame_is_not_read_as_kelvin():
    fire_frame = (make_room_frame() - 21) * 20 + 300
    hotspots = PipelineDriver().detect_hotspots(fire_frame)
    assert [(hotspot.area_px, hotspot.peak_c) for hotspot in hotspots] == [(fire_frame.size, fire_frame.max())]


def test_nan_pixels_are_fault_and_hide_no_hotspot():
    reading = PipelineDriver().process(make_room_frame(((0, 0, 70, 120), np.nan), STOVE, ((75, 55, 76, 56), np.nan)))
    assert [(hotspot.box, round(hotspot.mean_c)) for hotspot in reading.scan.hotspots] == [(STOVE[0], 200)]
    assert reading.fault.state == "degraded" and "NaN" in reading.fault.detail
    assert np.isfinite(reading.scan.scene.shift).all()


@pytest.mark.parametrize("rise_c", [55.1, 55.2, 55.3, 55.4])
def test_infinite_region_is_hotspot_at_any_threshold(rise_c):
    """Its peak is reported as the threshold, so rounding to float32 must not put it below the threshold."""
    frame = np.pad(np.full((8, 8), np.inf, np.float32), 30, constant_values=20)
    (hotspot,) = PipelineDriver(rise_c=rise_c).detect_hotspots(frame)
    assert hotspot.saturated and hotspot.area_px == 64
