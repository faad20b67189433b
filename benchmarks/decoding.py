"""The CPU time per frame to decode each format to the network's input size, against OpenCV's decoders.

python benchmarks/decoding.py [--rounds N] [VIDEO...]

The two decoders alternate, and the fastest round of each counts. The inputs show a simulated fire.
"""

import argparse
import io
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image

from fire_common.boxes import Size
from fire_common.detections import CAMERA
from fire_common.io.images import decode_color
from fire_common.io.lazy_image import ColorImage, resize_image
from fire_perception.benchmark.inputs import RATE_HZ, SIZES, render_fire_frames
from fire_perception.benchmark.tables import print_markdown_table
from fire_perception.camera.video import VideoReader

INPUT_WIDTH_PX = 416
IMAGE_REPEAT_COUNT = 5
VIDEO_FORMATS = [  # suffix, encoder, pixel format, size
    ("mp4", "libx264", "yuv420p", "vga"),
    ("mp4", "libx264", "yuv420p", "720p"),
    ("mp4", "libx264", "yuv420p", "1080p"),
    ("mp4", "libx264", "yuv420p", "4k"),
    ("mkv", "libx265", "yuv420p", "1080p"),
    ("mkv", "libx265", "yuv420p10le", "1080p"),
    ("avi", "mpeg4", "yuv420p", "vga"),
    ("avi", "mjpeg", "yuvj422p", "720p"),
    ("ts", "mpeg2video", "yuv420p", "720p"),
    ("webm", "libvpx", "yuv420p", "720p"),
]
ENCODER_OPTIONS = {
    "libx264": {"preset": "superfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx": {"deadline": "realtime", "cpu-used": "8"},
}
Decoder = Callable[[], Iterator[ColorImage]]


def write_video(path: Path, encoder: str, pixel_format: str, size: Size) -> Path:
    """Write one second of video to `path`, and return `path`."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(encoder, RATE_HZ, ENCODER_OPTIONS.get(encoder, {}))
        context = stream.codec_context
        context.width, context.height, context.pix_fmt, context.bit_rate = *size, pixel_format, 4 * math.prod(size)
        for image in render_fire_frames(CAMERA):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return path


def read_video_with_opencv(path: Path) -> Iterator[ColorImage]:
    """Yield the frames of `path` through `cv2.VideoCapture`."""
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
    while (image := capture.read()[1]) is not None:
        yield image
    capture.release()


def read_video(path: Path) -> Iterator[ColorImage]:
    """Yield the frames of `path` as `fire detect` reads them."""
    return (image for image, _ in VideoReader(path).read_frames())


def decode_image_with_opencv(data: bytes) -> np.ndarray:
    """Read the header of `data`, as the size limit requires, and decode it with OpenCV's own reduction to 8 bits."""
    PIL.Image.open(io.BytesIO(data))
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


def time_decoder(decoder: Decoder) -> float:
    """Return the CPU milliseconds per frame, in all threads, to decode and resize the frames of `decoder`."""
    started_s, frame_count = time.process_time(), 0
    for image in decoder():
        resize_image(image, (INPUT_WIDTH_PX, round(image.shape[0] * INPUT_WIDTH_PX / image.shape[1])))
        frame_count += 1
    return 1000 * (time.process_time() - started_s) / frame_count


def generate_decoders(directory: Path, videos: list[Path]) -> Iterator[tuple[str, Decoder, Decoder]]:
    """Yield the name of each format, with OpenCV's decoder and ours. `videos` replace the built-in formats."""
    paths = videos or (
        write_video(directory / f"{encoder} {pixel_format} {size}.{suffix}", encoder, pixel_format, SIZES[size])
        for suffix, encoder, pixel_format, size in VIDEO_FORMATS
    )
    for path in paths:
        yield path.name, partial(read_video_with_opencv, path), partial(read_video, path)
    image = cv2.resize(render_fire_frames(CAMERA)[0], SIZES["720p"])
    for suffix, bits in [] if videos else [(".jpg", 8), (".png", 8), (".tiff", 8), (".png", 16), (".tiff", 16)]:
        files = [cv2.imencode(suffix, image if bits == 8 else image * np.uint16(257))[1].tobytes()] * IMAGE_REPEAT_COUNT
        yield (
            f"{bits}-bit 720p{suffix}",
            partial(map, decode_image_with_opencv, files),
            partial(map, decode_color, files),
        )


def main() -> None:
    """Print the comparison as a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name, *decoders in generate_decoders(Path(directory), arguments.videos):
            opencv_ms, project_ms = np.min([list(map(time_decoder, decoders)) for _ in range(arguments.rounds)], axis=0)
            rows.append([name, f"{opencv_ms:.2f}", f"{project_ms:.2f}", f"{project_ms / opencv_ms:.2f}"])
    print_markdown_table(["Format", "OpenCV, ms", "Ours, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
