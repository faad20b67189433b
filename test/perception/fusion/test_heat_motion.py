"""The heat rules on a moving camera, and the sun."""

import math

import numpy as np
import pytest

from fire_common import boxes
from fire_common.detections import Hotspot, Scene, Stamp, ThermalScan
from fire_common.transforms import to_pose_vector
from fire_perception.benchmark.localization.simulator import LEPTON, make_optical_pose, project_points
from fire_perception.fusion.fusion import Fusion
from support.fusion_driver import BOX, FusionDriver, make_background, make_hotspot


def simulate_sway(get_peak_c, get_side_px, *, is_shift_known=True):
    """Return the first alarm time of a hotspot in a view that sways by 8 thermal pixels."""
    driver = FusionDriver()
    for step in range(300):
        time_s, shift_px = step / 10, 32 * math.sin(step / 4)
        if is_shift_known:
            driver.set_view(make_background(0, shift_px)).image_shift = shift_px, 0.0
        box = boxes.pad_box((320 + shift_px, 240.0) * 2, 2 * get_side_px(time_s))
        driver.feed_frames(0.1, make_hotspot(get_peak_c(time_s), box), color=False, moved=is_shift_known)
    return driver.first_alarm_s


def simulate_sphere(get_pose, point, get_radius_m, get_peak_c, *, has_pose=True, duration_s=12):
    """Return the levels that a hot sphere at `point` reaches. A sphere under 4 pixels wide reads colder than it is."""
    fusion, levels = Fusion(), set()
    fusion.rig.cameras["thermal"] = LEPTON
    for step in range(1, 10 * duration_s):
        time_s = step / 10
        pose = get_pose(time_s)
        if has_pose:
            fusion.rig.transforms.add("map", "thermal", time_s, to_pose_vector(pose[:3, :3], pose[:3, 3]))
        center = tuple(project_points(np.array(point, float), pose, LEPTON)[0].tolist())
        radius_px = LEPTON.fx * get_radius_m(time_s) / math.dist(point, pose[:3, 3])
        peak_c = 20 + (get_peak_c(time_s) - 20) * min(radius_px / 2, 1) ** 2
        hotspot = Hotspot(
            0, boxes.pad_box(center * 2, radius_px), center, peak_c, peak_c, round(math.pi * radius_px**2)
        )
        scene = Scene(LEPTON.size, (0.0, 0.0) if has_pose else (time_s, 0.0), not has_pose)
        changes = fusion.on_thermal("", ThermalScan(scene, (hotspot,)), Stamp("thermal", time_s), time_s)
        levels |= {change.level for change in changes}
    return levels


@pytest.mark.parametrize("side_px", [3, 8])
def test_rising_peak_alarms_as_early_with_sway_as_without(side_px):
    def get_peak_c(time_s):
        return 90 + 3.5 * time_s

    stationary_driver = FusionDriver().feed_frames(
        30, lambda time_s: make_hotspot(get_peak_c(time_s), BOX), color=False
    )
    assert simulate_sway(get_peak_c, lambda _: side_px) == pytest.approx(stationary_driver.first_alarm_s, abs=0.5)
    assert simulate_sway(get_peak_c, lambda _: side_px, is_shift_known=False) < stationary_driver.first_alarm_s + 7


def test_growing_area_alarms_with_sway_and_steady_heat_does_not():
    assert simulate_sway(lambda _: 120, lambda time_s: 5 + 0.4 * time_s) < 16
    assert simulate_sway(lambda _: 190, lambda _: 5) is None


@pytest.mark.parametrize("has_pose", [True, False])
@pytest.mark.parametrize("radius_m", [0.07, 0.1, 0.4])
def test_approaching_steady_heat_is_no_growth(radius_m, has_pose):
    def get_pose(time_s):
        return make_optical_pose((0.8 * time_s, 0, 1), 0)

    assert simulate_sphere(get_pose, (12, 0, 1), lambda _: radius_m, lambda _: 190, has_pose=has_pose) == {"warning"}


@pytest.mark.parametrize("has_pose", [True, False])
@pytest.mark.parametrize("velocity", [(0.4, 0), (0, 0.3), (-0.4, 0)])
def test_rising_peak_alarms_while_driving(velocity, has_pose):
    def get_pose(time_s):
        return make_optical_pose((velocity[0] * time_s, velocity[1] * time_s, 1), 0)

    assert "alarm" in simulate_sphere(
        get_pose, (9, 1, 1), lambda _: 0.3, lambda time_s: 90 + 7 * time_s, has_pose=has_pose
    )


@pytest.mark.parametrize("speed", [0, 1.5])
@pytest.mark.parametrize("yaw_rate", [0, 0.03])
def test_sun_in_the_sky_is_no_alarm(speed, yaw_rate):
    def get_pose(time_s):
        return make_optical_pose((0, speed * time_s, 1), yaw_rate * time_s, -0.4)

    assert simulate_sphere(get_pose, (1e6, 0, 5e5), lambda _: 2e4, lambda _: 600) == {"warning"}


@pytest.mark.parametrize(
    "case", ["no pose", "below the horizon", "large", "flickering peak", "flickering area", "parallax", "heating"]
)
def test_overhead_heat_that_may_not_be_the_sun_alarms(case):
    height_m = -3 if case == "below the horizon" else 5

    def get_pose(time_s):
        return make_optical_pose((0, 0.3 * time_s if case == "parallax" else 0, 1), 0, -0.1 * height_m)

    def get_radius_m(time_s):
        return 0.6 if case == "large" else 0.17 + 0.025 * math.sin(9 * time_s) * (case == "flickering area")

    def get_peak_c(time_s):
        return 210 + 20 * time_s if case == "heating" else 600 + 40 * math.sin(9 * time_s) * (case == "flickering peak")

    assert "alarm" in simulate_sphere(
        get_pose, (8, 0, height_m), get_radius_m, get_peak_c, has_pose=case != "no pose", duration_s=6
    )
