"""The reasons for which a frame's conversion to °C is uncertain."""

from enum import IntEnum

from fire_common.health import Fault, HealthState


class ScaleWarning(IntEnum):
    """An uncertainty about the unit or scale. The values are stored in published images, so they must not change."""

    NONE = 0
    AMBIGUOUS_UNIT = 1
    AMBIGUOUS_GAIN = 2
    UNDECLARED_SCALE = 3
    TOO_COLD = 4
    UNIFORM_COUNTS = 5

    def get_fault(self) -> Fault | None:
        """Return the fault that reports this warning, or None for NONE."""
        return _FAULTS.get(self)


_FAULTS = {
    ScaleWarning.AMBIGUOUS_UNIT: Fault(
        HealthState.DEGRADED,
        "the thermal unit is not declared: the values are a fire in °C or a cooler scene in kelvin, and are read as "
        "°C. Set `profile` to celsius or kelvin",
    ),
    ScaleWarning.AMBIGUOUS_GAIN: Fault(
        HealthState.DEGRADED,
        "the thermal camera's gain may differ from its `profile`, so the hotter reading is used. "
        "Set a fixed gain in the camera, and the matching `profile`",
    ),
    ScaleWarning.UNDECLARED_SCALE: Fault(
        HealthState.DEGRADED,
        "the thermal scale is not declared, and the counts fit several; they are read as centikelvin. Set `profile`",
    ),
    ScaleWarning.TOO_COLD: Fault(
        HealthState.BLIND,
        "most of the thermal image reads below -40 °C: the camera faces the sky, is not radiometric, or needs "
        "another `profile`",
    ),
    ScaleWarning.UNIFORM_COUNTS: Fault(
        HealthState.DEGRADED, "every thermal pixel has the same count: the sensor is starting or saturated"
    ),
}
