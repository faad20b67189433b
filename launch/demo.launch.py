"""Runs a simulated fire, isolated from any robot by its own namespace, state directory and diagnostics."""

import tempfile

from launch import LaunchDescription
from launch.actions import RegisterEventHandler, SetEnvironmentVariable
from launch.event_handlers import OnShutdown

from fire_perception.launch_support.graph import create_graph_actions


def generate_launch_description() -> LaunchDescription:
    """Return the graph on the demo preset, with a temporary state directory."""
    state_directory = tempfile.TemporaryDirectory(prefix="fire_demo_")
    return LaunchDescription(
        [
            SetEnvironmentVariable("FIRE_STATE_DIR", state_directory.name),
            RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: state_directory.cleanup())),
            *create_graph_actions(namespace="fire_demo", preset="demo"),
        ]
    )
