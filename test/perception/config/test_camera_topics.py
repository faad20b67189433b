"""The topic settings of a robot's cameras, in a live graph, in launch and in a bag."""

import json
import re

import pytest

from fire_common.camera_topics import read_standalone_remappings
from fire_common.errors import FireError
from fire_perception.config.loader import load_configuration
from fire_perception.config.node_placement import plan_nodes, plan_remappings
from fire_perception.launch_support.plan import plan_processes
from support.command import assert_rejected, run_fire
from support.patrol_robot import PARAMS_FILE, TOPICS, write_robot_bag
from support.replay_runs import invoke_fire

EXPECTED_RULES = {
    f"/robot1/{sensor}/{name}": topic
    for sensor, topics in TOPICS.items()
    for name, topic in zip(("image_raw", "camera_info"), topics, strict=True)
}


def plan_rules(*assignments, params_files=(), namespace="robot1"):
    return dict(plan_remappings(load_configuration(params_files, assignments=assignments), namespace))


def test_each_camera_section_gives_its_image_and_calibration_topics():
    assert plan_rules(params_files=[PARAMS_FILE]) == EXPECTED_RULES


def test_relative_topic_is_in_the_namespace_and_calibration_is_beside_the_base_topic():
    assert plan_rules("camera_topic=rgb/image_raw/compressed") == {
        "/robot1/camera/image_raw": "/robot1/rgb/image_raw/compressed",
        "/robot1/camera/camera_info": "/robot1/rgb/camera_info",
    }


def test_section_of_the_bag_player_does_not_affect_a_live_graph():
    assert plan_rules("bag_player.camera_topic=/rgb") == {}


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["camera_topic=/front camera"], "camera_topic cannot be '/front camera'"),
        (["cameras=[a, b]", "thermal_topic=/ir"], "thermal_topic is '/ir' for several cameras"),
        (["front/*.camera_topic=/rgb"], "match no camera of cameras=[]"),
        (["cameras=[a, b]", "a/*.camera_topic=/rgb", "c/*.camera_topic=/other"], "'c' match no camera"),
    ],
)
def test_topics_without_a_valid_effect_are_rejected(assignments, cause):
    with pytest.raises(FireError, match=re.escape(cause)):
        plan_rules(*assignments)


def test_sections_of_another_robot_are_skipped():
    rules = plan_rules("cameras=[a]", "robot1/a/*.camera_topic=/one/rgb", "robot2/b/*.camera_topic=/two/rgb")
    assert rules["/robot1/a/camera/image_raw"] == "/one/rgb"


def test_launch_passes_the_rules_to_every_separate_process():
    arguments = {"namespace": "robot1", "preset": "", "params_file": str(PARAMS_FILE)}
    request = {"default_sources": {}, "setting_names": [], "composed": False, "use_sim_time": False}
    processes = plan_processes(request | {"arguments": arguments})
    assert len(processes) == 9 and all(dict(process["remappings"]) == EXPECTED_RULES for process in processes)


@pytest.mark.parametrize("namespace", ["/robot1", "/robot1/front"])
def test_standalone_node_reads_the_same_rules(namespace, tmp_path):
    launch_file = tmp_path / "launch_params"
    launch_file.write_text("/**:\n  ros__parameters:\n    bag: ''\n    sensors: !!python/tuple\n    - flame\n")
    arguments = ["-r", f"__ns:={namespace}", "--params-file", str(PARAMS_FILE), "--params-file", str(launch_file)]
    expected_rules = {source: topic for source, topic in EXPECTED_RULES.items() if source.startswith(namespace)}
    assert dict(read_standalone_remappings(arguments)) == expected_rules


def test_bag_has_one_player_and_no_topic_of_the_live_robot(tmp_path):
    configuration = load_configuration([PARAMS_FILE], assignments=[f"bag={tmp_path}", "tf_topic=/robot1/tf"])
    placements = plan_nodes(configuration, "fire_replay")
    (player,) = [placement for placement in placements if placement.node == "bag_player"]
    assert player.namespace == "/fire_replay"
    assert {"left/camera=/usb_cam_0/image_raw", "left/thermal=none"} <= set(player.values["bag_streams"])
    assert not any("tf_topic" in placement.values for placement in placements)
    assert plan_remappings(configuration, "other") == []


@pytest.mark.parametrize("is_relative", [False, True])
def test_replay_uses_the_topics_of_the_params_file(tmp_path, is_relative):
    text = PARAMS_FILE.read_text().replace("[front, left, right]", "[right, left, front]")
    (tmp_path / "robot.yaml").write_text(text.replace("/realsense/", "") if is_relative else text)
    bag = write_robot_bag(tmp_path / "bag", 3)
    result = invoke_fire("replay", bag, "--params-file", tmp_path / "robot.yaml", "--out", tmp_path / "run")
    assert result.exit_code == 0, result.stderr
    (entry,) = json.loads((tmp_path / "run/summary.json").read_text())["inputs"]
    assert entry["frames"] == dict.fromkeys(TOPICS, 3) and "ignored" not in str(entry["warnings"])
    assert {sensor: (entry["topics"][sensor], entry["topics"][f"{sensor}_info"]) for sensor in TOPICS} == TOPICS


@pytest.mark.long
def test_fire_run_accepts_the_topic_options_that_its_errors_advise(tmp_path):
    bag = write_robot_bag(tmp_path / "bag", 1)
    assert_rejected(run_fire("run", "--bag", bag), "Choose one with --camera-topic")
    result = run_fire("run", "--bag", bag, "--camera-topic", "/usb_cam_0/image_raw", "--gps-topic", "/fix")
    assert_rejected(result, "the bag has no gps topic 'fix'")


@pytest.mark.parametrize("entry", ["camera 10 20 110 220", "camera 10 20"])
def test_ignore_boxes_error_does_not_recommend_a_rejected_value(entry):
    with pytest.raises(FireError) as error:
        load_configuration(assignments=["cameras=[front]", f"ignore_boxes=['{entry}']"])
    assert "'camera " not in str(error.value).partition("is invalid")[2]
