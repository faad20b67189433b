"""Runs the detectors over files, and saves copies with the boxes drawn."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fire_common.detections import Detection
from fire_common.errors import FireError
from fire_common.io.capture import reject_url_with_credentials
from fire_common.io.files import find_files, format_path, read_image, write_atomically
from fire_common.progress import show_progress
from fire_perception.camera import media_files
from fire_perception.camera.video import VideoReader, VideoWriter
from fire_perception.inference.detector_group import DetectorGroup
from fire_perception.inference.video_verification import VideoVerification
from fire_perception.operator.drawing import draw_detections
from fire_thermal.io.radiometric_files import is_radiometric_file

ErrorCallback = Callable[[FireError], None]
WarningCallback = Callable[[str], None]
_COPY_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp")  # other formats become JPEG


@dataclass(frozen=True)
class FileFrameResult:
    """The detections in one image file or one frame of a video file."""

    source: str  # the path, as valid Unicode
    frame_index: int
    is_video: bool
    detections: list[Detection]
    is_skipped: bool = False  # see `InferenceResult`


def find_media_files(paths: Sequence[Path], on_error: ErrorCallback, on_warning: WarningCallback) -> list[Path]:
    """Return the files in `paths`, expanding directories.

    `on_error` receives a missing path or a directory without media, and `on_warning` a directory's other files.
    """
    files = []
    for path in paths:
        reject_url_with_credentials(path)
        if not path.exists():
            on_error(FireError(f"{path} does not exist"))
        elif not path.is_dir():
            files.append(path)
        else:
            is_media = {file: media_files.is_image(file) or media_files.is_video(file) for file in find_files(path)}
            skip_reasons = {file: media_files.NOT_MEDIA_REASON for file in is_media if not is_media[file]}
            for warning in media_files.describe_skipped_files(skip_reasons):
                on_warning(warning)
            files += filter(is_media.get, is_media)
            if not any(is_media.values()):
                on_error(FireError(f"{path} contains no images or videos"))
    return files


def detect_in_files(
    detectors: DetectorGroup,
    files: Sequence[Path],
    on_error: ErrorCallback,
    on_warning: WarningCallback,
    output_directory: Path | None = None,
) -> Iterator[FileFrameResult]:
    """Yield the result for each frame of `files`, and write annotated copies to `output_directory` if it is set.

    An unreadable file is reported to `on_error` and skipped.
    """
    cv2.setNumThreads(0)  # whole frames already run in parallel
    for are_images, group in itertools.groupby(files, media_files.is_image):
        if are_images:
            yield from _detect_in_images(detectors, list(group), on_error, on_warning, output_directory)
            continue
        for path in group:
            try:
                yield from _detect_in_video(detectors, VideoReader(path), on_warning, output_directory)
            except FireError as error:
                on_error(error)


def _detect_in_images(
    detectors: DetectorGroup,
    paths: list[Path],
    on_error: ErrorCallback,
    on_warning: WarningCallback,
    output_directory: Path | None,
) -> Iterator[FileFrameResult]:
    def read_images() -> Iterator[tuple[np.ndarray, tuple[Path, np.ndarray]]]:
        for path in paths:
            try:
                bgr = read_image(path)
            except FireError as error:
                on_error(error)
            else:
                if path.suffix.lower() in (".jpg", ".jpeg") and is_radiometric_file(path):
                    on_warning(f"{format_path(path)} is a thermal image: `fire hotspots` reads its temperatures")
                yield bgr, (path, bgr)

    with show_progress("Images", len(paths)) as advance:
        for result, (path, bgr) in detectors.process_stream(read_images(), still=True):
            if output_directory:
                copy_path = path if path.suffix.lower() in _COPY_SUFFIXES else path.with_suffix(".jpg")
                encoded = cv2.imencode(copy_path.suffix, draw_detections(bgr, result.detections))[1]
                write_atomically(_find_unused_path(output_directory, copy_path.name), encoded.tobytes())
            advance()
            yield FileFrameResult(format_path(path), 0, False, result.detections)


def _detect_in_video(
    detectors: DetectorGroup, video: VideoReader, on_warning: WarningCallback, output_directory: Path | None
) -> Iterator[FileFrameResult]:
    writer, frame_count = None, 0
    verification = VideoVerification(detectors)
    try:
        with show_progress(format_path(Path(video.path.name)), video.frame_count) as advance:
            for result, time_s in detectors.process_stream(video.read_frames(), get_time_s=float):
                detections = verification.rescore_frame(result, time_s)
                if output_directory:
                    writer = writer or VideoWriter(
                        _find_unused_path(output_directory, f"{video.path.stem}.mp4"), video.rate_hz, result.size
                    )
                    writer.write(draw_detections(np.asarray(result.image), detections))
                advance()
                yield FileFrameResult(format_path(video.path), frame_count, True, detections, result.is_skipped)
                frame_count += 1
    finally:
        if writer:
            writer.close()
    for warning in video.list_warnings():
        on_warning(f"{format_path(video.path)}: {warning}")
    if video.is_incomplete:
        raise FireError(f"{video.path} is corrupt or truncated: only {frame_count} frames were read")


def _find_unused_path(directory: Path, name: str) -> Path:
    """Return an unused path for `name` in `directory`. An existing file could be the input itself."""
    path = directory / name
    numbered_paths = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([path], numbered_paths) if not candidate.exists())
