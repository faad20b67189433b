"""Explains in numbers why a fire raised no alarm."""

import math
from collections.abc import Iterator

from fire_common.detections import FLAME, HEAT
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import Level
from fire_perception.pipeline.fusion_stage import STREAMS_BY_SENSOR
from fire_perception.replay.intervals import compute_covered_duration_s, intersect_intervals
from fire_perception.replay.options import split_sensor_name
from fire_perception.replay.result import InputResult
from fire_perception.reports.formatting import format_duration
from fire_perception.scoring.metrics import FireOutcome, InputEvaluation
from fire_perception.scoring.missed_fires import AlarmRequirement, KindEvidence, MissedFireEvidence


def list_miss_causes(
    measurement: MissedFireEvidence, evaluation: InputEvaluation, result: InputResult, settings: FusionSettings
) -> list[str]:
    """Return the sentences that explain the missed fire of `measurement`, most decisive first."""
    fire = measurement.fire
    if fire.start_s > result.duration_s:
        return [f"The fire starts after the input ends, at {format_duration(result.duration_s)}."]
    causes = list(_describe_outages(fire, result))
    if measurement.level == Level.ALARM:
        causes.append(_describe_open_alarm(measurement, evaluation, result))
    else:
        causes += _describe_late_alarm(fire, evaluation)
        # The kind that came closest to an alarm is listed first.
        for kind, evidence in sorted(measurement.kinds.items(), key=lambda item: -item[1].accumulated_evidence_s):
            causes.append(_describe_evidence(kind, evidence, settings))
    kinds = dict.fromkeys(kind for sensor in result.frames for kind in STREAMS_BY_SENSOR[split_sensor_name(sensor)[1]])
    if undetected_kinds := [kind for kind in kinds if kind not in measurement.kinds]:
        thresholds = ", ".join(_format_threshold(kind, settings) for kind in undetected_kinds)
        note = "" if measurement.kinds else f" Thresholds: {thresholds}."
        causes.append(f"No {' or '.join(undetected_kinds)} was detected.{note}")
    if measurement.last_reason:
        causes.append(f"The highest level was {measurement.level}. Its last reason: “{measurement.last_reason}”")
    return causes


def _describe_outages(fire: FireOutcome, result: InputResult) -> Iterator[str]:
    for sensor, state in dict.fromkeys((outage.sensor, outage.state) for outage in result.outages):
        outages = [
            outage
            for outage in result.outages
            if (outage.sensor, outage.state) == (sensor, state)
            and outage.start_s < fire.end_s
            and outage.end_s > fire.start_s
        ]
        if outages:
            intervals = [(outage.start_s, outage.end_s) for outage in outages]
            overlaps = intersect_intervals([intervals, [(fire.start_s, fire.end_s)]])
            duration = format_duration(compute_covered_duration_s(overlaps, result.duration_s))
            yield f"The {sensor} sensor was {state} for {duration} of the fire: {outages[-1].detail}."


def _describe_open_alarm(measurement: MissedFireEvidence, evaluation: InputEvaluation, result: InputResult) -> str:
    fire, alarm = measurement.fire, result.get_peak_states().get(measurement.incident)
    if alarm and alarm.time_s < fire.start_s and any(alarm == false_alarm for false_alarm in evaluation.false_alarms):
        return (
            f"An alarm was raised at {format_duration(alarm.time_s)}, {format_duration(fire.start_s - alarm.time_s)} "
            "before the fire starts, so it counts as false. Check the start time in the truth, or raise --slack-s."
        )
    is_shared = any(
        measurement.incident in other.incidents and other.start_s < fire.end_s and other.end_s > fire.start_s
        for other in evaluation.fires
    )
    if is_shared:
        return "The open alarm is matched to another fire at the same time, and each fire needs its own alarm."
    return "An earlier fire's alarm was still open, but it gained too little evidence during this fire."


def _describe_late_alarm(fire: FireOutcome, evaluation: InputEvaluation) -> Iterator[str]:
    for alarm in evaluation.false_alarms:
        if alarm.first_seen_s <= fire.end_s < alarm.time_s:
            yield (
                f"An alarm was raised at {format_duration(alarm.time_s)}, "
                f"{format_duration(alarm.time_s - fire.end_s)} after the fire ends, so it counts as false."
            )
            return


def _describe_evidence(kind: str, evidence: KindEvidence, settings: FusionSettings) -> str:
    requirement = AlarmRequirement.from_settings(settings, kind)
    is_below = evidence.peak_value < requirement.threshold
    peak = (
        f"The highest temperature was {math.floor(evidence.peak_value)} °C"
        if kind == HEAT
        else f"The best {kind} score was {math.floor(100 * evidence.peak_value + 1e-6) / 100:.2f}"
    )
    comparison = (
        f"{peak}, {'below' if is_below else 'at or above'} the threshold of {_format_threshold(kind, settings)}."
    )
    sentences = [comparison]
    if evidence.suppression_reason:
        extent = "" if evidence.is_suppressed else "partly "
        sentences.append(f"It was {extent}suppressed: “{evidence.suppression_reason}”")
    if not evidence.is_suppressed and (not is_below or evidence.accumulated_evidence_s):
        sentences.append(_describe_duration(kind, evidence, requirement, settings))
    return " ".join(sentences)


def _describe_duration(
    kind: str, evidence: KindEvidence, requirement: AlarmRequirement, settings: FusionSettings
) -> str:
    # Rounded down, so that too little evidence never reads as enough.
    evidence_text = f"It counted as evidence for {math.floor(10 * evidence.accumulated_evidence_s + 1e-6) / 10:.1f} s"
    requirement_text = f"{requirement.confirm_s:.3g} s ({requirement.confirm_setting})"
    if evidence.accumulated_evidence_s >= requirement.confirm_s:
        cold_needed = f", or {settings.cold_flame_confirm_s:g} s without heat (cold_flame_confirm_s)"
        return f"{evidence_text}; an alarm needs {requirement_text}{cold_needed if kind == FLAME else ''}."
    if evidence.above_threshold_s < requirement.confirm_s:
        return f"{evidence_text} of the required {requirement_text}."
    return (
        f"{evidence_text} of the required {requirement_text}, although it was above the threshold for "
        f"{format_duration(evidence.above_threshold_s)}: gaps reduce the evidence, and a static, pale or passing "
        f"detection needs a score of up to {settings.still_score * settings.score_scale:.2f} (still_score)."
    )


def _format_threshold(kind: str, settings: FusionSettings) -> str:
    requirement = AlarmRequirement.from_settings(settings, kind)
    value = f"{requirement.threshold:g} °C" if kind == HEAT else f"{requirement.threshold:.2f}"
    return f"{value} ({requirement.threshold_setting})"
