"""Renders report.html. Missed fires and false alarms come first, and are the last to be cut by the size limits."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from fire_common.errors import FireError
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.replay import snapshots
from fire_perception.replay.batch import ReplayJob
from fire_perception.replay.cameras import read_stored_events
from fire_perception.replay.fusion_replayer import FusionReplayer
from fire_perception.replay.result import InputResult, get_snapshot_path
from fire_perception.reports import formatting
from fire_perception.reports.chart import build_timeline_chart
from fire_perception.reports.map_drawing import build_map_drawings
from fire_perception.reports.miss_causes import list_miss_causes
from fire_perception.reports.pages import render_template
from fire_perception.scoring.metrics import InputEvaluation
from fire_perception.scoring.missed_fires import measure_missed_fires
from fire_perception.scoring.summary import InputSummary, RunSummary

MAX_CARDS = 300  # of each kind
MAX_IMAGES = 160
MAX_TIMELINES = 300


@dataclass
class ReportCard:
    """A missed fire, or an incident."""

    input_index: int
    source: str
    label: str
    time_s: float
    reason: str
    state: IncidentState | None = None
    last_state: IncidentState | None = None
    causes: list[str] = field(default_factory=list)  # of a missed fire
    time_to_alarm_s: float | None = None  # of a true alarm, from the start of its fire
    image_time_s: float = 0.0  # for a missed fire, the time of the frame to show
    image_camera: str = ""
    images: list[str] = field(default_factory=list)


def render_report(summary: RunSummary, jobs: Sequence[ReplayJob]) -> str:
    """Return the HTML report of `summary` and the results of `jobs`."""
    results = {input_index: job.result for input_index, job in enumerate(jobs) if job.result}
    misses: list[ReportCard] = []
    false_alarms: list[ReportCard] = []
    incidents: list[ReportCard] = []
    for input_index, result in results.items():
        evaluation = summary.inputs[input_index].marks
        if evaluation:
            misses += _build_missed_fire_cards(input_index, jobs[input_index], evaluation, summary)
        false_alarm_ids = {state.incident for state in evaluation.false_alarms} if evaluation else set()
        for card in _build_incident_cards(input_index, result, evaluation):
            if card.state and card.state.incident in false_alarm_ids:
                false_alarms.append(card)
            else:
                incidents.append(card)
    incidents.sort(key=lambda card: -Level(card.label).rank)
    _attach_images(misses[:MAX_CARDS], [*false_alarms[:MAX_CARDS], *incidents[:MAX_CARDS]], summary, jobs)
    indices_by_severity = sorted(
        results, key=lambda input_index: _get_severity(summary.inputs[input_index]), reverse=True
    )
    return render_template(
        "replay_report.html",
        summary=summary,
        metrics=formatting.format_metrics(summary),
        defects=summary.list_defects(),
        misses=misses,
        false_alarms=false_alarms,
        incidents=incidents,
        max_cards=MAX_CARDS,
        inputs=[
            (input_index, summary.inputs[input_index], results[input_index]) for input_index in indices_by_severity
        ],
        charts={
            input_index: build_timeline_chart(summary.inputs[input_index], results[input_index], summary.options.fusion)
            for input_index in indices_by_severity[:MAX_TIMELINES]
            if results[input_index].stills is None
        },
        maps=[
            (results[input_index].source, drawing)
            for input_index in indices_by_severity[:MAX_TIMELINES]
            for drawing in build_map_drawings(results[input_index])
        ],
    )


def _get_severity(input_summary: InputSummary) -> tuple[bool, bool, bool, int]:
    has_missed_fire = bool(input_summary.marks and any(not fire.incidents for fire in input_summary.marks.fires))
    return (
        has_missed_fire,
        bool(input_summary.marks and input_summary.marks.false_alarms),
        bool(input_summary.blind_s or input_summary.list_defects()),
        input_summary.level.rank,
    )


def _build_incident_cards(
    input_index: int, result: InputResult, evaluation: InputEvaluation | None
) -> Iterator[ReportCard]:
    peak_states = result.get_peak_states()
    fires = reversed(evaluation.fires) if evaluation else ()
    delays_s = {fire.incidents[0]: fire.time_to_alarm_s for fire in fires if fire.incidents}
    for last_state in result.incidents:
        peak_state = peak_states[last_state.incident]
        yield ReportCard(
            input_index,
            result.source,
            peak_state.level,
            peak_state.time_s,
            peak_state.reason,
            peak_state,
            last_state,
            time_to_alarm_s=delays_s.get(last_state.incident),
        )


def _build_missed_fire_cards(
    input_index: int, job: ReplayJob, evaluation: InputEvaluation, summary: RunSummary
) -> Iterator[ReportCard]:
    result, settings = job.result, summary.options.fusion
    missed_fires = [fire for fire in evaluation.fires if not fire.incidents]
    if not (result and missed_fires):
        return
    replayer = FusionReplayer(settings, list(result.frames), result.source, summary.options.site)
    events = read_stored_events(job.result_directory, result.frames)
    for measurement in measure_missed_fires(missed_fires, events, replayer):
        image_camera, image_time_s = measurement.select_frame(result.duration_s)
        fire = measurement.fire
        start, end = formatting.format_duration(fire.start_s), formatting.format_duration(fire.end_s)
        yield ReportCard(
            input_index,
            result.source,
            "missed",
            fire.start_s,
            f"The fire lasts from {start} to {end}.",
            causes=list_miss_causes(measurement, evaluation, result, settings),
            image_time_s=image_time_s,
            image_camera=image_camera,
        )


def _attach_images(
    misses: list[ReportCard], incidents: list[ReportCard], summary: RunSummary, jobs: Sequence[ReplayJob]
) -> None:
    misses = misses[: MAX_IMAGES // 2]
    for input_index, camera in {(card.input_index, card.image_camera) for card in misses}:
        pending_cards = sorted(
            (card for card in misses if (card.input_index, card.image_camera) == (input_index, camera)),
            key=lambda card: -card.image_time_s,
        )
        times_s = [card.image_time_s for card in pending_cards]
        with suppress(FireError):
            for time_s, bgr in snapshots.read_frames_at(jobs[input_index].path, summary.options, times_s, camera):
                while pending_cards and pending_cards[-1].image_time_s <= time_s:
                    pending_cards.pop().images.append(_to_data_uri(snapshots.encode_thumbnail(bgr)))
    remaining_count = MAX_IMAGES - len(misses)
    for card in incidents:
        assert card.state
        for sensor in summary.inputs[card.input_index].frames:
            path = get_snapshot_path(jobs[card.input_index].result_directory, card.state.incident, sensor)
            if remaining_count and path.exists():
                card.images.append(_to_data_uri(path.read_bytes()))
                remaining_count -= 1


def _to_data_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
