"""The arguments and node actions that the launch files share.

This module runs under the system's Python, so it and its parent packages import only the standard library and ROS.
"""

import atexit
import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from launch import Action, LaunchContext
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

_PLAN_TIMEOUT_S = 120


def create_graph_actions(
    *,
    namespace: str = "",
    use_sim_time: bool = False,
    preset: str = "",
    default_sources: Mapping[str, str] | None = None,
    setting_names: Sequence[str] = (),
) -> list[Action]:
    """Declare the common launch arguments, with `namespace`, `use_sim_time` and `preset` as defaults, and the nodes.

    Each key of `default_sources` adds a `camera` or `thermal` argument. `setting_names` lists the caller's own
    launch arguments that are node settings.
    """
    default_sources = default_sources or {}
    arguments = {
        "namespace": (namespace, "The namespace of every node and topic."),
        "use_sim_time": (str(use_sim_time).lower(), "Take the time from /clock."),
        "params_file": ("", "A parameter file, which overrides the preset."),
        "preset": (preset, "patrol, firefighting, drone or two-engines."),
        "composed": ("true", "One process for all nodes (true), or one per node (false)."),
        **{
            name: ("", f"A source, or `none`. Defaults to the source in `params_file`, else {default}.")
            for name, default in default_sources.items()
        },
    }
    declarations = [
        DeclareLaunchArgument(name, default_value=value, description=text) for name, (value, text) in arguments.items()
    ]
    return [*declarations, OpaqueFunction(function=_create_nodes, args=[default_sources, setting_names])]


def _create_nodes(
    context: LaunchContext, default_sources: Mapping[str, str], setting_names: Sequence[str]
) -> list[Node]:
    argument_names = ("namespace", "preset", "params_file", *default_sources, *setting_names)
    request = {
        "arguments": {name: context.launch_configurations[name] for name in argument_names},
        "default_sources": default_sources,
        "setting_names": setting_names,
        **{
            name: evaluate_condition_expression(context, [LaunchConfiguration(name)])
            for name in ("composed", "use_sim_time")
        },
    }
    return [
        Node(
            package=process["package"],
            executable=process["executable"],
            namespace=process["namespace"] or None,
            arguments=process["arguments"] + _write_overrides(process.get("overrides")),
            parameters=[{name: _preserve_type(value) for name, value in process["parameters"].items()}],
            remappings=[tuple(remapping) for remapping in process["remappings"]],
            respawn=True,
            respawn_delay=1.0,
            output="screen",
        )
        for process in _request_plan(context, request)
    ]


def _request_plan(context: LaunchContext, request: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Run `launch_plan`, so that an invalid setting stops the launch instead of respawning a node."""
    executable = ExecutableInPackage("launch_plan", "fire_perception").perform(context)
    result = subprocess.run(
        [executable], input=json.dumps(request), capture_output=True, text=True, timeout=_PLAN_TIMEOUT_S
    )
    if result.returncode == 0:
        return list(json.loads(result.stdout))
    message = result.stderr.strip()
    if "ImportError" in message or "ModuleNotFoundError" in message:
        message = (
            f"the nodes' Python lacks a dependency ({message.splitlines()[-1]}). "
            "Run `make setup` in the repository, then build again with `.venv/bin/python -m colcon build`."
        )
    raise RuntimeError(message)


def _write_overrides(overrides: Mapping[str, Any] | None) -> list[str]:
    """Write a params file that only this user can read, until launch exits. Return the option that loads it."""
    if not overrides:
        return []
    file = tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="fire_launch_", suffix=".yaml")  # noqa: SIM115
    atexit.register(file.close)
    json.dump(overrides, file, ensure_ascii=False)  # JSON is valid YAML
    file.flush()
    return [f"--params-file={file.name}"]


def _preserve_type(value: Any) -> Any:
    """Stop launch_ros from parsing a string as YAML, which would turn the source "0" into an integer."""
    return ParameterValue(value, value_type=str) if isinstance(value, str) else value
