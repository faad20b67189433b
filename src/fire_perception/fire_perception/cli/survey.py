"""The `fire survey` command."""

from pathlib import Path
from typing import Annotated

import typer

from fire_perception.cli import flight_options, replay
from fire_perception.cli.options import Assignments, BackendName, ModelPath, ParamsFiles, Preset
from fire_perception.cli.thermal_options import ProfileOption, add_profile_assignment


def survey(
    directory: Annotated[Path, typer.Argument(metavar="DIRECTORY", help="A drone's memory card, or a copy of it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Output directory for the map, report and results.")],
    hfov_deg: flight_options.HfovOption = None,
    thermal_hfov_deg: flight_options.ThermalHfovOption = None,
    gimbal_pitch_deg: flight_options.GimbalPitchOption = None,
    terrain: flight_options.TerrainOption = None,
    takeoff_elevation_m: flight_options.TakeoffElevationOption = None,
    profile: ProfileOption = None,
    model: ModelPath = None,
    backend: BackendName = None,
    params_files: ParamsFiles = None,
    preset: Preset = None,
    assignments: Assignments = None,
) -> None:
    """Search a drone's stills and videos for fire, and map the burning ground. Needs no ROS."""
    from fire_perception.config.loader import load_configuration
    from fire_perception.pipeline.settings import load_pipeline_settings
    from fire_perception.replay import batch
    from fire_perception.replay.inputs import find_card_inputs
    from fire_perception.replay.options import ReplayOptions
    from fire_perception.scoring.summary import summarize_run

    configuration = load_configuration(params_files, preset, add_profile_assignment(assignments, profile))
    flight = flight_options.build_flight_options(
        terrain, hfov_deg, thermal_hfov_deg, gimbal_pitch_deg, takeoff_elevation_m
    )
    settings = load_pipeline_settings(configuration, model=model, backend=backend)
    options = ReplayOptions(**dict(settings), flight=flight, is_survey=True)
    warnings: list[str] = []
    jobs = batch.replay_inputs(find_card_inputs(directory, flight.terrain, warnings.append), options, out)
    summary = summarize_run(jobs, None, options, 0.0)
    min(summary.inputs, key=lambda input_summary: bool(input_summary.error)).warnings += warnings
    replay.report_run(out, summary, jobs)
    if summary.failed_inputs or any(input_summary.is_incomplete for input_summary in summary.inputs):
        raise typer.Exit(replay.EXIT_INPUT_FAILED)
