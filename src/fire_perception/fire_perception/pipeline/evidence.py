"""The units of evidence that fusion consumes. Each is one ROS message live, and one method call in a single process."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from fire_common import boxes
from fire_common.detections import Detection, Stamp, ThermalScan, VideoCues
from fire_common.health import SensorHealth
from fire_common.message_fields import MessageFields, encode_hotspots, encode_scene
from fire_perception.fusion.fusion import Fusion, IncidentChanges


@dataclass(frozen=True)
class CueEvidence:
    """The temporal features of one class in one frame. They precede that frame's `DetectionEvidence`."""

    MESSAGE_TYPE: ClassVar[str] = "fire_msgs/msg/CueArray"

    label: str
    cues: VideoCues

    @property
    def topic(self) -> str:
        return f"fire/{self.label}/cues"

    def encode(self, header: Any) -> MessageFields:
        """Return the fields of its message."""
        return {
            "header": header,
            "cues": [asdict(cue) for cue in self.cues.cues],
            "is_tiled": self.cues.searched_boxes is not None,
            "searched_boxes": [value for box in self.cues.searched_boxes or () for value in box],
            **encode_scene(self.cues.scene),
        }

    def apply(self, fusion: Fusion, camera: str, time_s: float) -> IncidentChanges:
        """Pass it to `fusion`. Cues alone change no incident, so the result is empty."""
        fusion.on_cues(camera, self.label, self.cues, time_s)
        return []


@dataclass(frozen=True)
class DetectionEvidence:
    """The detections of one class in one frame, which may be none."""

    MESSAGE_TYPE: ClassVar[str] = "vision_msgs/msg/Detection2DArray"

    label: str
    detections: list[Detection]
    stamp: Stamp

    @property
    def topic(self) -> str:
        return f"fire/{self.label}/detections"

    def encode(self, header: Any) -> MessageFields:
        """Return the fields of its message."""
        return {"header": header, "detections": [_encode_detection(header, detection) for detection in self.detections]}

    def apply(self, fusion: Fusion, camera: str, time_s: float) -> IncidentChanges:
        """Pass it to `fusion` and return the incident changes."""
        return fusion.on_detections(camera, self.label, self.detections, self.stamp, time_s)


@dataclass(frozen=True)
class HotspotEvidence:
    """The hotspots of one thermal frame, which may be none."""

    MESSAGE_TYPE: ClassVar[str] = "fire_msgs/msg/HotspotArray"
    topic: ClassVar[str] = "fire/hotspots"

    scan: ThermalScan
    stamp: Stamp

    def encode(self, header: Any) -> MessageFields:
        """Return the fields of its message."""
        return encode_hotspots(header, self.scan)

    def apply(self, fusion: Fusion, camera: str, time_s: float) -> IncidentChanges:
        """Pass it to `fusion` and return the incident changes."""
        return fusion.on_thermal(camera, self.scan, self.stamp, time_s)


@dataclass(frozen=True)
class HealthEvidence:
    """A detector's report on its own input."""

    health: SensorHealth

    def apply(self, fusion: Fusion, camera: str, time_s: float) -> IncidentChanges:
        """Pass it to `fusion`. Health alone changes no incident, so the result is empty."""
        fusion.on_health(camera, self.health, time_s)
        return []


FrameEvidence = CueEvidence | DetectionEvidence | HotspotEvidence
Evidence = FrameEvidence | HealthEvidence


def _encode_detection(header: Any, detection: Detection) -> MessageFields:
    (center_x, center_y), (x1, y1, x2, y2) = boxes.compute_center(detection.box), detection.box
    return {
        "header": header,
        "results": [{"hypothesis": {"class_id": detection.label, "score": detection.score}}],
        "bbox": {"center": {"position": {"x": center_x, "y": center_y}}, "size_x": x2 - x1, "size_y": y2 - y1},
    }
