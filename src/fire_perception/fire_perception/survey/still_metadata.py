"""Reads a still's time, position, gimbal angles and focal length from its EXIF and XMP."""

import math
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from fire_common.boxes import Size
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_common.geometry.gimbal import compute_camera_rotation
from fire_perception.survey.geodesy import Coordinates, compute_offsets_m, is_valid_fix
from fire_perception.survey.ground import AerialView
from fire_perception.survey.options import FlightOptions

_EXIF_IFD, _GPS_IFD, _XMP_TAG = 0x8769, 0x8825, 700
_MAX_CAPTURE_DISTANCE_M = 30.0
_FILM_DIAGONAL_MM = 43.27
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_ZENMUSE_XT_PIXEL_MM = 0.017  # its files state the focal length, but not the sensor's size
# A numeric property, as an attribute or as an element. A pattern also reads the malformed XML of some cameras.
_XMP_PROPERTY = re.compile(rb"""[\w-]{1,40}:(\w{1,40})\s*(?:=\s*["']|>)\s*([-+]?\d+(?:\.\d+)?)\s*["'<]""")


@dataclass(frozen=True, slots=True)
class StillMetadata:
    """The metadata of a still. A field is None if the file does not record it."""

    size: Size | None = None
    time: datetime | None = None
    coordinates: Coordinates | None = None
    height_m: float | None = None  # above the take-off point
    altitude_m: float | None = None  # above sea level
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    focal_length: float | None = None  # as a fraction of the image's diagonal


def read_still_metadata(path: Path) -> StillMetadata:
    """Return the metadata of `path`, which is empty if the file has none or is corrupt."""
    import PIL.Image
    from PIL.ExifTags import GPSTAGS, TAGS

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns about each corrupt tag
            with PIL.Image.open(path) as image:
                exif = image.getexif()
                tags = {TAGS.get(tag): value for ifd in (exif, exif.get_ifd(_EXIF_IFD)) for tag, value in ifd.items()}
                tags |= {GPSTAGS.get(tag): value for tag, value in exif.get_ifd(_GPS_IFD).items()}
                packets = [data for name, data in getattr(image, "applist", ()) if name == "APP1" and b"xmlns" in data]
                packet = b"".join(packets) or exif.get(_XMP_TAG) or image.info.get("xmp") or b""
                properties = _XMP_PROPERTY.findall(packet.encode() if isinstance(packet, str) else bytes(packet))
                return _parse_metadata(image.size, tags, {name.decode(): float(value) for name, value in properties})
    except Exception:  # Pillow raises many types for malformed data; reading the pixels reports the error
        return StillMetadata()


def build_view(
    candidates: Sequence[StillMetadata], size: Size, options: FlightOptions, *, is_thermal: bool
) -> AerialView:
    """Return the view of an image of `size`. Raise FireError that names what is missing.

    The first of `candidates` is the image's own metadata. The others, of the same capture, supply what it lacks.
    """

    candidates = _select_same_position(candidates)

    def get_value(name: str, default: Any = None) -> Any:
        return next((value for metadata in candidates if (value := getattr(metadata, name)) is not None), default)

    height_m, altitude_m = get_value("height_m"), get_value("altitude_m")
    is_altitude_usable = altitude_m is not None and (options.terrain or options.takeoff_elevation_m is not None)
    camera = _build_camera_model(candidates, size, options, is_thermal)
    yaw_deg, pitch_deg = get_value("yaw_deg"), get_value("pitch_deg", options.gimbal_pitch_deg)
    for is_missing, description in (
        (get_value("coordinates") is None, "GPS position"),
        (height_m is None and not is_altitude_usable, "height: pass --terrain or --takeoff-elevation-m"),
        (yaw_deg is None, "heading"),
        (pitch_deg is None, "gimbal pitch: pass --gimbal-pitch-deg"),
        (camera is None, f"field of view: pass --{'thermal-' if is_thermal else ''}hfov-deg"),
    ):
        if is_missing:
            raise FireError(f"no {description}")
    assert camera
    rotation = compute_camera_rotation(yaw_deg, pitch_deg, get_value("roll_deg", 0.0))
    return AerialView(camera, rotation, get_value("coordinates"), height_m, altitude_m)


def _select_same_position(candidates: Sequence[StillMetadata]) -> list[StillMetadata]:
    """Return `candidates` without those that are far from the first position, and so only share a file name."""
    origin = next(filter(None, (metadata.coordinates for metadata in candidates)), None)
    return [
        metadata
        for metadata in candidates
        if not (origin and metadata.coordinates)
        or math.hypot(*compute_offsets_m(origin, metadata.coordinates)[0]) <= _MAX_CAPTURE_DISTANCE_M
    ]


def _build_camera_model(
    candidates: Sequence[StillMetadata], size: Size, options: FlightOptions, is_thermal: bool
) -> CameraModel | None:
    hfov_deg = options.thermal_hfov_deg if is_thermal else options.hfov_deg
    if not (hfov_deg or candidates[0].focal_length):
        hfov_deg = options.hfov_deg
    if hfov_deg:
        return CameraModel.from_field_of_view(size, hfov_deg)
    for index, metadata in enumerate(candidates):
        # An image of another aspect ratio is from another lens.
        is_same_lens = not index or (metadata.size and metadata.size[0] * size[1] == metadata.size[1] * size[0])
        if metadata.focal_length and is_same_lens:
            focal_length_px = metadata.focal_length * math.hypot(*size)
            return CameraModel(size, focal_length_px, focal_length_px, size[0] / 2, size[1] / 2)
    return None


def _parse_metadata(size: Size, tags: dict[Any, Any], xmp: dict[str, float]) -> StillMetadata:
    def get_number(name: str) -> float | None:
        with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
            return value if math.isfinite(value := float(tags[name])) else None
        return None

    time = None
    with suppress(ValueError):
        time = datetime.strptime(str(tags.get("DateTimeOriginal"))[:19], "%Y:%m:%d %H:%M:%S")
    longitude = xmp.get("GpsLongitude", xmp.get("GpsLongtitude", _parse_degrees(tags, "GPSLongitude")))
    latitude = xmp.get("GpsLatitude", _parse_degrees(tags, "GPSLatitude"))
    altitude_m = get_number("GPSAltitude")
    if altitude_m and tags.get("GPSAltitudeRef") in (1, b"\1"):
        altitude_m = -altitude_m
    focal_length = (get_number("FocalLengthIn35mmFilm") or 0) / _FILM_DIAGONAL_MM
    if resolution := get_number("FocalPlaneXResolution"):
        pixel_mm = _MM_PER_RESOLUTION_UNIT.get(tags.get("FocalPlaneResolutionUnit", 2), 0) / resolution
        pixel_mm *= (get_number("ExifImageWidth") or size[0]) / size[0]
    else:
        is_zenmuse_xt = str(tags.get("Model")).strip("\0 ") in ("FLIR", "XT2") and size[0] in (336, 640)
        pixel_mm = _ZENMUSE_XT_PIXEL_MM if is_zenmuse_xt else 0
    if pixel_mm and not focal_length:
        focal_length = (get_number("FocalLength") or 0) / pixel_mm / math.hypot(*size)
    return StillMetadata(
        size=size,
        time=time,
        coordinates=(longitude, latitude) if is_valid_fix(longitude, latitude) else None,
        height_m=xmp.get("RelativeAltitude"),
        altitude_m=xmp.get("AbsoluteAltitude") or altitude_m or None,
        yaw_deg=xmp.get("GimbalYawDegree", xmp.get("FlightYawDegree", get_number("GPSImgDirection"))),
        pitch_deg=xmp.get("GimbalPitchDegree"),
        roll_deg=xmp.get("GimbalRollDegree"),
        focal_length=focal_length if focal_length > 0 else None,
    )


def _parse_degrees(tags: dict[Any, Any], name: str) -> float:
    """Return the signed value of the degrees, minutes and seconds in the tag `name`, or NaN."""
    try:
        degrees, minutes, seconds = map(float, tags[name])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return math.nan
    sign = -1 if str(tags.get(f"{name}Ref")).upper().startswith(("S", "W")) else 1
    return sign * (degrees + minutes / 60 + seconds / 3600)
