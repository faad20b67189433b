"""Decides which nodes a configuration requires, and their namespaces, for `fire run` and the launch files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fire_common.detections import FLAME, HEAT, SMOKE
from fire_common.errors import FireError
from fire_common.isolation import RECORDING_NAMESPACE, is_recording
from fire_common.settings import find_typo_match, format_suggestion
from fire_perception.config.camera_topics import get_bag_requests, read_camera_topics
from fire_perception.config.loader import NODE_SETTINGS, Configuration
from fire_perception.fusion.settings import FusionSettings
from fire_perception.notifier.settings import NotifierSettings

DRIVER_SOURCE_SETTINGS = {
    "camera_driver": "source",
    "thermal_driver": "source",
    "bag_player": "bag",
}
DETECTOR_LABELS = {"flame_detector": FLAME, "smoke_detector": SMOKE, "hotspot_detector": HEAT}
_PER_CAMERA_NODES = (*DRIVER_SOURCE_SETTINGS, *DETECTOR_LABELS)
_ROBOT_TOPIC_SETTINGS = ("tf_topic", "gps_topic", "scan_topic")  # they would mix live data into a bag's


@dataclass(frozen=True)
class NodePlacement:
    """One node to create, with its namespace and setting values."""

    node: str
    namespace: str
    values: dict[str, Any]


def plan_nodes(configuration: Configuration, namespace: str = "", names: Sequence[str] = ()) -> list[NodePlacement]:
    """Return the nodes to create under `namespace`, with one driver and detector set per camera.

    Without `names`, these are the drivers that have a source, the detectors of fusion's `sensors`, fusion, operator
    and, if it has a destination, the notifier. A recording has no notifier, unless `notify_on_recordings` is set.
    """
    for name in names:
        if name not in NODE_SETTINGS:
            raise FireError(f"there is no node '{name}'. {format_suggestion(name, NODE_SETTINGS)}")
    root = "/" + namespace.strip("/")
    fusion = FusionSettings.from_values(configuration.get_values("fusion", root), "fusion")
    _reject_camera_typos(configuration, fusion.cameras, root)
    placements = []
    for node in names or NODE_SETTINGS:
        cameras = fusion.cameras if node in _PER_CAMERA_NODES else []
        for camera in cameras or [""]:
            node_namespace = f"{root.rstrip('/')}/{camera}" if camera else root
            placement = NodePlacement(node, node_namespace, configuration.get_values(node, node_namespace))
            if names or _is_required(placement, camera, fusion.sensors):
                placements.append(placement)
    placements = _merge_bag_players(placements, configuration, fusion, root)
    if plays_recording(configuration, root):
        for placement in placements:
            if placement.node == "fusion":  # its incidents must not be restored in the next run, nor on a robot
                placement.values.setdefault("keep_incidents", False)
            if plays_recording(configuration, root, ["bag_player"]):  # it publishes on the default topics
                for name in _ROBOT_TOPIC_SETTINGS:
                    placement.values.pop(name, None)
        if not NotifierSettings.from_values(configuration.get_values("notifier", root)).notify_on_recordings:
            return [placement for placement in placements if placement.node != "notifier"]
    return placements


def plan_remappings(configuration: Configuration, namespace: str = "") -> list[tuple[str, str]]:
    """Return the rules that connect the graph in `namespace` to its cameras' topics.

    A recording has none, because it is published on the default topics of its own namespace.
    """
    root = "/" + namespace.strip("/")
    if root.startswith(RECORDING_NAMESPACE) or plays_recording(configuration, root):
        return []
    fusion = FusionSettings.from_values(configuration.get_values("fusion", root), "fusion")
    topics = read_camera_topics(configuration, fusion, root)
    return [rule for camera in topics for rule in topics[camera].list_remappings(root, camera)]


def _merge_bag_players(
    placements: list[NodePlacement], configuration: Configuration, fusion: FusionSettings, root: str
) -> list[NodePlacement]:
    """Replace the players of one bag for all cameras by one in `root`, so that there is one `/clock`."""
    players = [placement for placement in placements if placement.node == "bag_player"]
    if len(players) != len(fusion.cameras) or len({player.values.get("bag") for player in players}) != 1:
        return placements
    requests = get_bag_requests(read_camera_topics(configuration, fusion, root, for_player=True), fusion)
    streams = [f"{camera}/{stream}={topic}" for camera in requests for stream, topic in requests[camera].items()]
    player = NodePlacement("bag_player", root, {"bag_streams": streams} | players[0].values)
    return [player, *(placement for placement in placements if placement.node != "bag_player")]


def _is_required(placement: NodePlacement, camera: str, sensors: Sequence[str]) -> bool:
    if placement.node in DRIVER_SOURCE_SETTINGS:
        return bool(placement.values.get(DRIVER_SOURCE_SETTINGS[placement.node]))
    if label := DETECTOR_LABELS.get(placement.node):
        return label in sensors or f"{camera}/{label}" in sensors
    return placement.node != "notifier" or NotifierSettings.from_values(placement.values).has_destinations


def _reject_camera_typos(configuration: Configuration, cameras: Sequence[str], root: str) -> None:
    configured_nodes = {
        (section.namespace[-1], section.node) for section in configuration.sections if section.namespace
    }
    for name, node in configured_nodes:
        unconfigured_cameras = [camera for camera in cameras if (camera, node) not in configured_nodes]
        is_unknown_camera = node in _PER_CAMERA_NODES and name not in (*cameras, *root.split("/"))
        if is_unknown_camera and (suggestion := find_typo_match(name, unconfigured_cameras, min_similarity=0.75)):
            raise FireError(
                f"there are settings for {name}/{node}, but no camera '{name}'. Did you mean '{suggestion}'?"
            )


def plays_recording(
    configuration: Configuration, namespace: str = "", drivers: Iterable[str] = DRIVER_SOURCE_SETTINGS
) -> bool:
    """Return whether any of `drivers` of the graph in `namespace` has a recording or a simulation as its source."""
    cameras = configuration.get_values("fusion", namespace).get("cameras") or [""]
    return any(
        is_recording(str(configuration.get_values(node, f"{namespace}/{camera}").get(DRIVER_SOURCE_SETTINGS[node], "")))
        for node in drivers
        for camera in cameras
    )
