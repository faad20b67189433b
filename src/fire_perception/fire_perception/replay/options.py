"""The options on which a replay's result depends, and the digests that identify them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field

from fire_common.io.files import read_bytes
from fire_perception.camera.settings import CameraSettings
from fire_perception.inference.models.model_file import QUANTIZED_MODEL, SHIPPED_MODEL
from fire_perception.inference.settings import DetectorSettings
from fire_perception.inference.verification.head import find_head_path
from fire_perception.pipeline.settings import PipelineSettings
from fire_perception.survey.options import FlightOptions
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.settings import HotspotSettings


class CameraOptions(BaseModel):
    """The fields of `ReplayOptions` that differ between the cameras of one robot."""

    flame: DetectorSettings
    smoke: DetectorSettings
    hotspots: HotspotSettings
    heat_sources: list[HeatSource]
    topics: dict[str, str]


class ReplayOptions(PipelineSettings):
    """The pipeline's settings, and how the recordings are read and written. `summary.json` stores these fields."""

    folder_rate_hz: float = CameraSettings().folder_rate_hz
    topics: dict[str, str] = Field(default={})  # the requested topic of each sensor
    output_bag: bool = False
    flight: FlightOptions = FlightOptions()
    is_survey: bool = False  # a directory is a memory card, whose stills at any depth are unrelated images
    cameras: dict[str, CameraOptions] = Field(default={})  # by name; empty for a single camera
    selected_camera: str = Field(default="", exclude=True)  # set by `select_camera`

    def select_camera(self, camera: str) -> "ReplayOptions":
        """Return the options for `camera` alone. With a single camera, they are the same for any name."""
        if not self.cameras:
            return self
        camera_options = self.cameras[camera]
        topics = self.topics | camera_options.topics
        return self.model_copy(update=dict(camera_options) | {"topics": topics, "selected_camera": camera})


def split_sensor_name(name: str) -> tuple[str, str]:
    """Return the camera and the sensor of `name`: ("front", "thermal") for front/thermal, ("", "camera") for camera."""
    camera, _, sensor = name.rpartition("/")
    return camera, sensor


def compute_model_digest(settings: DetectorSettings) -> str:
    """Return a short digest of the model and verifier head that `settings` selects, or of the shipped ones."""
    model_path = Path(settings.model)
    paths = [model_path] if settings.model else [SHIPPED_MODEL, QUANTIZED_MODEL]
    if head_path := find_head_path(settings, model_path):
        paths.append(head_path)
    return compute_digest(paths)[:12]


def compute_digest(paths: Iterable[Path]) -> str:
    """Return the SHA-256 of the files' concatenated contents, in hexadecimal."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(read_bytes(path))
    return digest.hexdigest()
