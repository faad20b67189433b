"""Parses the detectors' messages into evidence, and builds the diagnostics message."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from fire_msgs import msg
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from fire_common.detections import Cue, Detection, VideoCues
from fire_common.health import HealthState
from fire_common.ros.messages import parse_box, parse_health, parse_scan, parse_scene, parse_stamp
from fire_perception.fusion.state import Level, Status
from fire_perception.inference.models.yolo import match_label
from fire_perception.pipeline.evidence import CueEvidence, DetectionEvidence, Evidence, HealthEvidence, HotspotEvidence

_DIAGNOSTIC_LEVELS: dict[str, bytes] = {
    HealthState.DEGRADED: DiagnosticStatus.WARN,
    Level.WARNING: DiagnosticStatus.WARN,
    HealthState.BLIND: DiagnosticStatus.ERROR,
    Level.ALARM: DiagnosticStatus.ERROR,
}


def parse_evidence(
    message: Detection2DArray | msg.CueArray | msg.HotspotArray | msg.SensorHealth, label: str = ""
) -> Evidence:
    """Return the evidence in a detector's message. `label` is the class of a detections or cues topic."""
    if isinstance(message, Detection2DArray):
        return DetectionEvidence(label, parse_detections(message, label), parse_stamp(message.header))
    if isinstance(message, msg.CueArray):
        return CueEvidence(label, _parse_cues(message))
    if isinstance(message, msg.HotspotArray):
        return HotspotEvidence(parse_scan(message), parse_stamp(message.header))
    return HealthEvidence(parse_health(message))


def _parse_cues(message: msg.CueArray) -> VideoCues:
    cues = tuple(
        Cue(parse_box(cue.box), cue.change, cue.rise_per_s, cue.pallor, cue.verifier_score) for cue in message.cues
    )
    values = message.searched_boxes
    searched_boxes = tuple(parse_box(values[index : index + 4]) for index in range(0, len(values) - 3, 4))
    return VideoCues(parse_scene(message), cues, searched_boxes if message.is_tiled else None)


def parse_detections(message: Detection2DArray, label: str) -> list[Detection]:
    """Return the detections of `label`. A third-party `class_id` may be a synonym, such as "fire", or an index."""
    detections = []
    for detection in message.detections:
        center, half_width, half_height = (
            detection.bbox.center.position,
            detection.bbox.size_x / 2,
            detection.bbox.size_y / 2,
        )
        box = center.x - half_width, center.y - half_height, center.x + half_width, center.y + half_height
        for result in detection.results:
            class_id = result.hypothesis.class_id
            if match_label(class_id) == label or class_id.isdecimal():
                detections.append(Detection(label, result.hypothesis.score, box))
    return detections


def build_diagnostics_message(header: Header, status: Status, namespace: str) -> DiagnosticArray:
    """Return `status` as one diagnostic entry each for the overall state, the incidents and every sensor."""

    def build_entry(name: str, value: HealthState | Level, detail: str, **values: object) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=_DIAGNOSTIC_LEVELS.get(value, DiagnosticStatus.OK),
            name=f"{namespace.rstrip('/')}/fire: {name}",
            hardware_id=namespace,
            message=f"{value}: {detail}" if detail else str(value),
            values=[KeyValue(key=key, value=str(item)) for key, item in values.items()],
        )

    reason = status.incidents[0].reason if status.incidents else ""
    entries = [
        build_entry("perception", status.state, status.detail),
        build_entry("incidents", status.level, reason, open=len(status.incidents)),
    ]
    for sensor in status.sensors:
        values = {"backend": sensor.backend, "frames": sensor.frames, "dropped": sensor.dropped}
        entries.append(build_entry(sensor.name, sensor.state, sensor.detail, **values))
    return DiagnosticArray(header=header, status=entries)
