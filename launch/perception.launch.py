"""Starts the detectors and fusion on camera topics that other drivers publish."""

from launch import LaunchDescription

from fire_perception.launch_support.graph import create_graph_actions


def generate_launch_description() -> LaunchDescription:
    """Return the graph without default sources."""
    return LaunchDescription(create_graph_actions())
