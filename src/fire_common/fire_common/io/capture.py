"""Reads a frame source on a thread, paces recordings, and reopens a source that fails."""

import os
import re
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from fire_common.errors import FireError
from fire_common.settings import Settings

_MIN_RETRY_DELAY_S = 0.25
_MAX_RETRY_DELAY_S = 2.0
_MAX_TIMESTAMP_JUMP_S = 10.0
_MAX_LAG_S = 0.1

# Yields each image or message with its `time.monotonic()` capture time. It raises FireError on failure.
FrameStream = Generator[tuple[Any, float], None, None]


class DriverSettings(Settings):
    """The settings that the camera driver and the thermal driver have in common."""

    calibration_file: str = Field(
        default="", description="A YAML file from camera_calibration, published as `camera_info`."
    )
    read_timeout_s: float = Field(
        default=2.0, ge=0.1, le=60, description="Reopen a live source after this many seconds without a frame."
    )
    loop: bool = Field(default=False, description="Restart a recording when it ends.")


@dataclass(frozen=True)
class FrameSource:
    """A camera or recording. Each call of `open` starts a new stream."""

    name: str  # without credentials, so that it can be logged
    open: Callable[[], FrameStream]
    stop_timeout_s: float = 0.3  # how long shutdown waits for the source to close


def redact_credentials(text: str) -> str:
    """Return `text` with the passwords and tokens of URLs and pipelines replaced by `***`.

    The URL may be mistyped or lack a scheme, and its password may contain any character.
    """
    text = re.sub(r"(?i)(pw|pwd|pas|pass\w*|secret|token|key|auth)=(\"[^\"]*\"|'[^']*'|[^\s&]*)", r"\1=***", text)
    # From the first colon that starts a word, to the last `@` of the pipeline element.
    return re.sub(r"(:/*)(?!\s)(?:(?! ! ).)*@", r"\1***@", text)


def reject_url_with_credentials(path: Path) -> None:
    """Raise FireError if `path` is a URL with credentials, which a later message about a missing file would reveal."""
    if (redacted := redact_credentials(str(path))) != str(path) and not os.path.lexists(path):
        raise FireError(f"{redacted} does not exist. A stream's URL starts like rtsp:// and is read by `fire run`")


def pace_frames(recording: Iterable[tuple[Any, float]]) -> FrameStream:
    """Yield the (image, offset in seconds) pairs of `recording` in real time, with their monotonic capture times."""
    start_s = None
    for image, offset_s in recording:
        now_s = time.monotonic()
        if (
            start_s is None
            or abs(start_s + offset_s - now_s) > _MAX_TIMESTAMP_JUMP_S
            or start_s + offset_s < now_s - _MAX_LAG_S
        ):
            start_s = now_s - offset_s  # resynchronize, so that a stall is not followed by a burst
        time.sleep(max(start_s + offset_s - now_s, 0))
        yield image, start_s + offset_s


class CaptureLoop:
    """Reads `source` on a thread until it ends or is stopped. `fault` holds the reason when no frames arrive."""

    def __init__(self, source: FrameSource, on_frame: Callable[[Any, float], None], *, loop: bool = False) -> None:
        self.fault = ""
        self.has_ended = False
        self._source, self._on_frame, self._loop = source, on_frame, loop
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_capture_loop, name="capture", daemon=True)

    def start(self) -> None:
        """Start the capture thread."""
        self._thread.start()

    def stop(self) -> None:
        """Stop the capture thread, waiting at most the source's `stop_timeout_s`."""
        self._stop_event.set()
        if self._thread.is_alive():
            self._thread.join(self._source.stop_timeout_s)

    def _run_capture_loop(self) -> None:
        retry_delay_s = _MIN_RETRY_DELAY_S
        while not self._stop_event.is_set():
            try:
                with closing(self._source.open()) as frames:
                    for image, captured_s in frames:
                        if self._stop_event.is_set():
                            return
                        self.fault, retry_delay_s = "", _MIN_RETRY_DELAY_S
                        self._on_frame(image, captured_s)
            except Exception as error:  # the driver must survive and report any failure of a device or library
                cause = str(error) if isinstance(error, FireError) else repr(error)
                self.fault = f"{redact_credentials(self._source.name)}: {redact_credentials(cause)}"
                self._stop_event.wait(retry_delay_s)
                retry_delay_s = min(2 * retry_delay_s, _MAX_RETRY_DELAY_S)
                continue
            if not self._loop:
                self.fault, self.has_ended = f"{self._source.name} has ended", True
                return
