"""The seeded passes that docs/positions.md reports. Each returns its simulator, whose first fire is the truth."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fire_common.detections import FLAME, HEAT, SMOKE
from fire_perception.benchmark.localization.simulator import (
    BARREL,
    BOSON,
    CHI_SQUARED_95,
    FISHEYE,
    PINHOLE,
    LocalizationSimulator,
    MeasurementNoise,
    SimulatedFire,
    compute_squared_mahalanobis,
    interpolate_linear,
    make_floor_depth_renderer,
    make_optical_pose,
    make_pose_toward,
)
from fire_perception.config import loader

_DRONE_SETTINGS = loader.load_configuration(preset="drone").get_values("fusion")


def simulate_drive_past(seed: int, yaw_offset: float = 0.0, roll: float = 0.0, **options: Any) -> LocalizationSimulator:
    """Simulate a robot that weaves along 8 m in 8 s, 10 m from a flame 1 m tall."""
    fire = SimulatedFire((10, 0, 0))

    def get_pose(fraction: float) -> np.ndarray:
        position = interpolate_linear((0, -4, 0.8), (0, 4, 0.8), fraction)
        return make_pose_toward(position, fire.base, yaw_offset + 0.15 * math.sin(9 * fraction), roll)

    return LocalizationSimulator([fire], seed, **options).simulate_motion(8, get_pose)


def simulate_flyover(
    seed: int, pitch_down: float = math.pi / 2, duration_s: float = 6, **options: Any
) -> LocalizationSimulator:
    """Simulate a drone at 8 m/s, 60 m above a fire 3 m wide and tall, on ground 0.5 m (one sigma) off the plane."""
    fire = SimulatedFire((0, 8, np.random.default_rng(seed + 1).normal(0, 0.5)), 1.5, 3.0)
    simulator = LocalizationSimulator(
        [fire],
        seed,
        thermal=BOSON,
        noise=replace(MeasurementNoise(), bias_m=0.3, jitter_m=0.05),
        **_DRONE_SETTINGS | options,
    )
    center_x = -60 / math.tan(pitch_down)
    endpoints = (center_x - 4 * duration_s, 0, 60), (center_x + 4 * duration_s, 0, 60)
    return simulator.simulate_motion(
        duration_s, lambda fraction: make_optical_pose(interpolate_linear(*endpoints, fraction), 0, pitch_down)
    )


def simulate_parked_with_depth(seed: int) -> LocalizationSimulator:
    """Simulate a robot with a depth camera, parked 4 m from the flame."""
    simulator = LocalizationSimulator([SimulatedFire((4, 0.5, 0))], seed)
    simulator.render_depth = make_floor_depth_renderer(PINHOLE, seed)
    return simulator.simulate_motion(3, make_optical_pose((0, 0, 1.1), 0, 0.1))


PASSES: dict[str, Callable[[int], LocalizationSimulator]] = {
    "robot, flame": simulate_drive_past,
    "robot, heat": partial(simulate_drive_past, kinds=(HEAT,)),
    "robot, flame and heat": partial(simulate_drive_past, kinds=(FLAME, HEAT)),
    "robot, wide lens, 30° off axis": partial(simulate_drive_past, lens=BARREL, yaw_offset=0.52),
    "robot, fisheye, 60° off axis": partial(simulate_drive_past, lens=FISHEYE, yaw_offset=1.05),
    "robot, smoke": partial(simulate_drive_past, kinds=(SMOKE,)),
    "parked, depth": simulate_parked_with_depth,
    "drone, flame, looking down": simulate_flyover,
    "drone, heat, looking down": partial(simulate_flyover, kinds=(HEAT,)),
    "drone, flame, looking 45° down": partial(simulate_flyover, pitch_down=math.pi / 4),
    "drone, one second of flame": partial(simulate_flyover, duration_s=1),
}


def evaluate_pass(name: str, run_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each run's error in meters for the pass `name`, and whether its 95% ellipsoid contained the truth.

    A run without exactly one located incident has an infinite error.
    """
    errors_m, inside_ellipsoid = [], []
    for seed in range(run_count):
        simulator = PASSES[name](seed)
        truth, incidents = simulator.fires[0].base, simulator.incidents
        point = incidents[0].position if len(incidents) == 1 else None
        errors_m.append(math.dist(point, truth) if point else math.inf)
        inside_ellipsoid.append(
            point is not None and compute_squared_mahalanobis(incidents[0], truth) <= CHI_SQUARED_95
        )
    return np.array(errors_m), np.array(inside_ellipsoid)
