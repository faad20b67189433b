"""Reads video files and network streams, and writes video files, through PyAV.

PyAV is imported on first use, because a run on still images does not need it.
"""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from fire_common.boxes import Size
from fire_common.errors import FireError, SourceLostError
from fire_common.io.files import write_atomically
from fire_common.io.images import MAX_PIXELS, check_size
from fire_common.io.lazy_image import LazyImage
from fire_common.io.recording_clock import RecordingClock

_DEFAULT_RATE_HZ = 30.0
_MAX_RATE_HZ = 240
_OPEN_TIMEOUT_S = 5.0
_MAX_CONSECUTIVE_DEMUXER_ERRORS = 100
_MIN_THREADED_PIXELS = 1280 * 720  # for smaller frames, synchronizing threads costs as much as decoding
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg renders these files as terminal animations


class VideoReader:
    """A single-use iterable of (BGR image, seconds from the start). `frame_count` is from the header, or None."""

    def __init__(self, path: Path) -> None:
        import av

        if not path.is_file():
            raise FireError(f"cannot read {path}: No such file")
        self.path = path
        try:
            # FFmpeg receives only a descriptor: the name's encoding is irrelevant, and a playlist can open nothing.
            with path.open("rb") as file:
                self._container = _open_container("fd:", {"fd": str(file.fileno()), "protocol_whitelist": "fd"})
            self.decoder = StreamDecoder(self._container)
        except av.FFmpegError:
            raise FireError(
                f"{path} is not a video or image that can be read: it is corrupt or in an unsupported format"
            ) from None
        except OSError as error:
            raise FireError(f"cannot read {path}: {error.strerror}") from None
        except FireError as error:
            raise FireError(f"{path} is not a video that can be read: {error}") from None
        stream = self.decoder.stream
        self.format_name: str = self._container.format.name
        self._has_timestamps = not self._container.format.flags & av.format.Flags.no_timestamps.value
        rates_hz = (float(rate or 0) for rate in (stream.guessed_rate, stream.average_rate))
        self.rate_hz = next((rate_hz for rate_hz in rates_hz if 0 < rate_hz <= _MAX_RATE_HZ), _DEFAULT_RATE_HZ)
        self.frame_count: int | None = stream.frames or None
        self._declared_duration_s = (self._container.duration or 0) / av.time_base
        if self.format_name == "avi":  # FFmpeg scales a truncated AVI's duration to the file size
            self._declared_duration_s = stream.frames * float(stream.time_base)
        self._clock = RecordingClock()
        self._decoded_count = 0
        self.duration_s = 0.0  # of the frames read so far

    def __iter__(self) -> Iterator[tuple[np.ndarray, float]]:
        return ((np.asarray(image), time_s) for image, time_s in self.read_frames())

    def read_frames(self) -> Iterator[tuple[LazyImage, float]]:
        """Yield each frame, not yet converted, with its time. Raise FireError if no frame can be decoded."""
        period_s, time_s = 1 / self.rate_hz, -1 / self.rate_hz
        with self._container:
            time_base = float(self.decoder.stream.time_base)
            for frame in self.decoder.decode_frames():
                timestamp = frame.dts if self.format_name == "avi" else frame.pts  # AVI stores no presentation times
                if self._has_timestamps and timestamp is not None:
                    self._clock.advance(round(timestamp * time_base * 1e9))
                # Timestamps support a variable frame rate; the nominal rate applies where they do not advance.
                timestamp_s = self._clock.time_s + len(self._clock.jumps) * period_s
                time_s = timestamp_s if timestamp_s > time_s else time_s + period_s
                self.duration_s = time_s + period_s
                self._decoded_count += 1
                yield LazyImage(frame), time_s
        if not self._decoded_count:
            raise FireError(f"{self.path} holds no frame that can be decoded")
        self.duration_s += self.decoder.packets_since_frame * period_s  # an undecodable end is blind time

    @property
    def is_incomplete(self) -> bool:
        """Whether the file is truncated, or over a tenth of it is corrupt. It is final after the last frame."""
        return self._is_truncated or self.decoder.corrupt_count > max(self._decoded_count / 10, 2)

    def list_warnings(self) -> list[str]:
        """Return a message for each timestamp jump and each kind of lost data. They are final after the last frame."""
        warnings = self._clock.describe_jumps()
        if self.decoder.corrupt_count:
            warnings.append(f"{self.decoder.corrupt_count} corrupt packet(s) of the video were skipped")
        if self._is_truncated:
            warnings.append(
                f"the video is truncated or corrupt: it ends at {self.duration_s:.1f} s "
                f"of {self._declared_duration_s:.1f} s"
            )
        return warnings

    @property
    def _is_truncated(self) -> bool:
        tolerance_s = max(min(0.1 * self._declared_duration_s, 1.0), 2.5 / self.rate_hz)
        is_duration_comparable = self._has_timestamps and not self._clock.jumps
        missing_s = self._declared_duration_s - max(self.decoder.end_s, self.duration_s)
        return is_duration_comparable and missing_s > tolerance_s


class StreamDecoder:
    """Decodes the main video stream of `container`, continuing after corrupt data."""

    def __init__(self, container: Any) -> None:
        import av

        self._container = container
        self.stream = container.streams.best("video")
        if (
            self.stream is None
            or self.stream.codec_context is None
            or self.stream.codec_context.name in _TEXT_CODECS
            or self.stream.disposition & av.stream.Disposition.attached_pic
        ):
            raise FireError("it has no video stream in a supported codec")
        context = self.stream.codec_context
        check_size(context.width or 1, context.height or 1)  # 0 until the first key frame
        context.options = {"max_pixels": str(MAX_PIXELS)}
        context.thread_type = "AUTO"
        context.thread_count = 0 if context.width * context.height >= _MIN_THREADED_PIXELS else 1
        self.corrupt_count = self.packets_since_frame = 0
        self.end_s = 0.0  # the latest timestamp of any stream, since audio may be longer than the video

    def limit_threads(self) -> None:
        """Use one thread per 720p of pixels, which suffices for real time. Each further one holds a frame back."""
        context = self.stream.codec_context
        required_count = math.ceil(context.width * context.height / _MIN_THREADED_PIXELS)
        context.thread_count = max(min(required_count, os.cpu_count() or 1), 1)

    def decode_frames(self) -> Iterator[Any]:
        """Yield the decodable frames in presentation order."""
        import av

        for packet in self.read_packets():
            try:
                frames = self.stream.codec_context.decode(packet)
            except av.FFmpegError:
                self.corrupt_count += 1
                self.packets_since_frame += 1
                continue
            if frames:
                self.packets_since_frame = 0
            yield from frames

    def read_packets(self) -> Iterator[Any]:
        """Yield the stream's packets, and then None, which flushes the decoder."""
        import av

        error_count, stream_index = 0, self.stream.index
        while error_count < _MAX_CONSECUTIVE_DEMUXER_ERRORS:
            try:
                for packet in self._container.demux():
                    if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None:
                        # A timecode track has one packet, whose duration is that of the complete file.
                        duration = 0 if packet.stream.type == "data" else packet.duration or 0
                        self.end_s = max(self.end_s, (timestamp + duration) * float(packet.time_base))
                    if packet.size and packet.stream_index == stream_index:
                        error_count = 0
                        yield packet
                break
            except av.InvalidDataError:
                self.corrupt_count += not error_count
                error_count += 1
            except av.FFmpegError:  # a read error or timeout, which ends the iteration early
                break
        yield None


def _open_container(url: str, options: dict[str, str], timeouts_s: tuple[float, float] | None = None) -> Any:
    import av

    # The last PyAV releases for Python 3.10 reject metadata that is not UTF-8 by default.
    arguments: dict[str, Any] = {}
    if hasattr(av.container.Container, "metadata_errors"):
        arguments["metadata_errors"] = "replace"
    return av.open(url, "r", container_options=options, timeout=timeouts_s, **arguments)


def is_video_file(path: Path) -> bool:
    """Return whether the content of `path` is a video with a decodable frame, whatever its suffix."""
    with suppress(FireError):
        video = VideoReader(path)
        return not video.format_name.endswith("_pipe") and any(video.read_frames())  # `_pipe`: a still image format
    return False


def open_stream(url: str, timeout_s: float) -> Any:
    """Return the PyAV container of the stream at `url`. Raise SourceLostError if it cannot be opened."""
    import av

    url = re.sub(r"^\w+", lambda scheme: scheme[0].lower(), url)
    options = {"rtsp_flags": "prefer_tcp"} if url.startswith("rtsp") else {}  # UDP loses parts of large frames
    try:
        return _open_container(url, options, (_OPEN_TIMEOUT_S, timeout_s))
    except av.FFmpegError as error:  # the exception's own text contains the URL
        cause = "timeout" if isinstance(error, av.ExitError) else error.strerror
        raise SourceLostError(f"it cannot be opened ({cause}): check the address, the login and the network") from None


class VideoWriter:
    """Writes BGR frames of `size` as MPEG-4 video, in the container that the suffix of `path` names."""

    def __init__(self, path: Path, rate_hz: float, size: Size) -> None:
        import av

        write_atomically(path, b"")  # creates the directory, and reports the cause of an error
        self._path, self._file = path, path.open("wb", buffering=0)
        self._container = av.open(self._file, "w", path.suffix[1:].lower().replace("mkv", "matroska"))
        rate = 1 / Fraction(1 / rate_hz).limit_denominator(0xFFFF)  # MPEG-4's limit
        self._stream = self._container.add_stream("mpeg4", rate, {"qmin": "3", "qmax": "3"})
        self._stream.codec_context.width, self._stream.codec_context.height = size

    def write(self, bgr: np.ndarray | None) -> None:
        """Append the frame `bgr`; None flushes the encoder. Raise FireError if it cannot be encoded or written."""
        import av

        try:
            frame = None if bgr is None else av.VideoFrame.from_ndarray(bgr, "bgr24")
            self._container.mux(self._stream.encode(frame))
        except (av.FFmpegError, OSError) as error:
            raise FireError(f"cannot write {self._path}: {error.strerror}") from None

    def close(self) -> None:
        """Complete the file."""
        with self._file, self._container:
            self.write(None)
