"""The `fire zones` and `fire assets` commands, which are clients of a running graph."""

import json
import math
import re
import sys
from typing import Annotated, Any

import typer

from fire_common.errors import FireError
from fire_perception.cli.remote import NamespaceOption
from fire_perception.cli.ros_availability import require_ros
from fire_perception.cli.thermal_options import JsonLinesOption, format_coordinates

zones_app = typer.Typer(
    help="Manage the zones in which a running graph holds incidents at watch.", no_args_is_help=True
)
assets_app = typer.Typer(help="Manage the equipment that has its own temperature limits.", no_args_is_help=True)

_POSITION_OPTION = typer.Option(metavar="X Y Z", help="The sphere's center in the world frame, in meters.")
_RADIUS_OPTION = typer.Option(help="The sphere's radius in meters.")
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


@zones_app.command("add")
def add_zone(
    name: str,
    polygon: Annotated[
        str, typer.Option(metavar="'X,Y X,Y X,Y...'", help="Vertices in the world frame, or in pixels of --sensor.")
    ] = "",
    sensor: Annotated[str, typer.Option(help="The fixed camera of --polygon, such as camera or front/thermal.")] = "",
    position: Annotated[tuple[float, float, float] | None, _POSITION_OPTION] = None,
    radius_m: Annotated[float, _RADIUS_OPTION] = 0.0,
    classes: Annotated[
        list[str] | None, typer.Option("--class", help="flame, smoke or heat; repeatable. By default, all three.")
    ] = None,
    expires_in: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The zone's lifetime, such as 90s, 30m, 8h or 2d.")
    ] = None,
    namespace: NamespaceOption = "",
) -> None:
    """Add a zone. It applies at once, and persists across restarts until it expires or is removed."""
    if bool(polygon) == bool(position) or bool(position) != bool(radius_m):
        raise FireError("give either --polygon, or --position with --radius-m")
    zone = {
        "name": name,
        "classes": [kind.strip().lower() for entry in classes or () for kind in entry.split(",")],
        "sensor": sensor,
        "polygon": _parse_coordinates(polygon),
        "position": dict(zip("xyz", position or (), strict=False)),
        "radius_m": radius_m,
        "expires_in_s": 0 if expires_in is None else _parse_duration(expires_in),
    }
    _request_change(namespace, "AddZone", "fire/zones/add", zone=zone)


@zones_app.command("list")
def list_zones(jsonl: JsonLinesOption = False, namespace: NamespaceOption = "") -> None:
    """List the zones."""
    for zone in _list_entries(namespace, "ListZones", "zones"):
        if zone["polygon"]:
            vertices = zip(zone["polygon"][::2], zone["polygon"][1::2], strict=True)
            location = f"in {' '.join(f'{x:g},{y:g}' for x, y in vertices)} of {zone['sensor'] or 'the world frame'}"
        else:
            location = _format_sphere(zone)
        expiry = f", expires in {math.ceil(zone['expires_in_s'] / 60)} min" if zone["expires_in_s"] else ""
        classes = " and ".join(zone["classes"]) or "all classes"
        print(json.dumps(zone) if jsonl else f"{zone['name']}: {classes} {location}{expiry}")


@zones_app.command("remove")
def remove_zone(name: str, namespace: NamespaceOption = "") -> None:
    """Remove a zone."""
    _request_change(namespace, "RemoveByName", "fire/zones/remove", name=name)


@assets_app.command("add")
def add_asset(
    name: str,
    position: Annotated[tuple[float, float, float], _POSITION_OPTION],
    radius_m: Annotated[float, _RADIUS_OPTION],
    warning_c: Annotated[float, typer.Option(help="Heat from this many °C is a warning.")],
    alarm_c: Annotated[float, typer.Option(help="Heat from this many °C is an alarm; 0 uses very_hot_c.")] = 0.0,
    namespace: NamespaceOption = "",
) -> None:
    """Add an asset. Its limits apply within about a second, and persist across restarts."""
    location = {"position": dict(zip("xyz", position, strict=True)), "radius_m": radius_m}
    asset = {"name": name, **location, "warning_c": warning_c, "alarm_c": alarm_c}
    _request_change(namespace, "AddAsset", "fire/assets/add", asset=asset)


@assets_app.command("list")
def list_assets(jsonl: JsonLinesOption = False, namespace: NamespaceOption = "") -> None:
    """List the assets."""
    for asset in _list_entries(namespace, "ListAssets", "assets"):
        limits = f"warning from {asset['warning_c']:g} °C"
        limits += f", alarm from {asset['alarm_c']:g} °C" if asset["alarm_c"] else ""
        print(json.dumps(asset) if jsonl else f"{asset['name']}: {limits}, {_format_sphere(asset)}")


@assets_app.command("remove")
def remove_asset(name: str, namespace: NamespaceOption = "") -> None:
    """Remove an asset."""
    _request_change(namespace, "RemoveByName", "fire/assets/remove", name=name)


def _request_change(namespace: str, type_name: str, service: str, **fields: Any) -> None:
    require_ros()
    from fire_msgs import srv

    from fire_perception.nodes.graph_client import connect_to_graph

    with connect_to_graph(namespace) as graph:
        print(graph.request_change(getattr(srv, type_name), service, **fields), file=sys.stderr)


def _list_entries(namespace: str, type_name: str, kind: str) -> list[dict[str, Any]]:
    """Return the fields of each entry of `kind`. Raise FireError if the graph could not read its zones file."""
    require_ros()
    from fire_msgs import srv

    from fire_perception.fusion.site.store import READ_FAULT_PREFIX
    from fire_perception.nodes.graph_client import connect_to_graph

    with connect_to_graph(namespace) as graph:
        if fault := next((part for part in graph.status.detail.split("; ") if READ_FAULT_PREFIX in part), None):
            raise FireError(fault)
        messages = getattr(graph.send_request(getattr(srv, type_name), f"fire/{kind}/list"), kind)
    print(f"{len(messages)} {kind[:-1]}(s)", file=sys.stderr)
    entries = [{name: getattr(message, name) for name in message.get_fields_and_field_types()} for message in messages]
    for entry in entries:
        entry["position"] = [getattr(entry["position"], axis) for axis in "xyz"]
        if "polygon" in entry:
            entry["polygon"] = list(entry["polygon"])
    return entries


def _format_sphere(entry: dict[str, Any]) -> str:
    return f"within {entry['radius_m']:g} m of {format_coordinates(entry['position'])}"


def _parse_coordinates(text: str) -> list[float]:
    from fire_perception.fusion.zone_parser import split_tokens

    try:
        return [float(token) for token in split_tokens(text)]
    except ValueError:
        raise FireError(f"--polygon '{text}' is invalid: write it like '0,0 4,0 4,3 0,3'") from None


def _parse_duration(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", text.strip().lower())
    if not match or match[2] not in _SECONDS_PER_UNIT or not float(match[1]):
        raise FireError(
            f"--expires-in '{text}' is invalid: give a positive number with a unit, like 90s, 30m, 8h or 2d"
        )
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]
