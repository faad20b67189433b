"""Changes the settings of a running graph through its nodes' parameter services."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.parameter import Parameter, parameter_value_to_python

from fire_common.errors import FireError
from fire_perception.config.loader import NODE_SETTINGS, parse_assignments
from fire_perception.config.node_placement import DETECTOR_LABELS
from fire_perception.nodes.graph_client import GraphClient

_DISCOVERY_TIMEOUT_S = 3.0


def set_settings(graph: GraphClient, assignments: Sequence[str]) -> list[str]:
    """Apply `assignments`, each `[NODE.]NAME=VALUE`, to `graph`, and return a line for each change.

    Every node's new settings are validated before any is changed. Raise FireError if an assignment has no effect.
    """
    configuration = parse_assignments(assignments)
    for section in configuration.sections:
        if section.use_sim_time is not None:
            raise FireError("use_sim_time cannot change while running: it needs a restart")
        NODE_SETTINGS[section.node].require_runtime_fields(section.values, section.node)
    # A camera's detectors are in its sub-namespace. Any other sub-namespace is another graph.
    cameras = _get_values(graph, "fusion", ["cameras"])["cameras"]
    namespaces = [f"{graph.namespace.rstrip('/')}/{camera}" for camera in cameras] or [graph.namespace]
    candidates = [("fusion", graph.namespace), *itertools.product(DETECTOR_LABELS, namespaces)]
    expected_nodes = {node for node in candidates if configuration.get_values(*node)}
    list_nodes = graph.node.get_node_names_and_namespaces
    graph.node.container.spin_for(_DISCOVERY_TIMEOUT_S, lambda: expected_nodes <= set(list_nodes()))
    running_nodes = sorted(expected_nodes & set(list_nodes()))
    for assignment in assignments:
        if not any(parse_assignments([assignment]).get_values(*node) for node in running_nodes):
            raise FireError(f"'{assignment}' matches no node that is running in {' or '.join(namespaces)}")
    changes = {}
    for node, namespace in running_nodes:
        path, settings_type = f"{namespace.rstrip('/')}/{node}", NODE_SETTINGS[node]
        values = configuration.get_values(node, namespace)
        settings = settings_type.from_values(_get_values(graph, path, list(settings_type.model_fields)) | values, path)
        changes[path] = {name: getattr(settings, name) for name in values}
    return [line for path, values in changes.items() for line in _set_values(graph, path, values)]


def _get_values(graph: GraphClient, node_path: str, names: list[str]) -> dict[str, Any]:
    response = graph.send_request(GetParameters, f"{node_path}/get_parameters", names=names)
    if len(response.values) != len(names):
        raise FireError(f"{node_path} has other settings than this release of `fire`")
    values = map(parameter_value_to_python, response.values)
    return {name: [] if value is None else value for name, value in zip(names, values, strict=True)}


def _set_values(graph: GraphClient, node_path: str, values: Mapping[str, Any]) -> list[str]:
    parameters = [
        Parameter(name, Parameter.Type.STRING_ARRAY if value == [] else None, value).to_parameter_msg()
        for name, value in values.items()
    ]
    service = f"{node_path}/set_parameters_atomically"
    result = graph.send_request(SetParametersAtomically, service, parameters=parameters).result
    if not result.successful:
        raise FireError(result.reason)
    return [f"{node_path}: {name}={value}" for name, value in values.items()]
