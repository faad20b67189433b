"""`FireMonitor`: the whole pipeline as a library class, without ROS."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fire_common.detections import CAMERA, THERMAL, Stamp
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_common.transforms import PoseVector, to_pose_vector
from fire_perception.config.loader import load_configuration
from fire_perception.fusion.fusion import Fusion, IncidentChanges
from fire_perception.fusion.state import Status
from fire_perception.inference.detector_group import DetectorGroup
from fire_perception.pipeline.camera_stage import CameraStage
from fire_perception.pipeline.events import CameraInfoEvent, Event, TimeJump, TransformEvent
from fire_perception.pipeline.fusion_stage import FusionStage
from fire_perception.pipeline.settings import load_pipeline_settings
from fire_perception.pipeline.thermal_stage import ThermalStage

_OPTICAL_FRAME = "camera_optical_frame"
_MAX_TICKED_GAP_S = 3600.0  # a longer gap between two frames is a time jump


class FireMonitor:
    """Turns the frames of one color camera and one thermal camera into incidents, as `fire replay` does.

    `preset`, `params_file` and `settings` are applied in that order; `settings` maps `NAME` or `NODE.NAME` to a value.
    `heat_sources_file` is the YAML of `fire heat-sources export`. `camera_model` and `thermal_model` are the
    calibrations that bearings and positions need. An instance is not thread-safe, and writes no incident to disk.
    """

    def __init__(
        self,
        *,
        preset: str | None = None,
        params_file: str | Path | None = None,
        settings: Mapping[str, Any] | None = None,
        heat_sources_file: str | Path | None = None,
        camera_model: CameraModel | None = None,
        thermal_model: CameraModel | None = None,
    ) -> None:
        configuration = load_configuration([Path(params_file)] if params_file else [], preset).override(settings or {})
        self._settings = load_pipeline_settings(
            configuration, heat_sources_file=Path(heat_sources_file) if heat_sources_file else None
        )
        fusion_settings = self._settings.fusion
        if len(fusion_settings.cameras) > 1:
            raise FireError(f"cameras={fusion_settings.cameras}: a FireMonitor takes one camera. Create one for each.")
        if "sensors" not in fusion_settings.model_fields_set:  # a sensor is expected from its first frame on
            fusion_settings = fusion_settings.model_copy(update={"sensors": []})
        self._camera = next(iter(fusion_settings.cameras), "")
        self._detectors = DetectorGroup.for_both_classes(self._settings.flame, self._settings.smoke, batch=False)
        self._camera_stage = CameraStage(self._detectors)
        self._thermal_stage = ThermalStage(
            self._settings.hotspots, self._settings.heat_sources, self._settings.site.assets
        )
        self._fusion_stage = FusionStage(Fusion(fusion_settings))
        self._fusion_stage.fusion.set_site(self._settings.site)
        self._time_s = -math.inf
        self._processed_at_s = time.monotonic()
        self._apply_event(CameraInfoEvent(CAMERA, camera_model))
        self._apply_event(CameraInfoEvent(THERMAL, thermal_model))

    def process(
        self, image: np.ndarray | None, thermal: np.ndarray | None = None, pose: Any = None, time_s: float | None = None
    ) -> IncidentChanges:
        """Process the frames of one instant and return the incident changes, in order.

        `image` is 8-bit BGR, and `thermal` holds a radiometric camera's samples; either may be None, but not both.
        `pose` is the cameras' optical frame in the world frame: a 4x4 matrix, or (x, y, z, qx, qy, qz, qw).
        `time_s` must not decrease, and defaults to `time.monotonic()`. Invalid input raises FireError.
        """
        if image is None and thermal is None:
            raise FireError("image and thermal are both None. Pass at least one frame; check that it was read.")
        if thermal is not None and not isinstance(thermal, np.ndarray):
            raise FireError(f"thermal is a {type(thermal).__name__}. Pass a NumPy array.")
        time_s = time.monotonic() if time_s is None else float(time_s)
        if not math.isfinite(time_s) or time_s < self._time_s:
            raise FireError(f"time_s={time_s} must be finite and at least the previous frame's {self._time_s}.")

        # Stamps only look up poses, and a transform with a zero stamp is ignored, so they are offset from zero.
        stamp = Stamp(_OPTICAL_FRAME, time_s + 1.0)
        if pose is not None:
            link = self._settings.fusion.world_frame, _OPTICAL_FRAME, stamp.time_s, _parse_pose(pose)
            self._apply_event(TransformEvent([link], static=False))
        # Both frames are processed before either is fused, so that an invalid frame loses no incident change.
        events: list[Event] = []
        if image is not None:
            events.append(self._camera_stage.process_frame(image, time_s, stamp))
        if thermal is not None:
            events.append(self._thermal_stage.process_frame(thermal, time_s, stamp)[0])
        if time_s - self._time_s > _MAX_TICKED_GAP_S:
            self._fusion_stage.skip_to(time_s)
            if math.isfinite(self._time_s):
                events.insert(0, TimeJump(time_s))
        self._time_s, self._processed_at_s = time_s, time.monotonic()
        return [change for event in events for change in self._apply_event(event)]

    def get_status(self, time_s: float | None = None) -> Status:
        """Return the state, the open incidents and each sensor's health.

        `time_s` defaults to the last frame's time plus the time that has elapsed since it was processed, so the state
        is `blind` before the first frame and soon after the last.
        """
        if time_s is None:
            time_s = self._time_s + time.monotonic() - self._processed_at_s if math.isfinite(self._time_s) else 0.0
        faults = [detector.backend.fault for detector in self._detectors.detectors]
        return self._fusion_stage.fusion.get_status(time_s, *(fault.detail for fault in faults if fault))

    def close(self) -> None:
        """Release the inference back end."""
        self._detectors.close()

    def _apply_event(self, event: Event) -> IncidentChanges:
        self._thermal_stage.process_event(event)
        return self._fusion_stage.process_event(event, self._camera)


def _parse_pose(pose: Any) -> PoseVector:
    try:
        values = np.asarray(pose, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if np.isfinite(values).all():
        if values.shape == (4, 4) and np.allclose(values[:3, :3] @ values[:3, :3].T, np.eye(3), atol=0.01):
            return to_pose_vector(values[:3, :3], values[:3, 3])
        if values.shape == (7,) and abs(np.linalg.norm(values[3:]) - 1) <= 0.05:
            return tuple(values.tolist())
    raise FireError(
        f"pose={pose!r} is invalid. Pass a rigid 4x4 matrix, or x, y, z and a unit quaternion (x, y, z, w)."
    )
