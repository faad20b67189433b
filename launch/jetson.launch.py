"""Starts both camera drivers and the whole graph."""

from launch import LaunchDescription

from fire_perception.launch_support.graph import create_graph_actions


def generate_launch_description() -> LaunchDescription:
    """Return the graph with a CSI camera and a V4L2 thermal camera as default sources."""
    return LaunchDescription(create_graph_actions(default_sources={"camera": "csi://0", "thermal": "/dev/video1"}))
