"""The events that flow from the perception stage to the fusion stage.

The field names and `kind` values are stored in the event log.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fire_common.detections import CAMERA, FLAME, SMOKE, THERMAL, Detection, Stamp, ThermalScan, VideoCues
from fire_common.geometry.camera_model import CameraModel
from fire_common.geometry.rig import Rig
from fire_common.health import Fault, HealthState
from fire_common.transforms import PoseVector
from fire_perception.fusion.channel import prefix_camera
from fire_perception.pipeline.evidence import CueEvidence, DetectionEvidence, FrameEvidence, HotspotEvidence


@dataclass(frozen=True)
class CameraResult:
    """The result of one color frame. Without tiling, `cues` is empty between two measurements of temporal features."""

    time_s: float
    stamp: Stamp
    detections: list[Detection]
    cues: dict[str, VideoCues]
    fault: Fault | None
    kind: Literal["seen"] = "seen"

    @property
    def sensor(self) -> str:
        return CAMERA

    def list_evidence(self, labels: Iterable[str] = (FLAME, SMOKE)) -> list[FrameEvidence]:
        """Return the evidence for each of `labels`, in the order in which fusion must receive it."""
        evidence: list[FrameEvidence] = []
        for label in labels:
            if label in self.cues:
                evidence.append(CueEvidence(label, self.cues[label]))
            detections = [detection for detection in self.detections if detection.label == label]
            evidence.append(DetectionEvidence(label, detections, self.stamp))
        return evidence


@dataclass(frozen=True)
class ThermalResult:
    """The result of one thermal frame."""

    time_s: float
    stamp: Stamp
    scan: ThermalScan | None
    fault: Fault | None
    kind: Literal["felt"] = "felt"

    @property
    def sensor(self) -> str:
        return THERMAL

    def list_evidence(self) -> list[FrameEvidence]:
        """Return the hotspots as evidence, or an empty list if the frame was not scanned."""
        return [HotspotEvidence(self.scan, self.stamp)] if self.scan else []


@dataclass(frozen=True)
class FrameRejected:
    """A frame that could not be decoded or converted. `problem` is the error message."""

    time_s: float
    sensor: str
    problem: str
    kind: Literal["refused"] = "refused"

    @property
    def fault(self) -> Fault:
        return Fault(HealthState.DEGRADED, self.problem)

    def list_evidence(self) -> list[FrameEvidence]:
        """Return an empty list: a rejected frame is no evidence, neither of fire nor of its absence."""
        return []


@dataclass(frozen=True)
class TimeJump:
    """A discontinuity in the clock of the stamps."""

    time_s: float
    kind: Literal["jumped"] = "jumped"


@dataclass(frozen=True)
class CameraInfoEvent:
    """A new calibration of `sensor`; `model` is None if it is uncalibrated."""

    sensor: str
    model: CameraModel | None
    kind: Literal["calibrated"] = "calibrated"

    def apply(self, rig: Rig, camera: str = "") -> None:
        """Store the calibration in `rig`."""
        rig.cameras[prefix_camera(camera, self.sensor)] = self.model


@dataclass(frozen=True)
class TransformEvent:
    """The transforms of one TF message."""

    links: list[tuple[str, str, float, PoseVector]]  # parent frame, child frame, stamp, transform
    static: bool
    kind: Literal["moved"] = "moved"

    def apply(self, rig: Rig, camera: str = "") -> None:
        """Store the transforms in `rig`."""
        for link in self.links:
            rig.transforms.add(*link, static=self.static)


@dataclass(frozen=True)
class DepthEvent:
    """A depth image that is aligned with the color image."""

    stamp: Stamp
    depth: np.ndarray

    def apply(self, rig: Rig, camera: str = "") -> None:
        """Store the depth image in `rig`."""
        rig.add_depth(prefix_camera(camera, CAMERA), self.stamp, self.depth)


@dataclass(frozen=True)
class GpsFixEvent:
    """A `sensor_msgs/NavSatFix`."""

    fix: Any

    def apply(self, rig: Rig, camera: str = "") -> None:
        """Store the fix in `rig`."""
        rig.add_gps_fix(self.fix)


FrameEvent = CameraResult | ThermalResult | FrameRejected
RigEvent = CameraInfoEvent | TransformEvent | DepthEvent | GpsFixEvent
Event = FrameEvent | TimeJump | RigEvent
