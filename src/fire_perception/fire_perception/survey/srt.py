"""Parses the telemetry subtitles that DJI and Autel drones write next to a video."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.files import read_bytes
from fire_perception.survey.geodesy import Coordinates, is_valid_fix

_MAX_SRT_MIB = 256
_NUMBER = r"([-+]?\d{1,12}(?:\.\d+)?)"
_CUE_START = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{1,3}) *-->.*")
_DATE = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)")
_GPS = re.compile(rf"\b(?:GPS|RTK) ?\( ?(?:([EW]): ?)?{_NUMBER}, ?(?:([NS]): ?)?{_NUMBER}, ?{_NUMBER}? ?([mM]?)")
_GIMBAL = re.compile(rf"G\.PRY ?\( ?{_NUMBER}[^,]?[^,]?, ?{_NUMBER}[^,]?[^,]?, ?{_NUMBER}")
_FIELD = re.compile(rf"\b([A-Za-z_]{{1,20}}) ?:? ?(?<=[: ]){_NUMBER}(ft)?")


@dataclass(frozen=True, slots=True)
class TelemetrySample:
    """One subtitle. NaN marks a value that it lacks."""

    time_s: float
    coordinates: Coordinates
    height_m: float  # above the take-off point
    altitude_m: float  # above sea level
    yaw_deg: float  # of the gimbal, as are pitch and roll
    pitch_deg: float
    roll_deg: float
    focal_length_mm: float  # the 35 mm equivalent, with digital zoom


def find_srt_file(video_path: Path) -> Path | None:
    """Return the subtitle file that has the name of `video_path`, or None."""
    return next((path for suffix in (".SRT", ".srt") if (path := video_path.with_suffix(suffix)).is_file()), None)


def read_srt(path: Path) -> tuple[list[TelemetrySample], datetime | None]:
    """Return the samples that have a GPS fix, by time, and the first date. Raise FireError if there is no sample."""
    data = read_bytes(path, _MAX_SRT_MIB)
    text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8", "replace")
    samples = {}
    _, *parts = _CUE_START.split(text)
    for hours, minutes, seconds, fraction, body in zip(*[iter(parts)] * 5, strict=True):
        time_s = 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
        if sample := _parse_subtitle(time_s, body):
            samples[time_s] = sample
    if not samples:
        raise FireError(f"{path.name} has no subtitle with a time and a GPS fix")
    date = _DATE.search(text)
    try:
        start_time = datetime(*map(int, date.groups())) if date else None  # type: ignore[arg-type]
    except ValueError:
        start_time = None
    return [samples[time_s] for time_s in sorted(samples)], start_time


def _parse_subtitle(time_s: float, body: str) -> TelemetrySample | None:
    fields = {name.lower(): float(value) * (0.3048 if feet else 1) for name, value, feet in _FIELD.findall(body)}

    def get_field(*names: str) -> float:
        return next((fields[name] for name in names if name in fields), math.nan)

    longitude, latitude = get_field("longitude", "longtitude"), get_field("latitude")  # the Mavic 2 misspells it
    altitude_m = get_field("abs_alt", "altitude")
    if gps := _GPS.search(body):
        east_west, first, north_south, second, third, unit = gps.groups()
        longitude, latitude = float(first), float(second)
        if east_west:  # Autel: hemispheres, then the altitude
            longitude = -abs(longitude) if east_west == "W" else longitude
            latitude = -abs(latitude) if north_south == "S" else latitude
            altitude_m = float(third or "nan")
        elif unit == "M" or abs(latitude) > 90:  # the Matrice 300 puts the latitude first
            longitude, latitude = latitude, longitude
    if not is_valid_fix(longitude, latitude):
        return None
    pitch, roll, yaw = get_field("gb_pitch"), get_field("gb_roll"), get_field("gb_yaw")
    if gimbal := _GIMBAL.search(body):
        pitch, roll, yaw = map(float, gimbal.groups())
    # Some models write tenths of a millimeter as an integer, and the zoom in ten-thousandths.
    focal_length_mm = get_field("focal_len") / (10 if re.search(r"focal_len ?: ?\d{3,}\]", body) else 1)
    zoom = fields.get("dzoom_ratio") or 1.0
    focal_length_mm *= zoom / 10000 if zoom >= 10000 else zoom
    height_m = get_field("rel_alt", "barometer", "h", "hb")
    return TelemetrySample(time_s, (longitude, latitude), height_m, altitude_m, yaw, pitch, roll, focal_length_mm)
