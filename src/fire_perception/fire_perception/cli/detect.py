"""`fire detect`."""

import gc
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fire_common.errors import FireError
from fire_perception.cli.options import Assignments, BackendName, ModelPath, ParamsFiles, Preset

if TYPE_CHECKING:
    from fire_perception.cli.file_detection import FileFrameResult


def detect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, videos or directories of them.")],
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Print one JSON line per frame, including empty ones.")
    ] = False,
    min_score: Annotated[float | None, typer.Option(metavar="S", help="Minimum score. Default: the model's.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="DIR", help="Write copies with the boxes drawn.")] = None,
    model: ModelPath = None,
    backend: BackendName = None,
    params_files: ParamsFiles = None,
    preset: Preset = None,
    assignments: Assignments = None,
) -> None:
    """Detect flame and smoke in images and videos. Unreadable files are reported and skipped."""
    gc.set_threshold(20_000)  # collecting while the libraries load would take a tenth of a short run
    from fire_perception.cli import file_detection
    from fire_perception.config import loader
    from fire_perception.inference.detector_group import DetectorGroup
    from fire_perception.inference.settings import DetectorSettings

    configuration = loader.load_configuration(params_files, preset, assignments or ())
    score_setting = 1e-6 if min_score == 0 else min_score  # as a setting, 0 selects the model's threshold
    flame, smoke = (
        configuration.get_settings(node, DetectorSettings, model=model, backend=backend, min_score=score_setting)
        for node in ("flame_detector", "smoke_detector")
    )
    errors: list[FireError] = []

    def on_error(error: FireError) -> None:
        errors.append(error)
        print(f"error: {error}", file=sys.stderr)

    def on_warning(message: str) -> None:
        print(f"warning: {message}", file=sys.stderr)

    files = file_detection.find_media_files(paths, on_error, on_warning)
    if files:
        detectors = DetectorGroup.for_both_classes(flame, smoke)
        for detector in detectors.detectors:
            if detector.backend.fault:
                on_warning(detector.backend.fault.detail)
        frame_count = positive_count = skipped_count = 0
        for result in file_detection.detect_in_files(detectors, files, on_error, on_warning, save):
            frame_count += 1
            skipped_count += result.is_skipped
            if result.detections:
                positive_count += 1
            if jsonl or result.detections or not result.is_video:
                print(_format_json_line(result) if jsonl else _format_text_line(result))
        for detector in detectors.detectors:
            if detector.verifier and detector.verifier.fault:
                on_warning(detector.verifier.fault.detail)
        detectors.close()
        backend_name = detectors.detectors[0].backend.name
        if skipped_count:
            print(f"the network skipped {skipped_count} unchanged frame(s) (skip_unchanged_frames)", file=sys.stderr)
        print(f"{positive_count} of {frame_count} frames show flame or smoke ({backend_name})", file=sys.stderr)
        if save and frame_count:
            print(f"wrote copies with the boxes drawn in {save}", file=sys.stderr)
    gc.freeze()  # skips the garbage collection at exit, which takes longer than one image
    if errors:
        raise typer.Exit(2)


def _format_json_line(result: "FileFrameResult") -> str:
    detections = [
        {
            "class": detection.label,
            "score": round(detection.score, 4),
            "box": [round(value, 1) for value in detection.box],
        }
        for detection in result.detections
    ]
    return json.dumps({"source": result.source, "frame": result.frame_index, "detections": detections})


def _format_text_line(result: "FileFrameResult") -> str:
    location = f"{result.source} frame {result.frame_index}" if result.is_video else result.source
    descriptions = [
        f"{detection.label} {detection.score:.2f} {[round(value) for value in detection.box]}"
        for detection in result.detections
    ]
    return f"{location}: {', '.join(descriptions) or 'nothing'}"
