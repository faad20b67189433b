"""Scenario definitions: the objects, the robot's path, sensor failures and the ground truth."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from fire_common.detections import CAMERA, THERMAL
from fire_common.errors import FireError
from fire_common.settings import format_suggestion
from fire_simulation.burning import Embers, Flame, Smoke
from fire_simulation.props import FORKLIFT, PALLETS, PERSON, STOVE, GlassWindow, Lamp, Prop, Television
from fire_simulation.sprites import Point, SceneObject

IGNITION_S = 2.0

TimeInterval = tuple[float, float]
PlanarPose = tuple[float, float, float]  # x, y, yaw


def _get_parked_pose(time_s: float) -> PlanarPose:
    return -4.5, 0.0, 0.0


@dataclass(frozen=True)
class EnrolledSource:
    """A heat source that an operator declared harmless, as a sphere in the map."""

    name: str
    position: Point
    radius_m: float
    max_c: float


@dataclass(frozen=True)
class Scenario:
    """One simulated recording and its ground truth. `path` maps a time in seconds to the robot's pose."""

    summary: str
    level: str  # the highest expected incident level, or "none"
    objects: tuple[SceneObject, ...]  # drawn in this order
    duration_s: float = 12.0
    fire_position: Point | None = None
    fire_start_s: float = IGNITION_S
    rates_hz: Mapping[str, float] = field(default_factory=lambda: {CAMERA: 10.0, THERMAL: 9.0})
    path: Callable[[float], PlanarPose] = _get_parked_pose
    dropouts: Mapping[str, TimeInterval] = field(default_factory=dict)
    shutter_freeze: TimeInterval = (0.0, 0.0)
    enrolled_sources: tuple[EnrolledSource, ...] = ()
    seed: int = 0

    @property
    def is_moving(self) -> bool:
        """Whether the robot moves during the scenario."""
        return self.path is not _get_parked_pose


def get_scenario(name: str, seed: int = 0) -> Scenario:
    """Return the scenario called `name` for `seed`. Raise FireError if there is none."""
    scenarios = get_scenarios(seed)
    if name not in scenarios:
        raise FireError(f"there is no scenario '{name}'. {format_suggestion(name, scenarios)}")
    return scenarios[name]


def get_scenarios(seed: int = 0) -> dict[str, Scenario]:
    """Return all scenarios by name. `seed` varies the hall, the turbulence and the sensor noise."""
    scenarios = _build_fire_scenarios(seed) | _build_false_alarm_scenarios(seed) | _build_stove_scenarios(seed)
    return {name: replace(scenario, seed=seed) for name, scenario in scenarios.items()}


def _build_fire_scenarios(seed: int) -> dict[str, Scenario]:
    fire_position = (0.0, 0.0, 0.22)
    pallets, flame = Prop((0, 0, 0), PALLETS), Flame(fire_position, IGNITION_S, seed=seed)
    growing_flame = replace(flame, height_m=1.6, growth_s=10)
    plume, low_smoke = Smoke((0, 0, 0.55), IGNITION_S + 1, seed=seed), Smoke((0, 0, 0.15), IGNITION_S, seed=seed)
    color_only_rates_hz = {CAMERA: 10.0}

    def build_scenario(summary: str, *objects: SceneObject) -> Scenario:
        return Scenario(summary, "alarm", (pallets, *objects), fire_position=fire_position)

    return {
        "growing_fire": replace(
            build_scenario("Pallets catch fire; it grows and smokes.", plume, growing_flame), duration_s=24
        ),
        "flame_only": replace(
            build_scenario("A clean flame, with no thermal camera.", flame), rates_hz=color_only_rates_hz
        ),
        "smoke_only": replace(
            build_scenario("Smoke and no flame, with no thermal camera.", low_smoke), rates_hz=color_only_rates_hz
        ),
        "smoulder": build_scenario(
            "Pallets smoke and warm up, with no flame.", low_smoke, Embers(fire_position, IGNITION_S)
        ),
        "behind_glass": replace(
            build_scenario("A steady, clean flame behind glass, which hides its heat.", flame, GlassWindow((-1, 0, 0))),
            duration_s=22,
        ),
        "steady_fire": replace(
            build_scenario("A flame that stays the same for an hour.", flame),
            duration_s=3610,
            rates_hz={CAMERA: 1.0, THERMAL: 1.0},
        ),
        "shutter_freeze": replace(
            build_scenario("The thermal image freezes for 3 s during a fire.", flame), shutter_freeze=(5, 8)
        ),
        "thermal_dropout": replace(
            build_scenario("The thermal camera stops publishing just before a fire.", flame),
            dropouts={THERMAL: (1.5, 9)},
        ),
        "camera_dropout": replace(
            build_scenario("The colour camera stops publishing just before a fire.", flame), dropouts={CAMERA: (1.5, 9)}
        ),
        "moving_robot": replace(
            build_scenario("A robot drives past a fire, weaving as it goes.", flame), path=_compute_drive_past_pose
        ),
    }


def _build_false_alarm_scenarios(seed: int) -> dict[str, Scenario]:
    television = Television((-1.3, 0, 0), IGNITION_S, IGNITION_S + 10, seed)
    return {
        "lamp": Scenario("A warm lamp with a 95 °C bulb.", "warning", (Lamp((-0.5, 0.4, 0)),)),
        "person": Scenario("A person in a red jacket walks by.", "none", (Prop((-0.5, 3.5, 0), PERSON, -0.6),)),
        "passing_exhaust": Scenario(
            "A forklift with a 220 °C exhaust drives by.", "warning", (Prop((1, 7, 0), FORKLIFT, -1.4),)
        ),
        "tv_fire": Scenario("A television shows ten seconds of fire.", "warning", (television,), 16),
    }


def _build_stove_scenarios(seed: int) -> dict[str, Scenario]:
    stove, enrolled_stove = Prop((0, 0, 0), STOVE), EnrolledSource("stove", (0, 0, 0.65), 0.7, 230)
    stationary = Scenario("An enrolled stove at 210 °C.", "watch", (stove,), enrolled_sources=(enrolled_stove,))
    patrol = replace(
        stationary,
        summary="A patrol passes the enrolled stove on three sides.",
        path=_compute_patrol_pose,
        duration_s=18,
    )
    stove_top_position, adjacent_position = (0.0, 0.0, 0.75), (0.0, -1.0, 0.22)
    stove_fire = Smoke((0, 0, 1.0), 5, seed=seed), Flame(stove_top_position, 4, 1.4, 6, seed=seed)
    adjacent_fire = Prop((0, -1, 0), PALLETS), Flame(adjacent_position, 13, 1.0, seed=seed)
    return {
        "stove": stationary,
        "stove_catches_fire": replace(
            stationary,
            summary="The enrolled stove catches fire.",
            level="alarm",
            objects=(stove, *stove_fire),
            fire_position=stove_top_position,
            fire_start_s=4,
        ),
        "patrol": patrol,
        "patrol_fire": replace(
            patrol,
            summary="The same patrol; on its last pass, a fire starts 1 m beside the stove.",
            level="alarm",
            objects=(stove, *adjacent_fire),
            fire_position=adjacent_position,
            fire_start_s=13,
        ),
    }


def _compute_drive_past_pose(time_s: float) -> PlanarPose:
    x, y = -5.2 + 0.12 * time_s, -2.4 + 0.4 * time_s
    return x, y, math.atan2(-y, -x) + 0.25 * math.sin(0.9 * time_s)


def _compute_patrol_pose(time_s: float) -> PlanarPose:
    """Return the pose at `time_s` on a semicircle around the origin, which the camera sweeps across every 6 s."""
    angle = math.pi * (time_s / 18 + 0.15)
    return 4 * math.cos(angle), 4 * math.sin(angle), angle + math.pi + 0.85 * math.cos(math.pi * time_s / 6)
