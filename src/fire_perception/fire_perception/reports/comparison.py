"""Compares two replay runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fire_perception.reports import formatting
from fire_perception.reports.pages import render_template
from fire_perception.scoring.summary import InputSummary, RunSummary

_MATCHED_PART_COUNTS = (None, 4, 3, 2, 1)  # of the end of a path; None is the whole path

# Values for which lower is better, in order of priority. None means that there is nothing to rank.
_Cost = tuple[float, ...] | None
_InputPair = tuple[InputSummary | None, InputSummary | None]


class ComparisonRow(NamedTuple):
    """One value in both runs. `change` is `better`, `worse`, `changed`, or empty if the values are equal."""

    key: str
    first_value: str
    second_value: str
    change: str


@dataclass(frozen=True)
class RunComparison:
    """The names of two runs, and tables of rows by title."""

    names: tuple[str, str]
    tables: dict[str, list[ComparisonRow]]
    warnings: list[str]

    def render_html(self) -> str:
        """Return the tables as an HTML page."""
        return render_template("replay_comparison.html", comparison=self)


def compare_runs(first_directory: Path, second_directory: Path) -> RunComparison:
    """Return the scores of the runs in the two directories, and the inputs and settings that differ."""
    runs = RunSummary.read(first_directory), RunSummary.read(second_directory)
    pairs = _match_inputs(runs[0].inputs, runs[1].inputs)
    is_comparable = runs[0].slack_s == runs[1].slack_s and all(
        _get_truth_key(first) == _get_truth_key(second) for first, second in pairs
    )
    metrics = [
        {title: f"{value} ({note})" for title, (value, note) in formatting.format_metrics(run).items()} for run in runs
    ]
    costs = [_get_metric_costs(run) if is_comparable else {} for run in runs]
    settings = [dict(_flatten_settings(run)) for run in runs]
    tables = {
        "Scores": [
            _build_row(title, [values.get(title, "-") for values in metrics], [cost.get(title) for cost in costs])
            for title in metrics[0] | metrics[1]
        ],
        "Inputs that differ": [row for row in map(_compare_inputs, pairs) if row.change],
        "Settings that differ": [
            row
            for name in settings[0] | settings[1]
            if (row := _build_row(name, [values.get(name, "-") for values in settings])).change
        ],
    }
    warnings = (
        [] if is_comparable else ["the runs differ in inputs or ground truth, so their scores are not comparable"]
    )
    return RunComparison(
        (str(first_directory), str(second_directory)), {title: rows for title, rows in tables.items() if rows}, warnings
    )


def _match_inputs(first_inputs: Sequence[InputSummary], second_inputs: Sequence[InputSummary]) -> list[_InputPair]:
    """Pair the inputs by the longest path ending that is unique in both runs, since recordings move between runs."""
    pairs: list[_InputPair] = []
    unmatched = list(first_inputs), list(second_inputs)
    for part_count in _MATCHED_PART_COUNTS:
        groups: dict[tuple[str, ...], tuple[list[InputSummary], list[InputSummary]]] = {}
        for run_index, run_inputs in enumerate(unmatched):
            for input_summary in run_inputs:
                path_suffix = Path(input_summary.path).parts[-(part_count or 0) :]
                groups.setdefault(path_suffix, ([], []))[run_index].append(input_summary)
        unmatched = [], []
        for first_group, second_group in groups.values():
            if len(first_group) == len(second_group) == 1:
                pairs.append((first_group[0], second_group[0]))
            else:
                unmatched[0].extend(first_group)
                unmatched[1].extend(second_group)
    return [*pairs, *((first, None) for first in unmatched[0]), *((None, second) for second in unmatched[1])]


def _compare_inputs(pair: _InputPair) -> ComparisonRow:
    has_same_truth = _get_truth_key(pair[0]) == _get_truth_key(pair[1])
    return _build_row(
        next(input_summary.source for input_summary in reversed(pair) if input_summary),
        [formatting.format_outcome(input_summary) if input_summary else "-" for input_summary in pair],
        [_get_input_cost(input_summary) if has_same_truth else None for input_summary in pair],
    )


def _build_row(key: str, values: Sequence[str], costs: Sequence[_Cost] = (None, None)) -> ComparisonRow:
    first_cost, second_cost = costs
    change = "" if values[0] == values[1] else "changed"
    if first_cost is not None and second_cost is not None and first_cost != second_cost:
        change = "better" if second_cost < first_cost else "worse"
    return ComparisonRow(key, values[0], values[1], change)


def _get_metric_costs(run: RunSummary) -> dict[str, _Cost]:
    values: dict[str, float | None] = {"Time blind": run.blind_s}
    if scores := run.scores:
        values |= {
            "Fires caught": scores.missed,
            "Time to alarm": scores.median_time_to_alarm_s,
            "False alarms": scores.false_alarms,
            "Incidents per fire": scores.incidents_per_fire,
        }
    return {title: (round(value, 1),) for title, value in values.items() if value is not None}


def _get_input_cost(input_summary: InputSummary | None) -> _Cost:
    if not (input_summary and input_summary.marks):
        return None
    delays_s = [fire.time_to_alarm_s for fire in input_summary.marks.fires]
    return delays_s.count(None), len(input_summary.marks.false_alarms), round(sum(filter(None, delays_s)), 1)


def _get_truth_key(input_summary: InputSummary | None) -> Any:
    return [input_summary.truth] if input_summary and not input_summary.error else None


def _flatten_settings(run: RunSummary) -> Iterator[tuple[str, str]]:
    yield from ((f"{label} model's digest", digest) for label, digest in run.models.items())
    for group, values in run.options.model_dump().items():
        if isinstance(values, dict):
            yield from ((f"{group}.{name}", str(value)) for name, value in values.items())
        else:
            yield group, str(values)
