"""`fire status`, `acknowledge`, `clear` and `set`: clients of a running graph that need no `ros2` command."""

import sys
from typing import Annotated

import typer

from fire_common.health import HealthState
from fire_perception.cli.printer import format_incident
from fire_perception.cli.ros_availability import require_ros

_EXIT_CODES = {HealthState.OK: 0, HealthState.DEGRADED: 1, HealthState.BLIND: 2}
NamespaceOption = Annotated[str, typer.Option(help="The ROS namespace of the running graph.")]
IncidentArgument = Annotated[str, typer.Argument(metavar="INCIDENT", help="A prefix of the incident's id, or `all`.")]


def show_status(
    namespace: NamespaceOption = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a running graph's state and open incidents. Exit with 0 if it is ok, 1 if degraded, and 2 if blind."""
    require_ros()
    from fire_perception.fusion.state import Level, Status
    from fire_perception.nodes.graph_client import StatusTimeoutError, connect_to_graph
    from fire_perception.notifier.events import encode_json, get_status_fields

    try:
        with connect_to_graph(namespace) as graph:
            status = graph.status
    except StatusTimeoutError as error:
        if not as_json:
            raise
        status = Status(HealthState.BLIND, Level.NONE, str(error), (), ())
    if as_json:
        print(encode_json(get_status_fields(status)))
    else:
        print(f"{status.state}, level {status.level}")
        for detail in filter(None, status.detail.split("; ")):
            print(f"  {detail}")
        for incident in status.incidents:
            print(format_incident(incident))
    raise typer.Exit(_EXIT_CODES[status.state])


def acknowledge_incident(incident: IncidentArgument, namespace: NamespaceOption = "") -> None:
    """Mark an incident as acknowledged by an operator. Its level does not change."""
    _call_incident_service("fire/acknowledge", incident, namespace)


def clear_incident(incident: IncidentArgument, namespace: NamespaceOption = "") -> None:
    """Close an incident. A fire that is still detected opens a new one."""
    _call_incident_service("fire/clear", incident, namespace)


def change_settings(
    assignments: Annotated[list[str], typer.Argument(metavar="[NODE.]NAME=VALUE...", help="The new values.")],
    namespace: NamespaceOption = "",
) -> None:
    """Change thresholds, times or ignore zones of a running graph, until it restarts."""
    require_ros()
    from fire_perception.nodes.graph_client import connect_to_graph
    from fire_perception.nodes.parameter_client import set_settings

    with connect_to_graph(namespace) as graph:
        for line in set_settings(graph, assignments):
            print(line, file=sys.stderr)


def _call_incident_service(service: str, incident: str, namespace: str) -> None:
    require_ros()
    from fire_msgs.srv import IncidentRequest

    from fire_perception.nodes.graph_client import connect_to_graph

    with connect_to_graph(namespace) as graph:
        incident_id = incident if incident == "all" else graph.resolve_incident_id(incident)
        print(graph.request_change(IncidentRequest, service, incident=incident_id), file=sys.stderr)
