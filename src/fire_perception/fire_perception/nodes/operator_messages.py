"""Conversion of fusion's messages to states, and of states to messages for robots and RViz."""

import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from fire_msgs.msg import FireAlarm, FireStatus
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from fire_common.health import HealthState
from fire_common.ros.messages import build_xyz, parse_box, parse_health, to_floats
from fire_common.transforms import seconds, to_pose_vector
from fire_perception.fusion.localization.triangulation import SIGMAS_95
from fire_perception.fusion.state import IncidentState, Level, Status, Vector
from fire_perception.operator.overlay import LEVEL_BGR, format_incident_label

_BEARING_LENGTH_M = 5.0
_MIN_FIRE_DIAMETER_M = 0.2
_MARKER_LIFETIME = Duration(sec=2)  # markers expire if the node stops


def parse_incident(message: FireAlarm) -> IncidentState:
    """Return the incident state in `message`, with times in ROS time."""
    return IncidentState(
        incident=message.incident,
        sequence=message.sequence,
        level=Level(message.level),
        evidence=tuple(message.evidence),
        reason=message.reason,
        time_s=seconds(message.header.stamp),
        first_seen_s=seconds(message.first_seen),
        last_seen_s=seconds(message.last_seen),
        sensor=message.sensor,
        box=parse_box(message.box),
        score=message.score,
        peak_c=message.peak_c if math.isfinite(message.peak_c) else None,
        acknowledged=message.acknowledged,
        merged_into=message.merged_into,
        bearing_origin=_parse_vector(message.bearing_origin) if message.has_bearing else None,
        bearing=_parse_vector(message.bearing) if message.has_bearing else None,
        position=_parse_vector(message.position) if message.has_position else None,
        position_covariance=tuple(to_floats(message.position_covariance)) if message.has_position else None,
        radius_m=message.radius_m,
        latitude=message.latitude if message.has_gps else None,
        longitude=message.longitude if message.has_gps else None,
    )


def parse_status(message: FireStatus) -> Status:
    """Return the status in `message`, with its incidents and sensor health."""
    incidents, sensors = tuple(map(parse_incident, message.incidents)), tuple(map(parse_health, message.sensors))
    return Status(HealthState(message.state), Level(message.level), message.detail, incidents, sensors)


def build_target_message(header: Header, incident: IncidentState) -> PoseStamped:
    """Return the pose of `incident`, oriented along its last bearing."""
    x, y, _ = incident.bearing or (1.0, 0.0, 0.0)
    half_yaw = math.atan2(y, x) / 2
    orientation = Quaternion(z=math.sin(half_yaw), w=math.cos(half_yaw))
    return PoseStamped(header=header, pose=Pose(position=build_xyz(Point, incident.position), orientation=orientation))


def build_cloud_message(header: Header, points: np.ndarray) -> PointCloud2:
    """Return a point cloud of `points`, which are rows of little-endian float32 x, y, z."""
    fields = [PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, name in enumerate("xyz")]
    cloud = PointCloud2(
        header=header, height=1, width=len(points), fields=fields, point_step=12, row_step=points.nbytes, is_dense=True
    )
    cloud.data.frombytes(points.tobytes())
    return cloud


def build_markers_message(header: Header, status: Status) -> MarkerArray:
    """Return markers for the incidents of `status`, replacing all earlier markers."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for index, incident in enumerate(status.incidents):
        blue, green, red = (value / 255 for value in LEVEL_BGR.get(incident.level, (255, 255, 255)))
        for name, opacity, shape in _build_marker_shapes(incident):
            color = ColorRGBA(r=red, g=green, b=blue, a=opacity)
            markers.append(Marker(header=header, ns=name, id=index, color=color, lifetime=_MARKER_LIFETIME, **shape))
    return MarkerArray(markers=markers)


def _build_marker_shapes(incident: IncidentState) -> list[tuple[str, float, dict[str, Any]]]:
    shapes: list[tuple[str, float, dict[str, Any]]] = []
    if incident.position and incident.position_covariance:
        center, diameter_m = np.array(incident.position), max(2 * incident.radius_m, _MIN_FIRE_DIAMETER_M)
        shapes.append(("fire", 0.9, _build_shape(Marker.SPHERE, center, [diameter_m] * 3)))
        variances, axes = np.linalg.eigh(np.reshape(incident.position_covariance, (3, 3)))
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        shapes.append(
            ("uncertainty", 0.25, _build_shape(Marker.SPHERE, center, 2 * SIGMAS_95 * np.abs(variances) ** 0.5, axes))
        )
    elif incident.bearing and incident.bearing_origin:
        center, diameter_m = incident.bearing_origin + _BEARING_LENGTH_M * np.array(incident.bearing), 0.0
        arrow = _build_shape(Marker.ARROW, np.zeros(3), (0.04, 0.15, 0.3))
        shapes.append(
            ("bearing", 0.9, arrow | {"points": [build_xyz(Point, incident.bearing_origin), build_xyz(Point, center)]})
        )
    else:
        return []
    label = _build_shape(Marker.TEXT_VIEW_FACING, np.add(center, (0, 0, diameter_m / 2 + 0.4)), (0.0, 0.0, 0.3))
    return [*shapes, ("label", 1.0, label | {"text": format_incident_label(incident)})]


def _build_shape(marker_type: int, center: np.ndarray, scale: Any, axes: np.ndarray | None = None) -> dict[str, Any]:
    x, y, z, w = to_pose_vector(np.eye(3) if axes is None else axes, center)[3:]
    pose = Pose(position=build_xyz(Point, center), orientation=Quaternion(x=x, y=y, z=z, w=w))
    return {"type": marker_type, "pose": pose, "scale": build_xyz(Vector3, scale)}


def _parse_vector(message: Any) -> Vector:
    return message.x, message.y, message.z
