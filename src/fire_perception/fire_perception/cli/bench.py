"""`fire bench`."""

import json
import platform
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fire_perception.cli.options import BackendName, ModelPath
from fire_perception.cli.ros_availability import find_missing_ros_packages


def bench(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    size: Annotated[
        list[str] | None, typer.Option(help="Image size: vga, 720p, 1080p or 4k; repeatable. Default: all.")
    ] = None,
    interface: Annotated[
        list[str] | None,
        typer.Option(help="Interface: library, paced, detect, replay, composed, idle or separate; repeatable."),
    ] = None,
    streams: Annotated[
        list[int] | None, typer.Option(min=1, max=2, help="Model streams: 1 for flame only, 2 for both; repeatable.")
    ] = None,
    frames: Annotated[
        int, typer.Option(min=10, max=100_000, help="Frames to time in the library; other interfaces scale with it.")
    ] = 120,
    video: Annotated[Path | None, typer.Option(help="Video file to use instead of the simulated sizes.")] = None,
    model: ModelPath = None,
    backend: BackendName = None,
) -> None:
    """Time each stage and each interface on this machine, with CPU use, memory and, on a Jetson, power."""
    from fire_common.progress import show_progress
    from fire_perception.benchmark.inputs import SIZES
    from fire_perception.benchmark.plan import INTERFACES, LIVE_INTERFACES, BenchmarkPlan, run_plan
    from fire_perception.inference.backends.cpu import get_core_count
    from fire_perception.inference.detector import Detector
    from fire_perception.inference.settings import DetectorSettings

    interfaces = interface or list(INTERFACES)
    if find_missing_ros_packages() and set(interfaces) & set(LIVE_INTERFACES):
        print("warning: ROS 2 is not installed, so the live graph is skipped", file=sys.stderr)
        interfaces = [name for name in interfaces if name not in LIVE_INTERFACES]
    settings = DetectorSettings.from_values({"model": model or "", "backend": backend or "auto"})
    plan = BenchmarkPlan([name.lower() for name in size or SIZES], interfaces, streams or (), frames, settings, video)
    detector, results = Detector(settings), []
    with show_progress("Timing", len(plan.create_results())) as advance:
        for result in run_plan(plan, detector.model):
            results.append(result)
            advance()
    machine = f"{platform.machine()}, {get_core_count()} cores"
    setup = {"machine": machine, "backend": detector.backend.name, "model": detector.model.path.name}
    if as_json:
        print(json.dumps({"format_version": 1, **setup, "rows": list(map(asdict, results))}))
    else:
        print("{model} on {backend}; {machine}. Times are p50 / p99 in ms.".format(**setup))
        from fire_perception.benchmark.tables import print_results

        print_results(results)
