"""Simulates a camera among flickering flames as boxes and poses. It projects with OpenCV, not with `CameraModel`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from fire_common.boxes import Box
from fire_common.detections import FLAME, HEAT, SMOKE, Cue, Detection, Hotspot, Scene, Stamp, ThermalScan, VideoCues
from fire_common.geometry.camera_model import CameraModel
from fire_common.transforms import to_pose_vector
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.fusion import Fusion
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import IncidentState, Status

Point = Sequence[float] | np.ndarray
DepthRenderer = Callable[[np.ndarray], np.ndarray]

PINHOLE = CameraModel((1280, 720), 985, 985, 640, 360)
BARREL = CameraModel((1280, 720), 760, 765, 655, 348, (-0.33, 0.12, 0.001, -0.0008, -0.02))
FISHEYE = CameraModel((1280, 720), 400, 400, 635, 365, (-0.03, 0.006, -0.002, 0.0003), "equidistant")
LEPTON = CameraModel((160, 120), 147, 147, 80, 60)
BOSON = CameraModel((640, 512), 686, 686, 320, 256)
EPOCH_S = 1_800_000_000.0
CHI_SQUARED_95 = 7.815  # chi-squared with three degrees of freedom
_UNIT_CIRCLE = np.array([(math.cos(angle), math.sin(angle), 0) for angle in np.arange(12) * math.tau / 12])


@dataclass(frozen=True)
class MeasurementNoise:
    """Standard deviations of the measurement errors, per axis."""

    bias_m: float = 0.03  # of the pose, constant in a run; a drift of half this size has a time constant of 5 s
    bias_deg: float = 0.2
    jitter_m: float = 0.01  # of the pose, independent in each frame
    jitter_deg: float = 0.1
    edge_px: float = 1.5  # of each edge of a color box; a third of it in a thermal image
    edge_fraction: float = 0.04  # of the box's size; applied once per frame and once per run
    miss_rate: float = 0.1  # the fraction of frames in which a flame is not detected


NO_NOISE = MeasurementNoise(0, 0, 0, 0, 0, 0, 0)


@dataclass
class SimulatedFire:
    """A cone on a round base. Its height flickers by 20%, its width by 10%, and its tip sways by 15% of its height."""

    base: tuple[float, float, float]
    radius_m: float = 0.3
    height_m: float = 1.0
    is_burning: bool = True
    flicker: np.ndarray = field(default_factory=lambda: np.zeros(7))

    def get_outline(self) -> np.ndarray:
        """Return the vertices of the cone in the world frame."""
        height, width, *sway = self.flicker[:4]
        tip = self.height_m * np.array([0.15 * sway[0], 0.15 * sway[1], max(1 + 0.2 * height, 0.4)])
        return self.base + np.vstack([_UNIT_CIRCLE * self.radius_m * (1 + 0.1 * width), tip])

    def get_hottest_point(self) -> np.ndarray:
        """Return the hottest point, which moves randomly in the lower part of the flame."""
        x, y, z = self.flicker[4:]
        return np.add(self.base, (0.3 * self.radius_m * x, 0.3 * self.radius_m * y, self.height_m * abs(0.15 * z)))


def make_optical_pose(position: Point, yaw: float, pitch_down: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """Return the 4x4 pose of an optical frame at `position`. The angles are in radians."""
    forward = np.array(
        [math.cos(yaw) * math.cos(pitch_down), math.sin(yaw) * math.cos(pitch_down), -math.sin(pitch_down)]
    )
    right = np.array([math.sin(yaw), -math.cos(yaw), 0])
    pose = np.eye(4)
    pose[:3, :3] = np.column_stack([right, np.cross(forward, right), forward]) @ _to_rotation_matrix((0, 0, roll))
    pose[:3, 3] = position
    return pose


def make_pose_toward(position: Point, point: Point, yaw_offset: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """Return a level pose at `position` that faces `point`, rotated by `yaw_offset` and `roll`."""
    return make_optical_pose(
        position, math.atan2(point[1] - position[1], point[0] - position[0]) + yaw_offset, roll=roll
    )


def interpolate_linear(start: Point, end: Point, fraction: float) -> np.ndarray:
    """Return the point at `fraction` of the way from `start` to `end`."""
    return np.add(start, np.subtract(end, start) * fraction)


def _to_rotation_matrix(vector: Point) -> np.ndarray:
    return cv2.Rodrigues(np.array(vector, float))[0]


def project_points(points: np.ndarray, pose: np.ndarray, model: CameraModel) -> np.ndarray | None:
    """Return the pixels of `points` viewed from `pose`, or None if any is outside the valid range of `model`."""
    camera_points = (np.atleast_2d(points) - pose[:3, 3]) @ pose[:3, :3]
    is_fisheye = model.distortion_model == "equidistant"
    if (camera_points[:, 2] * (12 if is_fisheye else 1.45) <= np.hypot(camera_points[:, 0], camera_points[:, 1])).any():
        return None
    lens, distortion = cv2.fisheye if is_fisheye else cv2, np.array(model.distortion or (0.0,) * 4)
    return lens.projectPoints(camera_points[None], np.zeros(3), np.zeros(3), model.matrix, distortion)[0].reshape(-1, 2)


def compute_squared_mahalanobis(incident: IncidentState, truth: Point) -> float:
    """Return the squared Mahalanobis distance from the position of `incident` to `truth`."""
    assert incident.position is not None and incident.position_covariance is not None
    error = np.subtract(incident.position, truth)
    return float(error @ np.linalg.solve(np.reshape(incident.position_covariance, (3, 3)), error))


class LocalizationSimulator:
    """Drives a real `Fusion`. `has_poses`, `clock_offset_s` and `render_depth` may be changed between motions."""

    def __init__(
        self,
        fires: list[SimulatedFire],
        seed: int = 0,
        kinds: Sequence[str] = (FLAME,),
        lens: CameraModel = PINHOLE,
        thermal: CameraModel = LEPTON,
        noise: MeasurementNoise | None = None,
        **settings: Any,
    ) -> None:
        self.fires, self.kinds, self.noise = fires, kinds, noise or MeasurementNoise()
        self.models = {FLAME: lens, SMOKE: lens, HEAT: thermal}
        settings = {"pose_error_m": MeasurementNoise.bias_m} | settings
        self.fusion = Fusion(FusionSettings(sensors=list(kinds), **settings))
        self.time_s, self.clock_offset_s, self.has_poses = 0.0, EPOCH_S, True
        self.changes: list[IncidentState] = []
        self.render_depth: DepthRenderer | None = None
        self._rng = np.random.default_rng(seed)
        self._bias, self._drift = self._rng.normal(size=6), self._rng.normal(size=6)
        self._edge_bias = self._rng.normal(size=4)
        for (camera, kind), channel in self.fusion.channels.items():
            self.fusion.rig.cameras[channel.sensor] = self.models[kind]
            self.fusion.rig.transforms.add(
                prefix_camera(camera, "mount"), channel.sensor, 0, (0,) * 6 + (1,), static=True
            )

    @property
    def status(self) -> Status:
        """The current status of fusion."""
        return self.fusion.get_status(self.time_s)

    @property
    def incidents(self) -> tuple[IncidentState, ...]:
        """The open incidents."""
        return self.status.incidents

    @property
    def alarm_ids(self) -> set[str]:
        """The ids of the incidents that have reached `alarm`."""
        return {change.incident for change in self.changes if change.level == "alarm"}

    def simulate_motion(
        self,
        duration_s: float,
        trajectory: np.ndarray | Callable[[float], np.ndarray],
        camera: str = "",
        rate_hz: float = 10,
    ) -> "LocalizationSimulator":
        """Simulate `duration_s` and return self. `trajectory` is a pose, or maps the completed fraction to one."""
        step_count = round(duration_s * rate_hz)
        for step in range(1, step_count + 1):
            self._simulate_frame(
                trajectory(step / step_count) if callable(trajectory) else trajectory, camera, 1 / rate_hz
            )
        return self

    def _simulate_frame(self, pose: np.ndarray, camera: str, elapsed_s: float) -> None:
        self.time_s += elapsed_s
        stamp_s = self.time_s + self.clock_offset_s
        self._drift = self._advance_noise(self._drift, elapsed_s / 5)
        for fire in self.fires:
            fire.flicker = self._advance_noise(fire.flicker, elapsed_s / 0.25)
        measured_pose = self._measure_pose(pose)
        if self.has_poses:
            self.fusion.rig.transforms.add("map", prefix_camera(camera, "mount"), stamp_s, measured_pose)
        if self.render_depth:
            self.fusion.rig.add_depth(
                prefix_camera(camera, "camera"), Stamp("camera", stamp_s), self.render_depth(pose)
            )
        for kind in self.kinds:
            stamp = Stamp(self.fusion.channels[camera, kind].sensor, stamp_s)
            self.changes += (self._send_hotspots if kind == HEAT else self._send_detections)(camera, kind, pose, stamp)
        self.changes += self.fusion.tick(self.time_s)

    def _advance_noise(self, values: np.ndarray, time_constants: float) -> np.ndarray:
        decay = math.exp(-time_constants)
        return decay * values + math.sqrt(1 - decay**2) * self._rng.normal(size=len(values))

    def _measure_pose(self, pose: np.ndarray) -> tuple[float, ...]:
        slow_noise, fast_noise, noise = self._bias + self._drift / 2, self._rng.normal(size=6), self.noise
        rotation = np.radians(noise.bias_deg * slow_noise[3:] + noise.jitter_deg * fast_noise[3:])
        shift = noise.bias_m * slow_noise[:3] + noise.jitter_m * fast_noise[:3]
        return to_pose_vector(_to_rotation_matrix(rotation) @ pose[:3, :3], pose[:3, 3] + shift)

    def _measure_box(self, fire: SimulatedFire, kind: str, pose: np.ndarray) -> Box | None:
        outline, model = fire.get_outline(), self.models[kind]
        if kind == SMOKE:  # a plume that starts above the flame and leans with the wind
            outline = fire.base + (outline - fire.base) * 2.5 + (0.3, 0.3, 0.5 * fire.height_m)
        pixels = project_points(outline, pose, model) if fire.is_burning else None
        if pixels is None:
            return None
        box, errors = np.concatenate([pixels.min(0), pixels.max(0)]), self._rng.normal(size=(2, 4))
        box += np.tile(box[2:] - box[:2], 2) * self.noise.edge_fraction * (errors[0] + self._edge_bias)
        box += errors[1] * self.noise.edge_px / (3 if kind == HEAT else 1)
        box = np.clip(box, 0, np.tile(model.size, 2))
        return tuple(box.tolist()) if min(box[2:] - box[:2]) >= 2 else None

    def _send_detections(self, camera: str, kind: str, pose: np.ndarray, stamp: Stamp) -> list[IncidentState]:
        measured_boxes = [
            self._measure_box(fire, kind, pose) for fire in self.fires if self._rng.random() >= self.noise.miss_rate
        ]
        detections = [Detection(kind, 0.65, box) for box in measured_boxes if box]
        cues = VideoCues(Scene(self.models[kind].size), tuple(Cue(detection.box, 0.4, 0.1) for detection in detections))
        self.fusion.on_cues(camera, kind, cues, self.time_s)
        return self.fusion.on_detections(camera, kind, detections, stamp, self.time_s)

    def _send_hotspots(self, camera: str, kind: str, pose: np.ndarray, stamp: Stamp) -> list[IncidentState]:
        hotspots = []
        for index, fire in enumerate(self.fires):
            if box := self._measure_box(fire, kind, pose):
                pixels = project_points(fire.get_hottest_point(), pose, self.models[kind])
                assert pixels is not None  # the point is inside the visible outline
                peak = np.floor(pixels[0]) + 0.5
                area = round((box[2] - box[0]) * (box[3] - box[1]) / 2)
                hotspots.append(Hotspot(index, box, tuple(np.clip(peak, box[:2], box[2:]).tolist()), 520, 300, area))
        return self.fusion.on_thermal(
            camera, ThermalScan(Scene(self.models[kind].size), tuple(hotspots)), stamp, self.time_s
        )


def make_floor_depth_renderer(model: CameraModel, seed: int = 0, downscale: int = 8) -> DepthRenderer:
    """Return a function from a pose to a stereo depth image of the floor, in mm, with 2% error and no flames."""
    columns, rows = np.meshgrid(*(np.arange(size // downscale) * downscale + downscale / 2 for size in model.size))
    rays = np.dstack([(columns - model.cx) / model.fx, (rows - model.cy) / model.fy, np.ones_like(rows)])
    scale = 1 + 0.02 * np.random.default_rng(seed + 1).normal()

    def render_depth(pose: np.ndarray) -> np.ndarray:
        depth_m = pose[2, 3] / np.maximum(-(rays @ pose[2, :3]), 1e-6)
        return np.where(depth_m < 20, depth_m * 1000 * scale, 0).astype(np.uint16)

    return render_depth
