"""Reads any GStreamer pipeline through `gst-launch-1.0`.

pip's OpenCV has no GStreamer, and a pipeline that hangs inside a process cannot be terminated; a child process can.
"""

import fcntl
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from functools import cache
from typing import IO, Any

import cv2
import numpy as np

from fire_common.errors import FireError, SourceLostError
from fire_common.io.capture import FrameStream
from fire_common.io.images import check_size

_LAUNCHER, _INSPECTOR = "gst-launch-1.0", "gst-inspect-1.0"
_START_TIMEOUT_S = 10.0
STOP_TIMEOUT_S = 3.0
# YUV4MPEG carries the frame size. Dimensions in these steps have no row padding, and OpenCV assumes BT.601.
_OUTPUT_ELEMENTS = (
    "! videoconvert ! videoscale ! video/x-raw,format=I420,colorimetry=bt601,width=[8,16384,8],height=[2,16384,2] "
    "! y4menc ! fdsink"
)
# videoconvert changes the range only to or from RGB. Full-range YUV, as from jpegdec, would otherwise be stretched.
_RGB_ELEMENTS = "! videoconvert ! video/x-raw,format=BGRx"


class PipelineEndedError(SourceLostError):
    """The pipeline ended without an error."""


@cache
def has_element(name: str) -> bool:
    """Return whether GStreamer is installed and has the element `name`."""
    return bool(shutil.which(_INSPECTOR)) and subprocess.run([_INSPECTOR, "--exists", name], timeout=60).returncode == 0


def build_csi_pipeline(sensor_id: int, width: int, height: int, rate_hz: float) -> str:
    """Return the pipeline that captures from the Jetson CSI camera `sensor_id` in the given mode."""
    caps = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={max(round(rate_hz), 1)}/1,format=NV12"
    return f"nvarguscamerasrc sensor-id={sensor_id} ! {caps} ! nvvidconv ! video/x-raw,format=I420"


def build_launch_command(pipeline: str, *, is_limited_range: bool = False) -> list[str]:
    """Return the command that runs `pipeline`. A trailing appsink, as used for OpenCV or gscam, is replaced.

    `is_limited_range` means that `pipeline` is known to give limited-range YUV, which saves a conversion.
    """
    if not shutil.which(_LAUNCHER):
        raise FireError(
            f"{_LAUNCHER} is missing: sudo apt install gstreamer1.0-tools gstreamer1.0-plugins-base "
            "gstreamer1.0-plugins-good"
        )
    try:
        return [
            _LAUNCHER,
            "--quiet",
            *shlex.split(re.sub(r"!\s*appsink\b[^!]*$", "", pipeline)),
            *(() if is_limited_range else _RGB_ELEMENTS.split()),
            *_OUTPUT_ELEMENTS.split(),
        ]
    except ValueError as error:
        raise FireError(f"the GStreamer pipeline in `source` cannot be parsed: {error}") from None


def read_pipeline_frames(command: list[str], timeout_s: float, stdin: IO[bytes] | None = None) -> FrameStream:
    """Run `command` and yield each image with its arrival time. Raise SourceLostError after `timeout_s` without one.

    `stdin` becomes the pipeline's standard input, and is closed in this process.
    """
    # Frames use a dedicated pipe, because elements such as nvarguscamerasrc print to standard output.
    read_fd, write_fd = os.pipe()
    with os.fdopen(read_fd, "rb", buffering=0) as pipe, tempfile.TemporaryFile() as log_file:
        try:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
            process = subprocess.Popen(
                [*command, f"fd={write_fd}"],
                stdin=stdin,
                stdout=log_file,
                stderr=log_file,
                pass_fds=[write_fd],
                start_new_session=True,
                # SIGPIPE stays ignored, so if this process is killed, fdsink fails and the pipeline shuts down.
                restore_signals=False,
            )
        finally:
            os.close(write_fd)
            if stdin:
                stdin.close()
        try:
            yield from _read_y4m_frames(pipe, timeout_s)
        except EOFError:
            log_file.seek(0)
            lines = log_file.read(1 << 16).decode(errors="replace").splitlines()
            cause = next((line for line in lines if line.startswith(("ERROR", "WARNING"))), "the pipeline ended")
            has_error = any(line.startswith("ERROR") for line in lines)
            raise (SourceLostError if has_error else PipelineEndedError)(cause) from None
        finally:
            pipe.close()  # unblocks fdsink
            _stop_process(process)


def _stop_process(process: "subprocess.Popen[bytes]") -> None:
    """Stop the pipeline through its NULL state: after SIGKILL, nvargus-daemon keeps the camera's session open."""
    process.send_signal(signal.SIGINT)
    try:
        process.wait(STOP_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _read_y4m_frames(pipe: IO[bytes], timeout_s: float) -> FrameStream:
    width = height = 0
    while True:
        line = _read_line(pipe, timeout_s if width else _START_TIMEOUT_S)
        if header_match := re.match(rb"YUV4MPEG2 .*?\bW(\d+) H(\d+)", line):
            width, height = int(header_match[1]), int(header_match[2])
            check_size(width, height)
        elif line.startswith(b"FRAME") and width:
            arrival_time_s, planes = time.monotonic(), np.empty((height * 3 // 2, width), np.uint8)
            _read_exactly(pipe, planes.data.cast("B"), timeout_s)
            yield cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_I420), arrival_time_s


def _read_line(pipe: IO[bytes], timeout_s: float) -> bytes:
    line, byte = bytearray(), bytearray(1)
    while byte != b"\n" and len(line) < 4096:
        _read_exactly(pipe, memoryview(byte), timeout_s)
        line += byte
    return bytes(line)


def _read_exactly(pipe: Any, buffer: memoryview, timeout_s: float) -> None:
    while buffer.nbytes:
        if not select.select([pipe], [], [], timeout_s)[0]:
            raise SourceLostError(f"received no frame for {timeout_s:g} s")
        byte_count = pipe.readinto(buffer)
        if not byte_count:
            raise EOFError
        buffer = buffer[byte_count:]
