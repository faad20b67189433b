"""Robot guidance: selection of the target incident, and hazard points for a costmap."""

import math
from typing import NamedTuple

import numpy as np

from fire_common.detections import SMOKE
from fire_perception.fusion.state import IncidentState, Level, Status, Vector

_POINT_SPACING_M = 0.04  # finer than the 0.05 m cells of Nav2's usual costmap
_HORIZONTAL_SIGMAS_95 = 2.45  # of a two-dimensional normal distribution
_MAX_RADIAL_STEPS = 30
_MAX_PERIMETER_POINTS = 4000
_MAX_POSITION_ERROR_M = 2.0  # an imprecise first estimate must not block a whole building


class HazardDisc(NamedTuple):
    """A horizontal area that a robot must avoid."""

    center: Vector
    radius_m: float


def select_target(status: Status, min_level: str) -> IncidentState | None:
    """Return the most urgent located incident of at least `min_level`, or None.

    Only incidents at the status's level qualify, so a warning never substitutes for an alarm without a position.
    """
    incidents = _filter_located_incidents(status, min_level)
    return next((incident for incident in incidents if incident.level == status.level), None)


def list_hazard_discs(status: Status, min_level: str, margin_m: float) -> list[HazardDisc]:
    """Return a horizontal disc, widened by `margin_m`, at each fire of at least `min_level`.

    Smoke-only incidents are excluded, because smoke does not locate the burning area.
    """
    discs = []
    for incident in _filter_located_incidents(status, min_level):
        if incident.position and incident.evidence != (SMOKE,):
            error_m = min(2 * _compute_horizontal_sigma_m(incident), _MAX_POSITION_ERROR_M)
            discs.append(HazardDisc(incident.position, incident.radius_m + error_m + margin_m))
    return discs


def compute_hazard_points(status: Status, min_level: str, margin_m: float) -> np.ndarray:
    """Return float32 x, y, z rows that cover the discs of `list_hazard_discs`."""
    discs = list_hazard_discs(status, min_level, margin_m)
    return np.vstack([np.empty((0, 3)), *(_sample_disc(disc.radius_m) + disc.center for disc in discs)]).astype("<f4")


def compute_position_error_m(incident: IncidentState) -> float:
    """Return the major semi-axis of the horizontal 95% confidence ellipse of `incident`; 0 without a position."""
    return _HORIZONTAL_SIGMAS_95 * _compute_horizontal_sigma_m(incident)


def _filter_located_incidents(status: Status, min_level: str) -> list[IncidentState]:
    min_rank = Level(min_level).rank
    return [incident for incident in status.incidents if incident.position and incident.level.rank >= min_rank]


def _compute_horizontal_sigma_m(incident: IncidentState) -> float:
    covariance = np.reshape(incident.position_covariance or [0.0] * 9, (3, 3))
    return math.sqrt(max(np.linalg.eigvalsh(covariance[:2, :2])[-1], 0.0))


def _sample_disc(radius_m: float) -> np.ndarray:
    """Return points on a disc at the origin. A large disc has a sparse interior, but its perimeter stays dense."""
    step_count = min(math.ceil(radius_m / _POINT_SPACING_M), _MAX_RADIAL_STEPS)
    axis = np.linspace(-radius_m, radius_m, 2 * step_count + 1)
    grid = (axis[:, None] + 1j * axis).ravel()
    perimeter_count = min(int(math.tau * radius_m / _POINT_SPACING_M), _MAX_PERIMETER_POINTS)
    perimeter = radius_m * np.exp(1j * np.linspace(0, math.tau, perimeter_count))
    points = np.concatenate([grid[np.abs(grid) <= radius_m], perimeter])
    return np.column_stack([points.real, points.imag, np.zeros(len(points))])
