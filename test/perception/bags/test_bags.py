import json
import math
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest

from fire_common.errors import FireError
from fire_common.message_fields import encode_header
from fire_common.transforms import to_pose_vector
from fire_perception.benchmark.inputs import write_flame_stream
from fire_perception.benchmark.localization.simulator import LEPTON, make_pose_toward, project_points
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from fire_perception.replay.inputs import find_inputs
from fire_perception.replay.options import ReplayOptions
from fire_perception.replay.runner import replay_input
from support.bags import make_fire_frames, make_image_message, to_time_ns, write_bag
from support.command import run_fire
from support.images import make_fire_image, make_hall_image, write_image

LAYOUTS = ["mcap-storage", "mcap-file", "sqlite3", "sqlite3-file", "sqlite3-message", "sqlite3-lone", "split"]
LAYOUTS += ["lone-zstd", "lone-lz4", "ros1", "ros1-bz2", "ros1-lz4"]


@pytest.fixture
def replay_bag(tmp_path):
    def run_replay(messages, layout="mcap", **options):
        directory = Path(tempfile.mkdtemp(dir=tmp_path))
        path = write_bag(directory / "field test é", messages, layout) if isinstance(messages, list) else messages
        return replay_input(Path(path), "bag", ReplayOptions(**options), directory / "result")

    return run_replay


def list_changes(result):
    return [(change.time_s, change.incident, change.level, change.box) for change in result.changes]


@pytest.fixture(scope="module")
def expected_changes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plain")
    result = replay_input(
        write_bag(directory / "bag", make_fire_frames()), "bag", ReplayOptions(), directory / "result"
    )
    assert (result.level, result.frames) == ("alarm", {"camera": 25})
    assert [warning.partition(",")[0] for warning in result.warnings] == ["no pose"]
    return list_changes(result)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_alarms(replay_bag, expected_changes, layout):
    assert list_changes(replay_bag(make_fire_frames(), layout)) == expected_changes


def test_zero_and_unordered_stamps_give_the_same_alarms(replay_bag, expected_changes):
    assert list_changes(replay_bag(make_fire_frames(stamp_ns=0))) == expected_changes
    frames = make_fire_frames()
    frames[8][3]["header"], frames[9][3]["header"] = frames[9][3]["header"], frames[8][3]["header"]
    assert list_changes(replay_bag(frames)) == expected_changes


@pytest.mark.parametrize("step_s", [-500, 90_000])
def test_clock_jump_keeps_the_incident(replay_bag, step_s):
    frames = [
        (*message[:2], message[2] + (index > 9) * step_s * 10**9, message[3])
        for index, message in enumerate(make_fire_frames())
    ]
    result = replay_bag(frames, "lone-zstd")
    assert result.level == "alarm" and len(result.incidents) == 1
    assert result.duration_s < 5 and "clock jumps" in result.warnings[0]


def test_gap_counts_as_blind_time(replay_bag):
    result = replay_bag(
        [
            (*message[:2], message[2] + (index > 3) * 10**10, message[3])
            for index, message in enumerate(make_fire_frames())
        ]
    )
    assert result.blind_s == pytest.approx(10, abs=0.3) and result.level == "alarm"


@pytest.mark.parametrize("layout", ["mcap", "lone-zstd", "sqlite3", "ros1", "ros1-lz4"])
def test_truncated_bag_yields_its_readable_frames(tmp_path, replay_bag, layout):
    path = write_bag(tmp_path / "crash", make_fire_frames(count=40), layout)
    file = path if path.is_file() else next(path.glob("crash*"))
    os.truncate(file, file.stat().st_size * 3 // 4)
    if path.is_dir():
        (path / "metadata.yaml").unlink()
    result = replay_bag(path)
    assert result.level == "alarm" and 24 <= result.frames["camera"] < 40
    assert any("truncated" in line and f"ends at {result.duration_s:.1f} s" in line for line in result.warnings)


@pytest.mark.parametrize("layout", ["lone-none", "lone-zstd", "sqlite3-lone", "ros1"])
def test_corrupt_bag_gives_a_result_or_fire_error(tmp_path, replay_bag, layout):
    messages = [
        make_image_message("/thermal/image_raw", index / 5, np.full((6, 8), 20 + index, np.float32))
        for index in range(6)
    ]
    path, rng, result_count = Path(write_bag(tmp_path / "fuzzed", messages, layout)), np.random.default_rng(0), 0
    original_bytes = np.fromfile(path, np.uint8)
    non_padding_indices = np.flatnonzero((original_bytes != 0) & (original_bytes != 32))
    for _ in range(60):
        corrupt_bytes = original_bytes.copy()
        corrupt_bytes[rng.choice(non_padding_indices, 3)] = rng.integers(0, 256, 3)
        corrupt_bytes.tofile(path)
        try:
            result_count += bool(replay_bag(path).frames)
        except FireError as error:
            assert str(error)
    assert result_count


def test_topic_selection_never_reads_depth_as_temperature(replay_bag):
    depth_m, counts = np.full((120, 160), 400, np.float32), np.full((120, 160), 60000, np.uint16)
    non_camera_images = {
        "/d435/depth/image_rect_raw": counts,
        "/zed/depth/depth_registered": depth_m,
        "/mystery": counts,
    }
    result = replay_bag(
        [make_image_message(topic, 0, pixels, topic) for topic, pixels in non_camera_images.items()]
        + make_fire_frames("/cam/compressed")
    )
    assert result.topics == {"camera": "/cam/compressed"} and "/mystery was ignored" in result.warnings[2]
    with pytest.raises(FireError, match="holds depth"):
        replay_bag([make_image_message("/depth/image", 0, counts)], topics={"thermal": "/depth/image"})


@pytest.mark.parametrize(
    ("topic", "is_camera"),
    [
        ("/depth_camera/image_raw", True),
        ("/ranger/long_range/image_raw", True),
        ("/depthai/image_color", True),
        ("/theatre/image_color", True),
        ("/d435/depth/image_colorized", False),
        ("/thermal/image_rect_color", False),
    ],
)
def test_color_topic_is_selected_or_reported(replay_bag, topic, is_camera):
    thermal_message = make_image_message("/lepton/image_raw", 0, make_fire_image(0, "thermal"))
    messages = [make_image_message(topic, 0, make_hall_image()), *([] if "thermal" in topic else [thermal_message])]
    if "thermal" in topic:
        with pytest.raises(FireError, match=topic):
            replay_bag(messages)
        return
    result = replay_bag(messages)
    assert ("camera" in result.topics, any(topic in line for line in result.warnings)) == (is_camera, not is_camera)


def test_ambiguous_camera_error_lists_the_topics(replay_bag):
    messages = [make_image_message(f"/{side}/image_raw", 0, make_hall_image()) for side in ("left", "right")]
    with pytest.raises(FireError, match="--camera-topic: /left/image_raw, /right/image_raw"):
        replay_bag(messages)
    assert replay_bag(messages, topics={"camera": "right/image_raw"}).topics == {"camera": "/right/image_raw"}
    with pytest.raises(FireError, match="Did you mean 'right/image_raw'"):
        replay_bag(messages, topics={"camera": "rihgt/image_raw"})


def test_rejected_frames_warn_and_fail_without_a_valid_frame(replay_bag):
    frames = make_fire_frames()
    frames[7][3]["step"] = 5
    assert "1 of 25 camera frames were rejected" in replay_bag(frames).warnings[0]
    with pytest.raises(FireError, match="step is 5"):
        replay_bag([frames[7]])


def test_image_directory_raises_an_alarm(tmp_path, replay_bag):
    for index in range(35):
        write_image(tmp_path / "shots" / f"{index}.jpg", make_fire_image(index))
    assert replay_bag(tmp_path / "shots").level == "alarm"


def test_ignored_image_directory_gives_a_warning(tmp_path):
    (tmp_path / "colour.mp4").touch()
    write_image(tmp_path / "thermal" / "1.png", make_hall_image())
    warnings = []
    assert find_inputs([tmp_path], warnings.append) == [tmp_path / "colour.mp4"] and "thermal" in warnings.pop()
    assert len(find_inputs([tmp_path, tmp_path / "thermal"], warnings.append)) == 2 and not warnings


def test_radiometric_jpeg_directory_is_thermal(tmp_path, replay_bag, shared_data):
    (tmp_path / "flir").mkdir()
    (tmp_path / "flir" / "1.jpg").symlink_to(shared_data / "thermal" / "bird_flir.jpg")
    assert replay_bag(tmp_path / "flir").frames == {"thermal": 1}


def test_model_without_smoke_class_gives_a_warning(tmp_path, replay_bag):
    settings = DetectorSettings(model=str(write_flame_stream(Detector().model, tmp_path / "flame.onnx")))
    assert "no smoke class" in replay_bag(make_fire_frames(count=3), flame=settings, smoke=settings).warnings[0]


def test_realsense_bag_replays_without_incidents(replay_bag, shared_data):
    result = replay_bag(shared_data / "bags" / "realsense_office.bag")
    assert result.frames == {"camera": 1} and not result.changes


def generate_thermal_flyby(fire_at):
    """Yield thermal images, calibrations, TF and GPS fixes of a 4 m pass by a fire at `fire_at`."""
    rng, camera_info = np.random.default_rng(0), {"width": 160, "height": 120, "k": LEPTON.matrix}
    for index in range(50):
        time_s, pose = index / 10, make_pose_toward((0, index * 0.08 - 2, 1), (9, 0, 0))
        sample = to_pose_vector(pose[:3, :3], pose[:3, 3])
        link = {
            "translation": dict(zip("xyz", sample, strict=False)),
            "rotation": dict(zip("xyzw", sample[3:], strict=True)),
        }
        links = [{"header": encode_header(to_time_ns(time_s), "map"), "child_frame_id": "ir", "transform": link}]
        yield "/tf", "tf2_msgs/msg/TFMessage", to_time_ns(time_s), {"transforms": links}
        header_fields = {"header": encode_header(to_time_ns(time_s), "ir")}
        yield "/boson/camera_info", "sensor_msgs/msg/CameraInfo", to_time_ns(time_s), header_fields | camera_info
        fix = {"latitude": 45 + pose[1, 3] / 111132, "longitude": 7.0}
        yield "/mavros/global_position/global", "sensor_msgs/msg/NavSatFix", to_time_ns(time_s), header_fields | fix
        (x, y), (rows, columns) = project_points(np.array(fire_at, float), pose, LEPTON)[0], np.mgrid[:120, :160]
        scene = 20 + 450 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 8) + rng.normal(0, 0.1, rows.shape)
        yield make_image_message("/boson/image_raw", time_s, scene.astype(np.float32), "ir")


def test_thermal_bag_gives_a_position_and_geojson_with_enu_frame(tmp_path):
    bag = write_bag(tmp_path / "pass", list(generate_thermal_flyby((8, 1, 0.3))), "sqlite3")
    assert run_fire("replay", bag, "--out", tmp_path / "plain").returncode == 0
    (incident,) = json.loads((tmp_path / "plain" / "summary.json").read_text())["incidents"]
    assert incident["level"] == "alarm" and math.dist(incident["position"], (8, 1, 0.3)) < 0.15
    run_fire("replay", bag, "--out", tmp_path / "earth", "--set", "enu_frame=map")
    (feature,) = json.loads((tmp_path / "earth" / "incidents.geojson").read_text())["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx([7 + 8 / 78847, 45 + 1 / 111132], abs=3e-6)
