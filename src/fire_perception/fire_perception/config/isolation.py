"""Isolates a simulated graph from every other host."""

import os

from fire_common.isolation import build_remapping_arguments


def isolate_graph(namespace: str) -> list[str]:
    """Restrict ROS discovery to this host. Return ROS arguments that remap the global topics into `namespace`."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    return build_remapping_arguments(namespace)
