"""Converts a drone's telemetry, from subtitles or from MAVROS topics, to the events of a robot with TF."""

import math
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from fire_common.boxes import Size
from fire_common.detections import CAMERA, THERMAL, Stamp
from fire_common.errors import FireError
from fire_common.geometry import gimbal
from fire_common.geometry.camera_model import CameraModel
from fire_common.io import images
from fire_common.transforms import seconds
from fire_perception.bags import topics
from fire_perception.bags.bag import Bag, decode_record
from fire_perception.bags.records import Record
from fire_perception.fusion.settings import FusionSettings
from fire_perception.pipeline.events import CameraInfoEvent, Event, GpsFixEvent, TransformEvent
from fire_perception.survey import geodesy
from fire_perception.survey.options import FlightOptions
from fire_perception.survey.video_track import VideoTrack

_WORLD_FRAME, _VIDEO_FRAME = "map", "video"
_STAMP_OFFSET_S = 1.0  # a stamp of zero means unstamped
_FIX_PERIOD_S = 1.0


def apply_flight_defaults(settings: FusionSettings) -> FusionSettings:
    """Return `settings` with a ground plane and coordinates, since a drone's world frame is east-north-up."""
    return settings.model_copy(update={"use_ground_plane": True, "enu_frame": settings.enu_frame or _WORLD_FRAME})


class Flight:
    """The base class of a drone's pose sources."""

    start_time: datetime | None = None  # without a time zone if it is from a camera's clock
    takeoff_elevation_m: float | None = None  # as the drone measured it
    is_origin_at_takeoff = True

    def list_warnings(self) -> list[str]:
        """Return the assumptions and gaps of the poses. They are final after the last frame."""
        raise NotImplementedError


class VideoFlight(Flight):
    """The poses of a video's frames. Raise FireError if the subtitles at `srt_path` do not determine them."""

    is_origin_at_takeoff = False

    def __init__(self, srt_path: Path, options: FlightOptions) -> None:
        self._track = VideoTrack(srt_path, options)
        self.start_time, self.takeoff_elevation_m = self._track.start_time, self._track.takeoff_elevation_m
        self._camera: CameraModel | None = None
        self._last_fix_s = -math.inf
        self._unposed_count = 0

    def get_stamp(self, time_s: float) -> Stamp:
        """Return the stamp of the frame at `time_s`."""
        return Stamp(_VIDEO_FRAME if self._track.covers(time_s) else "", time_s + _STAMP_OFFSET_S)

    def list_events(self, time_s: float, size: Size) -> list[Event]:
        """Return the calibration, pose and GPS fix that must precede the frame of `size` at `time_s`."""
        if not self._track.covers(time_s):
            self._unposed_count += 1
            return []
        pose, stamp_s = self._track.get_pose(time_s), time_s + _STAMP_OFFSET_S
        events: list[Event] = [TransformEvent([(_WORLD_FRAME, _VIDEO_FRAME, stamp_s, pose)], static=False)]
        if (camera := self._track.get_camera_model(time_s, size)) != self._camera:
            self._camera = camera
            events.append(CameraInfoEvent(CAMERA, camera))
        if time_s - self._last_fix_s >= _FIX_PERIOD_S:
            self._last_fix_s = time_s
            longitude, latitude = geodesy.offset_coordinates(self._track.origin, np.array([pose[:2]]))[0].tolist()
            header = SimpleNamespace(frame_id=_VIDEO_FRAME, stamp=SimpleNamespace(sec=stamp_s, nanosec=0))
            status = SimpleNamespace(status=0)
            events.append(
                GpsFixEvent(SimpleNamespace(header=header, status=status, latitude=latitude, longitude=longitude))
            )
        return events

    def list_warnings(self) -> list[str]:
        gap_warning = f"{self._unposed_count} frame(s) have no pose: the subtitles have no GPS fix at their time"
        return self._track.warnings + [gap_warning] * bool(self._unposed_count)


class MavrosFlight(Flight):
    """The poses of a bag's cameras. A frame's parent on `/tf` takes precedence."""

    def __init__(self, bag: Bag, selection: topics.TopicSelection, options: FlightOptions) -> None:
        self._mount = gimbal.GimbalMount(math.inf if topics.GIMBAL in selection.streams else 0.0)
        self.start_time = datetime.fromtimestamp(bag.start_ns / 1e9, timezone.utc)
        self._camera_frames: set[str] = set()
        self._tf_children: set[str] = set()
        self.calibrations: list[CameraInfoEvent] = []  # from `options`; a `camera_info` topic replaces them
        for sensor, hfov_deg in ((CAMERA, options.hfov_deg), (THERMAL, options.thermal_hfov_deg or options.hfov_deg)):
            with suppress(FireError, KeyError):
                message = decode_record(bag.topics[selection.streams[sensor]].first_record)
                self._camera_frames.add(message.header.frame_id.lstrip("/"))
                if hfov_deg:
                    height, width = images.to_array(message).shape[:2]
                    model = CameraModel.from_field_of_view((width, height), hfov_deg)
                    self.calibrations.append(CameraInfoEvent(sensor, model))
        self._camera_frames -= {gimbal.VEHICLE_FRAME, _WORLD_FRAME}

    def add_tf_message(self, message: Any) -> None:
        """Stop giving poses to the frames that have a parent in the `TFMessage` `message`."""
        self._tf_children.update(link.child_frame_id.lstrip("/") for link in message.transforms)

    def convert_fix(self, record: Record) -> GpsFixEvent:
        """Return the GPS fix in `record`, which is the vehicle's unless TF places its antenna."""
        message = decode_record(record)
        if message.header.frame_id.lstrip("/") not in self._tf_children:
            message.header.frame_id = gimbal.VEHICLE_FRAME
        return GpsFixEvent(message)

    def convert_to_transforms(self, stream: str, record: Record) -> TransformEvent:
        """Return the transforms for `record` of the pose `stream`. The gimbal's take effect with the next pose."""
        message = decode_record(record)
        if stream == topics.GIMBAL:
            (self._mount.add_status if hasattr(message, "flags") else self._mount.add_orientation)(message)
            return TransformEvent([], static=False)
        time_s, pose = seconds(message.header.stamp) or record.time_ns / 1e9, gimbal.parse_vehicle_pose(message)
        links = [(message.header.frame_id or _WORLD_FRAME, gimbal.VEHICLE_FRAME, time_s, pose)]
        if camera_pose := self._mount.compute_camera_pose(pose, time_s):
            links += [(gimbal.VEHICLE_FRAME, frame, time_s, camera_pose) for frame in sorted(self._camera_frames)]
        return TransformEvent([link for link in links if link[1] not in self._tf_children], static=False)

    def list_warnings(self) -> list[str]:
        return (
            [gimbal.NADIR_WARNING] if self._mount.is_nadir_assumed and self._camera_frames - self._tf_children else []
        )
