"""`launch_plan`: validates the launch arguments and lists the processes to start.

`ros2 launch` runs under the system's Python, which lacks this project's libraries. The launch files therefore run this
executable, which has the nodes' interpreter. It reads a JSON request on stdin and writes a JSON list to stdout.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fire_common.credentials import redact_secrets
from fire_common.errors import FireError
from fire_common.isolation import RECORDING_NAMESPACE, get_global_remappings
from fire_perception.config import loader
from fire_perception.config.node_placement import plan_nodes, plan_remappings, plays_recording


def get_package_name(node: str) -> str:
    """Return the name of the ROS package that provides `node`."""
    return "fire_thermal" if node in ("thermal_driver", "hotspot_detector") else "fire_perception"


def plan_processes(request: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return each process's `package`, `executable`, `namespace`, `arguments`, `parameters` and `remappings`.

    The composed process also has `overrides`: the contents of a last params file. Sources go there, and not into
    `arguments`, because a URL can contain a password.
    """
    arguments = request["arguments"]
    namespace, preset = arguments["namespace"], arguments["preset"]
    params_files = [Path(arguments["params_file"]).expanduser()] if arguments["params_file"] else []
    assignments = _build_source_assignments(
        arguments, request["default_sources"], loader.load_configuration(params_files, preset)
    )
    assignments += [f"{name}={arguments[name]}" for name in request["setting_names"]]
    configuration = loader.load_configuration(params_files, preset, assignments)
    remappings = []
    if plays_recording(configuration, namespace):  # isolate it from a live graph, as `fire run` does
        namespace = namespace or RECORDING_NAMESPACE
        remappings = get_global_remappings("/" + namespace.strip("/"))
    placements = plan_nodes(configuration, namespace)
    camera_remappings = plan_remappings(configuration, namespace)
    time_source = {"use_sim_time": request["use_sim_time"] or configuration.use_sim_time}
    if request["composed"]:
        assigned_configuration = loader.load_configuration(assignments=assignments)
        options = [f"--params-file={path}" for path in params_files] + ([f"--preset={preset}"] if preset else [])
        return [
            {
                "package": "fire_perception",
                "executable": "fire",
                "namespace": namespace,
                "arguments": ["run", *options],
                "parameters": time_source,
                "remappings": [],  # `fire run` adds them
                "overrides": {
                    f"/**/{node}": {"ros__parameters": values}
                    for node in loader.NODE_SETTINGS
                    if (values := assigned_configuration.get_values(node))
                },
            }
        ]
    return [
        {
            "package": get_package_name(placement.node),
            "executable": placement.node,
            # Without an explicit namespace, a driver would move its recording away from the other nodes.
            "namespace": placement.namespace.lstrip("/") or ("/" if remappings else ""),
            "arguments": [],
            "remappings": remappings + camera_remappings,
            "parameters": loader.NODE_SETTINGS[placement.node]
            .from_values(placement.values)
            .model_dump(mode="json", exclude_defaults=True)
            | time_source,
        }
        for placement in placements
    ]


def _build_source_assignments(
    arguments: Mapping[str, str], default_sources: Mapping[str, str], configuration: loader.Configuration
) -> list[str]:
    assignments = []
    for name, default in default_sources.items():
        source = arguments[name] or (None if configuration.get_values(f"{name}_driver").get("source") else default)
        if source == "none":
            assignments += [f"{name}_driver.source=", f"sensors={'[heat]' if name == 'camera' else '[flame, smoke]'}"]
        elif source:
            assignments.append(f"{name}_driver.source={source}")
    return assignments


def main() -> None:
    """Read a JSON request from stdin, and write the result of `plan_processes` to stdout as JSON."""
    try:
        json.dump(plan_processes(json.load(sys.stdin)), sys.stdout)
    except FireError as error:
        sys.exit(redact_secrets(str(error)))
