"""The `fire hotspots` command."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fire_common.errors import FireError
from fire_perception.cli.options import Assignments, ParamsFiles
from fire_perception.cli.thermal_options import (
    JsonLinesOption,
    ProfileOption,
    add_profile_assignment,
    format_coordinates,
    load_hotspot_settings,
    print_warning,
)

if TYPE_CHECKING:
    from fire_common.detections import Hotspot
    from fire_thermal.settings import HotspotSettings

_FILE_RATE_HZ = 9


def hotspots(
    paths: Annotated[
        list[Path], typer.Argument(help="TIFF, PNG, NPY, CSV, FLIR or DJI files, or directories of them.")
    ],
    jsonl: JsonLinesOption = False,
    threshold_c: Annotated[
        float | None, typer.Option(help="Report only regions whose peak is at least this many °C.")
    ] = None,
    profile: ProfileOption = None,
    params_files: ParamsFiles = None,
    assignments: Assignments = None,
) -> None:
    """Find abnormal heat in radiometric files."""
    from fire_common.io.files import format_path
    from fire_common.progress import show_progress
    from fire_thermal.io.radiometric_files import find_radiometric_files, find_unsupported_files

    settings = load_hotspot_settings(
        params_files, add_profile_assignment(assignments, profile), threshold_c=threshold_c, floor_c=threshold_c
    )
    files = [file for path in paths for file in find_radiometric_files(path)]
    for path in paths:
        for file, reason in find_unsupported_files(path).items():
            print_warning(f"skipped {format_path(file)}: {reason}")
    failure_count = 0
    with show_progress("Finding hotspots", len(files)) as advance:
        for file in files:
            try:
                _print_hotspots(file, settings, jsonl)
            except FireError as error:
                if len(files) == 1:
                    raise FireError(f"{format_path(file)}: {error}") from None
                print(f"error: {format_path(file)}: {error}", file=sys.stderr)
                failure_count += 1
            advance()
    if failure_count:
        raise FireError(f"{failure_count} of {len(files)} files could not be read")


def _print_hotspots(file: Path, settings: "HotspotSettings", jsonl: bool) -> None:
    """Print the hotspots of each frame of `file`, and each distinct fault once."""
    import numpy as np

    from fire_common.detections import Stamp
    from fire_common.io.files import format_path
    from fire_thermal.detection.regions import MAX_VALID_C
    from fire_thermal.io.radiometric_files import read_radiometric_frames
    from fire_thermal.pipeline import ThermalPipeline
    from fire_thermal.radiometry.converter import SensorNotReadyError

    name = format_path(file)
    pipeline, reported_faults = ThermalPipeline(settings), set()
    for frame_index, samples in enumerate(read_radiometric_frames(file)):
        try:
            reading = pipeline.process_frame(samples, frame_index / _FILE_RATE_HZ, Stamp())
        except SensorNotReadyError as error:
            print_warning(f"skipped {name}, frame {frame_index}: {error}")
            continue
        hotspots = reading.scan.hotspots if reading.scan else ()
        finite_c = reading.celsius[np.abs(reading.celsius) <= MAX_VALID_C]
        min_c, max_c = round(float(finite_c.min()), 2), round(float(finite_c.max()), 2)
        if reading.fault and reading.fault not in reported_faults:
            reported_faults.add(reading.fault)
            print_warning(f"{name}, frame {frame_index}: {reading.fault.detail}")
        if jsonl:
            record = {
                "source": name,
                "frame": frame_index,
                "hotspots": [_serialize_hotspot(hotspot) for hotspot in hotspots],
            }
            print(
                json.dumps(
                    record
                    | {
                        "min_c": min_c,
                        "max_c": max_c,
                        "scale": pipeline.profile_description,
                        "fault": reading.fault and reading.fault.detail,
                    }
                )
            )
            continue
        print(f"{name}, frame {frame_index}: {min_c:.1f} to {max_c:.1f} °C, {len(hotspots) or 'no'} hotspot(s)")
        for hotspot in hotspots:
            qualifier = "at least " if hotspot.saturated else ""
            peak = f"{qualifier}{hotspot.peak_c:.1f} °C"
            print(
                f"  {peak}, mean {hotspot.mean_c:.1f} °C, {hotspot.area_px} px in box {format_coordinates(hotspot.box)}"
            )
    if not pipeline.profile_description:
        raise FireError("no frame holds a measurement")


def _serialize_hotspot(hotspot: "Hotspot") -> dict[str, Any]:
    temperatures = {"peak_c": round(hotspot.peak_c, 2), "mean_c": round(hotspot.mean_c, 2)}
    return {"box": hotspot.box, **temperatures, "area_px": hotspot.area_px, "saturated": hotspot.saturated}
