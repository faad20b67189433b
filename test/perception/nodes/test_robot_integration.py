"""A parked robot in a namespace: its TF and scan, the keep-out mask, the alarm history and its heat-source store."""

import math

import numpy as np
import pytest
from fire_msgs.msg import FireAlarm
from fire_msgs.srv import IncidentRequest
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from fire_common.ros.messages import build_message
from fire_perception.operator import keepout
from fire_perception.operator.guidance import HazardDisc
from support.command import assert_rejected, run_fire
from support.ros import LATCHED
from support.thermal_publisher import ThermalSpotPublisher


def get_cell(mask, x, y):
    """Return the value at `x`, `y` in the map, indexed as Nav2's keep-out filter does."""
    corner, resolution_m = mask.info.origin.position, mask.info.resolution
    return mask.data[int((y - corner.y) / resolution_m) * mask.info.width + int((x - corner.x) / resolution_m)]


@pytest.mark.long
def test_a_parked_robot_keeps_out_of_a_fire_until_it_is_cleared(graph):
    camera = ThermalSpotPublisher(graph, 400, "front/", tf_topic="tf_static")
    scans = graph.node.create_publisher(LaserScan, "scan", 5)
    info = {"resolution": 0.1, "width": 200, "height": 100, "origin": {"position": {"x": -5, "y": -3}}}
    site_map = build_message(OccupancyGrid, {"header": {"frame_id": "map"}, "info": info, "data": [0] * 20000})
    graph.node.create_publisher(OccupancyGrid, "map", LATCHED).publish(site_map)
    masks = graph.collect_messages(OccupancyGrid, "fire/keepout_mask", LATCHED)
    alarms = graph.collect_messages(FireAlarm, "fire/alarms")
    graph.start_fire_run("--set", "sensors=[heat]", "--set", "cameras=[front]", "--set", "scan_topic=scan")

    def publish_sensors():
        header = Header(stamp=graph.node.get_clock().now().to_msg(), frame_id="map")
        scans.publish(
            LaserScan(header=header, angle_min=-1.0, angle_increment=0.01, range_max=20.0, ranges=[5.0] * 200)
        )
        camera.publish_frame()

    def is_blocked():
        return masks and masks[-1].info.width == 200 and get_cell(masks[-1], 5, 0) == 100

    graph.wait_until(is_blocked, repeat=publish_sensors, period_s=0.1)
    assert (masks[-1].header.frame_id, masks[-1].info.height, get_cell(masks[-1], 0, 0)) == ("map", 100, -1)
    assert_rejected(
        run_fire("heat-sources", "add", "motor", "--max-c", 99, "--box", 1, 1, 9, 9, "--namespace", "front"),
        "would have no effect",
        f"--namespace {graph.namespace}/front",
    )
    assert graph.call_service(IncidentRequest, "fire/clear", incident="all").success
    graph.wait_until(lambda: set(masks[-1].data) == {-1} and masks[-1].info.width == 200)

    # A restarted subscriber receives only the new incident, and an existing one misses nothing.
    graph.wait_until(lambda: graph.node.count_publishers(f"{graph.namespace}/fire/alarms") == 2)
    graph.wait_until(lambda: graph.node.count_publishers(f"{graph.namespace}/fire/alarms") == 1)
    closed_id, late_alarms = alarms[-1].incident, graph.collect_messages(FireAlarm, "fire/alarms", LATCHED)
    graph.wait_until(
        lambda: late_alarms and late_alarms[-1].level == alarms[-1].level == "alarm",
        repeat=publish_sensors,
        period_s=0.1,
    )
    assert closed_id not in {alarm.incident for alarm in late_alarms}


@pytest.mark.parametrize("distance_m", [3, 5000])
def test_a_mask_without_a_map_covers_every_disc_in_a_bounded_grid(distance_m):
    discs = [HazardDisc((-2.0, 1.0, 0.0), 0.8), HazardDisc((distance_m, -4.0, 0.0), 0.5)]
    grid = keepout.fit_geometry(discs)
    cells = keepout.draw_mask(discs, grid)
    assert max(cells.shape) <= 2001 and (cells == keepout.UNKNOWN).any()
    for (x, y, _), radius_m in discs:
        for angle in np.linspace(0, math.tau, 24):
            column = int((x + radius_m * math.cos(angle) - grid.origin_x) / grid.resolution_m)
            row = int((y + radius_m * math.sin(angle) - grid.origin_y) / grid.resolution_m)
            assert cells[row, column] == keepout.OCCUPIED
