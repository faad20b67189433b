"""Encodes plain values as nested dictionaries of ROS message fields.

`fire_common.ros.messages.build_message` turns the fields into an rclpy message, and the bag writer serializes the
same fields without ROS. A `header` argument is either a `std_msgs/Header` or the result of `encode_header`.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from fire_common.boxes import Size
from fire_common.detections import Scene, ThermalScan
from fire_common.geometry.camera_model import CameraModel
from fire_common.transforms import PoseVector

MessageFields = dict[str, Any]


def encode_time(time_ns: int) -> MessageFields:
    """Return the fields of a `builtin_interfaces/Time`. A negative `time_ns` is clamped to zero."""
    seconds, nanoseconds = divmod(max(time_ns, 0), 10**9)
    return {"sec": seconds, "nanosec": nanoseconds}


def encode_header(time_ns: int, frame_id: str) -> MessageFields:
    """Return the fields of a `std_msgs/Header`."""
    return {"stamp": encode_time(time_ns), "frame_id": frame_id}


def encode_transform(time_ns: int, parent: str, child: str, pose_vector: PoseVector) -> MessageFields:
    """Return the fields of a `geometry_msgs/TransformStamped` with the pose of `child` in `parent`."""
    translation = dict(zip("xyz", pose_vector[:3], strict=True))
    rotation = dict(zip("xyzw", pose_vector[3:], strict=True))
    pose = {"translation": translation, "rotation": rotation}
    return {"header": encode_header(time_ns, parent), "child_frame_id": child, "transform": pose}


def encode_camera_info(header: Any, size: Size, camera: CameraModel | None) -> MessageFields:
    """Return the fields of a `sensor_msgs/CameraInfo`. Without `camera` the matrices are zero: uncalibrated."""
    fields = {"header": header, "width": size[0], "height": size[1]}
    if camera is None:
        return fields
    return fields | {
        "distortion_model": camera.distortion_model,
        "d": camera.distortion or [0] * 5,
        "k": camera.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.hstack([camera.matrix, np.zeros((3, 1))]).ravel(),
    }


def encode_scene(scene: Scene) -> MessageFields:
    """Return the fields that `fire_msgs/HotspotArray` and `fire_msgs/CueArray` have in common."""
    width, height = scene.size
    return {
        "width": width,
        "height": height,
        "scene_shift": scene.shift,
        "camera_moved": scene.camera_moved,
        "signature": np.frombuffer(scene.signature, np.uint8),
    }


def encode_hotspots(header: Any, scan: ThermalScan) -> MessageFields:
    """Return the fields of a `fire_msgs/HotspotArray`."""
    return {"header": header, "hotspots": [asdict(hotspot) for hotspot in scan.hotspots], **encode_scene(scan.scene)}
