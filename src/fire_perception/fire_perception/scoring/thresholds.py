"""Pass/fail thresholds on a run's metrics, for use in CI."""

import math
from dataclasses import dataclass
from typing import Any

from fire_common.errors import FireError
from fire_perception.scoring.summary import RunSummary


@dataclass(frozen=True)
class MetricThresholds:
    """The maximum allowed value of each metric. None disables a threshold."""

    missed: int | None = None
    false_alarms: int | None = None
    false_alarms_per_hour: float | None = None
    time_to_alarm_s: float | None = None
    incidents_per_fire: float | None = None
    blind_s: float | None = None

    def find_violations(self, summary: RunSummary) -> list[str]:
        """Return a message for each threshold that `summary` exceeds and, if any is set, for each of its defects."""
        limits = {name: limit for name, limit in vars(self).items() if limit is not None}
        if not limits:
            return []
        violations = summary.list_defects(is_blind_time_allowed=self.blind_s is not None)
        values: dict[str, Any] = {"blind_s": summary.blind_s}
        if limits.keys() - values.keys():
            if unscored_sources := [
                input_summary.source
                for input_summary in summary.inputs
                if not input_summary.marks and not input_summary.error
            ]:
                raise FireError(f"a --max-* threshold needs --truth: {unscored_sources[0]} has no ground truth")
            if summary.scores is None:
                return violations
            values |= vars(summary.scores) | {"time_to_alarm_s": summary.scores.worst_time_to_alarm_s}
            if summary.scores.missed:  # a missed fire has an infinite time to alarm
                values["time_to_alarm_s"] = math.inf
            if "false_alarms_per_hour" in limits and not summary.scores.fire_free_hours:
                violations.append("--max-false-alarms-per-hour cannot be checked: the run has no fire-free time")
        return violations + [
            f"--max-{name.replace('_', '-')} is {limit:g}, but the run has {values[name]:.4g}"
            for name, limit in limits.items()
            if not (values[name] or 0) <= limit
        ]
