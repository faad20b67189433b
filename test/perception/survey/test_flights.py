"""Replays of stock MAVROS bags and of DJI videos, the fire map of real burns, and the commands of the guide."""

import json
import math
import re
import shlex

import numpy as np
import pytest
import shapely
import tifffile
from rosbags.typesys import get_types_from_msg

from support import flights
from support.bags import ROS2, write_bag
from support.command import ROOT
from support.flights import generate_mavros_messages, make_ground, read_features, render_view
from support.images import make_fire_image
from support.replay_runs import invoke_fire
from support.videos import encode_video

THERMAL_DIRECTORY = ROOT.parent / "shared" / "data" / "thermal"
STATUS_TOPIC = "gimbal_control/device/attitude_status"
SMALL_SIZE = (160, 128)
ROS2.register(
    get_types_from_msg(
        "std_msgs/Header header\nuint8 target_system\nuint8 target_component\nuint16 flags\n"
        "geometry_msgs/Quaternion q\nfloat32 angular_velocity_x\nfloat32 angular_velocity_y\n"
        "float32 angular_velocity_z\nuint32 failure_flags",
        "mavros_msgs/msg/GimbalDeviceAttitudeStatus",
    )
)


def write_flight_bag(path, gimbal=None, start=(0, 0, 60)):
    positions = np.add(start, np.outer(np.arange(15), (0.5, 0, 0)))
    ground = make_ground((10, 5, 2, 476))
    return write_bag(path, list(generate_mavros_messages(ground, positions, 60, gimbal, SMALL_SIZE)))


def write_dji_video(path):
    """Write a flame that is seen straight down, from 20 m above the point 30 m east of the origin."""
    longitude, latitude = flights.PROJECTION(30, 0, inverse=True)
    subtitle = f"[latitude: {latitude:.7f}] [longitude: {longitude:.7f}] [rel_alt: 20.0 abs_alt: 320.0] "
    cues = (
        f"{second + 1}\n00:00:0{second},000 --> 00:00:0{second + 1},000\n2026-07-01 12:00:0{second}.000\n"
        f"{subtitle}[gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]\n\n"
        for second in range(4)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".SRT").write_text("".join(cues))
    return encode_video(path, [make_fire_image(index) for index in range(35)])


@pytest.mark.parametrize(
    ("gimbal", "start"),
    [
        (None, (0, 0, 60)),
        (("mount_control/orientation", 0, 30, -50), (-35, 5, 50)),
        ((STATUS_TOPIC, 16, 0, -50), (8, -35, 50)),
        ((STATUS_TOPIC, 16 | 32, 120, -50), (8, 45, 50)),
    ],
)
def test_a_mavros_bag_without_tf_is_located_and_mapped(tmp_path, gimbal, start):
    result = invoke_fire("replay", write_flight_bag(tmp_path / "flight", gimbal, start), "--out", tmp_path / "out")
    assert ("straight down" in result.output) == (gimbal is None)
    ((point, incident),) = read_features(tmp_path / "out" / "incidents.geojson")
    assert incident["level"] == "alarm" and math.dist(point.coords[0], (10, 5)) < 2.2
    ((polygon, _),) = read_features(tmp_path / "out" / "fire_map.geojson")
    assert math.dist(polygon.centroid.coords[0], (10, 5)) < 0.3 and 12.5 < polygon.area < 22


def test_an_incident_keeps_its_peak_and_extent_after_the_front_leaves_the_image(tmp_path):
    ground = make_ground((0, 0, 8, 210), (-6, 0, 1, 476))
    positions = [(east, 0, 40) for east in np.arange(-4, 21, 1.0)]
    bag = write_bag(tmp_path / "flight", list(generate_mavros_messages(ground, positions, size=SMALL_SIZE)))
    invoke_fire("replay", bag, "--out", tmp_path / "out")
    ((point, incident),) = read_features(tmp_path / "out" / "incidents.geojson")
    assert incident["peak_c"] == pytest.approx(476, abs=2) and incident["radius_m"] == pytest.approx(8, abs=1)
    assert math.dist(point.coords[0], (-6, 0)) < 1.2


def test_a_bag_is_mapped_on_the_terrain(tmp_path):
    # The drone is 30 m above its take-off point, and looks into a valley that is 20 m lower.
    gimbal = "mount_control/orientation", 0, 0, -45
    ground = make_ground((35, 0, 1, 476))
    messages = list(generate_mavros_messages(ground, [(-15, 0, 50)] * 12, 90, gimbal, SMALL_SIZE))
    for *_, fields in messages:
        fields.get("pose", {}).get("position", {})["z"] = 30
    flights.write_terrain(tmp_path / "terrain.tif", [300] * 21 + [280] * 19)
    bag = write_bag(tmp_path / "flight", messages)
    invoke_fire("replay", bag, "--out", tmp_path / "out", "--terrain", tmp_path / "terrain.tif")
    ((_, incident),) = read_features(tmp_path / "out" / "incidents.geojson")
    ((polygon, _),) = read_features(tmp_path / "out" / "fire_map.geojson")
    assert incident["position"] == pytest.approx((35, 0, -20), abs=1.2) and polygon.contains(shapely.Point(35, 0))


def test_a_bag_without_a_pose_says_so(tmp_path):
    messages = generate_mavros_messages(make_ground((0, 0, 2, 476)), [(0, 0, 60)] * 12, size=SMALL_SIZE)
    bag = write_bag(tmp_path / "flight", [message for message in messages if "mavros" not in message[0]])
    result = invoke_fire("replay", bag, "--out", tmp_path / "out")
    expected = "and so no position for 1 incident"
    assert expected in result.output and expected in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.skipif(not THERMAL_DIRECTORY.exists(), reason="the thermal samples are not in the repository")
@pytest.mark.parametrize("command", ["survey", "replay"])
@pytest.mark.parametrize("name", ["burn_7.tiff", "burn_8.tiff"])
@pytest.mark.long
def test_the_map_covers_a_real_burn(tmp_path, name, command):
    ground = tifffile.imread(THERMAL_DIRECTORY / name)
    positions = [(east, north, 60) for north in (-15, 15) for east in np.arange(-45, 46, 3.0) * np.sign(-north)]
    if command == "replay":
        write_bag(tmp_path / "flight", list(generate_mavros_messages(ground, positions, heading_deg=80)))
    else:
        for index, position in enumerate(positions[::4]):
            flights.write_still(tmp_path / "flight" / f"{index}.tiff", render_view(ground, position, 80), position, 80)
    invoke_fire(command, tmp_path / "flight", "--out", tmp_path / "out")
    coverage, area_ratio = flights.measure_map(tmp_path / "out", ground)
    print(f"{name}, {command}: coverage {coverage:.3f}, area ratio {area_ratio:.2f}")
    assert coverage >= 0.9 and area_ratio <= 3


def test_the_commands_of_the_guide_give_maps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dji_video(tmp_path / "card" / "DCIM" / "DJI_0001.MP4")
    still = render_view(make_ground((10, 5, 2, 596)), (0, 0, 60))
    flights.write_still(tmp_path / "card" / "DCIM" / "DJI_0002_T.tiff", still, (0, 0, 60))
    write_flight_bag(tmp_path / "flight")
    commands = re.findall(r"^fire ((?:survey|replay) .*)", (ROOT / "docs" / "drones.md").read_text(), re.M)
    expected_evidence = [{"flame", "heat"}, {"flame"}, {"heat"}]
    for command, expected in zip(commands, expected_evidence, strict=True):
        arguments = shlex.split(command)
        result = invoke_fire(*arguments)
        assert result.exit_code == 0 and "skipped" not in result.output, result.output
        output_directory = tmp_path / arguments[arguments.index("--out") + 1]
        incidents = json.loads((output_directory / "summary.json").read_text())["incidents"]
        assert expected <= {kind for incident in incidents for kind in incident["evidence"]}
        for polygon, properties in read_features(output_directory / "fire_map.geojson"):
            assert math.dist(polygon.centroid.coords[0], (10, 5) if properties["peak_c"] else (30, 0)) < 8
