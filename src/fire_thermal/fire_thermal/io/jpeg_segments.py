"""Finds the radiometric data in a JPEG's application segments."""

import warnings
from pathlib import Path

import PIL.JpegImagePlugin

_FLIR_PREFIX, _FLIR_HEADER_SIZE = b"FLIR\0", 8
_MIN_DJI_RAW_BYTES = 32 << 10

Segments = list[tuple[str, bytes]]


def read_segments(path: Path) -> Segments:
    """Return the name and content of each application segment of the JPEG `path`, without decoding its image."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns about corrupt EXIF data, which is not used
        with PIL.JpegImagePlugin.JpegImageFile(path) as image:
            return image.applist


def extract_flir_data(segments: Segments) -> bytes:
    """Return the FFF data that is split over `segments`, or no bytes if there is none."""
    return b"".join(
        data[_FLIR_HEADER_SIZE:] for name, data in segments if name == "APP1" and data.startswith(_FLIR_PREFIX)
    )


def has_dji_raw_data(segments: Segments) -> bool:
    """Return whether `segments` are those of a DJI R-JPEG, which stores its sensor counts in APP3."""
    raw_size = sum(len(data) for name, data in segments if name == "APP3")
    return raw_size >= _MIN_DJI_RAW_BYTES and any(
        b"DJI" in data or b"iirp" in data for name, data in segments if name != "APP3"
    )
