"""Replays of a bag with several cameras."""

import json
import random
import re

import cv2
import pytest
import yaml
from rosbags.highlevel import AnyReader

from fire_common.errors import FireError
from fire_perception.config.loader import load_configuration
from fire_perception.pipeline.events import FrameRejected, TimeJump, TransformEvent
from fire_perception.pipeline.settings import load_pipeline_settings
from fire_perception.replay.camera_plan import plan_cameras
from fire_perception.replay.event_merging import merge_events
from support.bags import make_fire_frames, make_image_message, write_bag
from support.images import make_hall_image
from support.replay_runs import invoke_fire

FRONT, REAR, THERMAL = "/robot/front/camera/image_raw", "/robot/rear/camera/image_raw", "/robot/front/thermal/image_raw"
ROBOT_PARAMS = """
/**/fusion: {ros__parameters: {cameras: [rear, front], sensors: [flame, smoke, front/heat]}}
/robot/rear/flame_detector: {ros__parameters: {min_score: 0.99}}
/robot/rear/smoke_detector: {ros__parameters: {min_score: 0.99}}
"""


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """Return a bag in which only the rear camera sees a fire, from 1 s on."""
    messages = make_fire_frames(REAR, 20)
    for index in range(20):
        messages.append(make_image_message(FRONT, index / 5, cv2.resize(make_hall_image(index), (320, 192))))
        messages.append(make_image_message(THERMAL, index / 5, make_hall_image(index, "thermal")))
    return write_bag(tmp_path_factory.mktemp("robot") / "bag", sorted(messages, key=lambda message: message[2]))


def replay_bag(bag, directory, truth_row, *options):
    (directory / "truth.csv").write_text(f"start_s,end_s,source\n{truth_row},bag")
    result = invoke_fire("replay", bag, "--out", directory / "run", "--truth", directory / "truth.csv", *options)
    assert result.exit_code == 0, result.stderr
    return json.loads((directory / "run" / "summary.json").read_text())


@pytest.mark.parametrize("topics", [(REAR, FRONT), (FRONT, REAR)])
def test_every_camera_is_replayed_and_tuned(bag, tmp_path, topics):
    options = ["--camera-topic", topics[0], "--camera-topic", topics[1], "--output-bag", "--max-missed", 0]
    summary = replay_bag(bag, tmp_path, "1,", *options)
    (entry,) = summary["inputs"]
    assert entry["frames"] == {"front/camera": 20, "front/thermal": 20, "rear/camera": 20}
    assert all(warning.startswith("no pose") for warning in entry["warnings"])
    assert {incident["sensor"] for incident in summary["incidents"]} == {"rear/camera"}
    assert {path.name[37:] for path in (tmp_path / "run").rglob("*.jpg")} == {"rear-camera.jpg"}
    with AnyReader([tmp_path / "run" / entry["output_bag"]]) as reader:
        assert {"/rear/fire/flame/detections", "/front/fire/hotspots", "/fire/alarms"} <= set(reader.topics)
    tune_result = invoke_fire("tune", tmp_path / "run", "--out", tmp_path / "tuned", "--sweep", "heat_confirm_s=1")
    assert tune_result.stdout.splitlines()[1].split()[:3] == [
        "0",
        "0",
        f"{summary['scores']['worst_time_to_alarm_s']:.1f}",
    ]


def test_params_file_names_the_cameras_and_their_settings(bag, tmp_path):
    (tmp_path / "robot.yaml").write_text(ROBOT_PARAMS)
    summary = replay_bag(bag, tmp_path, "1,", "--params-file", tmp_path / "robot.yaml")
    assert summary["inputs"][0]["topics"] == {"rear/camera": REAR, "front/camera": FRONT, "front/thermal": THERMAL}
    assert summary["scores"]["missed"] == 1 and "was detected" in (tmp_path / "run" / "report.html").read_text()
    invoke_fire("tune", tmp_path / "run", "--out", tmp_path / "tuned", "--sweep", "flame_score=0.5")
    nodes = yaml.safe_load((tmp_path / "tuned" / "params.yaml").read_text())
    assert set(nodes) == {"/**/fusion", "/**/rear/flame_detector", "/**/rear/smoke_detector"}


def test_false_alarms_are_exported_from_their_own_camera(bag, tmp_path):
    replay_bag(bag, tmp_path, ",", "--camera-topic", FRONT, "--camera-topic", REAR)
    invoke_fire("export-false-alarms", tmp_path / "run", "--out", tmp_path / "hard")
    paths = sorted((tmp_path / "hard" / "images").iterdir())
    hall = cv2.resize(make_hall_image(), (320, 192))
    assert paths and all(
        "-rear-" in path.name and cv2.absdiff(cv2.imread(str(path)), hall).max() > 99 for path in paths
    )


def test_absent_camera_is_an_error_and_an_unselected_one_a_warning(bag, tmp_path):
    result = invoke_fire("replay", bag, "--out", tmp_path, "--set", "cameras=[front, left]")
    assert result.exit_code == 2 and "camera 'left': no topic" in result.stderr
    summary = replay_bag(bag, tmp_path, ",", "--set", "cameras=[front, rear]", "--camera-topic", FRONT)
    (warning,) = summary["inputs"][0]["warnings"]
    assert warning.startswith(f"{REAR} was ignored")


def plan_topics(camera_topics, thermal_topics=(), cameras=()):
    configuration = load_configuration(assignments=[f"cameras={list(cameras)}"])
    fields = plan_cameras(configuration, {"camera": camera_topics, "thermal": thermal_topics}, load_pipeline_settings)
    return {name: tuple(options.topics.values()) for name, options in fields["cameras"].items()}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((["/a/rgb", "/b/rgb"], ["/b/ir"]), {"a": ("/a/rgb", "none"), "b": ("/b/rgb", "/b/ir")}),
        ((["/a/rgb", "/b/rgb"], ["/ir"]), {"a": ("/a/rgb", "/ir"), "b": ("/b/rgb", "none")}),
        ((["/cam/0", "/cam/1"],), {"camera_1": ("/cam/0", ""), "camera_2": ("/cam/1", "")}),
        ((["none"], ["/a/ir", "/b/ir"]), {"a": ("none", "/a/ir"), "b": ("none", "/b/ir")}),
        ((["/a_b/x", "/a/x"], [], ["a", "a_b"]), {"a": ("/a/x", ""), "a_b": ("/a_b/x", "")}),
    ],
)
def test_topics_are_assigned_to_cameras(arguments, expected):
    assert plan_topics(*arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((["/a", "none"],), "cannot be combined"), ((["/x", "/y", "/z"], [], ["a", "b"]), "/z has no camera")],
)
def test_topics_that_fit_no_camera_are_rejected(arguments, cause):
    with pytest.raises(FireError, match=re.escape(cause)):
        plan_topics(*arguments)


@pytest.mark.parametrize("seed", range(5))
def test_merged_events_are_ordered_and_shared_ones_occur_once(seed):
    generator, streams, shared_events = random.Random(seed), {"a": [], "b": [], "c": []}, []
    for time_s in range(200):
        is_jump = generator.random() < 0.05
        shared_events.append(TimeJump(time_s) if is_jump else TransformEvent([("map", "base", time_s, ())], False))
        for rate, stream in zip((0.9, 0.3, 0.02), streams.values(), strict=True):
            stream.append((shared_events[-1], None))
            if generator.random() < rate:
                stream.append((FrameRejected(time_s, "camera", ""), None))
    events, latest_shared_index = [event for _, event, _ in merge_events(streams)], -1
    assert [event for event in events if not isinstance(event, FrameRejected)] == shared_events
    for event in events:
        latest_shared_index += not isinstance(event, FrameRejected)
        assert not isinstance(event, FrameRejected) or event.time_s == latest_shared_index
    assert sum(len(stream) - 200 for stream in streams.values()) == len(events) - 200
