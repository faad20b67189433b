"""`fire run` and `fire demo`: the ROS graph in one process."""

import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from fire_common.errors import FireError
from fire_common.isolation import RECORDING_NAMESPACE, build_remapping_arguments, describe_isolation, format_remappings
from fire_common.namespaces import normalize_namespace
from fire_common.paths import get_state_path
from fire_common.state_lock import StateInUseError, StateLock
from fire_perception.cli.options import Assignments, BackendName, ModelPath, ParamsFiles, Preset
from fire_perception.cli.printer import format_incident, open_line_printer
from fire_perception.cli.ros_availability import require_ros
from fire_perception.config.isolation import isolate_graph

if TYPE_CHECKING:
    from fire_common.ros.node_container import NodeContainer
    from fire_perception.config.node_placement import NodePlacement
    from fire_perception.fusion.state import IncidentState

_DEMO_TIMEOUT_S = 40.0
_DEMO_EXIT_DELAY_S = 3.0  # after the first alarm
_EXIT_AT_END_DELAY_S = 0.3  # lets the last frames be processed


def run_graph(
    context: typer.Context,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE", help="The color source: a device, csi://0, URL, pipeline, video, directory or sim:NAME."
        ),
    ] = None,
    thermal: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="The thermal source: a device, radiometric files or sim:NAME.")
    ] = None,
    bag: Annotated[str | None, typer.Option("--bag", metavar="BAG", help="Play a bag, on simulated time.")] = None,
    camera_topic: Annotated[
        list[str] | None, typer.Option(metavar="T", help="The color image topic, of another driver or of the bag.")
    ] = None,
    thermal_topic: Annotated[
        list[str] | None, typer.Option(metavar="T", help="The thermal image topic, of another driver or of the bag.")
    ] = None,
    gps_topic: Annotated[
        str | None, typer.Option(metavar="T", help="The GPS topic, of another driver or of the bag.")
    ] = None,
    no_thermal: Annotated[bool, typer.Option("--no-thermal", help="Do not expect a thermal camera.")] = False,
    web: Annotated[
        bool, typer.Option("--web", help="Serve the operator console, by default only on localhost.")
    ] = False,
    params_files: ParamsFiles = None,
    preset: Preset = None,
    assignments: Assignments = None,
    model: ModelPath = None,
    backend: BackendName = None,
    namespace: Annotated[
        str,
        typer.Option(help="The ROS namespace of every node and topic: by default /, or /fire_replay for a recording."),
    ] = "",
    nodes: Annotated[str, typer.Option(metavar="A,B", help="Run only these nodes.")] = "",
    exit_at_end: Annotated[bool, typer.Option("--exit-at-end", help="Stop when the recordings end.")] = False,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each change as a line of JSON.")] = False,
) -> None:
    """Run the graph, and print each change of an incident.

    Without a source, it subscribes to camera_topic and thermal_topic, by default camera/image_raw and
    thermal/image_raw. --ros-args are passed to ROS.
    """
    from fire_common.ros import transport

    transport.reuse_frame_memory()  # before any import starts a thread with an arena of its own
    from fire_perception.config import loader
    from fire_perception.config.node_placement import plan_nodes, plan_remappings, plays_recording

    ros_args, namespace = _extract_namespace(context.args, namespace)
    if ros_args and ros_args[0] != "--ros-args":
        raise FireError(f"`fire run` has no option or argument '{ros_args[0]}'; put ROS arguments after --ros-args")
    option_values = {
        "camera_driver.source": camera,
        "thermal_driver.source": thermal,
        "model": model,
        "backend": backend,
        "bag_gps_topic" if bag else "gps_topic": gps_topic,
    }
    for sensor, topics in (("camera", camera_topic or []), ("thermal", thermal_topic or [])):
        if len(topics) > 1:
            raise FireError(
                f"--{sensor}-topic is given {len(topics)} times. For several cameras, list them in `cameras` and set "
                f"each {sensor}_topic in a --params-file, as examples/patrol_robot.yaml does"
            )
        option_values[f"{sensor}_topic"] = next(iter(topics), None)
    if no_thermal:
        option_values["sensors"] = "[flame, smoke]"
    if bag:
        option_values |= {"bag": bag, "use_sim_time": "true"}
    if web:
        option_values["web"] = "true"
    option_assignments = [f"{name}={value}" for name, value in option_values.items() if value is not None]
    configuration = loader.load_configuration(params_files, preset, [*(assignments or ()), *option_assignments])
    configuration = loader.add_ros_parameters(configuration, ros_args)
    if is_recording := plays_recording(configuration, namespace):
        if not namespace:
            # With --nodes, the graph's other processes must arrive at the same namespace.
            namespace = RECORDING_NAMESPACE if nodes else _reserve_recording_namespace(context)
        namespace = normalize_namespace(namespace)
        ros_args = [*ros_args, *build_remapping_arguments(namespace)]
    placements = plan_nodes(configuration, namespace, nodes.replace(",", " ").split())
    ros_args = [*ros_args, *format_remappings(plan_remappings(configuration, namespace))]
    require_ros()
    from fire_common.ros.driver import SourceNode
    from fire_common.ros.node_container import NodeContainer, exit_immediately
    from fire_perception.nodes.graph import IMAGE_PUBLISHER_NODES, create_nodes

    sim_time_args = ["--ros-args", "-p", "use_sim_time:=true"] if configuration.use_sim_time else []
    publishes_images = any(placement.node in IMAGE_PUBLISHER_NODES for placement in placements)
    with (
        open_line_printer() as print_line,
        NodeContainer([*sim_time_args, *ros_args], publishes_images=publishes_images) as container,
    ):
        create_nodes(container, placements)
        if is_recording:
            print(describe_isolation(namespace), _describe_recording_state(placements, namespace), file=sys.stderr)
        _print_incident_changes(container, print_line, as_json=jsonl)
        drivers = [node for node in container.nodes if isinstance(node, SourceNode)]

        def should_exit() -> bool:
            return exit_at_end and bool(drivers) and all(driver.has_ended for driver in drivers)

        container.spin(until=_delay_condition(should_exit, _EXIT_AT_END_DELAY_S))
    exit_immediately()


def run_demo(
    web: Annotated[bool, typer.Option("--web", help="Serve the operator console, and run until Ctrl-C.")] = False,
    assignments: Assignments = None,
) -> None:
    """Run the graph on a simulated fire, and print the alarms."""
    require_ros()
    from fire_common.ros.node_container import NodeContainer, exit_immediately
    from fire_perception.config import loader
    from fire_perception.config.node_placement import plan_nodes
    from fire_perception.nodes.graph import create_nodes

    web_assignments = ["web=true", "loop=true"] if web else []
    configuration = loader.load_configuration(None, "demo", [*web_assignments, *(assignments or ())])
    namespace = f"/fire_demo_{os.getpid()}"
    with (
        tempfile.TemporaryDirectory() as state_directory,
        open_line_printer() as print_line,
        NodeContainer(isolate_graph(namespace), publishes_images=True) as container,
    ):
        os.environ["FIRE_STATE_DIR"] = state_directory
        create_nodes(container, plan_nodes(configuration, namespace))
        first_alarm = _print_incident_changes(container, print_line)
        print(f"A simulated fire starts 2 s from now, in front of both cameras of {namespace}.", file=sys.stderr)
        is_finished = _delay_condition(lambda: bool(first_alarm), _DEMO_EXIT_DELAY_S)
        deadline_s = time.monotonic() + _DEMO_TIMEOUT_S
        container.spin(until=lambda: not web and (is_finished() or time.monotonic() > deadline_s))
    if not first_alarm and not container.interrupted:
        raise FireError("the demo's fire was not reported; `fire doctor` may show the cause")
    print("The fire was reported." if first_alarm else "Interrupted.", file=sys.stderr)
    exit_immediately()


def _reserve_recording_namespace(context: typer.Context) -> str:
    """Return the first of /fire_replay, /fire_replay_2, ... that is free, and reserve it until the command ends."""
    for number in itertools.count(1):
        namespace = RECORDING_NAMESPACE if number == 1 else f"{RECORDING_NAMESPACE}_{number}"
        with contextlib.suppress(StateInUseError):
            context.call_on_close(StateLock("run", namespace).release)
            StateLock("fusion", namespace).release()
            break
    return namespace


def _describe_recording_state(placements: Sequence["NodePlacement"], namespace: str) -> str:
    values = {name: value for placement in placements for name, value in placement.values.items()}
    evidence_directory = values.get("evidence_folder") or get_state_path("evidence", namespace)
    heat_source_store = values.get("store_file") or f"the store of {namespace}"
    has_notifier = any(placement.node == "notifier" for placement in placements)
    return (
        f"Evidence goes to {evidence_directory}, and known heat sources are those in {heat_source_store}. "
        f"{'Notifications are sent' if has_notifier else 'No notifications are sent'} (notify_on_recordings)."
    )


def _extract_namespace(ros_args: list[str], namespace: str) -> tuple[list[str], str]:
    """Return `ros_args` without a `-r __ns:=` remapping, and the namespace that it sets, or else `namespace`.

    If ROS applied the remapping, it would also replace each camera's sub-namespace.
    """
    for index, argument in enumerate(ros_args):
        if argument.startswith("__ns:=") and ros_args[index - 1] in ("-r", "--remap"):
            return ros_args[: index - 1] + ros_args[index + 1 :], argument.removeprefix("__ns:=")
    return ros_args, namespace


def _print_incident_changes(
    container: "NodeContainer", print_line: Callable[[str], None], *, as_json: bool = False
) -> list["IncidentState"]:
    """Print each change of an incident. Return a list to which the first alarm will be appended."""
    from fire_perception.notifier.events import encode_json

    first_alarm: list[IncidentState] = []

    def on_incident_change(state: "IncidentState") -> None:
        if state.level == "alarm" and not first_alarm:
            first_alarm.append(state)
        print_line(encode_json(state.to_dict()) if as_json else f"{state.time_s:6.1f} s  {format_incident(state)}")

    for node in container.nodes:
        if (listeners := getattr(node, "listeners", None)) is not None:  # fusion; other processes do not import it
            listeners.append(on_incident_change)
    return first_alarm


def _delay_condition(condition: Callable[[], bool], delay_s: float) -> Callable[[], bool]:
    """Return a predicate that is true from `delay_s` after `condition` is first observed to be true."""
    due_s: float | None = None

    def is_due() -> bool:
        nonlocal due_s
        if due_s is None and condition():
            due_s = time.monotonic() + delay_s
        return due_s is not None and time.monotonic() >= due_s

    return is_due
