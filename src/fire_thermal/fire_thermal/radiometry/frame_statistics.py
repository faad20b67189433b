"""Frame statistics, and checks that they are plausible under a sensor profile."""

from dataclasses import dataclass

import numpy as np

from fire_common.errors import FireError
from fire_thermal.radiometry.profiles import PROFILES, SensorProfile

_GRID_SAMPLE_COUNT = 1200
_MIN_SKY_C = -120.0
_MIN_GROUND_C = -60.0
MIN_TYPICAL_GROUND_C = -30.0
MAX_AMBIENT_C = 100.0
_MAX_FIRE_C = 1200.0


def sample_grid(image: np.ndarray) -> np.ndarray:
    """Return a view of about 1200 evenly spaced pixels of `image`."""
    step = int((image.size / _GRID_SAMPLE_COUNT) ** 0.5) | 1
    return image[step // 2 :: step, step // 2 :: step] if min(image.shape) > step else image


@dataclass(frozen=True)
class FrameStatistics:
    """The 5th, 50th, 80th and 95th percentiles of a subsampled frame, and its fraction of non-finite pixels."""

    low: float
    median: float
    background: float  # the 80th, so that a cold sky does not make sunlit ground look hot
    high: float
    nonfinite_fraction: float

    @classmethod
    def from_samples(cls, samples: np.ndarray) -> "FrameStatistics":
        """Compute the statistics of `samples`. Raise FireError if no sample is finite."""
        grid = sample_grid(samples)
        values = grid[np.isfinite(grid)]
        nonfinite_fraction = 1 - values.size / grid.size
        if not values.size:
            values = samples[np.isfinite(samples)]
        if not values.size:
            raise FireError("every pixel is NaN or infinite")
        values.sort()
        low, median, background, high = (
            float(values[int(quantile * values.size)]) for quantile in (0.05, 0.5, 0.8, 0.95)
        )
        return cls(low, median, background, high, nonfinite_fraction)

    def to_celsius(self, profile: SensorProfile) -> "FrameStatistics":
        """Return these statistics converted to °C with `profile`."""
        low, median, background, high = (
            value * profile.scale + profile.offset_c for value in (self.low, self.median, self.background, self.high)
        )
        return FrameStatistics(low, median, background, high, self.nonfinite_fraction)

    @property
    def is_physically_possible(self) -> bool:
        """Whether the temperatures can occur at all, including in a view that is filled by fire."""
        return _MIN_SKY_C <= self.low <= _MAX_FIRE_C and self.high >= _MIN_GROUND_C

    @property
    def is_typical_scene(self) -> bool:
        """Whether part of the scene is not burning, and part is not sky."""
        return _MIN_SKY_C <= self.low <= MAX_AMBIENT_C and self.high >= MIN_TYPICAL_GROUND_C


def build_scale_error(statistics: FrameStatistics, rejected_profile: SensorProfile) -> FireError:
    """Return the error for a frame that is implausible under `rejected_profile`, listing the matching profiles."""
    scene = statistics.to_celsius(rejected_profile)
    matching_names = [
        name
        for name, profile in PROFILES.items()
        if profile.uses_counts == rejected_profile.uses_counts and statistics.to_celsius(profile).is_typical_scene
    ]
    remedy = "If it is radiometric, set `profile`"
    if matching_names:
        remedy += f"; matching profiles: {', '.join(matching_names)}"
    return FireError(
        f"profile='{rejected_profile.name}' gives an implausible scene of about {scene.low:.0f} to {scene.high:.0f} "
        f"°C: the frame may be depth, non-radiometric video or on another scale. {remedy}"
    )


def reject_non_thermal_values(samples: np.ndarray, statistics: FrameStatistics) -> None:
    """Raise FireError if the float `samples` resemble a depth image or gray levels."""
    values = samples[np.isfinite(samples)]
    if values.min() < 0:
        return
    max_value = values.max()
    if max_value <= 1:
        suspected_content = "brightness values from 0 to 1"
    elif (
        max_value <= 255
        and statistics.high - statistics.low > 60
        and not (values % 1).any()
        and len(np.unique(values)) > 64
    ):
        suspected_content = "8-bit brightness values"
    elif statistics.background < 12 and max_value < 66 and _has_holes_or_no_noise(samples):
        suspected_content = "depth in meters"
    elif statistics.background > _MAX_FIRE_C or (statistics.background > 200 and (values == 0).mean() > 0.01):
        suspected_content = "depth in millimeters"
    else:
        return
    raise FireError(
        f"its values look like {suspected_content}, not temperatures. For temperatures, set `profile` to their unit"
    )


def _has_holes_or_no_noise(samples: np.ndarray) -> bool:
    """Return whether `samples` has invalid pixels or no noise, like a real or a simulated depth camera."""
    if (~np.isfinite(samples) | (samples == 0)).mean() > 0.01:
        return True
    with np.errstate(invalid="ignore"):
        return samples.shape[1] > 2 and bool((np.abs(np.diff(samples, 2)) > 0.005).mean() < 0.1)
