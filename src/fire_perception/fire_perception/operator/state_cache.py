"""The latest status, frames and hotspots. Any thread may read them, because each value is replaced atomically."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fire_common.detections import HEAT, Hotspot
from fire_common.health import STALE_AFTER_S, Fault, HealthState
from fire_common.io.lazy_image import ColorImage
from fire_common.transforms import TransformBuffer, seconds
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.state import Level, Status

_MAX_CAMERAS = 32
_MAX_RECENT_SCANS = 30
_MAX_FRAME_AGE_S = 2.5  # also for hotspots; long enough for a 1 Hz camera
_STREAM_NAME_PATTERN = re.compile(r"(?:([A-Za-z]\w*)/)?(flame|smoke|heat)", re.ASCII)
_STATUS_TIMEOUT_DETAIL = "nothing arrives on fire/status: is fusion running?"


@dataclass(frozen=True, eq=False)
class CachedFrame:
    """A received frame. `content` is an image, or an image message that is not yet decoded."""

    header: Any
    content: Any
    arrival_s: float
    scale: float = 1.0  # size of `content` relative to the source image, in whose pixels boxes are given

    @property
    def size_bytes(self) -> int:
        return self.content.nbytes if isinstance(self.content, ColorImage) else len(self.content.data)


@dataclass(frozen=True)
class SensorSnapshot:
    """The frame and hotspots of one color or thermal sensor at one time."""

    sensor: str
    is_thermal: bool
    frame: CachedFrame | None  # None if no recent frame was received
    hotspots: tuple[Hotspot, ...]
    fault: Fault  # its state is `ok` for a healthy sensor


@dataclass(frozen=True)
class CameraSnapshot:
    """The sensors of one camera and fusion's status at `time_s`."""

    time_s: float
    status: Status
    sensors: tuple[SensorSnapshot, ...]

    @property
    def size_bytes(self) -> int:
        return sum(sensor_snapshot.frame.size_bytes for sensor_snapshot in self.sensors if sensor_snapshot.frame)


class OperatorStateCache:
    """The latest inputs of the `operator` node. All times are from `time.monotonic()`."""

    def __init__(self, namespace: str) -> None:
        self.namespace, self.world_frame = namespace, ""
        self.cameras: dict[str, dict[str, bool]] = {}  # camera name -> sensor name -> is_thermal
        self.frames: dict[str, CachedFrame] = {}
        self.transforms = TransformBuffer()
        self._scans: dict[str, tuple[tuple[float, tuple[Hotspot, ...]], ...]] = {}  # each with its arrival time
        self._status = -math.inf, Status(HealthState.BLIND, Level.NONE, _STATUS_TIMEOUT_DETAIL, (), ())
        self._streams: set[str] = set()

    def update_status(self, status: Status, world_frame: str, now_s: float) -> None:
        """Store `status`, and register the cameras that its sensor names refer to."""
        self._status, self.world_frame = (now_s, status), world_frame
        for name in (health.name for health in status.sensors if health.name not in self._streams):
            if (sensor := get_stream_sensor(name)) and len(self._streams) < 3 * _MAX_CAMERAS:
                self._streams.add(name)
                camera = get_camera_name(sensor)
                sensors = self.cameras.get(camera, {}) | {sensor: name.endswith(HEAT)}
                self.cameras = self.cameras | {camera: dict(sorted(sensors.items()))}

    def update_hotspots(self, camera: str, hotspots: tuple[Hotspot, ...], now_s: float) -> None:
        """Store the `hotspots` that `camera` reported at `now_s`."""
        self._scans[camera] = (*self._scans.get(camera, ()), (now_s, hotspots))[-_MAX_RECENT_SCANS:]

    def list_recent_hotspots(self, camera: str, now_s: float) -> list[Hotspot]:
        """Return the hotspots of all scans of `camera` that are recent at `now_s`."""
        scans = [hotspots for time_s, hotspots in self._scans.get(camera, ()) if now_s - time_s <= _MAX_FRAME_AGE_S]
        return [hotspot for hotspots in scans for hotspot in hotspots]

    def get_status(self, now_s: float) -> Status:
        """Return the latest status. After a timeout it is `blind`, and its incidents remain with advancing times."""
        received_s, status = self._status
        if now_s - received_s <= STALE_AFTER_S:
            return status
        incidents = tuple(
            replace(incident, time_s=incident.time_s + now_s - received_s) for incident in status.incidents
        )
        return Status(HealthState.BLIND, status.level, _STATUS_TIMEOUT_DETAIL, incidents, ())

    def get_snapshot(self, camera: str, now_s: float) -> CameraSnapshot:
        """Return the frames and hotspots of `camera` that are recent at `now_s`, with the status."""
        sensors = tuple(self.get_sensor_snapshot(sensor, now_s) for sensor in self.cameras.get(camera, {}))
        return CameraSnapshot(now_s, self.get_status(now_s), sensors)

    def get_sensor_snapshot(self, sensor: str, now_s: float) -> SensorSnapshot:
        """Return the frame and hotspots of `sensor` that are recent at `now_s`, with its health."""
        camera = get_camera_name(sensor)
        is_thermal = self.cameras.get(camera, {}).get(sensor, False)
        frame = self.frames.get(sensor)
        recent_frame = frame if frame and now_s - frame.arrival_s <= _MAX_FRAME_AGE_S else None
        scan_s, hotspots = self._scans.get(camera, ((-math.inf, ()),))[-1]
        recent_hotspots = hotspots if is_thermal and now_s - scan_s <= _MAX_FRAME_AGE_S else ()
        fault = _combine_stream_health(sensor, self.get_status(now_s))
        return SensorSnapshot(sensor, is_thermal, recent_frame, recent_hotspots, fault)

    def lookup_pose(self, snapshot: CameraSnapshot) -> np.ndarray | None:
        """Return the world pose of the optical frame of the camera of `snapshot`, or None."""
        headers = [sensor_snapshot.frame.header for sensor_snapshot in snapshot.sensors if sensor_snapshot.frame]
        poses = (self.transforms.lookup(self.world_frame, header.frame_id, seconds(header.stamp)) for header in headers)
        return next((pose for pose in poses if pose is not None), None)


def get_camera_name(sensor: str) -> str:
    """Return the camera of `sensor`: `front` for `front/thermal`, and empty for `thermal`."""
    return sensor.rpartition("/")[0]


def get_stream_sensor(stream_name: str) -> str | None:
    """Return the sensor of a status entry: `front/camera` for `front/smoke`, and None for a node such as `operator`."""
    match = _STREAM_NAME_PATTERN.fullmatch(stream_name)
    return prefix_camera(match[1] or "", "thermal" if match[2] == HEAT else "camera") if match else None


def _combine_stream_health(sensor: str, status: Status) -> Fault:
    """Return the state that all streams of `sensor` have in `status`, or `degraded` if they differ."""
    streams = [health for health in status.sensors if get_stream_sensor(health.name) == sensor]
    if not streams:
        return Fault(HealthState.BLIND, "it is not in fusion's status")
    states = {health.state for health in streams}
    details = dict.fromkeys(health.detail for health in streams if health.state != HealthState.OK)
    return Fault(states.pop() if len(states) == 1 else HealthState.DEGRADED, "; ".join(details))
