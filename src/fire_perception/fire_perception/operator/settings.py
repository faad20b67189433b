"""Settings of the `operator` node."""

from typing import Literal

from pydantic import Field

from fire_common.settings import Settings
from fire_common.transform_settings import TOPIC_PATTERN, TfTopic


class OperatorSettings(Settings):
    """Settings of robot guidance, the console, the history and evidence."""

    guide_from_level: Literal["warning", "alarm"] = Field(
        default="alarm", description="The lowest level of an incident in `fire/target`, `fire/hazards` and the mask."
    )
    hazard_margin_m: float = Field(
        default=0.5,
        ge=0,
        le=100,
        description="The margin added to a fire's radius and position error in `fire/hazards` and `fire/keepout_mask`.",
    )
    map_topic: str = Field(
        default="map",
        pattern=TOPIC_PATTERN,
        description="The `OccupancyGrid` whose geometry `fire/keepout_mask` copies.",
    )
    tf_topic: TfTopic = ""
    overlay_height_px: int = Field(
        default=480, ge=240, le=1080, description="The height of each camera image in the overlay, console and clips."
    )
    overlay_rate_hz: float = Field(
        default=10.0, ge=1, le=30, description="The maximum frame rate of the overlay and the console's images."
    )

    web: bool = Field(default=False, description="Serve the operator console and its HTTP API.")
    web_host: str = Field(
        default="127.0.0.1",
        min_length=1,
        description="The address that the console listens on. Any but a loopback address requires an access token.",
    )
    web_port: int = Field(
        default=8112, ge=0, le=65535, description="The console's port; 0 selects and logs a free one."
    )
    web_token_file: str = Field(
        default="",
        description="A file that contains the console's access token. If empty, `FIRE_WEB_TOKEN` is used, if set.",
    )

    keep_history: bool = Field(
        default=True, description="Store the incident history and the action log, so that they survive a restart."
    )
    save_evidence: bool = Field(
        default=True, description="Save a snapshot and a record of each warning and alarm, and a clip of each alarm."
    )
    evidence_folder: str = Field(
        default="", description="The evidence directory; empty for this namespace's one in the state directory."
    )
    evidence_quota_mb: float = Field(
        default=1000.0,
        ge=1,
        le=1e7,
        description="The size above which the oldest alarms' evidence is deleted. Warnings may use 5% more.",
    )
    clip_before_s: float = Field(default=5.0, ge=0, le=60, description="The duration of a clip before its alarm.")
    clip_after_s: float = Field(default=5.0, ge=0, le=60, description="The duration of a clip after its alarm.")
    clip_memory_mb: float = Field(
        default=64.0,
        ge=1,
        le=16000,
        description="The memory for all cameras' frames from before an alarm. Above it, their frame rate is reduced.",
    )
