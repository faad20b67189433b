"""Plays a bag through the nodes on simulated time, isolated from any robot."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from fire_perception.launch_support.graph import create_graph_actions


def generate_launch_description() -> LaunchDescription:
    """Return the graph with `bag_player`, and the `bag` and `loop` arguments."""
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="Any bag that `fire replay` reads."),
            DeclareLaunchArgument("loop", default_value="false", description="Restart the bag when it ends."),
            *create_graph_actions(namespace="fire_replay", use_sim_time=True, setting_names=("bag", "loop")),
        ]
    )
