"""Reads a video file or a network stream in real time, with NVDEC where it is available."""

import heapq
import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fire_common.errors import SourceLostError
from fire_common.io.capture import FrameStream, pace_frames
from fire_common.io.lazy_image import LazyImage
from fire_perception.camera import nvdec
from fire_perception.camera.video import StreamDecoder, VideoReader, open_stream

_DECODER_TIMEOUT_MARGIN_S = 1.0  # so that a stalled stream times out before its decoder does
_log = logging.getLogger(__name__)


class LiveVideoReader:
    """Opens one source repeatedly. After a failure of NVDEC, it decodes on the CPU."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._has_nvdec_failed = False

    def read_stream(self, url: str) -> FrameStream:
        """Yield each image at `url` with its arrival time. Raise SourceLostError when the stream fails or ends."""
        container = open_stream(url, self._timeout_s)
        decoder = StreamDecoder(container)
        if self._can_use_nvdec(decoder):
            yield from self._decode_with_nvdec(decoder, _skip_flush(decoder))
        else:
            decoder.limit_threads()
            with container:
                for frame in decoder.decode_frames():
                    yield LazyImage(frame), time.monotonic()
        raise SourceLostError("the stream ended or stalled")

    def read_file(self, path: Path) -> FrameStream:
        """Yield each image of the video at `path` at its own time, and then log the video's warnings."""
        video = VideoReader(path)
        if self._can_use_nvdec(video.decoder) and _is_upright(path):
            times_s: list[float] = []
            frames = self._decode_with_nvdec(video.decoder, _read_packets(video, times_s))
            yield from pace_frames((image, heapq.heappop(times_s)) for image, _ in frames if times_s)
        else:
            video.decoder.limit_threads()
            yield from pace_frames(video.read_frames())
        for warning in video.list_warnings():
            _log.warning("%s: %s", path, warning)

    def _can_use_nvdec(self, decoder: StreamDecoder) -> bool:
        return not self._has_nvdec_failed and nvdec.can_decode(decoder.stream)

    def _decode_with_nvdec(self, decoder: StreamDecoder, packets: Iterable[Any]) -> FrameStream:
        try:
            yield from nvdec.decode_packets(decoder.stream, packets, self._timeout_s + _DECODER_TIMEOUT_MARGIN_S)
        except SourceLostError as error:
            self._has_nvdec_failed = True
            _log.warning("NVDEC failed, so the CPU decodes from now on: %s", error)
            raise


def _skip_flush(decoder: StreamDecoder) -> Iterator[Any]:
    return (packet for packet in decoder.read_packets() if packet is not None)


def _is_upright(path: Path) -> bool:
    """Return whether the video at `path` needs no rotation, which the pipeline does not apply."""
    return not next(VideoReader(path).decoder.decode_frames()).rotation


def _read_packets(video: VideoReader, times_s: list[float]) -> Iterator[Any]:
    """Yield the packets of `video`, and push their presentation times on the heap `times_s`."""
    for index, packet in enumerate(_skip_flush(video.decoder)):
        heapq.heappush(times_s, index / video.rate_hz if packet.pts is None else float(packet.pts * packet.time_base))
        yield packet
