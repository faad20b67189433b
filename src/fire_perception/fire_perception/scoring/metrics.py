"""Scores alarms against the ground truth."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from fire_perception.fusion.state import IncidentState, Level
from fire_perception.replay.intervals import Interval, compute_covered_duration_s, intersect_intervals
from fire_perception.replay.simulated_truth import TrueFire

_MIN_REOBSERVED_S = 0.5  # for which an alarm that is already open must be observed during a fire


@dataclass(frozen=True)
class FireOutcome:
    """Whether and when one fire of the ground truth raised an alarm."""

    start_s: Annotated[float, Field(description="Start of the fire.")]
    end_s: Annotated[float, Field(description="End of the fire, or of the input.")]
    time_to_alarm_s: Annotated[float | None, Field(description="Delay from `start_s`; null if the fire was missed.")]
    incidents: Annotated[list[str], Field(description="Ids of the incidents matched to the fire.")]


@dataclass(frozen=True)
class InputEvaluation:
    """One input's alarms, compared with its ground truth."""

    fires: Annotated[list[FireOutcome], Field(description="One entry per fire of the ground truth.")]
    false_alarms: Annotated[list[IncidentState], Field(description="Each false alarm's state when it was raised.")]
    fire_free_s: Annotated[float, Field(description="Time without a fire in which a sensor was working.")]


@dataclass(frozen=True)
class Scores:
    """The metrics of all inputs that have a ground truth."""

    fires: Annotated[int, Field(description="Number of fires in the ground truth.")]
    caught: Annotated[int, Field(description="Number of fires that raised an alarm.")]
    missed: Annotated[int, Field(description="Number of fires that raised no alarm.")]
    median_time_to_alarm_s: Annotated[float | None, Field(description="Median over the caught fires; null if none.")]
    worst_time_to_alarm_s: Annotated[float | None, Field(description="Maximum over the caught fires; null if none.")]
    incidents_per_fire: Annotated[float | None, Field(description="Mean over the caught fires; null if none.")]
    false_alarms: Annotated[int, Field(description="Number of alarms raised outside every fire.")]
    fire_free_hours: Annotated[float, Field(description="Hours without a fire in which a sensor was working.")]
    false_alarms_per_hour: Annotated[float | None, Field(description="Rate; null if `fire_free_hours` is 0.")]
    false_alarms_per_hour_95: Annotated[Interval | None, Field(description="Exact Poisson 95% interval of that rate.")]


def score_alarms(
    changes: Sequence[IncidentState],
    observations: Mapping[str, Sequence[Interval]],
    fires: Sequence[TrueFire],
    duration_s: float,
    blind: Sequence[Interval],
    tolerance_s: float,
) -> InputEvaluation:
    """Match the alarms in `changes` to `fires` and return the evaluation of one input.

    An alarm is true if it is raised within `tolerance_s` of a fire's interval. One that was raised before a fire
    catches it only if `observations`, the intervals in which each alarm gained evidence, extend into that fire.
    A false alarm never catches a later fire. The `blind` intervals are excluded from the fire-free time.
    """
    fire_intervals = [
        (fire.start_s, max(duration_s, fire.start_s) if fire.end_s is None else fire.end_s) for fire in fires
    ]
    true_alarms: list[list[IncidentState]] = [[] for _ in fire_intervals]
    false_alarms = []
    for alarm in _collect_alarms(changes):
        # Each of several simultaneous fires needs a separate alarm. The order of preference: a fire during which the
        # incident was tracked, one that has no alarm yet, and one that has already started.
        candidates = [
            (alarm.first_seen_s > end_s, bool(true_alarms[index]), alarm.time_s < start_s, index)
            for index, (start_s, end_s) in enumerate(fire_intervals)
            if start_s - tolerance_s <= alarm.time_s <= end_s + tolerance_s
            and (
                alarm.time_s >= start_s
                or _find_reobservation_s(observations.get(alarm.incident, ()), start_s, end_s) is not None
            )
        ]
        if candidates:
            true_alarms[min(candidates)[-1]].append(alarm)
        else:
            false_alarms.append(alarm)
    outcomes = []
    for (start_s, end_s), alarms in zip(fire_intervals, true_alarms, strict=True):
        delay_s = round(max(alarms[0].time_s - start_s, 0), 3) if alarms else None
        outcomes.append(FireOutcome(start_s, end_s, delay_s, [alarm.incident for alarm in alarms]))
    _match_open_alarms(outcomes, observations)
    fire_free_s = duration_s - compute_covered_duration_s([*fire_intervals, *blind], duration_s)
    return InputEvaluation(outcomes, false_alarms, fire_free_s)


def aggregate_scores(evaluations: Sequence[InputEvaluation]) -> Scores:
    """Return the metrics of all `evaluations` together."""
    fires = [fire for evaluation in evaluations for fire in evaluation.fires]
    delays_s = [fire.time_to_alarm_s for fire in fires if fire.time_to_alarm_s is not None]
    false_alarm_count = sum(len(evaluation.false_alarms) for evaluation in evaluations)
    fire_free_hours = sum(evaluation.fire_free_s for evaluation in evaluations) / 3600
    lower_bound, upper_bound = compute_poisson_interval(false_alarm_count)
    return Scores(
        fires=len(fires),
        caught=len(delays_s),
        missed=len(fires) - len(delays_s),
        median_time_to_alarm_s=statistics.median(delays_s) if delays_s else None,
        worst_time_to_alarm_s=max(delays_s, default=None),
        incidents_per_fire=sum(len(fire.incidents) for fire in fires) / len(delays_s) if delays_s else None,
        false_alarms=false_alarm_count,
        fire_free_hours=fire_free_hours,
        false_alarms_per_hour=false_alarm_count / fire_free_hours if fire_free_hours else None,
        false_alarms_per_hour_95=(lower_bound / fire_free_hours, upper_bound / fire_free_hours)
        if fire_free_hours
        else None,
    )


def compute_poisson_interval(count: int) -> Interval:
    """Return the exact (Garwood) 95% confidence interval for the mean of a Poisson `count`."""
    from scipy.special import chdtri  # inverse chi-squared survival function; imported here for a fast start-up

    lower_bound = float(chdtri(2 * count, 0.975)) / 2 if count else 0.0
    return lower_bound, float(chdtri(2 * count + 2, 0.025)) / 2


def _collect_alarms(changes: Sequence[IncidentState]) -> list[IncidentState]:
    """Return each incident's first alarm state."""
    raised_alarms: dict[str, IncidentState] = {}
    for change in changes:
        if change.level == Level.ALARM:
            raised_alarms.setdefault(change.incident, change)
    return list(raised_alarms.values())


def _match_open_alarms(outcomes: list[FireOutcome], observations: Mapping[str, Sequence[Interval]]) -> None:
    """Match each missed fire in `outcomes` to the alarm of an earlier fire that was observed again during it.

    A fire that re-enters the view keeps its incident and raises no new alarm.
    """
    matched_until_s = {incident: outcome.end_s for outcome in outcomes for incident in outcome.incidents}
    for index, fire in sorted(enumerate(outcomes), key=lambda item: item[1].start_s):
        reobservations = [
            (time_s, incident)
            for incident, until_s in matched_until_s.items()
            if not fire.incidents
            and until_s <= fire.start_s
            and (time_s := _find_reobservation_s(observations.get(incident, ()), fire.start_s, fire.end_s)) is not None
        ]
        if reobservations:
            time_s, incident = min(reobservations)
            outcomes[index] = replace(fire, time_to_alarm_s=round(time_s - fire.start_s, 3), incidents=[incident])
            matched_until_s[incident] = fire.end_s


def _find_reobservation_s(observed_intervals: Sequence[Interval], start_s: float, end_s: float) -> float | None:
    """Return the first of `observed_intervals`' times from `start_s` to `end_s`, or None if they are too brief."""
    end_s = max(end_s, start_s + _MIN_REOBSERVED_S)
    overlaps = intersect_intervals([observed_intervals, [(start_s, end_s)]])
    required_s = min(_MIN_REOBSERVED_S, (end_s - start_s) / 2)
    return overlaps[0][0] if compute_covered_duration_s(overlaps, end_s) >= required_s else None
