"""Decides whether an incident's position or temperature has changed enough to be published again."""

import math

from fire_perception.fusion.localization.triangulation import PositionEstimate
from fire_perception.fusion.state import IncidentState, Level

_MIN_INTERVAL_S = 2.0
_MIN_POSITION_GAIN_M = 0.5
_MAX_ERROR_RATIO = 0.5
_MIN_RISE_C, _MIN_RISE_RATIO = 50.0, 1.25


def is_refined(
    published: IncidentState, position: PositionEstimate | None, peak_c: float | None, time_s: float
) -> bool:
    """Return whether `position` is the first one, or it or `peak_c` materially differs from `published`."""
    if position and published.position is None:
        return True
    if published.level.rank < Level.WARNING.rank or time_s - published.time_s < _MIN_INTERVAL_S:
        return False
    if (
        peak_c
        and published.peak_c
        and peak_c >= max(published.peak_c + _MIN_RISE_C, _MIN_RISE_RATIO * published.peak_c)
    ):
        return True
    if not (position and (previous := PositionEstimate.from_state(published))):
        return False
    is_more_precise = position.error_m <= min(
        _MAX_ERROR_RATIO * previous.error_m, previous.error_m - _MIN_POSITION_GAIN_M
    )
    return is_more_precise or math.dist(position.point, previous.point) > max(position.error_m, _MIN_POSITION_GAIN_M)
