"""Image topics, image directories and file names as real cameras and tools produce them."""

import os

import cv2
import numpy as np
import pytest

from fire_common.errors import FireError
from fire_common.io.lazy_image import LazyImage
from fire_common.message_fields import encode_header
from fire_perception.pipeline.events import CameraInfoEvent, FrameRejected
from fire_perception.replay.inputs import find_inputs
from fire_perception.replay.options import ReplayOptions
from fire_perception.replay.recordings import SensorFrame, open_recording
from fire_perception.replay.runner import replay_input
from support.bags import make_image_message, to_time_ns, write_bag
from support.images import make_fire_image, make_hall_image, write_image
from support.radiometric_files import encode_dji_jpeg, encode_fff
from support.videos import (
    COMPRESSED_IMAGE,
    COMPRESSED_VIDEO,
    FFMPEG_PACKET,
    encode_packets,
    encode_video,
    get_image_number,
    make_numbered_images,
    write_packet_bag,
)


def read_recording(path, **requested_topics):
    with open_recording(path, requested_topics, 10) as recording:
        return recording, list(recording.read_items())


def replay(path):
    return replay_input(path, "input", ReplayOptions(), path.parent / "result")


@pytest.mark.parametrize(
    ("message_type", "codec_name", "encoder"),
    [
        (FFMPEG_PACKET, "libx264", "libx264"),
        (FFMPEG_PACKET, "hevc;nv12;bgr8;bgr8", "libx265"),
        (COMPRESSED_VIDEO, "h265", "libx265"),
        ("foxglove.CompressedVideo", "h264", "libx264"),
        (COMPRESSED_IMAGE, "H.264", "libx264"),
    ],
)
def test_video_topic_gives_every_frame_with_its_own_stamp(tmp_path, message_type, codec_name, encoder):
    packets = encode_packets(make_numbered_images(25), encoder)
    recording, frames = read_recording(write_packet_bag(tmp_path / "a.mcap", message_type, codec_name, packets))
    assert recording.topics == {"camera": "/front/video"} and isinstance(frames[0].decode_image(), LazyImage)
    assert [get_image_number(frame.decode_pixels()) for frame in frames] == list(range(25))
    assert [round(10 * (frame.stamp.time_s - frames[0].stamp.time_s)) for frame in frames] == list(range(25))


def test_video_topic_starts_at_a_key_frame_and_survives_corrupt_packets(tmp_path):
    packets = encode_packets(make_numbered_images(30))[3:]
    packets[10:12] = (13, b""), (14, b"corrupt")
    _, items = read_recording(write_packet_bag(tmp_path / "a.mcap", FFMPEG_PACKET, "libx264", packets))
    numbers = [get_image_number(item.decode_pixels()) for item in items if isinstance(item, SensorFrame)]
    assert numbers[0] == 10 and numbers[-10:] == list(range(20, 30)) and isinstance(items[0], FrameRejected)


def test_video_topic_with_a_fire_raises_an_alarm(tmp_path):
    packets = encode_packets([cv2.resize(make_fire_image(index), (320, 192)) for index in range(35)])
    assert replay(write_packet_bag(tmp_path / "a.mcap", COMPRESSED_VIDEO, "h264", packets)).level == "alarm"


@pytest.mark.parametrize(
    ("message_type", "cause"), [("theora_image_transport/msg/Packet", "unsupported type"), (FFMPEG_PACKET, "corrupt")]
)
def test_undecodable_camera_is_blind_beside_a_working_thermal_camera(tmp_path, message_type, cause):
    thermal_message = make_image_message("/thermal/image_raw", 0, make_hall_image(0, "thermal"))
    (tmp_path / "bag").mkdir()
    write_bag(tmp_path / "bag" / "bag_0", [thermal_message], "lone-none")
    write_packet_bag(tmp_path / "bag" / "bag_1.mcap", message_type, "h264", [(0, b"corrupt")] * 30)
    result = replay(tmp_path / "bag")
    assert result.frames == {"camera": 0, "thermal": 1} and any(cause in warning for warning in result.warnings)
    assert any(outage.sensor == "camera" and outage.state == "blind" for outage in result.outages)


def test_every_unused_image_topic_is_named(tmp_path):
    color, counts = make_numbered_images(1)[0], np.full((48, 64), 30000, np.uint16)
    unused = {
        "/front/image_rect_color": color,
        "/rear/color/image_raw": color,
        "/infra1/image_raw": color[..., 0].copy(),
        "/depth/image_raw": counts,
        "/thermal/palette": color,
        "/mystery": counts,
    }
    used = {"/front/image_raw": color, "/thermal/image_raw": counts}
    messages = [make_image_message(topic, 0, pixels, topic) for topic, pixels in (used | unused).items()]
    recording, _ = read_recording(write_bag(tmp_path / "bag", messages), camera="/front/image_raw")
    assert [warning.partition(" was ignored: ")[0] for warning in recording.warnings] == list(unused)


@pytest.mark.parametrize("is_gray", [True, False])
def test_color_topic_with_only_gray_is_reported(tmp_path, is_gray):
    gray = cv2.cvtColor(cv2.cvtColor(make_hall_image(), cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    frames = [gray, gray if is_gray else make_fire_image()]
    messages = [make_image_message("/color/compressed", index, frame) for index, frame in enumerate(frames)]
    warnings = replay(write_bag(tmp_path / "bag", messages)).warnings
    assert any("/color/compressed holds only grey" in warning for warning in warnings) == is_gray


@pytest.mark.parametrize(("name", "focal_length_px"), [("image_raw", 60), ("image_rect_color/compressed", 50)])
def test_topic_name_selects_the_raw_or_rectified_calibration(tmp_path, name, focal_length_px):
    info = {"header": encode_header(to_time_ns(0), "optical"), "width": 64, "height": 48, "d": [-0.3, 0, 0, 0, 0]}
    info |= {"k": [60, 0, 32, 0, 60, 24, 0, 0, 1], "p": [50, 0, 32, 0, 0, 50, 24, 0, 0, 0, 1, 0]}
    messages = [
        ("/directional/camera_info", "sensor_msgs/msg/CameraInfo", to_time_ns(0), info),
        make_image_message(f"/directional/{name}", 0, make_numbered_images(1)[0]),
    ]
    _, (event, _) = read_recording(write_bag(tmp_path / "bag", messages))
    assert isinstance(event, CameraInfoEvent)
    assert (event.model.fx, any(event.model.distortion)) == (focal_length_px, name == "image_raw")


def test_directory_with_color_and_thermal_images_gives_both_sensors(tmp_path):
    for index in range(3):
        write_image(tmp_path / f"{index}_rgb.jpg", make_numbered_images(1)[0])
        for name in ("thermal", "depth"):
            write_image(tmp_path / f"{index}_{name}.png", np.full((48, 64), 30000, np.uint16))
    recording, frames = read_recording(tmp_path)
    assert [(frame.sensor, frame.time_s, frame.decode_pixels().dtype) for frame in frames] == [
        (sensor, index / 10, dtype) for index in range(3) for sensor, dtype in (("camera", "u1"), ("thermal", "u2"))
    ]
    assert "2_depth.png" in recording.warnings[0]


def test_every_file_in_a_directory_is_used_or_named(tmp_path):
    videos = [encode_video(tmp_path / name, make_numbered_images(3)) for name in ("a.flv", "b.nut")]
    (tmp_path / "c.seq").touch()
    (tmp_path / "notes.docx").write_text("Fire drill on Tuesday.")
    write_image(tmp_path / "still.jpg", make_numbered_images(1)[0])
    warnings = []
    assert find_inputs([tmp_path], warnings.append) == [*videos, tmp_path / "c.seq"]
    assert "notes.docx" in warnings[0] and "still.jpg" in warnings[1] and len(warnings) == 2


def test_dji_thermal_photo_is_never_a_color_camera(tmp_path):
    (tmp_path / "0001_T.JPG").write_bytes(encode_dji_jpeg())
    for path in (tmp_path, tmp_path / "0001_T.JPG"):
        recording, (item,) = read_recording(path)
        assert recording.sensors == ["thermal"] and "DJI" in item.problem


def test_flir_sequence_is_a_thermal_recording(tmp_path):
    (tmp_path / "a.seq").write_bytes(3 * encode_fff(np.full((24, 32), 80.0)))
    recording, frames = read_recording(tmp_path / "a.seq")
    assert recording.sensors == ["thermal"] and recording.duration_s == pytest.approx(0.3)
    assert [frame.decode_pixels().max() for frame in frames] == pytest.approx([80] * 3, abs=1)


def test_truncated_video_and_bag_are_incomplete(tmp_path):
    images = make_numbered_images(30)
    bag = write_packet_bag(tmp_path / "a.mcap", FFMPEG_PACKET, "h264", encode_packets(images))
    for path in (encode_video(tmp_path / "a.flv", images), bag):
        assert not read_recording(path)[0].is_incomplete
        os.truncate(path, path.stat().st_size * 2 // 3)
        assert read_recording(path)[0].is_incomplete


def test_corrupt_thermal_recording_is_named_in_any_encoding(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.seq")
    path.write_text("corrupt")
    with pytest.raises(FireError, match=r"thermal frames were rejected: caf\\xe9.seq"):
        replay(path)
