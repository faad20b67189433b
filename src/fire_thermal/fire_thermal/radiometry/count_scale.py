"""Selects the scale of a stream of 16-bit counts, and follows the camera's changes of gain."""

from dataclasses import replace

from fire_thermal.radiometry.frame_statistics import (
    MAX_AMBIENT_C,
    MIN_TYPICAL_GROUND_C,
    FrameStatistics,
    build_scale_error,
)
from fire_thermal.radiometry.profiles import CENTIKELVIN, P2_SIZE, PROFILES, SensorProfile
from fire_thermal.radiometry.scale_warning import ScaleWarning

_GAIN_PAIRS = (("lepton", "lepton_low_gain"), ("boson", "boson_low_gain"))
_MIN_SENSOR_C = -40.0  # the lower limit of the supported sensors' specified ranges
_MIN_CLEAR_SKY_C = -85.0
_MIN_UNDECLARED_C = -60.0  # a P2 Pro's counts for a scene of up to 60 °C are below this as centikelvin
_MIN_UNDECLARED_P2_SIZE_C = 1.0  # a P2 Pro's whole high-gain range is below this as centikelvin
_HIGH_GAIN_SATURATION_C = (135.0, 155.0)
_MAX_STEP_C, _MAX_STEP_TO_COLDER_SCALE_C = 30.0, 5.0
_MIN_CONTRAST_RATIO = 0.6  # a rise in temperature that is mistaken for a change of gain halves the contrast


class CountScaleTracker:
    """Selects the profile of each frame of one stream.

    A change of gain multiplies every count, while the coldest part of the scene keeps its temperature. A change is
    confirmed only by that continuity. Otherwise the hottest possible reading is used, with a warning.
    """

    def __init__(self, declared_profile: SensorProfile | None) -> None:
        self._is_declared = declared_profile is not None
        self._profile = declared_profile or CENTIKELVIN
        self._gain_profiles = _get_gain_profiles(declared_profile)
        self._reference: FrameStatistics | None = None  # the latest scene whose scale was confirmed, in °C
        self._fitted_other_scale = False
        self._was_in_range = self._was_too_cold = False

    def select_profile(self, counts: FrameStatistics, shape: tuple[int, ...]) -> tuple[SensorProfile, ScaleWarning]:
        """Return the profile for a frame of `shape` with the statistics `counts`. Raise FireError if none fits."""
        if not self._is_declared and self._reference is None:
            self._validate_undeclared_scale(counts, shape)
        profile = self._find_continuous_profile(counts)
        if profile is None and (uncertain_profile := self._find_uncertain_profile(counts)):
            return uncertain_profile, ScaleWarning.AMBIGUOUS_GAIN
        self._profile = profile or self._profile
        scene = counts.to_celsius(self._profile)
        if not scene.is_physically_possible:
            raise build_scale_error(counts, self._profile)
        # A stream that starts too cold may be raw counts, which a fire raises, so its coldest part must be in range.
        if self._was_in_range:
            tested_c = scene.background
        elif self._was_too_cold:
            tested_c = scene.low
        else:
            tested_c = scene.median
        is_too_cold = tested_c < _MIN_SENSOR_C
        self._was_too_cold |= is_too_cold
        self._was_in_range |= not is_too_cold
        is_unverified = not (self._is_declared or self._reference or _MIN_SENSOR_C <= scene.low <= MAX_AMBIENT_C)
        if not is_unverified:
            self._reference = scene
        if is_too_cold:
            return self._profile, ScaleWarning.TOO_COLD
        is_uncertain = is_unverified or self._fitted_other_scale
        return self._profile, ScaleWarning.UNDECLARED_SCALE if is_uncertain else ScaleWarning.NONE

    def _validate_undeclared_scale(self, counts: FrameStatistics, shape: tuple[int, ...]) -> None:
        """Raise FireError if `counts` are too cold as centikelvin to exclude a scale on which they are hotter."""
        has_p2_size = shape == (P2_SIZE[1] // 2, P2_SIZE[0])
        scene = counts.to_celsius(CENTIKELVIN)
        min_low_c = _MIN_UNDECLARED_P2_SIZE_C if has_p2_size else _MIN_UNDECLARED_C
        if scene.low < min_low_c or scene.high < MIN_TYPICAL_GROUND_C:
            self._fitted_other_scale |= (
                scene.is_physically_possible or counts.to_celsius(PROFILES["p2pro"]).is_typical_scene
            )
            raise build_scale_error(counts, CENTIKELVIN)

    def _find_continuous_profile(self, counts: FrameStatistics) -> SensorProfile | None:
        """Return the gain profile under which the frame continues the reference scene, or None."""
        reference, current_scene = self._reference, counts.to_celsius(self._profile)
        if reference is None:
            return None
        if abs(current_scene.low - reference.low) <= _MAX_STEP_C:
            return self._profile
        for profile in self._gain_profiles:
            scene = counts.to_celsius(profile)
            step_c = abs(scene.low - reference.low)
            if profile.scale > self._profile.scale and step_c <= _MAX_STEP_C and current_scene.low < _MIN_SENSOR_C:
                return profile
            has_contrast = scene.median - scene.low >= _MIN_CONTRAST_RATIO * (reference.median - reference.low) - 0.1
            if profile.scale < self._profile.scale and step_c <= _MAX_STEP_TO_COLDER_SCALE_C and has_contrast:
                return profile
        return None

    def _find_uncertain_profile(self, counts: FrameStatistics) -> SensorProfile | None:
        """Return the profile to use if the frame also fits another gain, or None if it fits only the current one."""
        scene = counts.to_celsius(self._profile)
        other_scenes = {
            profile: counts.to_celsius(profile)
            for profile in self._gain_profiles
            if profile.scale != self._profile.scale
        }
        typical_profiles = [profile for profile, other_scene in other_scenes.items() if other_scene.is_typical_scene]
        if not scene.is_physically_possible or scene.low < _MIN_CLEAR_SKY_C:
            return max(typical_profiles, key=lambda profile: profile.scale, default=None)
        if any(profile.scale < self._profile.scale for profile in typical_profiles):
            return self._profile
        # A view that saturated the high gain throughout has no cold part, and reads as a room after the change.
        min_saturated_c, max_saturated_c = _HIGH_GAIN_SATURATION_C
        if (
            self._reference
            and min_saturated_c <= self._reference.low <= max_saturated_c
            and scene.low < min_saturated_c
        ):
            for profile, other_scene in other_scenes.items():
                if other_scene.is_physically_possible and other_scene.low >= min_saturated_c:
                    return profile
        return None


def _get_gain_profiles(declared_profile: SensorProfile | None) -> list[SensorProfile]:
    """Return the profiles between which a camera with `declared_profile`, or with none, can switch."""
    if declared_profile is None:
        return [CENTIKELVIN, *(replace(PROFILES[name], name="low_gain") for _, name in _GAIN_PAIRS)]
    return [PROFILES[name] for pair in _GAIN_PAIRS if declared_profile.name in pair for name in pair]
