"""Composes any set of the nodes in one `NodeContainer`."""

from collections.abc import Iterable
from pkgutil import resolve_name

from fire_common.detections import FLAME, SMOKE
from fire_common.ros.node import NodeOptions
from fire_common.ros.node_container import NodeContainer
from fire_perception.config.node_placement import DRIVER_SOURCE_SETTINGS, NodePlacement

IMAGE_PUBLISHER_NODES = (*DRIVER_SOURCE_SETTINGS, "operator")
# Each node's class and its leading arguments. The classes are given by name, so a process imports only its own nodes.
_NODE_CLASSES = {
    "camera_driver": ("fire_perception.nodes.camera_driver:CameraDriver",),
    "thermal_driver": ("fire_thermal.nodes.thermal_driver:ThermalDriver",),
    "bag_player": ("fire_perception.nodes.bag_player:BagPlayer",),
    "flame_detector": ("fire_perception.nodes.detector:DetectorNode", FLAME),
    "smoke_detector": ("fire_perception.nodes.detector:DetectorNode", SMOKE),
    "hotspot_detector": ("fire_thermal.nodes.hotspot_detector:HotspotDetector",),
    "fusion": ("fire_perception.nodes.fusion:FusionNode",),
    "operator": ("fire_perception.nodes.operator_node:OperatorNode",),
    "notifier": ("fire_perception.nodes.notifier:NotifierNode",),
}


def create_nodes(container: NodeContainer, placements: Iterable[NodePlacement]) -> None:
    """Create a node in `container` for each of `placements`."""
    for placement in placements:
        class_name, *arguments = _NODE_CLASSES[placement.node]
        resolve_name(class_name)(*arguments, container, NodeOptions(placement.namespace, placement.values))
