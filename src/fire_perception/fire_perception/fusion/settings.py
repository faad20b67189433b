"""Settings of the `fusion` node."""

import re
from typing import Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from fire_common.settings import Settings
from fire_common.transform_settings import (
    DEFAULT_TRANSFORM_TIMEOUT_S,
    TOPIC_PATTERN,
    MavrosNamespace,
    TfTopic,
    TransformTimeout,
)
from fire_perception.fusion.zone_parser import parse_ignore_box, parse_ignore_sphere

# The factors for score thresholds and confirmation times.
_SENSITIVITY_SCALES = {"low": (1.2, 2.0), "normal": (1.0, 1.0), "high": (0.85, 0.6)}


class FusionSettings(Settings):
    """The alarm thresholds, ignore zones, camera registration and localization inputs."""

    RUNTIME_FIELDS = frozenset(
        {"sensitivity", "flame_score", "smoke_score", "still_score", "glimpse_score", "very_hot_c", "max_incidents"}
        | {"flame_confirm_s", "smoke_confirm_s", "hot_flame_confirm_s", "cold_flame_confirm_s", "heat_confirm_s"}
        | {"clear_after_s", "ignore_boxes", "ignore_places"}
    )

    cameras: list[str] = Field(
        default=[],
        max_length=32,
        description="The sub-namespace of each camera; empty for one camera in the node's own.",
    )
    sensors: list[str] = Field(
        default=["flame", "smoke", "heat"],
        min_length=1,
        description="The streams whose silence is a fault: `heat` for every camera's, `front/heat` for one. "
        "Evidence from any other stream still counts.",
    )
    sensitivity: Literal["low", "normal", "high"] = Field(
        default="normal",
        description="`high` lowers score thresholds by 15% and confirmation times by 40%; `low` adds 20% and 100%.",
    )

    flame_score: float = Field(
        default=0.32, gt=0, le=1, description="Minimum score for a flickering flame to count as evidence."
    )
    smoke_score: float = Field(
        default=0.3, gt=0, le=1, description="Minimum score for drifting smoke to count as evidence."
    )
    still_score: float = Field(
        default=0.65, gt=0, le=1, description="Minimum score for a static detection to count as evidence."
    )
    glimpse_score: float = Field(
        default=0.75, gt=0, le=1, description="Minimum score for a single frame to raise a warning."
    )
    flame_confirm_s: float = Field(
        default=2.0, gt=0, le=600, description="Seconds of flame evidence alone that raise an alarm."
    )
    smoke_confirm_s: float = Field(
        default=3.5, gt=0, le=600, description="Seconds of smoke evidence alone that raise an alarm."
    )
    hot_flame_confirm_s: float = Field(
        default=0.4, gt=0, le=600, description="Seconds of flame evidence that raise an alarm if heat confirms it."
    )
    cold_flame_confirm_s: float = Field(
        default=15.0,
        gt=0,
        le=15,
        description="Seconds of flame evidence that raise an alarm if the thermal camera detects no heat there.",
    )
    very_hot_c: float = Field(
        default=200.0,
        ge=50,
        le=2000,
        description="Minimum temperature in °C at which unexplained heat alone raises an alarm.",
    )
    heat_confirm_s: float = Field(
        default=1.5, gt=0, le=600, description="Seconds of very hot, saturated or growing heat that raise an alarm."
    )
    clear_after_s: float = Field(
        default=15.0,
        ge=1,
        le=86400,
        description="Seconds (in effect at least 3) that a location must be visible without evidence to clear.",
    )
    max_incidents: int = Field(
        default=32,
        ge=1,
        le=64,
        description="Maximum number of incidents that the status lists; it counts the less urgent ones.",
    )
    keep_incidents: bool = Field(
        default=True,
        description="Restore open incidents after a restart. Off by default if the sources are recordings.",
    )

    ignore_boxes: list[str] = Field(
        default=[],
        max_length=256,
        description="Ignore zones of fixed cameras, each `SENSOR X1 Y1 X2 Y2` in its pixels.",
    )
    ignore_places: list[str] = Field(
        default=[],
        max_length=256,
        description="Ignore zones in the world frame, each a sphere `X Y Z RADIUS` in metres.",
    )
    zones_file: str = Field(
        default="", description="The JSON file of named zones and assets; empty uses this namespace's state file."
    )

    homography: list[float] = Field(
        default=[],
        description="Thermal to colour pixels, from `fire register`: nine numbers for each camera, in order.",
    )
    nearest_m: float = Field(
        default=1.0, ge=0.1, le=1000, description="Minimum range in metres for which registration allows for parallax."
    )
    registration_error: float = Field(
        default=0.03,
        ge=0,
        le=0.5,
        description="Maximum registration error, as a fraction of the thermal image's width.",
    )

    world_frame: str = Field(default="map", description="The TF frame in which positions are reported.")
    tf_topic: TfTopic = ""
    transform_timeout_s: TransformTimeout = DEFAULT_TRANSFORM_TIMEOUT_S
    scan_topic: str = Field(
        default="", pattern=TOPIC_PATTERN, description="A `LaserScan` topic that gives the range to a fire's fuel."
    )
    depth_topic: str = Field(
        default="", description="A depth image aligned with the colour image, in each camera's namespace."
    )
    use_ground_plane: bool = Field(default=False, description="Assume that fires lie on the plane at `ground_z_m`.")
    ground_z_m: float = Field(default=0.0, description="The ground's height in the world frame.")
    ground_error_m: float = Field(
        default=0.5, gt=0, le=1000, description="One standard deviation of the ground's height."
    )
    pose_error_m: float = Field(
        default=0.1, gt=0, le=100, description="One standard deviation of the camera position's systematic error."
    )
    pose_error_deg: float = Field(
        default=0.2,
        gt=0,
        le=20,
        description="One standard deviation of the camera orientation's systematic error, mounting included.",
    )
    gps_topic: str = Field(default="gps/fix", description="A `NavSatFix` topic; used when `enu_frame` is set.")
    mavros_namespace: MavrosNamespace = ""
    enu_frame: str = Field(
        default="", description="A frame whose axes point east, north and up; empty for no coordinates."
    )

    @property
    def score_scale(self) -> float:
        """The factor that `sensitivity` applies to score thresholds."""
        return _SENSITIVITY_SCALES[self.sensitivity][0]

    @property
    def time_scale(self) -> float:
        """The factor that `sensitivity` applies to confirmation times."""
        return _SENSITIVITY_SCALES[self.sensitivity][1]

    @field_validator("cameras")
    @classmethod
    def _validate_camera_names(cls, cameras: list[str]) -> list[str]:
        if len(set(cameras)) < len(cameras) or not all(re.fullmatch(r"[A-Za-z]\w*", name, re.A) for name in cameras):
            raise ValueError(f"cameras={cameras}: each must be a different name of letters, digits and underscores")
        return cameras

    @model_validator(mode="after")
    def _validate_consistency(self) -> "FusionSettings":
        prefixes = "|".join(f"{camera}/" for camera in self.cameras)
        for name in self.sensors:
            if not re.fullmatch(f"({prefixes})?(flame|smoke|heat)", name):
                raise ValueError(
                    f"sensors entry '{name}' is invalid: use flame, smoke or heat, alone or after one of `cameras`"
                )
        sensor_names = [prefix + name for prefix in prefixes.split("|") for name in ("camera", "thermal")]
        for entry in self.ignore_boxes:
            if parse_ignore_box(entry)[0] not in sensor_names:
                raise ValueError(
                    f"ignore_boxes entry '{entry}' is invalid: its sensor must be one of {', '.join(sensor_names)}"
                )
        for entry in self.ignore_places:
            parse_ignore_sphere(entry)
        if self.homography:
            if len(self.homography) != 9 * max(len(self.cameras), 1):
                raise ValueError(
                    f"homography has {len(self.homography)} values, and needs nine numbers for each camera"
                )
            if (np.linalg.matrix_rank(np.reshape(self.homography, (-1, 3, 3))) < 3).any():
                raise ValueError("homography cannot be inverted; fit it again with `fire register`")
        return self
