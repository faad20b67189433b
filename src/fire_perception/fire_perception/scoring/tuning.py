"""Evaluates other fusion settings on a run's stored events, without running the model."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fire_common.detections import CAMERA, THERMAL
from fire_common.errors import FireError
from fire_common.settings import Settings
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.settings import FusionSettings
from fire_perception.replay.cameras import read_stored_events
from fire_perception.replay.flights import apply_flight_defaults
from fire_perception.replay.fusion_replayer import FusionReplayer
from fire_perception.replay.options import split_sensor_name
from fire_perception.replay.result import InputResult
from fire_perception.scoring import metrics
from fire_perception.scoring.metrics import Scores
from fire_perception.scoring.summary import RunSummary

MAX_TRIALS = 500
_SCORE_SETTINGS = ("flame_score", "smoke_score", "still_score")
_TIME_SETTINGS = ("flame_confirm_s", "smoke_confirm_s", "hot_flame_confirm_s", "heat_confirm_s")
_REQUIRED_SENSORS = {"hot_flame_confirm_s": {CAMERA, THERMAL}, "heat_confirm_s": {THERMAL}}  # otherwise the camera
_SCORE_FACTORS, _TIME_FACTORS = (1, 1.2, 1.45, 1.7), (0.5, 0.75, 1, 1.5, 2, 3)
_DELAY_RESOLUTION_S = 0.05


@dataclass(frozen=True)
class TuningTrial:
    """One set of setting changes and its scores."""

    changes: dict[str, Any]  # relative to the run's settings
    scores: Scores

    @property
    def description(self) -> str:
        """The changes as `name=value` pairs."""
        return ", ".join(f"{name}={value}" for name, value in self.changes.items()) or "the run's own settings"


def list_candidates(summary: RunSummary, sweeps: Sequence[str]) -> list[dict[str, Any]]:
    """Return the distinct changes to the run's fusion settings to evaluate, starting with no change.

    They are all combinations of `sweeps` (`NAME=A,B,C`) or, if that is empty, of higher score thresholds with
    shorter and longer confirmation times.
    """
    base_settings = summary.options.fusion
    # Without fire-free time, the false alarms that a shorter confirmation time causes cannot be measured.
    has_fire_free_time = summary.scores and summary.scores.fire_free_hours
    axes = [_parse_sweep(text) for text in sweeps] or [
        [_scale_settings(summary, _SCORE_SETTINGS, factor, 1) for factor in _SCORE_FACTORS],
        [
            _scale_settings(summary, _TIME_SETTINGS, factor, 600)
            for factor in _TIME_FACTORS
            if factor >= 1 or has_fire_free_time
        ],
    ]
    if math.prod(map(len, axes)) > MAX_TRIALS:
        raise FireError(f"--sweep gives {math.prod(map(len, axes))} combinations, over the limit of {MAX_TRIALS}")
    candidate_changes: list[dict[str, Any]] = [{}]
    for parts in itertools.product(*axes):
        settings = _apply_changes(base_settings, {name: value for part in parts for name, value in part.items()})
        changes = {name: value for name, value in settings if value != getattr(base_settings, name)}
        if changes not in candidate_changes:
            candidate_changes.append(changes)
    return candidate_changes


def tune_settings(
    run_directory: Path,
    summary: RunSummary,
    candidate_changes: Sequence[dict[str, Any]],
    allowed_per_hour: float,
    advance: Callable[[float], None],
) -> list[TuningTrial]:
    """Return the trials of `candidate_changes`, best first; see `rank_trials` for `allowed_per_hour`.

    The best trial has no change that the recordings do not test: further trials revert each of its changes, until
    reverting any one of them makes the rank worse. `advance` receives each finished input's duration.
    """
    trials = run_trials(run_directory, summary, candidate_changes, advance)
    while True:
        trials = rank_trials(trials, summary.options.fusion, allowed_per_hour)
        best_changes, evaluated_changes = trials[0].changes, [trial.changes for trial in trials]
        reductions = [
            {name: value for name, value in best_changes.items() if name != reverted_name}
            for reverted_name in best_changes
        ]
        pending_changes = [changes for changes in reductions if changes not in evaluated_changes]
        if not pending_changes:
            return trials
        trials += run_trials(run_directory, summary, pending_changes, lambda duration_s: None)


def run_trials(
    run_directory: Path,
    summary: RunSummary,
    candidate_changes: Sequence[dict[str, Any]],
    advance: Callable[[float], None],
) -> list[TuningTrial]:
    """Return a scored trial for each of `candidate_changes`.

    Each input's events are read once for all trials. `advance` receives each finished input's duration.
    """
    if not summary.scores or not summary.scores.fires:
        raise FireError(f"{run_directory} has no true fire, so no alarms would score best: replay with --truth")
    evaluations_by_trial: list[list[metrics.InputEvaluation]] = [[] for _ in candidate_changes]
    # A backup directory (earlier-N) shares the inputs directory of its parent.
    inputs_root = run_directory if (run_directory / "inputs").exists() else run_directory.parent
    for input_summary in summary.inputs:
        if input_summary.truth is None:
            continue
        result = InputResult.read(inputs_root / input_summary.folder)
        if result.stills is not None:
            raise FireError(f"{input_summary.source} is a survey of stills, and only recordings can be tuned")
        fusion_settings = apply_flight_defaults(summary.options.fusion) if result.is_flight else summary.options.fusion
        replayers = [
            FusionReplayer(
                _apply_changes(fusion_settings, changes),
                list(input_summary.frames),
                input_summary.source,
                summary.options.site,
            )
            for changes in candidate_changes
        ]
        for camera, event in read_stored_events(inputs_root / input_summary.folder, input_summary.frames):
            for replayer in replayers:
                replayer.process_event(event, camera)
        for replayer, evaluations in zip(replayers, evaluations_by_trial, strict=True):
            replayer.finish(input_summary.duration_s)
            evaluations.append(
                metrics.score_alarms(
                    replayer.changes,
                    replayer.observations,
                    input_summary.truth,
                    input_summary.duration_s,
                    replayer.outage_recorder.list_blind_intervals(),
                    summary.slack_s,
                )
            )
        advance(input_summary.duration_s)
    return [
        TuningTrial(changes, metrics.aggregate_scores(evaluations))
        for changes, evaluations in zip(candidate_changes, evaluations_by_trial, strict=True)
    ]


def rank_trials(
    trials: Sequence[TuningTrial], base_settings: FusionSettings, allowed_per_hour: float
) -> list[TuningTrial]:
    """Return `trials`, best first.

    The criteria, in order: missed fires, false alarms above `allowed_per_hour`, median time to alarm, false alarms,
    number of changes, and their relative distance from `base_settings`.
    """

    def compute_sort_key(trial: TuningTrial) -> tuple[float, ...]:
        scores = trial.scores
        excess_false_alarms = max(scores.false_alarms - allowed_per_hour * scores.fire_free_hours, 0)
        delay_steps = round((scores.median_time_to_alarm_s or 0) / _DELAY_RESOLUTION_S)
        distance = sum(_compute_distance(value, getattr(base_settings, name)) for name, value in trial.changes.items())
        return scores.missed, excess_false_alarms, delay_steps, scores.false_alarms, len(trial.changes), distance

    return sorted(trials, key=compute_sort_key)


def format_params_file(summary: RunSummary, best_trial: TuningTrial) -> str:
    """Return a ROS parameter file for `best_trial`, with the run's other settings, which produced its detections."""
    options = summary.options
    nodes: dict[str, Settings] = {}
    for camera in options.cameras or [""]:
        camera_options = options.select_camera(camera)
        nodes[prefix_camera(camera, "flame_detector")] = camera_options.flame
        nodes[prefix_camera(camera, "smoke_detector")] = camera_options.smoke
        nodes[prefix_camera(camera, "hotspot_detector")] = camera_options.hotspots
    nodes["fusion"] = _apply_changes(options.fusion, best_trial.changes)
    values = {node: settings.model_dump(exclude_defaults=True) for node, settings in nodes.items()}
    values["fusion"] |= {name: getattr(nodes["fusion"], name) for name in (*_SCORE_SETTINGS, *_TIME_SETTINGS)}
    content = {f"/**/{node}": {"ros__parameters": parameters} for node, parameters in values.items() if parameters}
    return yaml.safe_dump(content, sort_keys=False)


def _scale_settings(summary: RunSummary, names: Sequence[str], factor: float, maximum: float) -> dict[str, Any]:
    """Return the settings `names` times `factor`, except those whose sensors no scored input has."""
    sensor_sets = [
        {split_sensor_name(name)[1] for name in input_summary.frames}
        for input_summary in summary.inputs
        if input_summary.marks
    ]
    return {
        name: min(max(round(getattr(summary.options.fusion, name) * factor, 2), 0.01), maximum)
        for name in names
        if factor != 1 and any(sensors >= _REQUIRED_SENSORS.get(name, {CAMERA}) for sensors in sensor_sets)
    }


def _compute_distance(value: Any, base_value: Any) -> float:
    return abs(value - base_value) / (abs(base_value) or 1) if isinstance(value, int | float) else 1.0


def _apply_changes(base_settings: FusionSettings, changes: dict[str, Any]) -> FusionSettings:
    return FusionSettings.from_values(base_settings.model_dump() | changes, "--sweep")


def _parse_sweep(text: str) -> list[dict[str, Any]]:
    name, _, values = text.partition("=")
    if not values.strip():
        raise FireError(f"--sweep takes NAME=A,B,C, not '{text}'")
    return [{name.strip().removeprefix("fusion."): value.strip()} for value in values.split(",")]
