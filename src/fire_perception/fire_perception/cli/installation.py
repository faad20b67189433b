"""`fire doctor`, `fire build-engine` and `fire settings`: commands about this installation."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from fire_perception.cli.options import Assignments, ModelPath, ParamsFiles, Preset

if TYPE_CHECKING:
    from fire_perception.inference.backends.base import Backend
    from fire_perception.inference.settings import DetectorSettings


def doctor(
    params_files: ParamsFiles = None,
    preset: Preset = None,
    assignments: Assignments = None,
    namespace: Annotated[str | None, typer.Option(help="The namespace in which the graph will run.")] = None,
    timeout_s: Annotated[
        float, typer.Option(min=1, max=600, help="Seconds to wait for the robot's images and transforms.")
    ] = 10.0,
) -> None:
    """Check the installation and print a remedy for each failed check. Exit with 1 if any fails.

    With settings or --namespace, check instead the topics, calibrations and transforms of the running robot.
    """
    from fire_perception.cli.doctor_checks import run_checks
    from fire_perception.config.findings import FAILED

    checks = run_checks()
    if params_files or preset or assignments or namespace is not None:
        from fire_perception.cli.ros_availability import require_ros
        from fire_perception.config.loader import load_configuration

        configuration = load_configuration(params_files, preset, assignments or ())
        require_ros()
        from fire_perception.nodes.robot_checks import check_robot

        checks = check_robot(configuration, namespace or "", timeout_s)
    findings = []
    for finding in checks:
        findings.append(finding)
        print(f"{finding.outcome:8}{finding.subject:15} {finding.text}")
    if any(finding.outcome == FAILED for finding in findings):
        raise typer.Exit(1)


def build_engine(
    model: ModelPath = None, params_files: ParamsFiles = None, preset: Preset = None, assignments: Assignments = None
) -> None:
    """Build, check and cache the TensorRT engines, so that the first run starts on the GPU."""
    from fire_common.errors import FireError
    from fire_common.progress import show_progress
    from fire_perception.config import loader
    from fire_perception.inference.backends.tensorrt_backend import TensorRtBackend
    from fire_perception.inference.settings import DetectorSettings

    configuration = loader.load_configuration(params_files, preset, assignments or ())
    nodes = ("flame_detector", "smoke_detector")
    node_settings = [
        configuration.get_settings(node, DetectorSettings, model=model, backend="tensorrt") for node in nodes
    ]
    for backend in _open_engine_backends({settings.engine_key: settings for settings in node_settings}.values()):
        if isinstance(backend, TensorRtBackend):
            with show_progress("Building the engine, which takes minutes on a Jetson"):
                backend.wait_until_prepared()
        backend.close()
        if backend.fault or not isinstance(backend, TensorRtBackend):
            cause = backend.fault.detail.partition("; running on")[0] if backend.fault else ""
            raise FireError(f"no engine was built. {cause}")
        if not backend.engine_path.exists():
            raise FireError(f"the engine works, but cannot be saved as {backend.engine_path}")
        print("The engine passed its self-test.", file=sys.stderr)
        print(backend.engine_path)


def _open_engine_backends(detector_settings: "Iterable[DetectorSettings]") -> "Iterator[Backend]":
    """Yield the back end of each detector, and of its verifier if it has one."""
    from fire_perception.inference.backends.selection import open_backend
    from fire_perception.inference.verification.encoder import open_encoder_backend
    from fire_perception.inference.verification.head import find_head_path

    for settings in detector_settings:
        model, backend = open_backend(settings)
        yield backend
        if find_head_path(settings, model.path):
            yield open_encoder_backend(settings, 1, use_gpu=True, live=True)


def settings(node: Annotated[str | None, typer.Argument(help="List only the settings of this node.")] = None) -> None:
    """List every setting with its type, default and range, as Markdown."""
    from fire_perception.config.reference import render_settings_page

    print(render_settings_page(node), end="")
