"""Classifies the files in a directory, and reports those that are not used."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.files import IMAGE_SUFFIXES, find_files, format_path
from fire_perception.camera.video import is_video_file

NOT_MEDIA_REASON = "not an image or a video in a supported format"
THERMAL_RECORDING_SUFFIXES = (".seq", ".csq", ".fff")
# A file with one of these suffixes is a video even if it cannot be decoded, which is then an error.
_VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dav", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".ogv", ".ts", ".webm", ".wmv", ".y4m"}
)
# Data sets have thousands of these, so their content is not probed.
_DATA_SUFFIXES = (".csv", ".json", ".npy", ".srt", ".tsv", ".txt", ".xml", ".yaml", ".yml", *THERMAL_RECORDING_SUFFIXES)
_MAX_NAMED_FILES = 20


def is_image(path: Path) -> bool:
    """Return whether `path` has the suffix of a still image format."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video(path: Path) -> bool:
    """Return whether the file `path` is a video, by its suffix or else by its content."""
    suffix = path.suffix.lower()
    return suffix in _VIDEO_SUFFIXES or (not is_image(path) and suffix not in _DATA_SUFFIXES and is_video_file(path))


def find_images(directory: Path) -> tuple[list[Path], list[str]]:
    """Return the images under `directory` and the warnings for its other files. Raise FireError if it has no image."""
    files = find_files(directory)
    if not (image_paths := list(filter(is_image, files))):
        raise FireError(f"{directory} contains no images")
    return image_paths, list(describe_skipped_files({path: "not an image" for path in files if not is_image(path)}))


def describe_skipped_files(reasons: Mapping[Path, str]) -> Iterator[str]:
    """Yield one warning for each distinct reason in `reasons`."""
    paths_by_reason = defaultdict(list)
    for path, reason in reasons.items():
        paths_by_reason[reason].append(path)
    for reason, paths in paths_by_reason.items():
        yield f"skipped ({reason}): {describe_files(paths)}"


def describe_files(paths: Sequence[Path]) -> str:
    """Return the names of `paths`. Files beyond the first 20 are counted by suffix."""
    suffix_counts = Counter(format_path(Path(f"*{path.suffix.lower()}")) for path in paths[_MAX_NAMED_FILES:])
    counts = (f"{count} more {pattern}" for pattern, count in suffix_counts.items())
    return ", ".join([*map(format_path, paths[:_MAX_NAMED_FILES]), *counts])
