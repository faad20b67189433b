"""Sensor profiles: the scale, range and capture format of each supported sensor."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fire_common.boxes import Size
from fire_thermal.settings import SensorSettings

ABSOLUTE_ZERO_C = -273.15
LEPTON_SIZE: Size = (160, 122)  # with its telemetry
P2_SIZE: Size = (256, 384)  # a preview above the temperatures


@dataclass(frozen=True)
class SensorProfile:
    """°C = sample × scale + offset_c. A sensor gives either 16-bit counts or floats."""

    name: str
    scale: float
    offset_c: float
    ceiling_c: float = math.inf
    uses_counts: bool = True
    pixel_format: str = "Y16 "  # the FourCC requested from a V4L2 device
    device_size: Size | None = None

    def convert_to_celsius(self, samples: np.ndarray) -> np.ndarray:
        """Return `samples` as a C-contiguous float32 image in °C."""
        if (self.scale, self.offset_c) == (1, 0):
            return np.ascontiguousarray(samples, np.float32)
        celsius = np.multiply(samples, np.float32(self.scale), dtype=np.float32, order="C")
        celsius += np.float32(self.offset_c)
        return celsius

    @property
    def upper_limit_c(self) -> float:
        """The upper limit of the sensor or of its 16-bit range."""
        return min(self.ceiling_c, 0xFFFF * self.scale + self.offset_c if self.uses_counts else math.inf)

    @property
    def saturation_c(self) -> float:
        """`upper_limit_c` minus a margin for rounding."""
        return self.upper_limit_c - 0.02

    def __str__(self) -> str:
        scale_text = f", {self.scale:g} °C a count" if self.uses_counts else ""
        saturation_text = f", tops out at {self.saturation_c:.0f} °C" if math.isfinite(self.saturation_c) else ""
        return f"{self.name}{scale_text}{saturation_text}"


CELSIUS = SensorProfile("celsius", 1, 0, uses_counts=False)
KELVIN = SensorProfile("kelvin", 1, ABSOLUTE_ZERO_C, uses_counts=False)
CENTIKELVIN = SensorProfile("centikelvin", 0.01, ABSOLUTE_ZERO_C)
_P2 = SensorProfile("p2pro", 1 / 64, ABSOLUTE_ZERO_C, 150, pixel_format="YUYV", device_size=P2_SIZE)
PROFILES = {
    profile.name: profile
    for profile in (
        CELSIUS,
        KELVIN,
        SensorProfile("fahrenheit", 5 / 9, -160 / 9, uses_counts=False),
        SensorProfile("lepton", 0.01, ABSOLUTE_ZERO_C, 140, device_size=LEPTON_SIZE),
        SensorProfile("lepton_low_gain", 0.1, ABSOLUTE_ZERO_C, 400, device_size=LEPTON_SIZE),
        SensorProfile("boson", 0.01, ABSOLUTE_ZERO_C, 140),
        SensorProfile("boson_low_gain", 0.02, ABSOLUTE_ZERO_C, 500),
        _P2,
        replace(_P2, name="p2pro_low_gain", ceiling_c=550),
        replace(_P2, name="tc001"),
        SensorProfile("optris", 0.1, -100),
        SensorProfile("mlx90640", 1, 0, 300, uses_counts=False),
    )
}


def get_configured_profile(settings: SensorSettings) -> SensorProfile | None:
    """Return the profile that `settings` selects, or None for `auto`."""
    if settings.profile == "custom":
        return SensorProfile("custom", settings.scale_c_per_count, settings.offset_c)
    return PROFILES.get(settings.profile)
