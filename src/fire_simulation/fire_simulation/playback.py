"""A scenario as a live source, for the drivers' `sim:NAME`."""

from collections.abc import Iterator

import numpy as np

from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_common.io.capture import FrameSource, pace_frames
from fire_common.io.posed_source import PosedFrameSource
from fire_common.transforms import PoseVector, to_pose_vector
from fire_simulation.cameras import SimulatedCamera
from fire_simulation.scenarios import get_scenario


def open_simulated_source(name: str, sensor: str) -> tuple[FrameSource, CameraModel]:
    """Return scenario `name` as a real-time source, with poses, and its calibration.

    `sensor` is `camera` for 8-bit BGR, or `thermal` for float32 °C.
    """
    scenario = get_scenario(name)
    if sensor not in scenario.rates_hz:
        raise FireError(f"the scenario '{name}' has no {sensor} sensor: remove that source, or use another scenario")
    camera = SimulatedCamera(scenario, sensor)
    frame_time_s = 0.0

    def generate_frames() -> Iterator[tuple[np.ndarray, float]]:
        nonlocal frame_time_s
        for image, time_s in camera.generate_frames():
            frame_time_s = time_s
            yield image, time_s

    def get_pose(lead_s: float) -> PoseVector:
        pose = camera.get_pose(frame_time_s + lead_s)
        return to_pose_vector(pose[:3, :3], pose[:3, 3])

    source = PosedFrameSource(
        f"sim:{name}", lambda: pace_frames(generate_frames()), get_pose=get_pose, is_moving=scenario.is_moving
    )
    return source, camera.model
