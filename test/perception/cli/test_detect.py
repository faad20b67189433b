import json
import os

import cv2
import PIL.Image

from support.command import assert_rejected, run_fire
from support.images import make_fire_image, make_hall_image, write_fire_video, write_image
from support.radiometric_files import encode_dji_jpeg
from support.videos import encode_video, make_numbered_images


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_detect_prints_one_line_per_frame_and_skips_a_corrupt_file(tmp_path):
    directory = tmp_path / "été 2"
    for name, image in {"a.JPG": make_fire_image(), "deep/b.png": make_hall_image()}.items():
        write_image(directory / name, image)
    (directory / "broken.jpg").write_text("not an image")
    result = run_fire(
        "detect", directory, write_fire_video(tmp_path / "fire.mp4", 1, 1), "--jsonl", "--save", tmp_path / "out"
    )
    assert_rejected(result, "broken.jpg")
    fire_line, empty_line, *frames = parse_json_lines(result)
    assert {detection["class"] for detection in fire_line["detections"]} == {"flame", "smoke"} and fire_line[
        "frame"
    ] == 0
    assert empty_line == {"source": str(directory / "deep" / "b.png"), "frame": 0, "detections": []}
    assert [(line["frame"], bool(line["detections"])) for line in frames] == [
        (index, index >= 10) for index in range(20)
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.JPG", "b.png", "fire.mp4"]


def test_detect_applies_exif_orientation_and_never_overwrites_the_input(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(cv2.rotate(make_fire_image()[..., ::-1], cv2.ROTATE_90_COUNTERCLOCKWISE)).save(
        tmp_path / "a.jpg", exif=exif
    )
    original_bytes = (tmp_path / "a.jpg").read_bytes()
    (line,) = parse_json_lines(
        run_fire("detect", tmp_path / "a.jpg", "--jsonl", "--min-score", 0.4, "--save", tmp_path)
    )
    x1, y1, x2, y2 = next(detection["box"] for detection in line["detections"] if detection["class"] == "flame")
    assert x1 < 320 < x2 and y1 < 260 < y2 and min(detection["score"] for detection in line["detections"]) >= 0.4
    assert (tmp_path / "a.jpg").read_bytes() == original_bytes and (tmp_path / "a-2.jpg").exists()


def test_detect_rejects_invalid_input_with_one_message(tmp_path):
    video = write_fire_video(tmp_path / "cut.avi")
    os.truncate(video, video.stat().st_size // 2)
    assert_rejected(run_fire("detect", video), "corrupt or truncated")
    assert_rejected(run_fire("detect", tmp_path / "missing.jpg"), "does not exist")
    assert_rejected(run_fire("detect", video, "--min-score", 7), "min_score cannot be 7")
    assert_rejected(run_fire("detect", video, "--model", video), "not an ONNX model")


def test_detect_reads_any_file_name_and_warns_about_other_files(tmp_path):
    encode_video(tmp_path / "clip.flv", make_numbered_images(3)).rename(tmp_path / os.fsdecode(b"caf\xe9.flv"))
    (tmp_path / "notes.txt").write_text("Fire drill on Tuesday.")
    (tmp_path / "thermal.jpg").write_bytes(encode_dji_jpeg())
    result = run_fire("detect", tmp_path, "--jsonl")
    assert [line["source"] for line in parse_json_lines(result)][:3] == 3 * [f"{tmp_path}/caf\\xe9.flv"]
    assert result.returncode == 0 and "notes.txt" in result.stderr and "thermal.jpg is a thermal" in result.stderr


def test_doctor_runs_the_model():
    result = run_fire("doctor")
    assert result.returncode == 0 and "finds the built-in fire" in result.stdout
