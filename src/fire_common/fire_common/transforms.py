"""A minimal `/tf` buffer for live runs and replay. Poses are 4x4 homogeneous matrices."""

import math
import threading
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

HISTORY_S = 10.0
MAX_GAP_S = 1.5  # samples further apart are not interpolated
MAX_EXTRAPOLATION_S = 0.1  # an image may be this much newer than the latest transform
MAX_FRAMES = 1000
_MAX_EXTRAPOLATION_RATIO = 2.0  # to the duration of the samples that give the velocity
_MAX_SAMPLES = 4000
_TIME_TOLERANCE_S = 1e-3
_QUATERNION_NORM_TOLERANCE = 0.05

PoseVector = tuple[float, ...]  # x, y, z, then a quaternion's x, y, z, w


@dataclass
class _TransformHistory:
    """The recent poses of one frame in its parent, sorted by time."""

    parent: str
    static: bool
    from_pose_topic: bool = False
    times_s: list[float] = field(default_factory=list)
    samples: list[PoseVector] = field(default_factory=list)

    def interpolate(self, time_s: float, timeout_s: float = 0.0) -> PoseVector | None:
        """Return the pose at `time_s`, or None if no samples cover it. Its quaternion is not normalized.

        Up to `timeout_s` after the latest sample, the pose is extrapolated.
        """
        if self.static:
            return self.samples[-1]
        times_s = self.times_s
        if MAX_EXTRAPOLATION_S < time_s - times_s[-1] <= timeout_s:
            return self._extrapolate_pose(time_s)
        if not times_s[0] - _TIME_TOLERANCE_S <= time_s <= times_s[-1] + MAX_EXTRAPOLATION_S:
            return None
        end_index = min(max(bisect_left(times_s, time_s), 1), len(times_s) - 1)
        start_index = end_index - 1
        gap_s = times_s[end_index] - times_s[start_index]
        if not 0 < gap_s <= MAX_GAP_S:
            nearest_index = min(start_index, end_index, key=lambda index: abs(times_s[index] - time_s))
            return self.samples[nearest_index] if abs(times_s[nearest_index] - time_s) <= _TIME_TOLERANCE_S else None
        fraction = (time_s - times_s[start_index]) / gap_s
        return _interpolate_poses(self.samples[start_index], self.samples[end_index], fraction)

    def _extrapolate_pose(self, time_s: float) -> PoseVector | None:
        """Continue the motion of an interval as long as the extrapolation, which does not amplify jitter."""
        latest_s = self.times_s[-1]
        start_index = max(bisect_left(self.times_s, 2 * latest_s - time_s) - 1, 0)
        interval_s = latest_s - self.times_s[start_index]
        if not 0 < time_s - latest_s <= _MAX_EXTRAPOLATION_RATIO * interval_s:
            return None
        return _interpolate_poses(self.samples[start_index], self.samples[-1], 1 + (time_s - latest_s) / interval_s)

    def insert(self, time_s: float, sample: PoseVector) -> None:
        """Insert `sample` unless `time_s` already has one, and discard expired samples."""
        times_s = self.times_s
        index = bisect_left(times_s, time_s)
        if index < len(times_s) and times_s[index] == time_s:
            return
        times_s.insert(index, time_s)
        self.samples.insert(index, sample)
        expired_count = max(bisect_left(times_s, times_s[-1] - HISTORY_S), len(times_s) - _MAX_SAMPLES)
        del times_s[:expired_count], self.samples[:expired_count]


class TransformBuffer:
    """A thread-safe tree of coordinate frames, with the last `HISTORY_S` seconds of each transform."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._histories: dict[str, _TransformHistory] = {}  # by child frame

    def add_message(self, message: Any, *, static: bool) -> None:
        """Add the transforms of a `TFMessage` from rclpy or from a bag."""
        for stamped_transform in message.transforms:
            sample = _parse_pose(stamped_transform.transform.translation, stamped_transform.transform.rotation)
            header = stamped_transform.header
            self.add(header.frame_id, stamped_transform.child_frame_id, seconds(header.stamp), sample, static=static)

    def add_pose(self, message: Any, child: str) -> None:
        """Add a `PoseStamped` of the frame `child`. It is ignored once `/tf` has given `child` a parent."""
        sample = _parse_pose(message.pose.position, message.pose.orientation)
        self.add(message.header.frame_id, child, seconds(message.header.stamp), sample, from_pose_topic=True)

    def add(
        self,
        parent: str,
        child: str,
        time_s: float,
        sample: PoseVector,
        *,
        static: bool = False,
        from_pose_topic: bool = False,
    ) -> None:
        """Add `sample`, the pose of `child` in `parent` at `time_s`. An invalid or unstamped sample is ignored."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if not all(map(math.isfinite, sample)) or abs(math.hypot(*sample[3:]) - 1) > _QUATERNION_NORM_TOLERANCE:
            return
        if not (static or time_s):
            return
        with self._lock:
            history = self._histories.get(child)
            if history is None and len(self._histories) >= MAX_FRAMES:
                return
            if history and from_pose_topic and not history.from_pose_topic:
                return
            if (
                history is None
                or static
                or history.static
                or history.from_pose_topic != from_pose_topic
                or history.parent != parent
                or time_s < history.times_s[-1] - HISTORY_S
            ):
                history = self._histories[child] = _TransformHistory(parent, static, from_pose_topic)
            history.insert(time_s, sample)

    def clear_dynamic_transforms(self) -> None:
        """Discard all but the static transforms, which alone remain valid after a time jump."""
        with self._lock:
            self._histories = {child: history for child, history in self._histories.items() if history.static}

    def lookup(self, target: str, source: str, time_s: float, timeout_s: float = 0.0) -> np.ndarray | None:
        """Return the pose of frame `source` in frame `target` at `time_s`, or None if no current chain joins them.

        A transform whose latest sample is at most `timeout_s` older than `time_s` is extrapolated.
        """
        with self._lock:
            source_chain = self._list_ancestors(source.lstrip("/"))
            target_chain = self._list_ancestors(target.lstrip("/"))
            ancestor = next((frame for frame in source_chain if frame in target_chain), None)
            if not ancestor:
                return None
            source_pose = self._compose_chain(source_chain[: source_chain.index(ancestor)], time_s, timeout_s)
            target_pose = self._compose_chain(target_chain[: target_chain.index(ancestor)], time_s, timeout_s)
        if source_pose is None or target_pose is None:
            return None
        return source_pose if target_chain[0] == ancestor else invert_pose(target_pose) @ source_pose

    def find_odometry_frame(self, frame: str) -> str | None:
        """Return the nearest ancestor of `frame` that is named like `odom` or `robot1/odom` (REP 105), or None."""
        with self._lock:
            return next((name for name in self._list_ancestors(frame.lstrip("/")) if name.endswith("odom")), None)

    def find_root_frame(self, frame: str) -> str:
        """Return the furthest known ancestor of `frame`, or `frame` if it has no parent."""
        with self._lock:
            return self._list_ancestors(frame.lstrip("/"))[-1]

    def find_mount_frame(self, frame: str) -> str:
        """Return the furthest ancestor to which static transforms join `frame`, such as `base_link`."""
        with self._lock:
            ancestors = self._list_ancestors(frame.lstrip("/"))
            return next((name for name in ancestors[:-1] if not self._histories[name].static), ancestors[-1])

    def _list_ancestors(self, frame: str) -> list[str]:
        frames = [frame]
        while (history := self._histories.get(frames[-1])) and history.parent not in frames:
            frames.append(history.parent)
        return frames

    def _compose_chain(self, frames: list[str], time_s: float, timeout_s: float) -> np.ndarray | None:
        pose = np.eye(4)
        for frame in frames:
            sample = self._histories[frame].interpolate(time_s, timeout_s)
            if sample is None:
                return None
            pose = pose_to_matrix(sample) @ pose
        return pose


def seconds(stamp: Any) -> float:
    """Return the `builtin_interfaces/Time` `stamp` in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def pose_to_matrix(sample: PoseVector) -> np.ndarray:
    """Return `sample` as a 4x4 matrix, normalizing its quaternion."""
    # SciPy's Rotation would add 0.6 s of imports to each node's start, and 14 µs to each link of a lookup.
    tx, ty, tz, x, y, z, w = sample
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), tx],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), ty],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), tz],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def to_pose_vector(rotation: np.ndarray, translation: Any) -> PoseVector:
    """Return the pose vector of the 3x3 matrix `rotation` and the 3-vector `translation`."""
    rotation_vector = cv2.Rodrigues(np.ascontiguousarray(rotation, float))[0].ravel()
    angle = math.hypot(*rotation_vector)
    quaternion_xyz = rotation_vector * np.sinc(angle / math.tau) / 2
    return *map(float, translation), *quaternion_xyz.tolist(), math.cos(angle / 2)


def invert_pose(pose: np.ndarray) -> np.ndarray:
    """Return the inverse of the rigid transform `pose`."""
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return inverse


def _parse_pose(position: Any, orientation: Any) -> PoseVector:
    return position.x, position.y, position.z, orientation.x, orientation.y, orientation.z, orientation.w


def _interpolate_poses(start: PoseVector, end: PoseVector, fraction: float) -> PoseVector:
    if sum(a * b for a, b in zip(start[3:], end[3:], strict=True)) < 0:  # take the shorter arc
        end = (*end[:3], *(-component for component in end[3:]))
    return tuple(a + (b - a) * fraction for a, b in zip(start, end, strict=True))
