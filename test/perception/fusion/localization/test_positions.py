import math

import numpy as np
import pytest

from fire_common.detections import FLAME, HEAT, SMOKE, Stamp
from fire_perception.benchmark.localization.passes import evaluate_pass
from fire_perception.benchmark.localization.simulator import (
    NO_NOISE,
    LocalizationSimulator,
    SimulatedFire,
    interpolate_linear,
    make_optical_pose,
    make_pose_toward,
)

FACING_FIRE, FACING_AWAY = make_optical_pose((0, 0, 0.8), 0), make_optical_pose((0, 0, 0.8), math.pi)


def make_trajectory(start, end, point=(10, 0, 0)):
    return lambda fraction: make_pose_toward(interpolate_linear((*start, 0.8), (*end, 0.8), fraction), point)


OUTBOUND_PASS, RETURN_PASS = make_trajectory((0, -4), (0, 4)), make_trajectory((0, 4), (0, -4))


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "max_error_m"),
    [
        ("robot, flame", 0.3),
        ("robot, heat", 0.3),
        ("drone, flame, looking down", 2),
        ("drone, heat, looking down", 2),
    ],
)
def test_position_error_and_ellipsoid_coverage_over_200_passes(name, max_error_m):
    errors_m, inside_ellipsoid = evaluate_pass(name, 200)
    assert np.isfinite(errors_m).all() and np.percentile(errors_m, 95) < max_error_m
    assert 0.9 <= inside_ellipsoid.mean() <= 0.99


@pytest.mark.parametrize(
    ("name", "max_error_m"),
    [
        ("robot, flame", 0.3),
        ("robot, wide lens, 30° off axis", 0.3),
        ("robot, fisheye, 60° off axis", 0.3),
        ("parked, depth", 0.5),
        ("robot, smoke", 1),
    ],
)
def test_position_error_with_each_lens_depth_and_smoke(name, max_error_m):
    errors_m, inside_ellipsoid = evaluate_pass(name, 9)
    assert np.median(errors_m) < max_error_m and inside_ellipsoid.mean() > 0.7


def test_no_baseline_gives_bearing_without_position():
    (incident,) = LocalizationSimulator([SimulatedFire((10, 2, 0))]).simulate_motion(5, FACING_FIRE).incidents
    assert incident.position is None
    assert incident.bearing == pytest.approx(np.array([10, 2, -0.8]) / math.hypot(10, 2, 0.8), abs=0.02)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", [FLAME, HEAT])
def test_fires_2_m_apart_stay_separate(kind, seed):
    simulator = (
        LocalizationSimulator([SimulatedFire((10, -1, 0)), SimulatedFire((10, 1, 0))], seed, (kind,))
        .simulate_motion(8, OUTBOUND_PASS)
        .simulate_motion(8, RETURN_PASS)
    )
    assert len(simulator.alarm_ids) == 2
    assert sorted(state.position[1] for state in simulator.incidents) == pytest.approx([-1, 1], abs=0.3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", [FLAME, HEAT])
def test_fire_passed_twice_stays_one_incident(kind, seed):
    simulator = (
        LocalizationSimulator([SimulatedFire((10, 0, 0))], seed, (kind,))
        .simulate_motion(8, OUTBOUND_PASS)
        .simulate_motion(60, FACING_AWAY)
    )
    assert simulator.status.level == "alarm"
    assert len(simulator.simulate_motion(8, make_trajectory((6, 8), (14, 8))).alarm_ids) == 1


def test_second_camera_joins_same_incident():
    simulator = (
        LocalizationSimulator([SimulatedFire((10, 0, 0))], cameras=["front", "rear"])
        .simulate_motion(8, OUTBOUND_PASS, "front")
        .simulate_motion(3, FACING_AWAY, "front")
    )
    (incident,) = simulator.simulate_motion(5, make_pose_toward((16, 5, 0.8), (10, 0, 0)), "rear").incidents
    assert incident.sensor == "rear/camera" and len(simulator.alarm_ids) == 1


def test_alarm_clears_only_with_location_in_view():
    simulator = LocalizationSimulator([SimulatedFire((10, 0, 0))]).simulate_motion(8, OUTBOUND_PASS)
    simulator.fires[0].is_burning = False
    assert (
        simulator.simulate_motion(60, FACING_AWAY)
        .simulate_motion(60, make_pose_toward((90, 0, 0.8), (10, 0, 0)))
        .status.level
        == "alarm"
    )
    assert simulator.simulate_motion(16, FACING_FIRE).status.level == "none"


@pytest.mark.parametrize(("missing", "cause"), [("poses", "no fresh transform"), ("calibration", "no calibration")])
def test_missing_pose_or_calibration_is_reported_and_does_not_delay_alarm(missing, cause):
    complete, incomplete = (
        LocalizationSimulator([SimulatedFire((10, 0, 0))]).simulate_motion(0.1, FACING_AWAY) for _ in range(2)
    )
    if missing == "poses":
        incomplete.has_poses = False
    else:
        incomplete.fusion.rig.cameras["camera"] = None
    first, second = (
        next(change.time_s for change in simulator.simulate_motion(8, OUTBOUND_PASS).changes if change.level == "alarm")
        for simulator in (complete, incomplete)
    )
    assert second == first
    assert (
        incomplete.incidents[0].position is None
        and cause in incomplete.status.detail
        and incomplete.status.state == "ok"
    )


def test_world_ignore_zone_applies_from_any_side_only_with_pose():
    simulator = (
        LocalizationSimulator([SimulatedFire((10, 0, 0))], ignore_places=["10 0 0.5 1.4"])
        .simulate_motion(8, OUTBOUND_PASS)
        .simulate_motion(8, make_trajectory((6, 8), (14, 8)))
    )
    assert simulator.status.level == "watch" and not simulator.alarm_ids
    simulator.has_poses = False
    assert simulator.simulate_motion(4, FACING_FIRE).status.level == "alarm"


def test_restored_incident_keeps_position():
    original, restarted = (
        LocalizationSimulator([SimulatedFire((10, 0, 0))]).simulate_motion(8, OUTBOUND_PASS),
        LocalizationSimulator([SimulatedFire((10, 0, 0))], 1),
    )
    restarted.time_s = 100
    restarted.fusion.restore_incidents(original.fusion.export_incidents(original.time_s), restarted.time_s)
    (incident,) = (
        restarted.simulate_motion(30, FACING_AWAY)
        .simulate_motion(2, make_pose_toward((6, 8, 0.8), (10, 0, 0)))
        .incidents
    )
    assert incident.incident in original.alarm_ids and math.dist(incident.position, (10, 0, 0)) < 0.3


def test_spurious_detection_in_line_with_occluded_fire_does_not_clear_it():
    hidden_fire, occluded_pose = SimulatedFire((10, 0, 0)), make_optical_pose((-10, 0, 0.8), 0)
    simulator = (
        LocalizationSimulator([hidden_fire], noise=NO_NOISE)
        .simulate_motion(8, make_trajectory((5, -2), (5, 2)))
        .simulate_motion(3, FACING_AWAY)
    )
    simulator.simulate_motion(0.1, occluded_pose)
    hidden_fire.is_burning = False
    assert simulator.simulate_motion(30, occluded_pose).status.level == "alarm"
    simulator.fires.append(SimulatedFire((-5, 0, 0)))
    assert len(simulator.simulate_motion(4, occluded_pose).alarm_ids) == 2


def test_pose_gap_does_not_transfer_alarm_to_another_fire():
    simulator = LocalizationSimulator(
        [SimulatedFire((10, 0, 0)), SimulatedFire((-10, 4, 0), is_burning=False)]
    ).simulate_motion(8, OUTBOUND_PASS)
    simulator.simulate_motion(5, facing_second_fire := make_pose_toward((0, 4, 0.8), (-10, 4, 0)))
    simulator.fires[1].is_burning, simulator.has_poses = True, False
    simulator.simulate_motion(0.4, facing_second_fire).has_poses = True
    assert len(simulator.simulate_motion(4, facing_second_fire).alarm_ids) == 2


def test_bearing_does_not_absorb_later_fire_along_it():
    simulator = LocalizationSimulator(
        [SimulatedFire((3, 0, 0), 0.3, 0.5), SimulatedFire((33, 0, -8), is_burning=False)]
    ).simulate_motion(4, make_optical_pose((0, 0, 0.8), 0, 0.2))
    simulator.fires[0].is_burning, simulator.fires[1].is_burning = False, True
    assert (
        len(
            simulator.simulate_motion(3, FACING_AWAY)
            .simulate_motion(8, lambda fraction: make_optical_pose((23, 8 * fraction - 4, -7), 0))
            .alarm_ids
        )
        == 2
    )


@pytest.mark.parametrize("kind", [FLAME, HEAT])
def test_moving_robot_alarms_at_1_hz(kind):
    simulator = LocalizationSimulator([SimulatedFire((8, 0, 0), 0.15, 0.4)], kinds=(kind,), noise=NO_NOISE)
    assert (
        len(
            simulator.simulate_motion(
                7, lambda fraction: make_optical_pose((0, 7 * fraction - 4, 0.8), 0), rate_hz=1
            ).alarm_ids
        )
        == 1
    )


def test_unstamped_transform_gives_no_view():
    rig = LocalizationSimulator([]).fusion.rig
    rig.transforms.add("map", "mount", 0, (0, 0, 0, 0, 0, 0, 1))
    assert rig.get_view("camera", Stamp("camera", 0)) is None


def test_restored_position_is_reported_as_unverified_and_discarded_in_another_map():
    original = LocalizationSimulator([SimulatedFire((10, 0, 0))]).simulate_motion(8, OUTBOUND_PASS)
    saved = original.fusion.export_incidents(original.time_s)
    restarted = LocalizationSimulator([SimulatedFire((10, 0, 0))])
    restarted.fusion.restore_incidents(saved, original.time_s)
    restarted.time_s = 100
    assert "from before the restart" in restarted.status.detail
    assert "from before the restart" not in restarted.simulate_motion(2, FACING_FIRE).status.detail
    (restored,) = LocalizationSimulator([], world_frame="odom").fusion.restore_incidents(saved, 100)
    assert (restored.level, restored.position, restored.bearing) == ("alarm", None, None)


@pytest.mark.parametrize("kinds", [(FLAME,), (FLAME, HEAT), (FLAME, SMOKE, HEAT)])
@pytest.mark.parametrize("parked_at", [(-4.5, 0), (-4, 2), (-3, -3.3)])
def test_second_fire_beside_located_fire_keeps_its_id(parked_at, kinds):
    simulator = LocalizationSimulator([SimulatedFire((0, 0, 0))], kinds=kinds)
    simulator.simulate_motion(5, make_trajectory((-4.5, 4), parked_at, (0, -0.8, 0)))
    simulator.fires.append(SimulatedFire((0, -1.6, 0)))
    parked_pose = make_pose_toward((*parked_at, 0.8), (0, -0.8, 0))
    simulator.simulate_motion(4, parked_pose).fusion.acknowledge_incidents("all", simulator.time_s)
    simulator.simulate_motion(20, parked_pose)
    assert len(simulator.alarm_ids) == 2
    assert [state.acknowledged for state in simulator.incidents] == [True, True]


@pytest.mark.parametrize("rate_deg_per_s", [45, 70])
def test_passes_of_a_turning_camera_add_up_to_one_alarm(rate_deg_per_s):
    simulator = LocalizationSimulator([SimulatedFire((-10, 0, 0))])
    simulator.simulate_motion(
        30, lambda fraction: make_optical_pose((0, 0, 0.8), math.radians(30 * rate_deg_per_s * fraction))
    )
    assert len(simulator.alarm_ids) == 1
