"""The examples against the conventions of Nav2."""

import sys

import pytest
import yaml
from fire_msgs.msg import FireAlarm, FireStatus
from geometry_msgs.msg import TwistStamped, Vector3
from std_msgs.msg import Header

from support.command import ROOT


@pytest.mark.parametrize("costmap", ["global_costmap", "local_costmap"])
def test_the_costmap_marks_a_fire_slightly_below_the_ground(costmap):
    """Nav2's ObstacleLayer applies the height limits of both the layer and the source."""
    parameters = yaml.safe_load((ROOT / "examples/nav2_costmap.yaml").read_text())[costmap][costmap]["ros__parameters"]
    assert parameters["plugins"][-2:] == ["fire_layer", "inflation_layer"]
    for limits in (parameters["fire_layer"], parameters["fire_layer"]["fire"]):
        assert limits["min_obstacle_height"] < -0.5 and limits["max_obstacle_height"] > 2


def test_turn_toward_fire_can_publish_stamped_velocities(graph):
    options = ("-r", f"__ns:={graph.namespace}", "-p", "enable_stamped_cmd_vel:=true")
    graph.start_process(sys.executable, ROOT / "examples/turn_toward_fire.py", "--ros-args", *options)
    commands = graph.collect_messages(TwistStamped, "cmd_vel")
    publisher = graph.node.create_publisher(FireStatus, "fire/status", 10)
    incident = FireAlarm(has_bearing=True, bearing=Vector3(y=1.0))
    status = FireStatus(header=Header(frame_id="base_link"), level=FireAlarm.ALARM, incidents=[incident])
    command = graph.wait_until(lambda: commands, repeat=lambda: publisher.publish(status))[0]
    assert (command.header.frame_id, command.twist.angular.z) == ("base_link", 0.6) and command.header.stamp.sec
