"""Decodes H.264 and H.265 with a Jetson's NVDEC, through GStreamer.

PyAV reads the source and pipes its packets to the pipeline, so that no password appears in a command line.
"""

import itertools
import os
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from fractions import Fraction
from typing import IO, Any

from fire_common.errors import SourceLostError
from fire_common.io.capture import FrameStream
from fire_perception.camera import gstreamer

# By FFmpeg's codec name.
DECODER_ELEMENTS = {
    "h264": ("h264parse", "nvv4l2decoder", "nvvidconv"),
    "hevc": ("h265parse", "nvv4l2decoder", "nvvidconv"),
}
_FULL_COLOR_RANGE = 2  # AVCOL_RANGE_JPEG
_MUXER_OPTIONS = {"live": "1", "cluster_time_limit": "0", "flush_packets": "1"}  # one packet per cluster, unbuffered


def can_decode(stream: Any) -> bool:
    """Return whether GStreamer has the elements for the PyAV `stream`, and would keep its size and colors."""
    context = stream.codec_context
    if context.name not in DECODER_ELEMENTS or not context.width or context.width % 8 or context.height % 2:
        return False
    # videoconvert passes full-range I420 through, and the result is read as limited range.
    return context.color_range != _FULL_COLOR_RANGE and all(map(gstreamer.has_element, DECODER_ELEMENTS[context.name]))


def decode_packets(stream: Any, packets: Iterable[Any], timeout_s: float) -> FrameStream:
    """Yield each image of the `packets` of the PyAV `stream` with its arrival time, until they end.

    `packets` is read on another thread, which then closes the stream's container. Raise SourceLostError if the
    pipeline fails, decodes nothing, or yields no image for `timeout_s`.
    """
    elements = ["fdsrc", "matroskademux", *DECODER_ELEMENTS[stream.codec_context.name], "video/x-raw,format=I420"]
    command = gstreamer.build_launch_command(" ! ".join(elements), is_limited_range=True)
    read_fd, write_fd = os.pipe()
    reader, writer = os.fdopen(read_fd, "rb"), os.fdopen(write_fd, "wb", buffering=0)
    threading.Thread(target=_write_packets, args=(stream, packets, writer), name="demuxer", daemon=True).start()
    has_decoded = False
    frames = gstreamer.read_pipeline_frames(command, timeout_s, reader)
    with reader, closing(frames), suppress(gstreamer.PipelineEndedError):
        for frame in frames:
            has_decoded = True
            yield frame
    if not has_decoded:
        raise SourceLostError("the pipeline decoded no frame")


def _write_packets(stream: Any, packets: Iterable[Any], pipe: IO[bytes]) -> None:
    """Write `packets` to `pipe` as Matroska, from the first key frame until they end or the pipe is closed."""
    import av

    with (
        suppress(OSError, av.FFmpegError),
        stream.container,
        pipe,
        av.open(pipe, "w", "matroska", container_options=_MUXER_OPTIONS) as output,
    ):
        output_stream = output.add_stream_from_template(stream)
        for index, packet in enumerate(itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)):
            # The muxer rejects missing or unordered timestamps, and the pipeline's output has none.
            packet.stream, packet.time_base = output_stream, Fraction(1, 30)
            packet.pts, packet.dts, packet.duration = index, index, 1
            output.mux(packet)
