"""The orientation of a drone's camera, from its gimbal's angles, for vehicles that publish no transform for it."""

import math
from typing import Any

import cv2
import numpy as np

from fire_common.transforms import PoseVector, pose_to_matrix, to_pose_vector

VEHICLE_FRAME = "base_link"
# The topics under the MAVROS namespace.
POSE_TOPIC, GPS_TOPIC = "local_position/pose", "global_position/global"
GIMBAL_STATUS_TOPIC, MOUNT_ORIENTATION_TOPIC = "gimbal_control/device/attitude_status", "mount_control/orientation"
NADIR_WARNING = (
    "there is neither a transform nor a gimbal attitude for the camera, so positions assume that it points straight "
    "down, with the top of the image forward"
)
GIMBAL_TIMEOUT_S = 2.0

_ENU_FROM_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
_FRD_FROM_OPTICAL = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])
_NADIR_MOUNT = (0.0, 0.0, 0.0, math.sqrt(0.5), -math.sqrt(0.5), 0.0, 0.0)
_MIN_NADIR_HEIGHT_M = 2.0  # a vehicle on the ground may be a rover, whose camera points forward
_YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 16, 32, 64  # MAVLink's GIMBAL_DEVICE_FLAGS


def compute_camera_rotation(yaw_deg: float, pitch_deg: float, roll_deg: float) -> np.ndarray:
    """Return the rotation from the optical frame to east-north-up. Yaw is clockwise from north; pitch -90 is down."""
    roll, pitch, yaw = (cv2.Rodrigues(vector)[0] for vector in np.diag(np.radians([roll_deg, pitch_deg, yaw_deg])))
    return _ENU_FROM_NED @ yaw @ pitch @ roll @ _FRD_FROM_OPTICAL


class GimbalMount:
    """Computes the camera's pose in `base_link` from MAVROS messages, from rclpy or from a bag.

    Without any gimbal message in the first `nadir_delay_s` seconds of poses, the camera is taken to point down.
    """

    def __init__(self, nadir_delay_s: float = GIMBAL_TIMEOUT_S) -> None:
        self._nadir_delay_s = nadir_delay_s
        self._attitude: np.ndarray | None = None  # forward-right-down, relative to the horizon
        self._is_yaw_absolute = False
        self._first_pose_s: float | None = None
        self._attitude_time_s: float | None = None  # the stamp of the first pose after the latest attitude
        self.is_nadir_assumed = False

    def add_status(self, status: Any) -> None:
        """Store a `mavros_msgs/GimbalDeviceAttitudeStatus`."""
        frame_flags = status.flags & (_YAW_IN_VEHICLE_FRAME | _YAW_IN_EARTH_FRAME)
        is_yaw_absolute = frame_flags == _YAW_IN_EARTH_FRAME if frame_flags else bool(status.flags & _YAW_LOCK)
        self._store_attitude(status.q, is_yaw_absolute=is_yaw_absolute)

    def add_orientation(self, quaternion: Any) -> None:
        """Store a `geometry_msgs/Quaternion` of `mount_control`, whose yaw is from the vehicle's heading."""
        self._store_attitude(quaternion, is_yaw_absolute=False)

    def _store_attitude(self, quaternion: Any, *, is_yaw_absolute: bool) -> None:
        components = quaternion.x, quaternion.y, quaternion.z, quaternion.w
        if 0.5 < math.hypot(*components) < 2:
            self._attitude = pose_to_matrix((0, 0, 0, *components))[:3, :3]
            self._is_yaw_absolute, self._attitude_time_s = is_yaw_absolute, None

    def compute_camera_pose(self, vehicle_pose: PoseVector, time_s: float) -> PoseVector | None:
        """Return the optical frame's pose in `base_link` at `vehicle_pose`, or None if the attitude is unknown."""
        if self._first_pose_s is None:
            self._first_pose_s = time_s
        if self._attitude is None:
            if time_s - self._first_pose_s < self._nadir_delay_s or vehicle_pose[2] < _MIN_NADIR_HEIGHT_M:
                return None
            self.is_nadir_assumed = True
            return _NADIR_MOUNT
        if self._attitude_time_s is None:
            self._attitude_time_s = time_s
        if abs(time_s - self._attitude_time_s) > GIMBAL_TIMEOUT_S or not any(vehicle_pose[3:]):
            return None
        vehicle_rotation = pose_to_matrix(vehicle_pose)[:3, :3]
        heading_rad = 0.0 if self._is_yaw_absolute else math.atan2(*vehicle_rotation[:2, 0])
        heading = cv2.Rodrigues(np.array([0, 0, heading_rad]))[0]
        rotation = _ENU_FROM_NED @ heading @ self._attitude @ _FRD_FROM_OPTICAL
        return to_pose_vector(vehicle_rotation.T @ rotation, (0, 0, 0))


def parse_vehicle_pose(message: Any) -> PoseVector:
    """Return the pose of the `PoseStamped` `message`."""
    position, orientation = message.pose.position, message.pose.orientation
    return (*(getattr(position, axis) for axis in "xyz"), *(getattr(orientation, axis) for axis in "xyzw"))
