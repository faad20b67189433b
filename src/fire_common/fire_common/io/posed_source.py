"""A frame source that also provides the pose of its camera."""

from collections.abc import Callable
from dataclasses import dataclass

from fire_common.io.capture import FrameSource
from fire_common.transforms import PoseVector


@dataclass(frozen=True, kw_only=True)
class PosedFrameSource(FrameSource):
    """`get_pose(lead_s)` returns the optical frame's pose in `map`, `lead_s` seconds after the latest frame."""

    get_pose: Callable[[float], PoseVector]
    is_moving: bool
