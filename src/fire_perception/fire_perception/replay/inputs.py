"""Finds the recordings under the paths on the command line."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.capture import reject_url_with_credentials
from fire_common.io.files import sort_naturally
from fire_perception.bags.bag import is_bag_directory, is_bag_file
from fire_perception.camera import media_files
from fire_perception.survey.srt import find_srt_file
from fire_perception.survey.still_metadata import read_still_metadata
from fire_thermal.io.radiometric_files import is_radiometric_file

RESULTS_MARKER_FILE = ".fire-replay"  # marks a results directory, whose images and bags are not inputs
_PREVIEW_SUFFIX = ".lrf"
_PROBED_STILL_COUNT = 4
_UNSUPPORTED_REASON = "not a bag, a video or an image in a supported format"


def find_inputs(paths: Sequence[Path], on_warning: Callable[[str], None]) -> list[Path]:
    """Return the distinct recordings in `paths`.

    A directory expands to the bags, videos and thermal recordings under it or, if there are none, to its image
    directories. `on_warning` receives the names of all other files, with the reason.
    """
    inputs: dict[Path, Path] = {}
    skip_reasons: dict[Path, str] = {}
    for path in paths:
        reject_url_with_credentials(path)
        input_paths = [path]
        try:
            if path.name == "metadata.yaml":
                input_paths = [path.parent]
            elif path.is_dir():
                input_paths = _expand_directory(path, skip_reasons) or input_paths
        except OSError as error:
            raise FireError(f"cannot read {error.filename}: {error.strerror}") from None
        for input_path in input_paths:
            inputs.setdefault(input_path.resolve(), input_path)
    _report_skipped_files(skip_reasons, list(inputs.values()), on_warning)
    return list(inputs.values())


def find_card_inputs(directory: Path, terrain_path: str, on_warning: Callable[[str], None]) -> list[Path]:
    """Return `directory` if it holds stills at any depth, then its recordings. `on_warning` names all other files."""
    if not directory.is_dir():
        raise FireError(f"{directory} is not a directory: pass the memory card, or a directory of stills")
    try:
        paths = [path for path in _walk_directory(directory) if str(path.resolve()) != terrain_path]
    except OSError as error:
        raise FireError(f"cannot read {error.filename}: {error.strerror}") from None
    other_paths = [path for path in paths if not _is_still(path)]
    recordings = [path for path in other_paths if _is_recording(path) and path.suffix.lower() != _PREVIEW_SUFFIX]
    skip_reasons = {
        path: "a low-resolution copy of a video" if path.suffix.lower() == _PREVIEW_SUFFIX else _UNSUPPORTED_REASON
        for path in other_paths
    }
    _report_skipped_files(skip_reasons, recordings, on_warning)
    inputs = [directory] * (len(other_paths) < len(paths)) + recordings
    if not inputs:
        raise FireError(f"{directory} contains no still, video or bag that can be read")
    return inputs


def list_stills(directory: Path, terrain_path: str = "") -> list[Path]:
    """Return the color and thermal stills at any depth under `directory`, except the terrain model."""
    return [path for path in _walk_directory(directory) if _is_still(path) and str(path.resolve()) != terrain_path]


def has_aerial_stills(directory: Path) -> bool:
    """Return whether the first images in `directory` are a drone's stills, and so not the frames of a video."""
    all_metadata = map(read_still_metadata, list_images(directory)[:_PROBED_STILL_COUNT])
    return any(metadata.height_m is not None or metadata.pitch_deg is not None for metadata in all_metadata)


def is_bag(path: Path) -> bool:
    """Return whether `path` is a bag file or a bag directory."""
    return is_bag_directory(path) if path.is_dir() else is_bag_file(path)


def is_thermal_recording(path: Path) -> bool:
    """Return whether `path` has the suffix of a thermal camera's recording."""
    return path.suffix.lower() in media_files.THERMAL_RECORDING_SUFFIXES


def list_images(directory: Path) -> list[Path]:
    """Return the image files in `directory`, in natural order."""
    return [path for path in _list_entries(directory) if media_files.is_image(path) and path.is_file()]


def list_recording_files(path: Path) -> list[Path]:
    """Return the files of the recording at `path`."""
    if path.is_dir():
        return [file for file in _list_entries(path) if file.is_file() and not file.name.endswith("-shm")]
    return [file for file in (path, Path(f"{path}-wal"), find_srt_file(path)) if file and file.exists()]


def _is_recording(path: Path) -> bool:
    return is_bag(path) or is_thermal_recording(path) or media_files.is_video(path)


def _is_still(path: Path) -> bool:
    return media_files.is_image(path) or (path.suffix.lower() == ".npy" and is_radiometric_file(path))


def _report_skipped_files(reasons: dict[Path, str], inputs: list[Path], on_warning: Callable[[str], None]) -> None:
    """Pass `reasons` to `on_warning`, except for `inputs` and their subtitle files."""
    used_paths = {path.resolve() for path in inputs}
    used_paths |= {srt_path.resolve() for path in inputs if path.is_file() and (srt_path := find_srt_file(path))}
    for warning in media_files.describe_skipped_files(
        {path: reason for path, reason in reasons.items() if path.resolve() not in used_paths}
    ):
        on_warning(warning)


def _expand_directory(directory: Path, skip_reasons: dict[Path, str]) -> list[Path]:
    """Return the inputs under `directory`, and add everything else under it to `skip_reasons`."""
    recordings: list[Path] = []
    image_directories: dict[Path, None] = {}
    for path in _walk_directory(directory):
        if _is_recording(path):
            recordings.append(path)
        elif media_files.is_image(path):
            image_directories[path.parent] = None
        else:
            skip_reasons[path] = _UNSUPPORTED_REASON
    if recordings:
        for image_directory in image_directories:
            if has_aerial_stills(image_directory):
                recordings.append(image_directory)
                continue
            reason = "images next to recordings are replayed only from a directory that is passed explicitly"
            # `directory` itself always expands to its recordings.
            if image_directory == directory:
                skip_reasons |= dict.fromkeys(list_images(directory), f"{reason} and holds no recording")
            else:
                skip_reasons[image_directory] = reason
    return recordings or list(image_directories)


def _walk_directory(directory: Path) -> Iterator[Path]:
    """Yield the files under `directory`, with each bag directory in place of its own files."""
    is_bag_root = is_bag_directory(directory)
    if is_bag_root:
        yield directory
    for path in _list_entries(directory):
        if not path.is_dir():
            if not (is_bag_root and (is_bag_file(path) or path.name.endswith(("metadata.yaml", "-wal", "-shm")))):
                yield path
        elif not (path / RESULTS_MARKER_FILE).exists() and not directory.resolve().is_relative_to(path.resolve()):
            yield from _walk_directory(path)


def _list_entries(directory: Path) -> list[Path]:
    return sort_naturally(path for path in directory.iterdir() if not path.name.startswith("."))
