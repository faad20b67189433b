"""The simulated robot's color and thermal cameras, mounted side by side with parallel axes."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from fire_common.detections import CAMERA, THERMAL
from fire_common.geometry.camera_model import CameraModel
from fire_common.geometry.rig import CameraView
from fire_common.transforms import PoseVector, pose_to_matrix
from fire_simulation import hall
from fire_simulation.scenarios import PlanarPose, Scenario

CAMERA_MODELS = {
    CAMERA: CameraModel.from_field_of_view((640, 384), 66),
    THERMAL: CameraModel.from_field_of_view((160, 120), 57),  # as a Lepton 3.5
}
_FORWARD_OPTICAL_ROTATION = (-0.5, 0.5, -0.5, 0.5)
CAMERA_MOUNTS: dict[str, PoseVector] = {
    CAMERA: (0, 0, 1.1, *_FORWARD_OPTICAL_ROTATION),
    THERMAL: (0, -0.03, 1.1, *_FORWARD_OPTICAL_ROTATION),
}
_COLOR_NOISE, _THERMAL_NOISE_C = 2.0, 0.08
_NOISE_ROWS = 64  # each frame uses a different slice of one precomputed noise image


def get_robot_pose(pose: PlanarPose) -> PoseVector:
    """Return the planar `pose` as a translation and a quaternion."""
    x, y, yaw = pose
    return x, y, 0.0, 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)


class SimulatedCamera:
    """Renders `scenario` for one `sensor`: `camera` or `thermal`."""

    def __init__(self, scenario: Scenario, sensor: str) -> None:
        self.model = CAMERA_MODELS[sensor]
        self._scenario, self._sensor = scenario, sensor
        width, height = self.model.size
        is_thermal = sensor == THERMAL
        if is_thermal:
            # A thermal pixel averages its footprint, so the image is rendered at twice the size and downsampled.
            self._render_model = self.model.rescale((2 * width, 2 * height)) or self.model
            self._texture = hall.render_thermal_texture(scenario.seed)
        else:
            self._render_model = self.model
            self._texture = hall.render_color_texture(scenario.seed)
        self._background: tuple[PlanarPose, np.ndarray] | None = None
        noise = np.random.default_rng(scenario.seed).standard_normal(
            (height + _NOISE_ROWS, width, 1 if is_thermal else 3)
        )
        if is_thermal:
            self._noise = (noise[..., 0] * _THERMAL_NOISE_C).astype(np.float32)
        else:
            self._noise = (noise * _COLOR_NOISE).round().astype(np.int8)

    def generate_frames(self) -> Iterator[tuple[np.ndarray, float]]:
        """Yield each image with its time in seconds. A dropout leaves a gap, and a shutter freeze repeats one image."""
        scenario = self._scenario
        rate_hz = scenario.rates_hz[self._sensor]
        dropout_start_s, dropout_end_s = scenario.dropouts.get(self._sensor, (0, 0))
        freeze_start_s, freeze_end_s = scenario.shutter_freeze if self._sensor == THERMAL else (0, 0)
        for index in range(round(scenario.duration_s * rate_hz)):
            time_s = index / rate_hz
            if not dropout_start_s <= time_s < dropout_end_s:
                yield self.render_image(freeze_start_s if freeze_start_s <= time_s < freeze_end_s else time_s), time_s

    def get_pose(self, time_s: float) -> np.ndarray:
        """Return the 4x4 pose of the optical frame in the map at `time_s`."""
        return pose_to_matrix(get_robot_pose(self._scenario.path(time_s))) @ pose_to_matrix(CAMERA_MOUNTS[self._sensor])

    def render_image(self, time_s: float) -> np.ndarray:
        """Render the image at `time_s`: 8-bit BGR, or float32 °C for the thermal sensor."""
        pose = self._scenario.path(time_s)
        view = CameraView(self._render_model, self.get_pose(time_s))
        if self._background is None or self._background[0] != pose:
            self._background = pose, hall.render_view(self._texture, view)
        image = self._background[1].copy()
        for scene_object in self._scenario.objects:
            get_sprites = (
                scene_object.get_thermal_sprites if self._sensor == THERMAL else scene_object.get_color_sprites
            )
            for sprite in get_sprites(time_s):
                sprite.draw(image, view)
        first_row = round(time_s * 1000) * 37 % 61  # a hash of the time, below _NOISE_ROWS
        noise = self._noise[first_row : first_row + self.model.size[1]]
        if self._sensor == THERMAL:
            return cv2.resize(image, self.model.size, interpolation=cv2.INTER_AREA) + noise
        return cv2.add(image, noise, dtype=cv2.CV_8U)
