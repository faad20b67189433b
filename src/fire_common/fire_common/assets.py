"""Equipment with its own temperature limits. The hotspot detector reports its heat, and fusion applies the limits."""

import math

import numpy as np
from pydantic import Field, model_validator

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.geometry.rig import CameraView
from fire_common.names import EntryName
from fire_common.settings import Settings

_MAX_TANGENT = 3.0  # of the angle from the optical axis; a lens model is not valid far outside the image


class Asset(Settings):
    """A sphere in the world frame; see `fire_msgs/Asset`. The field names are keys of the zones file."""

    name: EntryName
    position: tuple[float, float, float]
    radius_m: float = Field(gt=0, le=100)
    warning_c: float = Field(gt=0, le=2000)
    alarm_c: float = Field(default=0.0, ge=0, le=2000)

    @model_validator(mode="after")
    def _validate_limits(self) -> "Asset":
        if 0 < self.alarm_c < self.warning_c:
            raise ValueError(f"alarm_c={self.alarm_c:g} must be 0, or at least warning_c={self.warning_c:g}")
        return self

    def project(self, view: CameraView, tolerance_m: float = 0.0) -> Box | None:
        """Return the box of the sphere, enlarged by `tolerance_m`, or None if it is outside the image of `view`."""
        center, radius_m = np.array(self.position), self.radius_m + tolerance_m
        x, y, depth_m = (center - view.origin) @ view.pose[:3, :3]
        if math.hypot(x, y) > _MAX_TANGENT * depth_m + radius_m:
            return None
        box = view.project_sphere(center, radius_m)
        return box if box and boxes.compute_intersection(box, (0, 0, *view.camera.size)) else None
