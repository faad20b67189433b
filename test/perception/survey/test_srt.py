"""The subtitle layouts of DJI and Autel models, with synthetic values."""

import math

import numpy as np
import pytest

from fire_common.errors import FireError
from fire_common.transforms import pose_to_matrix
from fire_perception.survey.options import FlightOptions
from fire_perception.survey.srt import read_srt
from fire_perception.survey.video_track import VideoTrack

NAN = math.nan
LAYOUTS = {  # the subtitle, then its height, altitude, yaw, pitch and focal length
    "enterprise": (
        '<font size="28">FrameCnt: 1, DiffTime: 33ms\n2026-07-01 12:00:00.120\n[iso: 100] [focal_len: 24.00] '
        "[dzoom_ratio: 2.00], [latitude: 38.25] [longitude: -21.5] [rel_alt: 60.000 abs_alt: 360.500] "
        "[gb_yaw: -30.0 gb_pitch: -89.9 gb_roll: 0.0] </font>",
        (60, 360.5, -30, -89.9, 48),
    ),
    "mini 3": (
        "[focal_len : 240] [dzoom_ratio: 10000, delta:0],[latitude: 38.25] [longitude: -21.5] [rel_alt: 60 abs_alt: 9]",
        (60, 9, NAN, NAN, 24),
    ),
    "mavic 2": (
        "[focal_len : 280] [latitude : 38.25] [longtitude : -21.5] [altitude: 360.5]",
        (NAN, 360.5, NAN, NAN, 28),
    ),
    "mavic pro": (
        "HOME(-21.4,38.2) 2026.07.01 12:00:00\nGPS(-21.5,38.25,16) BAROMETER:60.0\nISO:100 Shutter:60 EV: Fnum:2.2",
        (60, NAN, NAN, NAN, NAN),
    ),
    "matrice 300": ("2026.07.01 12:00:00\nGPS(38.25,-21.5,0.0M) BAROMETER:60.0M", (60, NAN, NAN, NAN, NAN)),
    "phantom 4 rtk": (
        "F/5.6, SS 400, ISO 100, EV 0, GPS (-21.5, 38.25, 15), HOME (-21.4, 38.2, -57.98m), D 98.70m, H 60.00m, "
        "H.S 3.00m/s, V.S 0.00m/s, F.PRY (2.7°, -7.0°, 11.1°), G.PRY (-45.0°, 0.0°, 110.0°)",
        (60, NAN, 110, -45, NAN),
    ),
    "autel": (
        "HOME(W: 21.4, N: 38.2) 2026-07-01 12:00:00\nGPS(W: 21.5, N: 38.25, 360.5m)\nG.PRY (-45.0°, 0.0°, 110.0°)",
        (NAN, 360.5, 110, -45, NAN),
    ),
}


def write_srt(path, subtitles, encoding="utf-8", newline="\n"):
    cues = (
        f"{index + 1}\n00:00:{index:02},000 --> 00:00:{index + 1:02},000\n{text}\n\n"
        for index, text in enumerate(subtitles)
    )
    path.write_bytes("".join(cues).replace("\n", newline).encode(encoding))
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\n"), ("utf-16", "\r\n")]
)
def test_each_layout_gives_its_values(tmp_path, layout, encoding, newline):
    text, expected = LAYOUTS[layout]
    (_, sample), _ = read_srt(write_srt(tmp_path / "a.SRT", [text] * 2, encoding, newline))
    assert (sample.time_s, sample.coordinates) == (1, (-21.5, 38.25))
    values = sample.height_m, sample.altitude_m, sample.yaw_deg, sample.pitch_deg, sample.focal_length_mm
    assert values == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("text", ["[iso : 100]", "[latitude: 0.000000] [longitude: 0.000000]", "GPS (n/a, n/a, 0)"])
def test_subtitles_without_a_fix_are_rejected(tmp_path, text):
    with pytest.raises(FireError, match="no subtitle with a time and a GPS fix"):
        read_srt(write_srt(tmp_path / "a.SRT", [text]))


def test_yaw_is_interpolated_across_south_and_a_gap_has_no_pose(tmp_path):
    subtitles = [f"[latitude: 38] [longitude: 21] [rel_alt: 9] [gb_yaw: {yaw} gb_pitch: 0]" for yaw in (179, -179)]
    track = VideoTrack(write_srt(tmp_path / "a.SRT", subtitles), FlightOptions(hfov_deg=70))
    assert pose_to_matrix(track.get_pose(0.5))[:3, 2] == pytest.approx((0, -1, 0), abs=1e-6)
    assert track.covers(1.9) and not track.covers(3)


def test_subtitles_without_gimbal_angles_need_a_pitch_and_use_the_course(tmp_path):
    subtitles = [f"[latitude: 38] [longitude: {21 + index * 1e-4:.4f}] [rel_alt: 9]" for index in range(3)]
    path = write_srt(tmp_path / "a.SRT", subtitles)
    with pytest.raises(FireError, match=r"--gimbal-pitch-deg.*--hfov-deg"):
        VideoTrack(path, FlightOptions())
    pose = pose_to_matrix(VideoTrack(path, FlightOptions(hfov_deg=70, gimbal_pitch_deg=-45)).get_pose(1))
    assert pose[:3, 2] == pytest.approx(np.array([1, 0, -1]) / math.sqrt(2), abs=1e-3)
