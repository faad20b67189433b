"""Incident states and statuses, for tests of the code that consumes them."""

from dataclasses import replace

from fire_common.health import HealthState, SensorHealth
from fire_perception.fusion.state import IncidentState, Level, Status


def make_state(sequence=1, level="alarm", incident="a1", **fields):
    """Return change number `sequence` of `incident`, which happens at `sequence` seconds."""
    state = IncidentState(
        incident, sequence, Level(level), ("flame",), "Flame.", sequence, 0, 0, "camera", (1, 2, 3, 4)
    )
    return replace(state, **fields)


def make_status(state="ok", *incidents, faulty_sensors=()):
    """Return a status in which each of `faulty_sensors` is blind."""
    sensors = tuple(SensorHealth(name, HealthState.BLIND) for name in faulty_sensors)
    return Status(HealthState(state), incidents[0].level if incidents else Level.NONE, "", incidents, sensors)
