"""Reads radiometric files as declared °C or, if they state no unit, as the samples that a sensor would have sent."""

import mmap
import struct
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tokenize import TokenError

import cv2
import numpy as np

from fire_common.errors import FireError
from fire_common.io.capture import reject_url_with_credentials
from fire_common.io.files import find_files, read_bytes, read_image, sort_naturally
from fire_thermal.io.csv_frames import read_csv_frames
from fire_thermal.io.dji import decode_dji_frame
from fire_thermal.io.flir import decode_flir_frames
from fire_thermal.radiometry.declaration import read_declaration
from fire_thermal.radiometry.frame_layout import validate_image_size

_MAX_JPEG_MIB = 64
_DECODING_ERRORS = (OSError, ValueError, EOFError, SyntaxError, TypeError, TokenError, struct.error)


def find_radiometric_files(path: Path) -> list[Path]:
    """Return `path` if it is a file, or else the files under it that have a radiometric format's suffix."""
    reject_url_with_credentials(path)
    if not path.exists():
        raise FireError(f"{path} does not exist")
    files = find_files(path, _READERS_BY_SUFFIX) if path.is_dir() else [path]
    if not files:
        raise FireError(f"{path} holds no thermal files ({', '.join(_READERS_BY_SUFFIX)})")
    return files


def find_unsupported_files(path: Path) -> dict[Path, str]:
    """Return the files under `path` that `find_radiometric_files` omits, each with the reason."""
    if not path.is_dir():
        return {}
    omitted_files = {file for file in path.rglob("*") if not file.is_dir()} - {*find_files(path, _READERS_BY_SUFFIX)}
    return {
        file: "it is hidden or not a regular file" if file.suffix.lower() in _READERS_BY_SUFFIX else _SUFFIX_ERROR
        for file in sort_naturally(omitted_files)
    }


def is_radiometric_file(path: Path) -> bool:
    """Return whether `path` holds temperatures, or one band of more than 8 bits. Return False if unreadable.

    JPEGs and TIFFs are classified by their headers, so a DJI R-JPEG is radiometric even without DJI's SDK.
    """
    reader = _READERS_BY_SUFFIX.get(path.suffix.lower())
    try:
        if reader is _read_jpeg_frames:
            from fire_thermal.io.jpeg_segments import extract_flir_data, has_dji_raw_data, read_segments

            segments = read_segments(path)
            return bool(extract_flir_data(segments)) or has_dji_raw_data(segments)
        if reader is _read_tiff_frames:
            from fire_thermal.io.tiff_frames import has_radiometric_page

            return has_radiometric_page(path)
        if reader is _read_image_frames:
            import PIL.Image

            with PIL.Image.open(path) as image:
                return image.mode.startswith("I")
        return any(frame.ndim == 2 and frame.itemsize > 1 for frame in islice(read_radiometric_frames(path), 1))
    except Exception:  # the decoders raise many types for malformed data
        return False


def read_radiometric_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield the frames of the file `path`.

    A FireError does not name `path`: the caller adds it, as it must for errors from processing the frames.
    """
    reader = _READERS_BY_SUFFIX.get(path.suffix.lower())
    if reader is None:
        raise FireError(_SUFFIX_ERROR)
    try:
        for frame in reader(path):
            yield _convert_to_samples(frame)
    except _DECODING_ERRORS as error:
        raise FireError(getattr(error, "strerror", None) or f"it is corrupt or in another format: {error}") from None


def _convert_to_samples(frame: np.ndarray) -> np.ndarray:
    """Return `frame` as uint16 counts or float32 degrees.

    Text and wide integers do not declare their unit, so large whole numbers are treated as counts.
    """
    if frame.dtype.itemsize == 1 or frame.ndim != 2 or read_declaration(frame):
        return frame
    validate_image_size(*frame.shape[::-1])
    is_counts = frame.dtype.kind == "u" and frame.dtype.itemsize == 2
    if not is_counts and frame.min() >= 0 and frame.max() <= 0xFFFF and frame.mean() > 1000:
        is_counts = not (frame % 1).any()
    with np.errstate(over="ignore"):
        return np.array(frame, np.uint16 if is_counts else np.float32)


def _read_image_frames(path: Path) -> Iterator[np.ndarray]:
    try:
        yield read_image(path, cv2.IMREAD_UNCHANGED)
    except FireError as error:
        raise FireError(str(error).removeprefix(f"{path}: ")) from None


def _read_tiff_frames(path: Path) -> Iterator[np.ndarray]:
    from fire_thermal.io.tiff_frames import read_tiff_frames  # only TIFFs need to import tifffile

    return read_tiff_frames(path)


def _read_jpeg_frames(path: Path) -> Iterator[np.ndarray]:
    from fire_thermal.io.jpeg_segments import extract_flir_data, has_dji_raw_data, read_segments

    jpeg = read_bytes(path, _MAX_JPEG_MIB)
    segments = read_segments(path)
    if flir_data := extract_flir_data(segments):
        yield from decode_flir_frames(flir_data)
    elif has_dji_raw_data(segments):
        yield decode_dji_frame(jpeg)
    else:
        raise FireError(
            "it is not a FLIR or DJI radiometric JPEG: its 8-bit pixels are the colours of a photo or palette, "
            "not temperatures. Export the camera's radiometric data as TIFF"
        )


def _read_flir_sequence(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield from decode_flir_frames(data)


def _read_npy_frames(path: Path) -> Iterator[np.ndarray]:
    array: np.ndarray = np.lib.format.open_memmap(path, "r")
    if array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    # An MLX90640 logs each frame as one row of 768 values. An array of 576 such rows is one 768x576 image.
    if array.shape[-1:] == (768,) and array.shape[-2:-1] != (576,) and array.ndim <= 2:
        array = array.reshape(-1, 24, 32)
    if array.dtype.kind not in "fiu" or array.ndim not in (2, 3) or not array.size:
        raise FireError(f"it holds {array.dtype} of shape {array.shape}, not an image or a stack of images")
    if array.ndim == 2 or array.shape[-1] <= 4:  # one image, possibly with color channels
        yield array
    else:
        yield from array


_READERS_BY_SUFFIX: dict[str, Callable[[Path], Iterator[np.ndarray]]] = {
    **dict.fromkeys((".tif", ".tiff"), _read_tiff_frames),
    **dict.fromkeys((".png", ".pgm"), _read_image_frames),
    **dict.fromkeys((".jpg", ".jpeg"), _read_jpeg_frames),
    **dict.fromkeys((".seq", ".csq", ".fff"), _read_flir_sequence),
    **dict.fromkeys((".csv", ".tsv"), read_csv_frames),
    ".npy": _read_npy_frames,
}
RADIOMETRIC_SUFFIXES = frozenset(_READERS_BY_SUFFIX)
_SUFFIX_ERROR = f"only {', '.join(_READERS_BY_SUFFIX)} files hold temperatures; a video has only 8-bit pixels"
