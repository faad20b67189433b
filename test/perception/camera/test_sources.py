import subprocess
import sys
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from fire_common.errors import FireError
from fire_common.io.capture import CaptureLoop, redact_credentials
from fire_perception.camera import gstreamer, nvdec
from fire_perception.camera.settings import CameraSettings
from fire_perception.camera.sources import open_source
from fire_perception.camera.video import VideoReader
from support.executables import RTSP_SERVER
from support.images import make_fire_image, write_image, write_video
from support.videos import encode_video, get_image_number, make_numbered_images
from support.waiting import find_free_port, wait_until

needs_gstreamer = pytest.mark.usefixtures("gstreamer_launcher")


@contextmanager
def run_capture(source, **settings):
    frames = []
    loop = CaptureLoop(
        open_source(CameraSettings(source=str(source), **settings))[0], lambda *frame: frames.append(frame)
    )
    loop.start()
    try:
        yield loop, frames
    finally:
        loop.stop()


def test_video_plays_at_its_frame_rate_and_ends(tmp_path):
    with run_capture(write_video(tmp_path / "é fire.mp4", [make_fire_image()] * 6, 20)) as (loop, frames):
        wait_until(lambda: loop.has_ended)
    assert len(frames) == 6 and frames[-1][1] - frames[0][1] >= 0.249
    assert "has ended" in loop.fault


def test_directory_plays_in_natural_order_and_skips_corrupt_images(tmp_path):
    for number in (10, 2, 1):
        write_image(tmp_path / f"frame{number}.PNG", np.full((16, 16, 3), number, np.uint8))
    (tmp_path / "frame3.png").write_text("broken")
    with run_capture(tmp_path, folder_rate_hz=100) as (loop, frames):
        wait_until(lambda: loop.has_ended)
    assert [image[0, 0, 0] for image, _ in frames] == [1, 2, 10]


@pytest.mark.parametrize(
    ("name", "cause"), [("missing.mp4", "No such file"), ("notes.txt", "not a video"), ("", "no images")]
)
def test_invalid_recording_is_rejected_on_open(tmp_path, name, cause):
    (tmp_path / "notes.txt").write_text("Fire drill on Tuesday.\n" * 100)
    with pytest.raises(FireError, match=cause):
        open_source(CameraSettings(source=str(tmp_path / name)))


@pytest.mark.parametrize(("device", "cause"), [("/dev/video987", "no such device"), ("/dev/null", "cannot be opened")])
def test_unavailable_device_is_retried(device, cause):
    with run_capture(device) as (loop, _):
        assert cause in wait_until(lambda: loop.fault) and not loop.has_ended


@needs_gstreamer
@pytest.mark.parametrize("suffix", ["", " ! videoconvert ! video/x-raw,format=BGR ! appsink drop=1"])
def test_pipeline_preserves_colors_and_restarts_when_it_ends(suffix):
    pipeline = (
        "videotestsrc num-buffers=2 pattern=solid-color foreground-color=0xffdc781e ! video/x-raw,width=320,height=240"
    )
    with run_capture(pipeline + suffix) as (_, frames):
        wait_until(lambda: len(frames) > 2)
    np.testing.assert_allclose(frames[0][0], np.full((240, 320, 3), (30, 120, 220)), atol=4)
    assert frames[-1][1] <= time.monotonic()


@needs_gstreamer
def test_pipeline_preserves_the_full_range_of_jpeg(tmp_path):
    image = np.repeat(np.uint8([[[20] * 3, [240] * 3]]), 16, 0).repeat(16, 1)
    cv2.imwrite(str(tmp_path / "frame.jpg"), image)
    with run_capture(f"filesrc location={tmp_path}/frame.jpg ! jpegdec") as (_, frames):
        wait_until(lambda: frames)
    np.testing.assert_allclose(frames[0][0], image, atol=3)


@needs_gstreamer
@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [("nosuchsrc ! queue", "nosuchsrc"), ("videotestsrc is-live=1 ! video/x-raw,framerate=1/2", "no frame for 0.2 s")],
)
def test_invalid_or_stalled_pipeline_reports_the_cause(pipeline, cause):
    with run_capture(pipeline, read_timeout_s=0.2) as (loop, _):
        assert cause in wait_until(lambda: loop.fault)


def make_buffered_pipeline(path):
    """Return a pipeline that writes `path` only in an orderly shutdown, as nvarguscamerasrc closes its session."""
    return (
        "videotestsrc is-live=1 ! video/x-raw,width=16,height=16 ! tee name=split ! queue ! "
        f"filesink location={path} buffer-mode=full buffer-size=10000000 split. ! queue"
    )


@needs_gstreamer
def test_pipeline_shuts_down_gracefully_on_stop(tmp_path):
    with run_capture(make_buffered_pipeline(tmp_path / "frames")) as (_, frames):
        wait_until(lambda: len(frames) > 2)
        assert not (tmp_path / "frames").stat().st_size
    wait_until(lambda: (tmp_path / "frames").stat().st_size, 10)


@needs_gstreamer
def test_pipeline_shuts_down_gracefully_when_its_reader_is_killed(tmp_path):
    code = (
        "import os, sys; from fire_perception.camera import gstreamer; "
        "frames = gstreamer.read_pipeline_frames(gstreamer.build_launch_command(sys.argv[1]), 10); "
        "[next(frames) for _ in range(3)]; os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, make_buffered_pipeline(tmp_path / "frames")]).returncode == -9
    wait_until(lambda: (tmp_path / "frames").stat().st_size, 10)


def test_csi_pipeline_requests_the_capture_mode():
    pipeline = gstreamer.build_csi_pipeline(1, 1920, 1080, 30)
    assert "sensor-id=1" in pipeline and "width=1920,height=1080,framerate=30/1" in pipeline


def read_rtsp_twice(tmp_path):
    """Return the first image from each of two runs of an RTSP server, and check the fault before it."""
    port, video = find_free_port(), write_video(tmp_path / "fire.avi", list(map(make_fire_image, range(12))))
    first_images = []
    with run_capture(f"rtsp://admin:s3cret@127.0.0.1:{port}/live") as (loop, frames):
        for _ in range(2):
            assert "s3cret" not in wait_until(lambda: loop.fault)
            frames.clear()
            with subprocess.Popen([sys.executable, RTSP_SERVER, str(port), video]) as server:
                try:
                    wait_until(lambda: len(frames) > 2)
                finally:
                    server.kill()
            first_images.append(frames[0][0])
    return first_images


def test_rtsp_source_reconnects_and_redacts_its_password(tmp_path):
    for image in read_rtsp_twice(tmp_path):
        assert np.abs(np.asarray(image, int) - make_fire_image()).mean() < 8


@pytest.fixture
def substitute_decoder(gstreamer_launcher, monkeypatch):
    """Return a function that puts a software element in NVDEC's place."""

    def substitute(codec, element):
        if not gstreamer.has_element(element):
            pytest.skip(f"GStreamer has no {element}")
        monkeypatch.setitem(nvdec.DECODER_ELEMENTS, codec, (element, "videoconvert"))

    return substitute


@pytest.mark.parametrize(
    ("name", "encoder", "codec", "element"),
    [
        ("a.webm", "libvpx", "vp8", "vp8dec"),
        ("a.mp4", "libx264", "h264", "avdec_h264"),
        ("a.ts", "libx264", "h264", "avdec_h264"),
        ("a.mp4", "libx265", "hevc", "avdec_h265"),
    ],
)
def test_nvdec_pipeline_plays_a_file_in_order_at_its_own_times(
    tmp_path, substitute_decoder, name, encoder, codec, element
):
    substitute_decoder(codec, element)
    images, timestamps = make_numbered_images(6), [0, 1, 2, 5, 6, 7]
    path = encode_video(tmp_path / name, images, encoder, timestamps)
    with run_capture(path) as (loop, frames):
        wait_until(lambda: loop.has_ended)
    assert all(isinstance(image, np.ndarray) for image, _ in frames)  # the CPU decoder yields LazyImage
    assert [get_image_number(image) for image, _ in frames] == list(range(6))
    assert frames[3][1] - frames[2][1] >= 0.299
    np.testing.assert_allclose(frames[0][0][24, 40], (30, 120, 220), atol=8)


def test_nvdec_pipeline_decodes_rtsp_and_survives_a_disconnection(tmp_path, substitute_decoder, caplog):
    substitute_decoder("mpeg4", "avdec_mpeg4")
    for image in read_rtsp_twice(tmp_path):
        assert isinstance(image, np.ndarray) and np.abs(image.astype(int) - make_fire_image()).mean() < 8
    assert "NVDEC failed" not in caplog.text


@pytest.mark.parametrize("color_fields", [{"colorspace": 1}, {"pix_fmt": "yuvj420p"}], ids=["bt709", "full range"])
def test_nvdec_gives_the_colors_of_the_cpu_decoder(tmp_path, substitute_decoder, color_fields):
    substitute_decoder("h264", "avdec_h264")
    path = encode_video(tmp_path / "a.mp4", make_numbered_images(2), **color_fields)
    with run_capture(path) as (loop, frames):
        wait_until(lambda: loop.has_ended)
    np.testing.assert_allclose(frames[0][0][24, 40], next(iter(VideoReader(path)))[0][24, 40], atol=4)


@pytest.mark.long
def test_cpu_decodes_after_nvdec_fails(tmp_path, substitute_decoder, caplog):
    substitute_decoder("h264", "jpegdec")
    with run_capture(encode_video(tmp_path / "a.mp4", make_numbered_images(4))) as (loop, frames):
        wait_until(lambda: loop.has_ended)
    assert [get_image_number(image) for image, _ in frames] == list(range(4))
    assert "NVDEC failed" in caplog.text


def test_passwords_are_redacted_in_urls_and_pipelines():
    for text in ("rtsp://me:p@ss@cam/1", "rtspsrc location=x user-pw=p@ss ! q", "http://cam/?user=me&password=p@ss"):
        assert "ss" not in redact_credentials(text).replace("password", "")


@pytest.mark.parametrize("prefix", ["rstp://", "rtsp:/", "rtsp:", "rtsp//", "rtsp: //", "//", ""])
@pytest.mark.parametrize("password", ["hunter2", "a@hunter/2!", "my hunter 2", "/hunter#2"])
def test_mistyped_url_is_rejected_without_its_password(prefix, password):
    source = f"{prefix}admin:{password}@127.0.0.1:1/live"
    assert "hunter" not in redact_credentials(source)
    with pytest.raises(FireError, match="does not exist") as error:
        open_source(CameraSettings(source=source))
    assert "hunter" not in str(error.value) and "127.0.0.1" in str(error.value)
