"""Interpolates the camera's pose for each frame of a video, from its telemetry subtitles."""

import math
from pathlib import Path

import numpy as np

from fire_common.boxes import Size
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_common.geometry.gimbal import compute_camera_rotation
from fire_common.transforms import PoseVector, to_pose_vector
from fire_perception.survey import geodesy
from fire_perception.survey.options import FlightOptions
from fire_perception.survey.srt import read_srt

_MAX_SAMPLE_DISTANCE_S = 1.05  # older models write one subtitle a second, from 1 s on
_EQUIVALENT_WIDTH_MM = 34.6  # a 4:3 sensor with the diagonal of 35 mm film; video uses its full width
_COURSE_WINDOW_S, _MIN_COURSE_DISTANCE_M = 1.0, 2.0


class VideoTrack:
    """Poses in meters east, north and up from the ground below `origin`. Raise FireError if a part is unknown."""

    def __init__(self, srt_path: Path, options: FlightOptions) -> None:
        samples, self.start_time = read_srt(srt_path)
        self.origin = samples[0].coordinates
        self.warnings: list[str] = []
        self._hfov_deg = options.hfov_deg
        self._times_s = np.array([sample.time_s for sample in samples])
        east, north = geodesy.compute_offsets_m(self.origin, [sample.coordinates for sample in samples]).T
        height, altitude, yaw, pitch, roll, self._focal_lengths_mm = (
            self._fill_gaps(np.array([getattr(sample, name) for sample in samples]))
            for name in ("height_m", "altitude_m", "yaw_deg", "pitch_deg", "roll_deg", "focal_length_mm")
        )
        missing = []
        if np.isnan(height[0]) and options.takeoff_elevation_m is not None:
            height = altitude - options.takeoff_elevation_m
        if np.isnan(height[0]):
            missing.append("the height above the take-off point (with an altitude, pass --takeoff-elevation-m)")
        if np.isnan(pitch[0]) and options.gimbal_pitch_deg is None:
            missing.append("the gimbal's angles (pass --gimbal-pitch-deg)")
        elif np.isnan(pitch[0]):
            pitch = np.full(len(samples), options.gimbal_pitch_deg)
        if np.isnan(yaw[0]):
            yaw = self._compute_course_deg(east, north)
            self.warnings.append(f"{srt_path.name} has no heading, so positions assume that the drone flies forward")
            if np.isnan(yaw[0]):
                missing.append("a heading, and the drone does not move")
        if not self._hfov_deg:
            self.warnings.append("the field of view is estimated from the focal length; pass --hfov-deg if it is known")
            if not (self._focal_lengths_mm > 0).all():
                missing.append("the focal length (pass --hfov-deg)")
        if missing:
            raise FireError(f"{srt_path.name} lacks {' and '.join(missing)}")
        self.takeoff_elevation_m = None if np.isnan(altitude[0]) else float(np.median(altitude - height))
        angles_deg = np.degrees(np.unwrap(np.radians([yaw, pitch, np.nan_to_num(roll)])))
        self._columns = [east, north, height, *angles_deg]

    def covers(self, time_s: float) -> bool:
        """Return whether a subtitle with a GPS fix is near `time_s`."""
        return bool(np.abs(self._times_s[self._get_window(time_s)] - time_s).min() <= _MAX_SAMPLE_DISTANCE_S)

    def get_pose(self, time_s: float) -> PoseVector:
        """Return the optical frame's pose at `time_s`."""
        window = self._get_window(time_s)
        values = [float(np.interp(time_s, self._times_s[window], column[window])) for column in self._columns]
        return to_pose_vector(compute_camera_rotation(*values[3:]), values[:3])

    def get_camera_model(self, time_s: float, size: Size) -> CameraModel:
        """Return the intrinsics at `time_s` for frames of `size`."""
        focal_length_mm = self._focal_lengths_mm[max(int(self._times_s.searchsorted(time_s, "right")) - 1, 0)]
        hfov_deg = self._hfov_deg or math.degrees(2 * math.atan(_EQUIVALENT_WIDTH_MM / 2 / focal_length_mm))
        return CameraModel.from_field_of_view(size, hfov_deg)

    def _get_window(self, time_s: float) -> slice:
        index = int(self._times_s.searchsorted(time_s))
        return slice(max(index - 1, 0), index + 1)

    def _fill_gaps(self, values: np.ndarray) -> np.ndarray:
        """Return `values` with each NaN replaced by the next known value, or else the last."""
        known_indices = np.flatnonzero(np.isfinite(values))
        if not known_indices.size:
            return values
        return values[known_indices[known_indices.searchsorted(np.arange(len(values))).clip(0, known_indices.size - 1)]]

    def _compute_course_deg(self, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        east_step, north_step = (
            np.interp(self._times_s + _COURSE_WINDOW_S, self._times_s, column)
            - np.interp(self._times_s - _COURSE_WINDOW_S, self._times_s, column)
            for column in (east, north)
        )
        is_moving = np.hypot(east_step, north_step) >= _MIN_COURSE_DISTANCE_M
        return self._fill_gaps(np.where(is_moving, np.degrees(np.arctan2(east_step, north_step)), np.nan))
