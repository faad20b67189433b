"""Sensor health states, faults and stream rate monitoring."""

import math
from dataclasses import dataclass

from fire_common.enums import StringEnum

STALE_AFTER_S = 1.2
SLOWEST_PERIOD_S = 4.0  # a longer interval between two arrivals is an outage
_STALE_AFTER_PERIODS = 2.5
_PERIOD_SMOOTHING = 0.1


class HealthState(StringEnum):
    """The state of one sensor, or of perception as a whole."""

    OK = "ok"
    DEGRADED = "degraded"
    BLIND = "blind"


@dataclass(frozen=True, slots=True)
class Fault:
    """A health state, with its cause and remedy in `detail`."""

    state: HealthState
    detail: str


@dataclass(frozen=True, slots=True)
class SensorHealth:
    """The fields of a `fire_msgs/SensorHealth`."""

    name: str
    state: HealthState
    detail: str = ""
    backend: str = ""
    frames: int = 0
    dropped: int = 0
    rate_hz: float = 0.0


def combine_faults(*faults: Fault | None) -> Fault:
    """Return one fault with the most severe state and all the details of `faults`; its state is `ok` if none is set."""
    by_severity = sorted(filter(None, faults), key=lambda fault: fault.state != HealthState.BLIND)
    state = by_severity[0].state if by_severity else HealthState.OK
    return Fault(state, "; ".join(fault.detail for fault in by_severity))


class RateMonitor:
    """Estimates the rate of a stream from its arrival times, and detects when it is stale."""

    def __init__(self) -> None:
        self.count = 0
        self.last_s = -math.inf
        self.period_s = 0.0
        self.is_too_slow = False  # the last interval exceeded SLOWEST_PERIOD_S

    def record_arrival(self, time_s: float) -> float:
        """Record an arrival at `time_s`. Return the seconds it covers: the last interval, or 0 after an outage."""
        interval_s, covered_s = time_s - self.last_s, 0.0
        self.is_too_slow = SLOWEST_PERIOD_S < interval_s < math.inf
        if interval_s <= SLOWEST_PERIOD_S:
            covered_s = STALE_AFTER_S if self.is_stale(time_s) else interval_s
            self.period_s += (interval_s - self.period_s) * (_PERIOD_SMOOTHING if self.period_s else 1.0)
        self.count += 1
        self.last_s = time_s
        return covered_s

    def is_stale(self, time_s: float) -> bool:
        """Return whether the next arrival is overdue at `time_s`."""
        return time_s - self.last_s > max(STALE_AFTER_S, _STALE_AFTER_PERIODS * self.period_s)

    def get_rate_hz(self, time_s: float) -> float:
        """Return the smoothed rate, or 0 if the stream is stale at `time_s`."""
        return 0.0 if self.is_stale(time_s) or not self.period_s else 1 / self.period_s
