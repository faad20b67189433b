"""Maps a box of unknown range from the color image to the thermal image."""

from dataclasses import dataclass

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.geometry.rig import Rig
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.settings import FusionSettings

_FAR_RANGE_M = 1e4
_MIN_RESOLVED_PX = 3.0  # a smaller flame is averaged away with its surroundings


@dataclass(frozen=True)
class Footprint:
    """The region of the thermal image that corresponds to a box in the color image."""

    far_box: Box  # at a large range
    box: Box  # the bounds over all ranges, padded by the registration error
    is_thermally_observable: bool  # wholly in the thermal image, and large enough there


class Registration:
    """Uses the homography if it is set, or else both cameras' calibrations and the transform between them."""

    def __init__(self, settings: FusionSettings, rig: Rig) -> None:
        self._settings, self._rig = settings, rig
        matrices = np.linalg.inv(np.reshape(settings.homography, (-1, 3, 3)))
        self._color_to_thermal = dict(zip(settings.cameras or [""], matrices, strict=False))

    def compute_footprint(self, box: Box, color: Channel, thermal: Channel) -> Footprint | None:
        """Return the footprint of `box` from `color` in `thermal`, or None if the cameras are not registered."""
        if thermal.scene is None:
            return None
        if color.camera in self._color_to_thermal:
            thermal_boxes = _warp_box(box, self._color_to_thermal[color.camera])
        else:
            thermal_boxes = self._project_box(box, color, thermal)
        if not thermal_boxes:
            return None
        width, height = thermal.scene.size
        bounds = boxes.compute_union_box(thermal_boxes)
        is_covered = boxes.compute_fraction_inside(bounds, (0, 0, width, height)) > 0.95
        is_resolved = (
            min(thermal_boxes[0][2] - thermal_boxes[0][0], thermal_boxes[0][3] - thermal_boxes[0][1])
            >= _MIN_RESOLVED_PX
        )
        return Footprint(
            thermal_boxes[0],
            boxes.pad_box(bounds, self._settings.registration_error * width),
            is_covered and is_resolved,
        )

    def _project_box(self, box: Box, color: Channel, thermal: Channel) -> list[Box]:
        source, target = (
            self._rig.get_camera_model(color.sensor, color.size),
            self._rig.get_camera_model(thermal.sensor, thermal.size),
        )
        if source is None or target is None:
            return []
        pose = self._rig.transforms.lookup(thermal.stamp.frame_id, color.stamp.frame_id, color.stamp.time_s)
        if pose is None:
            return []
        corners = [pose[:3, :3] @ source.unproject((x, y)) for x in box[::2] for y in box[1::2]]
        thermal_boxes = []
        for range_m in (_FAR_RANGE_M, self._settings.nearest_m):
            pixels = [target.project(corner * range_m + pose[:3, 3]) for corner in corners]
            if not all(pixels):
                return []
            thermal_boxes.append(boxes.compute_union_box((*pixel, *pixel) for pixel in pixels if pixel))
        return thermal_boxes


def _warp_box(box: Box, homography: np.ndarray) -> list[Box]:
    corners = np.array([(x, y, 1.0) for x in box[::2] for y in box[1::2]]) @ homography.T
    if corners[:, 2].min() * corners[:, 2].max() <= 0:  # the box straddles the homography's horizon
        return []
    return [boxes.compute_union_box((x, y, x, y) for x, y in (corners[:, :2] / corners[:, 2:]).tolist())]
