"""The geometric test for a hotspot that may be the sun."""

import math

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.geometry.rig import CameraView

_MIN_ELEVATION_RAD = math.radians(8)
_MAX_DIAMETER_RAD = math.radians(1.5)  # the sun's angular diameter of 0.53°, plus a margin for glare
_BLUR_PX = 6.0
_MAX_ASPECT_RATIO = 1.3
_QUANTIZATION_PX = 1.0


def has_sun_geometry(box: Box, view: CameraView | None) -> bool:
    """Return whether `box` has the size and shape of the sun, and lies in the sky according to `view`."""
    if view is None:
        return False
    shorter_px, longer_px = sorted((box[2] - box[0], box[3] - box[1]))
    return (
        longer_px <= _MAX_DIAMETER_RAD * view.camera.fx + _BLUR_PX
        and longer_px <= _MAX_ASPECT_RATIO * shorter_px + _QUANTIZATION_PX
        and view.get_direction(boxes.compute_center(box))[2] >= math.sin(_MIN_ELEVATION_RAD)
    )
