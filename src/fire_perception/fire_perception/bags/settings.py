"""Settings of `bag_player`."""

from typing import Annotated

from pydantic import Field

from fire_common.camera_topics import CameraTopics


class PlayerSettings(CameraTopics):
    """The bag that `bag_player` plays, and its topics."""

    bag: str = Field(default="", description="Path of the bag to play, in any format that `fire replay` reads.")
    bag_gps_topic: str = Field(
        default="", description="The `NavSatFix` topic to play. Empty selects it automatically; `none` disables it."
    )
    bag_streams: list[Annotated[str, Field(pattern=r"^\w+/(camera|thermal)(_info)?=")]] = Field(
        default=[],
        description="The topics of several cameras, each like `front/thermal=TOPIC`. "
        "`fire run` and the launch files derive it from the cameras' sections.",
    )
    loop: bool = Field(default=False, description="Restart the bag when it ends. `/clock` then jumps backward.")

    def get_requests_by_camera(self) -> dict[str, dict[str, str]]:
        """Return the requested topic of each stream, by camera. The only camera is named ""."""
        requests: dict[str, dict[str, str]] = {}
        for entry in self.bag_streams:
            name, _, topic = entry.partition("=")
            camera, _, stream = name.partition("/")
            requests.setdefault(camera, {})[stream] = topic
        return requests or {"": self.get_requests()}
