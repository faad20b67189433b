"""Declared units, changes of gain, and frames that fit several scales."""

import numpy as np
import pytest

from fire_common.errors import FireError
from fire_thermal.io.sources import open_thermal_source
from fire_thermal.radiometry.declaration import CelsiusDeclaration, declare_celsius, read_declaration
from fire_thermal.radiometry.scale_warning import ScaleWarning
from fire_thermal.settings import ThermalDriverSettings
from support.thermal_scenes import STOVE, PipelineDriver, make_room_frame, to_counts

GAIN_SCALES = {"lepton": (0.01, 0.1), "boson": (0.01, 0.02)}


def read_through_driver(tmp_path, frames, **settings):
    """Return the frames that the driver publishes for `frames`, copied as by a topic."""
    np.save(tmp_path / "frames.npy", frames)
    driver_settings = ThermalDriverSettings(source=str(tmp_path / "frames.npy"), file_rate_hz=200, **settings)
    source, _ = open_thermal_source(driver_settings, pytest.fail)
    return [np.frombuffer(frame.tobytes(), np.float32).reshape(frame.shape) for frame, _ in source.open()]


def assert_correct_or_reported(driver, samples, true_celsius):
    """Assert that `samples` is rejected, has a fault, or does not read colder than `true_celsius`."""
    try:
        reading = driver.process(samples)
    except FireError:
        return
    assert reading.fault or (reading.celsius > true_celsius - 0.2).all()


@pytest.mark.parametrize("value", [20.5, -30, 900, np.nan, np.inf, -np.inf])
def test_declaration_preserves_temperatures(value):
    image = declare_celsius(np.full((8, 8), value), 140, ScaleWarning.TOO_COLD)
    assert read_declaration(image) == CelsiusDeclaration(140, ScaleWarning.TOO_COLD)
    np.testing.assert_allclose(image, {np.inf: 10000, -np.inf: np.nan}.get(value, value), atol=0.001)
    assert read_declaration(make_room_frame()) is None


@pytest.mark.parametrize(
    ("settings", "encode"),
    [
        ({"profile": "fahrenheit"}, lambda celsius: celsius * 1.8 + 32),
        ({"profile": "kelvin"}, lambda celsius: celsius + 273.15),
        ({"profile": "celsius"}, lambda celsius: celsius),
        ({"profile": "lepton_low_gain"}, lambda celsius: to_counts(celsius, 0.1)),
        ({"profile": "custom", "scale_c_per_count": 0.05, "offset_c": 0}, lambda celsius: to_counts(celsius, 0.05, 0)),
    ],
)
@pytest.mark.parametrize("scene", [make_room_frame((STOVE[0], 251)), make_room_frame() + 280], ids=["spot", "full"])
def test_driver_output_is_converted_once(tmp_path, settings, encode, scene):
    (published,) = read_through_driver(tmp_path, encode(scene), **settings)
    for detector_settings in (settings, {}):
        reading = PipelineDriver(**detector_settings).process(published)
        np.testing.assert_allclose(reading.celsius, scene, atol=0.06)
        assert len(reading.scan.hotspots) == 1 and reading.fault is None


def test_driver_passes_ceiling_and_warning_to_detector(tmp_path):
    (published,) = read_through_driver(tmp_path, to_counts(make_room_frame((STOVE[0], 141))), profile="lepton")
    assert PipelineDriver(threshold_c=200, floor_c=200).detect_hotspots(published)[0].saturated
    (published,) = read_through_driver(tmp_path, make_room_frame() + 280)
    assert "kelvin" in PipelineDriver().process(published).fault.detail


@pytest.mark.parametrize("profile", ["auto", "lepton", "boson"])
def test_floats_that_fit_kelvin_are_fire_with_fault(profile):
    driver = PipelineDriver(profile=profile)
    reading = driver.process(make_room_frame() + 279)
    assert reading.scan.hotspots[0].mean_c == pytest.approx(300, abs=2) and "kelvin" in reading.fault.detail
    driver.process(make_room_frame())
    assert driver.process(make_room_frame() + 279).fault is None


@pytest.mark.parametrize(("profile", "scale"), [("auto", None), ("auto", 0.01), ("lepton_low_gain", 0.1)])
def test_fire_in_hot_layer_is_detected(profile, scale):
    scene = make_room_frame((STOVE[0], 240)) + 130
    (hotspot,) = PipelineDriver(profile=profile).detect_hotspots(to_counts(scene, scale) if scale else scene)
    assert hotspot.peak_c == pytest.approx(370, abs=1)


@pytest.mark.parametrize("size", [(256, 192), (160, 120)])
def test_undeclared_p2_counts_never_read_cold_without_fault(size):
    driver = PipelineDriver()
    for fraction in (0, 0.1, 0.6, 1):
        scene = make_room_frame(((0, 0, round(size[0] * fraction), size[1]), 150), size=size)
        assert_correct_or_reported(driver, to_counts(scene, 1 / 64), scene)
        if fraction < 1 or size == (256, 192):
            assert_correct_or_reported(PipelineDriver(), to_counts(scene, 1 / 64), scene)


@pytest.mark.parametrize("camera", GAIN_SCALES)
@pytest.mark.parametrize("profile_pattern", ["{}", "{}_low_gain", "auto"])
@pytest.mark.parametrize("seed", range(4))
def test_gain_changes_are_followed(camera, profile_pattern, seed):
    rng, driver = np.random.default_rng(seed), PipelineDriver(profile=profile_pattern.format(camera))
    gain_index, ambient_offset_c = int("low_gain" in profile_pattern), rng.uniform(-35, 25)
    for _ in range(8):
        scene = make_room_frame(((0, 0, rng.integers(4, 60), 100), rng.uniform(140, 300)), seed=seed) + ambient_offset_c
        reading = driver.process(to_counts(scene, GAIN_SCALES[camera][gain_index]))
        np.testing.assert_allclose(reading.celsius, scene, atol=0.06)
        assert reading.fault is None
        gain_index ^= int(rng.random() < 0.7)


@pytest.mark.parametrize("camera", GAIN_SCALES)
@pytest.mark.parametrize("seed", range(10))
def test_unrelated_scenes_at_random_gains_never_read_cold_without_fault(camera, seed):
    profile = f"{camera}_low_gain" if seed % 2 else camera
    rng, driver = np.random.default_rng(seed), PipelineDriver(profile=profile)
    for _ in range(10):
        scale = rng.choice(GAIN_SCALES[camera])
        scene = make_room_frame(((0, 0, rng.integers(0, 145), 120), rng.uniform(100, 350))) + rng.uniform(-40, 40)
        scene = np.minimum(scene, 140 if scale == 0.01 else 400)
        assert_correct_or_reported(driver, to_counts(scene, scale), scene)


def test_sudden_full_view_fire_is_not_taken_for_gain_change():
    driver = PipelineDriver(profile="boson_low_gain")
    driver.process(to_counts(make_room_frame(), 0.02))
    reading = driver.process(to_counts(make_room_frame() + 294, 0.02))
    assert reading.scan.hotspots[0].mean_c == pytest.approx(315, abs=2) and "gain" in reading.fault.detail


def test_gain_change_in_saturated_view_stays_hot():
    driver = PipelineDriver(profile="boson")
    driver.process(to_counts(make_room_frame() + 120))
    reading = driver.process(to_counts(make_room_frame() + 290, 0.02))
    assert reading.scan.hotspots[0].mean_c == pytest.approx(311, abs=2) and "gain" in reading.fault.detail


def test_startup_frame_is_no_hotspot(tmp_path):
    startup_frame, room = np.full((192, 256), 0x8000, np.uint16), make_room_frame(size=(256, 192))
    with pytest.raises(FireError, match="starting"):
        PipelineDriver(profile="p2pro").process(startup_frame)
    published = read_through_driver(tmp_path, [startup_frame, to_counts(room, 1 / 64)], profile="p2pro")
    np.testing.assert_allclose(published, [room], atol=0.02)
    reading = PipelineDriver(profile="boson").process(np.full((120, 160), 51200, np.uint16))
    assert reading.scan.hotspots and "same count" in reading.fault.detail


@pytest.mark.parametrize("profile", ["auto", "boson", "lepton"])
@pytest.mark.parametrize("fire_width", [0, 20, 60])
def test_non_radiometric_counts_are_reported(profile, fire_width):
    scene = make_room_frame(((0, 0, fire_width, 120), 110))
    assert_correct_or_reported(PipelineDriver(profile=profile), to_counts(scene) - 7400, scene)


def test_cold_sky_is_fault_only_while_it_fills_view():
    driver = PipelineDriver(profile="boson")
    readings = [
        driver.process(to_counts(make_room_frame(((0, 0, 160, sky_height), -70)))) for sky_height in (50, 110, 50)
    ]
    assert [reading.fault and reading.fault.state for reading in readings] == [None, "blind", None]
    assert not any(reading.scan.hotspots for reading in readings)
