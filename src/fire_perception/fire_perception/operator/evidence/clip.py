"""Clips as H.264 in fragmented MP4, which browsers play and which is valid after each frame.

PyAV is imported in the functions that use it, because it would add 0.14 s to each start.
"""

import fcntl
import os
import struct
from pathlib import Path
from typing import Any

import cv2
import numpy as np

RATE_HZ = 4
CODEC = "h264"
_MUXER_OPTIONS = {"movflags": "empty_moov+default_base_moof+frag_every_frame+skip_trailer", "flush_packets": "1"}
_ENCODER_OPTIONS = {"preset": "veryfast", "tune": "zerolatency", "crf": "26", "g": "8", "threads": "1"}
_BOX_HEADER = struct.Struct(">I4s")  # an MP4 box's size in bytes, including this header, and its type


class ClipWriter:
    """Writes a clip that plays in real time: an image is repeated where snapshots are missing.

    It holds a lock on `path` until it is closed, which tells recovery that the clip is still being written.
    """

    def __init__(self, path: Path) -> None:
        import av

        self.frame_count = 0
        self._file = path.open("wb")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._container = av.open(self._file, "w", format="mp4", options=_MUXER_OPTIONS)
        self._stream: Any = None
        self._last_image: np.ndarray = np.empty(0)

    def add_image(self, image: np.ndarray, offset_s: float) -> None:
        """Show the BGR `image` from `offset_s` into the clip. It is resized to the size of the first image."""
        if self._stream is None:
            height, width = (length + length % 2 for length in image.shape[:2])  # 4:2:0 chroma needs even sizes
            self._stream = self._container.add_stream(
                "libx264", RATE_HZ, options=_ENCODER_OPTIONS, width=width, height=height, pix_fmt="yuv420p"
            )
            self._last_image = cv2.resize(image, (width, height))
        frame_index = round(offset_s * RATE_HZ)
        while self.frame_count < frame_index:
            self._encode_last_image()
        self._last_image = cv2.resize(image, self._last_image.shape[1::-1])
        if self.frame_count == frame_index:
            self._encode_last_image()

    def sync(self) -> None:
        """Write the completed fragments to the disk, so that they survive a power failure."""
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        """Write the last fragment and close the file."""
        with self._file:
            with self._container:
                if self._stream is not None:
                    self._container.mux(self._stream.encode())
            self.sync()

    def _encode_last_image(self) -> None:
        import av

        frame = av.VideoFrame.from_ndarray(self._last_image, format="bgr24")
        frame.pts = self.frame_count
        self._container.mux(self._stream.encode(frame))
        self._file.flush()
        self.frame_count += 1


def repair_clip(path: Path) -> int:
    """Truncate the interrupted clip `path` after its last complete fragment, and return its frame count.

    Raise BlockingIOError if a `ClipWriter` is still writing it.
    """
    with path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        content = file.read()
        offset = valid_size = frame_count = 0
        while offset + _BOX_HEADER.size <= len(content):
            box_size, box_type = _BOX_HEADER.unpack_from(content, offset)
            if box_size < _BOX_HEADER.size or offset + box_size > len(content):
                break
            offset += box_size
            if box_type == b"mdat":  # each fragment holds one frame, and ends with this box
                valid_size, frame_count = offset, frame_count + 1
        file.truncate(valid_size)
    return frame_count


def transcode_clip(source_path: Path, target_path: Path) -> None:
    """Write the video `source_path` to `target_path` in this module's format."""
    import av

    with av.open(str(source_path), format="mp4") as source:
        writer = ClipWriter(target_path)
        try:
            for index, frame in enumerate(source.decode(video=0)):
                writer.add_image(frame.to_ndarray(format="bgr24"), index / RATE_HZ)
        finally:
            writer.close()
