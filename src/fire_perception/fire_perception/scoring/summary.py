"""Builds and reads summary.json: a run's inputs, incidents and scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from fire_common.errors import FireError
from fire_common.health import HealthState
from fire_common.io.files import format_path, read_bytes
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.replay.batch import ReplayJob
from fire_perception.replay.intervals import compute_covered_duration_s
from fire_perception.replay.options import ReplayOptions, compute_model_digest
from fire_perception.replay.outages import list_outage_intervals
from fire_perception.replay.result import OUTPUT_BAG_DIRECTORY, InputResult
from fire_perception.replay.simulated_truth import TrueFire
from fire_perception.scoring import metrics
from fire_perception.scoring.metrics import InputEvaluation, Scores
from fire_perception.scoring.truth import GroundTruth

SUMMARY_FILE = "summary.json"
# Stored runs record this condition only in an input's warnings.
_ASSUMED_TRUTH_WARNING = "the ground truth does not list this input, so it counts as fire-free"
_MAX_BLIND_FRACTION = 0.1  # of an input, for all sensors together
_MAX_SENSOR_BLIND_FRACTION = 0.9  # of an input, for any one sensor


class InputSummary(BaseModel):
    """The outcome of one input. The field names are those of format 1."""

    source: str = Field(description="The input's path as given on the command line.")
    path: str = Field(description="The input's absolute path.")
    error: str = Field(
        default="", description="Why the replay failed; empty on success. If set, ignore the fields below."
    )
    folder: str = Field(default="", description="The input's result directory, relative to the run directory.")
    output_bag: str = Field(
        default="", description="The bag from `--output-bag`, relative to the run directory, or empty."
    )
    level: Level = Field(default=Level.NONE, description="The highest level of any incident.")
    first_alarm_s: float | None = Field(default=None, description="Time of the first alarm; null if there was none.")
    duration_s: float = Field(default=0.0, description="Duration of the input.")
    blind_s: float = Field(default=0.0, description="Time in which every sensor was blind, frozen or obscured.")
    sensor_blind_s: dict[str, float] = Field(default={}, description="The same time for each sensor alone, by sensor.")
    is_incomplete: bool = Field(default=False, description="Whether the recording is truncated or corrupt.")
    frames: dict[str, int] = Field(default={}, description="Number of processed frames, by sensor.")
    topics: dict[str, str] = Field(default={}, description="The bag topics that were used, by stream.")
    warnings: list[str] = Field(default=[], description="Warnings about this input.")
    truth: list[TrueFire] | None = Field(
        default=None, description="The fires; empty if fire-free, null without a ground truth."
    )
    marks: InputEvaluation | None = Field(default=None, description="The evaluation; null without a ground truth.")

    @property
    def is_truth_assumed(self) -> bool:
        """Whether the input counts as fire-free only because the ground truth file does not list it."""
        return _ASSUMED_TRUTH_WARNING in self.warnings

    def list_defects(self, *, is_blind_time_allowed: bool = False) -> list[str]:
        """Return each reason why the scores may not cover the whole recording."""
        blind_times_s = {
            f"the {sensor} sensor": blind_s
            for sensor, blind_s in self.sensor_blind_s.items()
            if len(self.sensor_blind_s) > 1 and blind_s > _MAX_SENSOR_BLIND_FRACTION * self.duration_s
        }
        if not is_blind_time_allowed and self.blind_s > _MAX_BLIND_FRACTION * self.duration_s:
            blind_times_s = {"every sensor": self.blind_s}
        return (["the recording is truncated or corrupt"] if self.is_incomplete else []) + [
            f"{subject} was blind, frozen or obscured for {blind_s:.1f} s of {self.duration_s:.1f} s"
            for subject, blind_s in blind_times_s.items()
        ]


class RunSummary(BaseModel):
    """The content of summary.json. The field names are those of format 1."""

    format_version: Literal[1] = Field(default=1, description="Version of this format.")
    scores: Scores | None = Field(description="Metrics of the inputs that have a ground truth; null if none has.")
    duration_s: float = Field(description="Total duration of the inputs.")
    blind_s: float = Field(description="Total time in which every sensor was blind, frozen or obscured.")
    warnings: list[str] = Field(description="Warnings about the ground truth file.")
    incidents: list[dict[str, Any]] = Field(description="The last state of each incident.")
    inputs: list[InputSummary] = Field(description="One entry per input, including failed ones.")
    slack_s: float = Field(description="The `--slack-s` tolerance on the ground truth's times.")
    models: dict[str, str] = Field(description="SHA-256 prefix of the `flame` and of the `smoke` model.")
    options: ReplayOptions = Field(description="Every setting of the run; see [Settings](settings.md).")

    @classmethod
    def read(cls, run_directory: Path) -> "RunSummary":
        """Return the summary stored in `run_directory`. Raise FireError if it is missing or invalid."""
        if not (run_directory / SUMMARY_FILE).is_file():
            raise FireError(f"{run_directory} has no {SUMMARY_FILE}: pass the directory that `fire replay --out` wrote")
        try:
            return cls.model_validate_json(read_bytes(run_directory / SUMMARY_FILE))
        except ValidationError:
            raise FireError(
                f"{run_directory / SUMMARY_FILE} is corrupt or of an unsupported version: replay again"
            ) from None

    @property
    def failed_inputs(self) -> list[InputSummary]:
        """The inputs that could not be replayed."""
        return [input_summary for input_summary in self.inputs if input_summary.error]

    def list_defects(self, *, is_blind_time_allowed: bool = False) -> list[str]:
        """Return the mismatches of the ground truth file, and the defects of each input."""
        return self.warnings + [
            f"{input_summary.source}: {defect}"
            for input_summary in self.inputs
            for defect in input_summary.list_defects(is_blind_time_allowed=is_blind_time_allowed)
        ]


def summarize_run(
    jobs: Sequence[ReplayJob], truth: GroundTruth | None, options: ReplayOptions, tolerance_s: float
) -> RunSummary:
    """Score `jobs` against `truth`, whose times may be off by `tolerance_s`, and return the summary."""
    inputs = [_summarize_input(job, truth, tolerance_s) for job in jobs]
    evaluations = [input_summary.marks for input_summary in inputs if input_summary.marks]
    return RunSummary(
        scores=metrics.aggregate_scores(evaluations) if evaluations else None,
        duration_s=sum(input_summary.duration_s for input_summary in inputs),
        blind_s=sum(input_summary.blind_s for input_summary in inputs),
        warnings=truth.warnings if truth else [],
        incidents=[incident for job in jobs if job.result for incident in _summarize_incidents(job.result)],
        inputs=inputs,
        slack_s=tolerance_s,
        models={"flame": compute_model_digest(options.flame), "smoke": compute_model_digest(options.smoke)},
        options=options,
    )


def build_alarm_line(source: str, state: IncidentState) -> dict[str, Any]:
    """Return the line of alarms.jsonl for `state` of the input `source`."""
    return {"source": source} | state.to_dict()


def _summarize_incidents(result: InputResult) -> Iterator[dict[str, Any]]:
    peak_states = result.get_peak_states()
    for state in result.incidents:
        peak_state = peak_states[state.incident]
        alarm_s = round(peak_state.time_s, 3) if peak_state.level == Level.ALARM else None
        stills = (result.stills or {}).get(state.incident, [])
        fields = {"highest_level": peak_state.level, "alarm_s": alarm_s, "stills": stills}
        yield build_alarm_line(result.source, state) | fields


def _summarize_input(job: ReplayJob, truth: GroundTruth | None, tolerance_s: float) -> InputSummary:
    result, path = job.result, format_path(job.path)
    if result is None:
        return InputSummary(source=job.source, path=path, error=job.error)
    fires, warnings = _get_true_fires(result, truth)
    relative_directory = f"{job.result_directory.parent.name}/{job.result_directory.name}"
    evaluation = None
    if fires is not None:
        evaluation = metrics.score_alarms(
            result.changes, result.observations, fires, result.duration_s, result.blind, tolerance_s
        )
    return InputSummary(
        source=job.source,
        path=path,
        folder=relative_directory,
        output_bag=f"{relative_directory}/{OUTPUT_BAG_DIRECTORY}"
        if (job.result_directory / OUTPUT_BAG_DIRECTORY).exists()
        else "",
        level=result.level,
        first_alarm_s=next((round(change.time_s, 3) for change in result.changes if change.level == Level.ALARM), None),
        duration_s=result.duration_s,
        blind_s=result.blind_s,
        sensor_blind_s={
            sensor: compute_covered_duration_s(
                list_outage_intervals(result.outages, sensor, HealthState.BLIND), result.duration_s
            )
            for sensor in result.frames
        },
        is_incomplete=result.is_incomplete,
        frames=result.frames,
        topics=result.topics,
        warnings=result.warnings + warnings,
        truth=fires,
        marks=evaluation,
    )


def _get_true_fires(result: InputResult, truth: GroundTruth | None) -> tuple[list[TrueFire] | None, list[str]]:
    """Return the fires of `result`'s input, or None without a ground truth, and any warnings."""
    if truth and result.source in truth.fires:
        fires = truth.fires[result.source]
        late_start_times_s = [fire.start_s for fire in fires if fire.start_s > result.duration_s]
        return fires, [
            f"a true fire starts at {start_s:g} s, after the input ends; times count from 0"
            for start_s in late_start_times_s
        ]
    if result.truth:
        return result.truth.fires, []
    if truth:
        return [], [_ASSUMED_TRUTH_WARNING]
    return None, []
