"""`fire replay`, `simulate`, `compare`, `tune` and `export-false-alarms`."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fire_common.errors import FireError
from fire_perception.cli import flight_options
from fire_perception.cli.options import Assignments, BackendName, ModelPath, ParamsFiles, Preset

if TYPE_CHECKING:
    from fire_perception.replay.batch import ReplayJob
    from fire_perception.scoring.summary import RunSummary

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="Output directory of `fire replay`.")]
TopicOption = Annotated[str, typer.Option(metavar="T", help="Topic to use if the bag has several; `none` disables it.")]
CameraTopicsOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="T", help="Topic to use if the bag has several; repeat it for several cameras. `none` disables it."
    ),
]
_EXIT_THRESHOLD_EXCEEDED, EXIT_INPUT_FAILED = 1, 2


def _create_threshold_option(condition: str) -> Any:
    return typer.Option(min=0, metavar="N", help=f"Exit 1 if {condition}.", show_default=False)


def replay(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Bags, videos or directories.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Output directory for the report and results.")],
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ground truth, as CSV or YAML with source, start_s and end_s.")
    ] = None,
    slack_s: Annotated[
        float, typer.Option(min=0, max=600, help="Tolerance on the ground truth's times, in seconds.")
    ] = 2.0,
    camera_topic: CameraTopicsOption = None,
    thermal_topic: CameraTopicsOption = None,
    gps_topic: TopicOption = "",
    hfov_deg: flight_options.HfovOption = None,
    thermal_hfov_deg: flight_options.ThermalHfovOption = None,
    gimbal_pitch_deg: flight_options.GimbalPitchOption = None,
    terrain: flight_options.TerrainOption = None,
    takeoff_elevation_m: flight_options.TakeoffElevationOption = None,
    heat_sources: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Known heat sources, from `fire heat-sources export`.")
    ] = None,
    zones: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A graph's zones file. Zones that expire are not applied.")
    ] = None,
    output_bag: Annotated[
        bool, typer.Option("--output-bag", help="Also write a bag of detections, alarms and overlays.")
    ] = False,
    jobs: Annotated[int, typer.Option(min=1, max=256, help="Number of inputs to replay in parallel.")] = 1,
    dask: Annotated[str, typer.Option(metavar="ADDRESS", help="Replay on this Dask scheduler's workers.")] = "",
    max_missed: Annotated[int | None, _create_threshold_option("more than N fires are missed")] = None,
    max_false_alarms: Annotated[int | None, _create_threshold_option("there are more than N false alarms")] = None,
    max_false_alarms_per_hour: Annotated[
        float | None, _create_threshold_option("false alarms exceed N per hour")
    ] = None,
    max_time_to_alarm_s: Annotated[
        float | None, _create_threshold_option("any time to alarm exceeds N seconds")
    ] = None,
    max_incidents_per_fire: Annotated[
        float | None, _create_threshold_option("the mean incidents per fire exceed N")
    ] = None,
    max_blind_s: Annotated[
        float | None, _create_threshold_option("all sensors were blind, frozen or obscured for more than N seconds")
    ] = None,
    model: ModelPath = None,
    backend: BackendName = None,
    params_files: ParamsFiles = None,
    preset: Preset = None,
    assignments: Assignments = None,
) -> None:
    """Run recordings through the whole pipeline, every frame, and write a scored report. Needs no ROS."""
    from fire_common.io.files import format_path
    from fire_perception.camera.settings import CameraSettings
    from fire_perception.config import loader
    from fire_perception.pipeline.settings import load_pipeline_settings
    from fire_perception.replay import batch
    from fire_perception.replay.camera_plan import plan_cameras
    from fire_perception.replay.inputs import find_inputs
    from fire_perception.replay.options import ReplayOptions
    from fire_perception.scoring.summary import summarize_run
    from fire_perception.scoring.thresholds import MetricThresholds
    from fire_perception.scoring.truth import read_truth

    configuration = loader.load_configuration(params_files, preset, assignments or ())
    configuration = configuration.override({"fusion.zones_file": str(zones)} if zones else {})
    camera_fields = plan_cameras(
        configuration,
        {"camera": camera_topic or (), "thermal": thermal_topic or ()},
        partial(load_pipeline_settings, model=model, backend=backend, heat_sources_file=heat_sources),
    )
    camera_fields["topics"]["gps"] = gps_topic
    options = ReplayOptions(
        **camera_fields,
        folder_rate_hz=configuration.get_settings("camera_driver", CameraSettings).folder_rate_hz,
        output_bag=output_bag,
        flight=flight_options.build_flight_options(
            terrain, hfov_deg, thermal_hfov_deg, gimbal_pitch_deg, takeoff_elevation_m
        ),
    )
    paths = find_inputs(inputs, lambda warning: _print_message(f"warning: {warning}"))
    ground_truth = read_truth(truth, list(map(format_path, paths))) if truth else None
    replay_jobs = batch.replay_inputs(paths, options, out, jobs, dask)
    if cached_count := sum(job.is_cached for job in replay_jobs):
        _print_message(
            f"{cached_count} of {len(replay_jobs)} input(s) were finished and unchanged, and were not replayed again"
        )
    summary = summarize_run(replay_jobs, ground_truth, options, slack_s)
    report_run(out, summary, replay_jobs)
    thresholds = MetricThresholds(
        max_missed,
        max_false_alarms,
        max_false_alarms_per_hour,
        max_time_to_alarm_s,
        max_incidents_per_fire,
        max_blind_s,
    )
    violations = thresholds.find_violations(summary)
    for violation in violations:
        _print_message(f"failed: {violation}")
    if summary.failed_inputs:
        raise typer.Exit(EXIT_INPUT_FAILED)
    if violations:
        raise typer.Exit(_EXIT_THRESHOLD_EXCEEDED)


def simulate(
    scenario: Annotated[
        str | None, typer.Argument(metavar="SCENARIO", help="Scenario name. Omit it to list the scenarios.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="BAG", help="Directory of the new bag.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Random seed of the scene, turbulence and noise.")] = 0,
) -> None:
    """Write a colour and thermal scenario, with its ground truth, as a rosbag."""
    from fire_common.progress import show_progress
    from fire_perception.replay.scenario_bag import write_scenario_bag
    from fire_simulation import scenarios

    if scenario is None and out is None:
        for name, listed_scenario in scenarios.get_scenarios().items():
            print(f"{name:19} {listed_scenario.level:8} {listed_scenario.duration_s:5g} s  {listed_scenario.summary}")
        return
    selected_scenario = scenarios.get_scenario(scenario or "", seed)
    if out is None:
        raise FireError("name the new bag with --out BAG")
    with show_progress(f"Drawing {scenario}", selected_scenario.duration_s) as advance:
        write_scenario_bag(selected_scenario, out, advance)
    _report_written(out)


def compare(
    first: RunArgument,
    second: RunArgument,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the tables as an HTML page.")] = None,
) -> None:
    """Show two replays side by side: their scores, and the inputs and settings that differ."""
    from fire_common.io.files import write_atomically
    from fire_perception.reports import comparison

    if html and html.exists():
        raise FireError(f"{html} exists already: remove it, or choose another name")
    run_comparison = comparison.compare_runs(first, second)
    rows: list[Sequence[str]] = []
    for title, table_rows in run_comparison.tables.items():
        if rows:
            rows.append(("",))
        rows += [(title, *run_comparison.names), *table_rows]
    _print_table(rows)
    _print_warnings(run_comparison.warnings)
    if html:
        write_atomically(html, run_comparison.render_html().encode())
        _report_written(html)


def tune(
    run: RunArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Output directory for params.yaml and tuning.html.")],
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B,C", help="Values of a fusion setting to try; repeatable.")
    ] = None,
    false_alarms_per_hour: Annotated[
        float, typer.Option(min=0, help="False alarm rate to accept in exchange for faster alarms.")
    ] = 0.0,
) -> None:
    """Try other alarm settings on a replay's detections, without the model, and write the best as a params file."""
    from fire_common.progress import show_progress
    from fire_perception.reports import formatting, run_files
    from fire_perception.reports.tuning_report import render_tuning_report
    from fire_perception.scoring import tuning
    from fire_perception.scoring.summary import RunSummary

    summary = RunSummary.read(run)
    candidate_changes = tuning.list_candidates(summary, sweep or ())
    with show_progress(f"Trying {len(candidate_changes)} settings", summary.duration_s) as advance:
        trials = tuning.tune_settings(run, summary, candidate_changes, false_alarms_per_hour, advance)
    _print_warnings(summary.list_defects())
    rows = [("missed", "false", "to alarm", "settings, best first")]
    for trial in trials:
        delay = formatting.format_duration(trial.scores.median_time_to_alarm_s)
        rows.append((str(trial.scores.missed), str(trial.scores.false_alarms), delay, trial.description))
    _print_table(rows)
    params_text = tuning.format_params_file(summary, trials[0])
    files = {"params.yaml": params_text, "tuning.html": render_tuning_report(summary, trials, params_text)}
    _report_written(out / "params.yaml", run_files.write_with_backup(out, files))


def export_false_alarms(
    run: RunArgument, out: Annotated[Path, typer.Option(metavar="DIR", help="Directory of the new dataset.")]
) -> None:
    """Save the frames behind a replay's false alarms as fire-free images for `fire train`."""
    from fire_common.progress import show_progress
    from fire_perception.scoring import false_alarm_export
    from fire_perception.scoring.summary import RunSummary

    summary = RunSummary.read(run)
    with show_progress("Reading frames", len(summary.inputs)) as advance:
        image_count = false_alarm_export.export_false_alarms(summary, out, advance)
    _print_warnings(
        f"{input_summary.source} was skipped: the ground truth does not list it, so its alarms may be real fires. "
        "If it has no fire, add a row without times and replay again"
        for input_summary in summary.inputs
        if input_summary.is_truth_assumed and input_summary.first_alarm_s is not None
    )
    message = (
        f"wrote {image_count} image(s) to {out}. Review them: a real fire among them trains the model to miss fires"
    )
    _print_message(
        message if image_count else "no known false alarm involved the colour camera, so there is nothing to export"
    )


def report_run(output_directory: Path, summary: "RunSummary", jobs: Sequence["ReplayJob"]) -> None:
    """Print `summary` and, unless every job failed, write the run's files to `output_directory`."""
    from fire_perception.reports import map_files, run_files

    _print_summary(summary)
    if areas := [area for job in jobs if job.result for area in job.result.burning_areas]:
        area_m2 = sum(area.area_m2 for area in areas)
        print(f"{area_m2:.1f} m² burning, in {len(areas)} polygon(s) of {map_files.GEOJSON_FILE}")
    if len(summary.failed_inputs) < len(jobs):
        _report_written(output_directory / run_files.REPORT_FILE, run_files.write_run(output_directory, summary, jobs))


def _print_summary(summary: "RunSummary") -> None:
    from fire_perception.reports import formatting

    _print_warnings(summary.warnings)
    for input_summary in summary.inputs:
        _print_warnings(f"{input_summary.source}: {warning}" for warning in input_summary.warnings)
        if input_summary.error:
            _print_message(f"error: {input_summary.source}: {input_summary.error}")
    if len(summary.failed_inputs) < len(summary.inputs):
        _print_table(
            [(input_summary.source, formatting.format_outcome(input_summary)) for input_summary in summary.inputs]
        )
        print()
        _print_table(
            [(title, f"{value} ({note})") for title, (value, note) in formatting.format_metrics(summary).items()]
        )


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print `rows` as aligned columns of literal text, never wrapped or cropped, so that paths can be copied."""
    from rich.console import Console
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    console = Console(width=sys.maxsize, markup=False, emoji=False, highlight=False)
    for segments in console.render_lines(table, pad=False):
        print("".join(segment.text for segment in segments).rstrip())


def _report_written(path: Path, backup_directory: Path | None = None) -> None:
    if backup_directory:
        _print_message(f"the earlier results differ, and were moved to {backup_directory}")
    _print_message(f"wrote {path}")


def _print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _print_message(f"warning: {warning}")


def _print_message(message: str) -> None:
    print(message, file=sys.stderr)
