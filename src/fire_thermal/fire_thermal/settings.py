"""The settings of `thermal_driver` and `hotspot_detector`."""

from typing import Literal

from pydantic import Field, model_validator

from fire_common.io.capture import DriverSettings
from fire_common.settings import Settings
from fire_common.transform_settings import DEFAULT_TRANSFORM_TIMEOUT_S, MavrosNamespace, TfTopic, TransformTimeout

ProfileName = Literal[
    "auto",
    "celsius",
    "kelvin",
    "fahrenheit",
    "lepton",
    "lepton_low_gain",
    "boson",
    "boson_low_gain",
    "p2pro",
    "p2pro_low_gain",
    "tc001",
    "optris",
    "mlx90640",
    "custom",
]


class SensorSettings(Settings):
    """Settings of the conversion from sensor samples to °C."""

    profile: ProfileName = Field(
        default="auto", description="The sensor profile. `auto` reads floats as °C and counts as centikelvin."
    )
    scale_c_per_count: float = Field(
        default=0.0, ge=0, le=10, description="The scale of the `custom` profile: °C = count × scale + offset."
    )
    offset_c: float = Field(
        default=-273.15, ge=-10000, le=10000, description="The offset of the `custom` profile: the °C of count 0."
    )
    saturation_c: float = Field(
        default=0.0, ge=0, le=3000, description="The sensor's saturation temperature in °C; 0 uses the profile's."
    )

    @model_validator(mode="after")
    def _validate_custom_scale(self) -> "SensorSettings":
        if self.profile == "custom" and not self.scale_c_per_count:
            raise ValueError("profile='custom' requires scale_c_per_count; set it to a value above 0")
        if self.profile != "custom" and (self.scale_c_per_count or self.offset_c != -273.15):
            raise ValueError(f"scale_c_per_count and offset_c require profile='custom', not '{self.profile}'")
        return self


class ThermalDriverSettings(SensorSettings, DriverSettings):
    """Settings of the `thermal_driver` node."""

    source: str = Field(
        default="/dev/video0", description="A V4L2 device, a radiometric file, a directory, or `sim:NAME`."
    )
    frame_id: str = Field(default="thermal_optical_frame", description="The optical frame in each image's header.")
    file_rate_hz: float = Field(default=9.0, ge=0.5, le=200, description="The frame rate at which files are played.")


class HotspotSettings(SensorSettings):
    """Settings of the `hotspot_detector` node."""

    RUNTIME_FIELDS = frozenset({"threshold_c", "rise_c", "floor_c", "max_background_c", "hysteresis_c", "max_freeze_s"})

    threshold_c: float = Field(
        default=100.0, ge=0, le=2000, description="A region is a hotspot if its peak is at least this many °C."
    )
    rise_c: float = Field(
        default=55.0,
        ge=1,
        le=2000,
        description="A region is also a hotspot if it is this many °C above the background and reaches `floor_c`.",
    )
    floor_c: float = Field(
        default=70.0, ge=0, le=2000, description="The minimum peak in °C of a hotspot that is detected by `rise_c`."
    )
    max_background_c: float = Field(
        default=35.0,
        ge=0,
        le=2000,
        description="`rise_c` is measured from at most this many °C, so that a hot background hides no hotspot.",
    )
    hysteresis_c: float = Field(
        default=10.0,
        ge=0,
        le=100,
        description="A hotspot extends and persists down to this many °C below its threshold.",
    )
    max_hotspots: int = Field(
        default=12,
        ge=1,
        le=64,
        description="The number of hottest hotspots that a frame reports. As many growing ones may be added.",
    )
    max_freeze_s: float = Field(
        default=3.2,
        ge=0.1,
        le=30,
        description="The longest shutter cycle; an image that is frozen for longer is a fault.",
    )
    world_frame: str = Field(default="map", description="The frame of heat sources that are anchored in the map.")
    tf_topic: TfTopic = ""
    mavros_namespace: MavrosNamespace = ""
    transform_timeout_s: TransformTimeout = DEFAULT_TRANSFORM_TIMEOUT_S
    pose_tolerance_m: float = Field(
        default=0.25, ge=0, le=5, description="The position error allowed when matching a heat source in the map."
    )
    store_file: str = Field(
        default="",
        description="The SQLite file of known heat sources; empty uses this namespace's state file.",
    )
