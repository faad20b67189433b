"""Converts a stream of sensor frames to °C, and rejects frames that hold no temperatures."""

from dataclasses import dataclass, replace

import numpy as np

from fire_common.errors import FireError
from fire_thermal.radiometry.count_scale import CountScaleTracker
from fire_thermal.radiometry.declaration import read_declaration
from fire_thermal.radiometry.frame_layout import SensorImage, extract_sensor_image
from fire_thermal.radiometry.frame_statistics import FrameStatistics, build_scale_error, reject_non_thermal_values
from fire_thermal.radiometry.profiles import CELSIUS, KELVIN, SensorProfile, get_configured_profile
from fire_thermal.radiometry.scale_warning import ScaleWarning
from fire_thermal.settings import SensorSettings

_STARTUP_COUNT = 0x8000  # every pixel of a P2 Pro has this value until its first measurement
_MIN_FLOAT_COUNT = 1000


class SensorNotReadyError(FireError):
    """The frame holds no measurement, but later frames of the same stream will."""


@dataclass(frozen=True)
class TemperatureFrame:
    """An image in °C, with its statistics, the profile that converted it, and any uncertainty about that profile."""

    celsius: np.ndarray
    statistics: FrameStatistics  # in °C
    profile: SensorProfile
    warning: ScaleWarning


class RadiometricConverter:
    """Stateful converter from sensor samples to °C.

    The scale comes from the frame's own declaration, else from its telemetry, else from the settings. If several
    scales fit, the hottest reading is used and the frame has a warning.
    """

    def __init__(self, settings: SensorSettings) -> None:
        self._configured_profile = get_configured_profile(settings)
        self._saturation_c = settings.saturation_c
        self._layout: tuple[object, ...] = ()
        self._count_scale_tracker: CountScaleTracker | None = None
        self._has_accepted_floats = self._is_kelvin_excluded = False
        self.last_frame: TemperatureFrame | None = None

    def convert_frame(self, frame: np.ndarray) -> TemperatureFrame:
        """Return `frame` in °C or, while the sensor is not measuring, the last frame that it measured.

        Raise FireError if `frame` holds no temperatures.
        """
        sensor_image = extract_sensor_image(frame)
        samples = sensor_image.samples
        statistics = FrameStatistics.from_samples(samples)
        has_uniform_counts = (
            samples.dtype.kind != "f" and statistics.low == statistics.high and samples.min() == samples.max()
        )
        if sensor_image.shutter_closed or (has_uniform_counts and statistics.low == _STARTUP_COUNT):
            if self.last_frame is None:
                raise SensorNotReadyError("the camera is starting, or its shutter is closed")
            return self.last_frame
        if (layout := (frame.shape, frame.dtype)) != self._layout:
            self._layout, self._count_scale_tracker = layout, None
            self._has_accepted_floats = self._is_kelvin_excluded = False
        profile, warning = self._select_profile(sensor_image, statistics)
        scene = statistics.to_celsius(profile)
        if not scene.is_physically_possible:
            raise build_scale_error(statistics, profile)
        if self._saturation_c:
            profile = replace(profile, ceiling_c=self._saturation_c)
        if has_uniform_counts and not warning:
            warning = ScaleWarning.UNIFORM_COUNTS
        self.last_frame = TemperatureFrame(profile.convert_to_celsius(samples), scene, profile, warning)
        return self.last_frame

    def _select_profile(
        self, sensor_image: SensorImage, statistics: FrameStatistics
    ) -> tuple[SensorProfile, ScaleWarning]:
        samples, profile = sensor_image.samples, self._configured_profile
        if declaration := read_declaration(samples):
            return replace(CELSIUS, ceiling_c=declaration.ceiling_c), declaration.warning
        if sensor_image.profile and sensor_image.profile.name.startswith("lepton"):
            return sensor_image.profile, ScaleWarning.NONE  # telemetry follows a change of gain, which no setting can
        profile = profile or sensor_image.profile
        is_float = samples.dtype.kind == "f"
        if profile and not profile.uses_counts:
            if not is_float:
                raise FireError(
                    f"profile='{profile.name}' takes floats, but the frame holds 16-bit counts; change `profile`"
                )
            return profile, ScaleWarning.NONE
        if is_float and not _contains_raw_counts(statistics, profile):
            return self._select_float_profile(samples, statistics)
        self._count_scale_tracker = self._count_scale_tracker or CountScaleTracker(profile)
        return self._count_scale_tracker.select_profile(statistics, samples.shape)

    def _select_float_profile(
        self, samples: np.ndarray, statistics: FrameStatistics
    ) -> tuple[SensorProfile, ScaleWarning]:
        """Return °C for floats without a unit, with a warning until a frame of the stream has excluded kelvin."""
        sensor_profile = self._configured_profile
        if not (self._has_accepted_floats or sensor_profile):
            reject_non_thermal_values(samples, statistics)
        if statistics.is_physically_possible:
            self._has_accepted_floats = True
            self._is_kelvin_excluded |= not statistics.to_celsius(KELVIN).is_physically_possible
        profile = replace(CELSIUS, ceiling_c=sensor_profile.ceiling_c) if sensor_profile else CELSIUS
        return profile, ScaleWarning.NONE if self._is_kelvin_excluded else ScaleWarning.AMBIGUOUS_UNIT


def _contains_raw_counts(statistics: FrameStatistics, profile: SensorProfile | None) -> bool:
    """Return whether a float frame holds unconverted counts, as a GeoTIFF with NaN for missing pixels does."""
    percentiles = statistics.low, statistics.median, statistics.background, statistics.high
    are_integers = all(value.is_integer() for value in percentiles)
    if profile is None:
        return are_integers and not statistics.is_physically_possible and statistics.low > _MIN_FLOAT_COUNT
    if profile.name == "custom" and not statistics.is_typical_scene:
        return are_integers or not statistics.is_physically_possible
    return are_integers and statistics.median > _MIN_FLOAT_COUNT
