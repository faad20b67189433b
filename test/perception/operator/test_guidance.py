"""The operator node's outputs for robots and viewers, and the examples that use them."""

import math
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import PoseStamped, Twist
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import MarkerArray

from fire_common.io import images
from fire_perception.operator.overlay import LEVEL_BGR
from support.command import ROOT


def test_node_publishes_target_hazards_markers_and_overlay(graph, robot, alarm):
    graph.start_fire_run("--nodes", "operator", "--set", "save_evidence=false")
    targets = graph.collect_messages(PoseStamped, "fire/target")
    clouds = graph.collect_messages(PointCloud2, "fire/hazards")
    markers = graph.collect_messages(MarkerArray, "fire/markers")
    robot.wait_until(lambda: clouds and markers)
    assert not targets and not clouds[-1].width
    assert not robot.cameras.images["camera"].get_subscription_count(), "frames are subscribed only when needed"

    robot.incidents, overlays = [alarm], graph.collect_messages(Image, "fire/overlay", 1)
    robot.wait_until(lambda: targets and clouds[-1].width and len(markers[-1].markers) > 1)
    assert (targets[-1].header.frame_id, targets[-1].pose.position.y) == ("map", 4)
    distances_m = np.linalg.norm(np.frombuffer(clouds[-1].data, "<f4").reshape(-1, 3) - alarm.position, axis=1)
    assert distances_m.min() < 0.05 and distances_m.max() == pytest.approx(0.3 + 0.2 + 0.5, abs=0.01)
    assert {marker.ns for marker in markers[-1].markers[1:]} == {"fire", "uncertainty", "label"}
    robot.wait_until(lambda: overlays and (images.to_bgr(overlays[-1])[:480] == LEVEL_BGR["alarm"]).all(2).any())
    robot.wait_until(lambda: images.to_bgr(overlays[-1])[:480, -600:].std() > 20)


def start_example(graph, name):
    return graph.start_process(sys.executable, ROOT / "examples" / name, "--ros-args", "-r", f"__ns:={graph.namespace}")


@pytest.mark.long
def test_examples_turn_toward_the_fire_and_report_its_coordinates(graph, robot, alarm):
    turner, reporter = start_example(graph, "turn_toward_fire.py"), start_example(graph, "report_coordinates.py")
    commands, robot.incidents = graph.collect_messages(Twist, "cmd_vel"), [alarm]
    robot.wait_until(lambda: commands and commands[-1].angular.z == 0.6 and reporter.output)
    robot.incidents = [replace(alarm, position=None, bearing=(math.cos(0.2), -math.sin(0.2), 0.0))]
    robot.wait_until(lambda: commands[-1].angular.z == pytest.approx(-0.3))
    graph.wait_until(lambda: commands[-1].angular.z == 0)
    assert reporter.output.startswith("45.123456, 7.654321 within 0.3 m")
    assert [turner.interrupt(), reporter.interrupt()] == [0, 0]


def test_layouts_and_costmap_use_only_published_topics():
    published_topics = {"/fire/markers", "/fire/hazards", "/fire/overlay", "/fire/status", "/fire/alarms"}
    for name in ("config/fire.rviz", "config/foxglove.json", "examples/nav2_costmap.yaml"):
        topics = set(re.findall(r"/fire/\w+", str(yaml.safe_load((ROOT / name).read_text()))))
        assert topics and topics <= published_topics
