"""Turns the `source` setting into a stream of frames."""

import itertools
import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_common.io.capture import (
    FrameSource,
    FrameStream,
    pace_frames,
    redact_credentials,
    reject_url_with_credentials,
)
from fire_common.io.files import format_path, read_image
from fire_common.io.v4l2 import read_v4l2_frames
from fire_perception.camera import gstreamer
from fire_perception.camera.live_video import LiveVideoReader
from fire_perception.camera.media_files import find_images, is_image
from fire_perception.camera.settings import CameraSettings
from fire_perception.camera.video import VideoReader

_log = logging.getLogger(__name__)


def open_source(settings: CameraSettings) -> tuple[FrameSource, CameraModel | None]:
    """Return the frame source for `settings.source`, and its calibration if it is simulated.

    An invalid file raises FireError immediately; a device or stream is opened later, with retries.
    """
    source = settings.source.strip()
    if source.startswith("sim:"):
        from fire_simulation.playback import open_simulated_source

        return open_simulated_source(source.removeprefix("sim:"), "camera")
    return _open_real_source(source, settings), None


def _open_real_source(source: str, settings: CameraSettings) -> FrameSource:
    (cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging).setLogLevel(0)  # it repeats each V4L2 error
    display_name, timeout_s, path = redact_credentials(source), settings.read_timeout_s, Path(source).expanduser()
    can_be_path = len(source) < 256  # a longer file name makes `stat` fail
    if source.isdecimal() or re.match("/dev/(?!shm/)", source) or (can_be_path and path.is_char_device()):
        device = f"/dev/video{source}" if source.isdecimal() else source
        properties = [
            (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")),  # USB 2 carries raw 720p at only 10 Hz
            (cv2.CAP_PROP_FRAME_WIDTH, settings.width_px),
            (cv2.CAP_PROP_FRAME_HEIGHT, settings.height_px),
            (cv2.CAP_PROP_FPS, settings.rate_hz),
        ]
        return FrameSource(device, lambda: read_v4l2_frames(device, properties, timeout_s))
    if re.fullmatch(r"(?i)(rtsps?|rtmp|https?|udp|tcp|srt)://\S+", source):
        return FrameSource(display_name, partial(LiveVideoReader(timeout_s).read_stream, source))
    if csi_match := re.fullmatch(r"csi:(?://)?(\d+)", source):
        source = gstreamer.build_csi_pipeline(
            int(csi_match[1]), settings.width_px, settings.height_px, settings.rate_hz
        )
    if re.match(r"(\w+src|\w+bin\d?)(\s|!|$)|\w+\s.*!", source) and not (can_be_path and path.exists()):
        command = gstreamer.build_launch_command(source, is_limited_range=bool(csi_match))
        return FrameSource(
            display_name, lambda: gstreamer.read_pipeline_frames(command, timeout_s), gstreamer.STOP_TIMEOUT_S
        )
    reject_url_with_credentials(path)
    return _open_recording(path, settings.folder_rate_hz, timeout_s)


def _open_recording(path: Path, rate_hz: float, timeout_s: float) -> FrameSource:
    def pace_images(images: Iterator[np.ndarray]) -> FrameStream:
        return pace_frames((image, index / rate_hz) for index, image in enumerate(images))

    if path.is_dir():
        image_paths, warnings = find_images(path)
        for warning in warnings:
            _log.warning("%s", warning)
        return FrameSource(format_path(path), lambda: pace_images(_read_images(image_paths)))
    if is_image(path):
        image = read_image(path)
        return FrameSource(format_path(path), lambda: pace_images(itertools.repeat(image)))
    next(VideoReader(path).read_frames())
    return FrameSource(format_path(path), partial(LiveVideoReader(timeout_s).read_file, path))


def _read_images(paths: list[Path]) -> Iterator[np.ndarray]:
    """Yield the image at each of `paths`, skipping unreadable files with a warning."""
    image_count = 0
    for path in paths:
        try:
            yield read_image(path)
            image_count += 1
        except FireError as error:
            _log.warning("skipped %s", error)
    if not image_count:
        raise FireError("none of its images can be read")
