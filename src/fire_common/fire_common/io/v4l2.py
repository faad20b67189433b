"""V4L2 device discovery and capture."""

import fcntl
import os
import select
import struct
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2

from fire_common.errors import SourceLostError
from fire_common.io.capture import FrameStream

# From linux/videodev2.h. Of `struct v4l2_capability`, only `card` and `device_caps` are unpacked.
_VIDIOC_QUERYCAP = 0x80685600
_CAPABILITY = struct.Struct("16x32s32x8xI12x")
_CAP_VIDEO_CAPTURE = 0x1 | 0x1000  # single-planar or multi-planar


class VideoDevice(NamedTuple):
    """A V4L2 device node and its capabilities."""

    path: Path
    card_name: str
    can_capture: bool  # false for the metadata node that every UVC camera also has


def query_device(path: Path) -> VideoDevice:
    """Read the capabilities of the V4L2 node at `path`, even while it streams. Raise OSError on failure."""
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        response = fcntl.ioctl(descriptor, _VIDIOC_QUERYCAP, bytes(_CAPABILITY.size))
    finally:
        os.close(descriptor)
    card_name, capabilities = _CAPABILITY.unpack(response)
    return VideoDevice(
        path, card_name.split(b"\0")[0].decode(errors="replace"), bool(capabilities & _CAP_VIDEO_CAPTURE)
    )


def list_device_paths(device_directory: Path = Path("/dev")) -> list[Path]:
    """Return one path per V4L2 node: its udev `by-id` link, else its `by-path` link, else `videoN`."""
    paths: dict[Path, Path] = {}
    for pattern in ("v4l/by-id/*", "v4l/by-path/*", "video[0-9]*"):
        for path in sorted(device_directory.glob(pattern)):
            paths.setdefault(path.resolve(), path)
    return list(paths.values())


def read_v4l2_frames(device: str, properties: Iterable[tuple[int, float]], timeout_s: float) -> FrameStream:
    """Yield frames from `device` after setting the `cv2.CAP_PROP_*` values of `properties` in order.

    OpenCV 4.5 has neither `waitAny` nor a configurable read timeout, so `timeout_s` is applied by polling OpenCV's
    file descriptor. The first read starts the stream and has OpenCV's own timeout of 10 s.
    """
    path = Path(device)
    if not path.exists():
        raise SourceLostError("no such device; `fire doctor` lists the cameras")
    with suppress(OSError):  # OpenCV then fails to open it too, which is reported below
        if not query_device(path).can_capture:
            raise SourceLostError("this is a metadata or output node, not a camera; `fire doctor` lists the cameras")
    existing_descriptors = _find_descriptors(path)
    capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise SourceLostError("the device cannot be opened: it is busy, not a camera, or needs the `video` group")
        for name, value in properties:
            capture.set(name, value)
        poller = select.poll()
        for descriptor in _find_descriptors(path) - existing_descriptors:
            poller.register(descriptor, select.POLLIN)
        while capture.grab():
            if (image := capture.retrieve()[1]) is None:
                raise SourceLostError("the device delivered a frame that cannot be decoded")
            # The kernel stamps each buffer on the monotonic clock. If a driver does not, use the arrival time.
            now_s, captured_s = time.monotonic(), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield image, captured_s if 0 <= now_s - captured_s < 1 else now_s
            if not poller.poll(timeout_s * 1000):
                raise SourceLostError(f"no frame for {timeout_s:g} s (`read_timeout_s`)")
        raise SourceLostError("the device is disconnected, busy or not streaming")
    except cv2.error as error:
        raise SourceLostError(f"reading failed: {error.err}") from None
    finally:
        capture.release()


def _find_descriptors(path: Path) -> set[int]:
    """Return this process's open file descriptors for `path`."""
    descriptors = set()
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # closed since it was listed
            if link.samefile(path):
                descriptors.add(int(link.name))
    return descriptors
