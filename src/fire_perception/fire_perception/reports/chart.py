"""Draws one input's timeline as lanes of SVG paths, each WIDTH units wide and 1 unit high."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fire_common.detections import HEAT
from fire_common.health import HealthState
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import Level
from fire_perception.replay.intervals import Interval
from fire_perception.replay.outages import list_outage_intervals
from fire_perception.replay.result import InputResult
from fire_perception.scoring.missed_fires import AlarmRequirement
from fire_perception.scoring.summary import InputSummary

WIDTH = 1000
_MAX_STEP_S = 1.2
_AXIS_UNITS = ((300, 1, "s"), (18000, 60, "min"), (math.inf, 3600, "h"))  # maximum duration, unit length, unit name


@dataclass(frozen=True)
class TimelineLane:
    """One row of a timeline."""

    title: str
    shapes: dict[str, str]  # a path for each CSS class, in the order of drawing
    scale: str = ""  # the label of a curve's maximum
    threshold: tuple[float, str] | None = None  # a curve's threshold, as a fraction of its maximum and as a label


@dataclass(frozen=True)
class TimelineChart:
    """The lanes and time axis of one input."""

    lanes: list[TimelineLane]
    ticks: list[tuple[float, str]]  # position in percent of the width, and label


def build_timeline_chart(input_summary: InputSummary, result: InputResult, settings: FusionSettings) -> TimelineChart:
    """Return the chart of an input's ground truth, levels, evidence and sensor health."""
    end_s = max(result.duration_s, 0.1)
    lanes = []
    if input_summary.marks:
        alarmed_intervals = [
            (fire.start_s, fire.end_s) for fire in input_summary.marks.fires if fire.time_to_alarm_s is not None
        ]
        missed_intervals = [
            (fire.start_s, fire.end_s) for fire in input_summary.marks.fires if fire.time_to_alarm_s is None
        ]
        lanes.append(
            TimelineLane(
                "truth",
                {"fire": _build_bar_path(alarmed_intervals, end_s), "missed": _build_bar_path(missed_intervals, end_s)},
            )
        )
    levels = _get_level_intervals(result)
    lanes.append(
        TimelineLane(
            "level",
            {
                level: _build_bar_path(levels.get(level, ()), end_s)
                for level in (Level.WATCH, Level.WARNING, Level.ALARM)
            },
        )
    )
    for label, bins in sorted(result.timeline.peaks.items(), key=lambda item: item[0] == HEAT):
        threshold = AlarmRequirement.from_settings(settings, label).threshold
        max_value = (max(threshold, *bins.values()) // 100 + 1) * 100 if label == HEAT else 1
        path = _build_curve_path(bins, result.timeline.bin_s, max_value, end_s)
        value_format = "{:.0f} °C" if label == HEAT else "{:.2f}"
        threshold_mark = min(threshold / max_value, 1), value_format.format(threshold)
        lanes.append(TimelineLane(label, {label: path}, value_format.format(max_value), threshold_mark))
    for sensor in result.frames:
        shapes: dict[str, str] = {HealthState.OK: _build_bar_path([(0, end_s)], end_s)}
        for state in (HealthState.DEGRADED, HealthState.BLIND):
            shapes[state] = _build_bar_path(list_outage_intervals(result.outages, sensor, state), end_s)
        lanes.append(TimelineLane(sensor, shapes))
    unit_s, unit = next((seconds, name) for max_s, seconds, name in _AXIS_UNITS if end_s <= max_s)
    return TimelineChart(
        lanes, [(100 * tick * unit_s / end_s, f"{tick:g} {unit}") for tick in compute_ticks(end_s / unit_s)]
    )


def _get_level_intervals(result: InputResult) -> dict[str, list[Interval]]:
    intervals: dict[str, list[Interval]] = {}
    end_times_s: dict[str, float] = {}
    for change in reversed(result.changes):
        intervals.setdefault(change.level, []).append(
            (change.time_s, end_times_s.get(change.incident, result.duration_s))
        )
        end_times_s[change.incident] = change.time_s
    return intervals


def _build_bar_path(intervals: Iterable[Interval], end_s: float) -> str:
    """Return an SVG path of `intervals`. Touching bars are merged to bound its length; each is at least 2 units
    wide.
    """
    bars: list[list[int]] = []
    for start_s, stop_s in sorted(intervals):
        left = min(round(WIDTH * start_s / end_s), WIDTH - 2)
        right = max(round(WIDTH * min(stop_s / end_s, 1)), left + 2)
        if bars and left <= bars[-1][1]:
            bars[-1][1] = max(bars[-1][1], right)
        else:
            bars.append([left, right])
    return "".join(f"M{left} 0H{right}V1H{left}Z" for left, right in bars)


def _build_curve_path(bins: dict[int, float], bin_s: float, max_value: float, end_s: float) -> str:
    """Return an SVG step curve of `bins`. A value extends to the next frame unless the gap exceeds _MAX_STEP_S."""
    indices = sorted(bins)
    path, last_stop = [], None
    for index, next_index in zip(indices, [*indices[1:], math.inf], strict=True):
        stop = next_index if (next_index - index) * bin_s <= _MAX_STEP_S else index + 1
        if bins[index]:
            start = "" if index == last_stop else f"V1M{WIDTH * index * bin_s / end_s:.0f} 1"
            path.append(f"{start}V{1 - bins[index] / max_value:.2f}H{WIDTH * stop * bin_s / end_s:.0f}")
            last_stop = stop
    return f"M0 1{''.join(path)}V1" if path else ""


def compute_ticks(end: float, max_tick_count: int = 8) -> list[float]:
    """Return round values from 0 to `end`, in at most `max_tick_count` steps."""
    power = 10 ** math.floor(math.log10(end / max_tick_count))
    step = next(power * factor for factor in (1, 2, 5, 10) if end / (power * factor) <= max_tick_count)
    return [round(step * index, 9) for index in range(int(end / step) + 1)]
