"""Reads a bag, a video or an image directory as frames and rig events on one clock."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fire_common.detections import CAMERA, THERMAL, Stamp
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel, is_rectified_topic
from fire_common.io import images
from fire_common.io.files import format_path, read_image
from fire_common.io.lazy_image import ColorImage, LazyImage
from fire_common.io.recording_clock import RecordingClock
from fire_common.io.video_packets import PacketDecoder
from fire_common.transforms import seconds
from fire_perception.bags import topics
from fire_perception.bags.bag import Bag, decode_record, open_bag
from fire_perception.bags.records import Record
from fire_perception.camera.media_files import describe_skipped_files, is_image
from fire_perception.camera.video import VideoReader
from fire_perception.pipeline.events import (
    CameraInfoEvent,
    DepthEvent,
    Event,
    FrameRejected,
    GpsFixEvent,
    TimeJump,
    TransformEvent,
)
from fire_perception.replay.flights import Flight, MavrosFlight, VideoFlight
from fire_perception.replay.inputs import is_bag, is_thermal_recording, list_images
from fire_perception.replay.simulated_truth import TRUTH_TOPIC, SimulatedTruth
from fire_perception.survey.options import FlightOptions
from fire_perception.survey.srt import find_srt_file
from fire_thermal.io.radiometric_files import is_radiometric_file, read_radiometric_frames

# In a live graph, poses arrive while a frame is being processed. Delaying each frame reproduces that order.
_FRAME_DELAY_S = 0.05
_MAX_DELAYED_FRAMES = 16
_MAX_CAMERA_RATE_HZ = 300


@dataclass(frozen=True)
class SensorFrame:
    """A frame whose pixels are decoded on demand."""

    sensor: str
    time_s: float
    stamp: Stamp
    decode_image: Callable[[], ColorImage]  # returns BGR or raw thermal samples; raises FireError

    def decode_pixels(self) -> np.ndarray:
        """Return the result of `decode_image` as a full-size array."""
        return np.asarray(self.decode_image())


class Recording:
    """The base class of inputs. `duration_s`, `warnings` and `is_incomplete` are final after `read_items` ends."""

    def __init__(self, sensors: list[str], frame_count: int | None) -> None:
        self.sensors, self.frame_count = sensors, frame_count
        self.topics: dict[str, str] = {}
        self.truth: SimulatedTruth | None = None
        self.warnings: list[str] = []
        self.is_incomplete = False  # whether the input is truncated or corrupt
        self.flight: Flight | None = None  # set for a drone's recording, whose poses are not from TF
        self.start_ns = 0
        self.duration_s = 0.0

    def read_items(self) -> Iterator[SensorFrame | Event]:
        """Yield the frames and events in processing order. Call it only once."""
        raise NotImplementedError


@contextmanager
def open_recording(
    path: Path, requested_topics: dict[str, str], image_rate_hz: float, flight_options: FlightOptions | None = None
) -> Iterator[Recording]:
    """Yield the recording at `path`.

    `requested_topics` applies to a bag, `image_rate_hz` to an image directory, and `flight_options` to a drone's files.
    """
    flight_options = flight_options or FlightOptions()
    if not path.exists():
        raise FireError("there is no such file or directory")
    if is_bag(path):
        with open_bag(path) as bag:
            yield BagRecording(bag, requested_topics, flight_options)
    elif path.suffix.lower() in (".tif", ".tiff", ".csv", ".npy"):
        raise FireError(
            "pass a single thermal file to `fire hotspots`; a replay takes a bag, a video or a directory of images"
        )
    elif path.is_dir():
        yield ImageFileRecording(list_images(path), image_rate_hz)
    elif is_image(path) or is_thermal_recording(path):
        yield ImageFileRecording([path], image_rate_hz)
    else:
        yield VideoRecording(path, flight_options)


class VideoRecording(Recording):
    """A video file, read as a color camera, with poses from the subtitle file of the same name."""

    def __init__(self, path: Path, flight_options: FlightOptions) -> None:
        self._video = VideoReader(path)
        super().__init__([CAMERA], self._video.frame_count)
        if srt_path := find_srt_file(path):
            try:
                self.flight = VideoFlight(srt_path, flight_options)
            except FireError as error:
                self.warnings.append(f"no pose, and so no position: {error}")

    def read_items(self) -> Iterator[SensorFrame | Event]:
        """Yield the video's frames, and add warnings for timestamp jumps and lost data."""
        for image, time_s in self._video.read_frames():
            stamp = Stamp("", time_s)
            if isinstance(self.flight, VideoFlight):
                stamp = self.flight.get_stamp(time_s)
                yield from self.flight.list_events(time_s, (image.shape[1], image.shape[0]))
            yield _create_decoded_frame(CAMERA, time_s, stamp, image)
        self.duration_s = self._video.duration_s
        self.is_incomplete = self._video.is_incomplete
        self.warnings += self._video.list_warnings()


class ImageFileRecording(Recording):
    """Image files, as a color camera and a thermal camera that both run at `rate_hz`."""

    def __init__(self, paths: list[Path], rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._paths: dict[str, list[Path]] = {CAMERA: [], THERMAL: []}
        skip_reasons = {}
        for path in paths:
            if "depth" in path.name.lower() and path.suffix.lower() == ".png" and is_radiometric_file(path):
                skip_reasons[Path(path.name)] = "its name marks it as depth, not temperatures"
            else:
                self._paths[THERMAL if is_thermal_recording(path) or is_radiometric_file(path) else CAMERA].append(path)
        if not any(self._paths.values()):
            raise FireError("the directory contains no bag, video, colour image or thermal image")
        frame_count = None if any(map(is_thermal_recording, paths)) else len(paths) - len(skip_reasons)
        super().__init__([sensor for sensor in self._paths if self._paths[sensor]], frame_count)
        self.warnings += describe_skipped_files(skip_reasons)

    def read_items(self) -> Iterator[SensorFrame | Event]:
        """Yield the frames of both cameras, in order of time."""
        color_frames = (
            SensorFrame(CAMERA, index / self._rate_hz, Stamp("", index / self._rate_hz), partial(read_image, path))
            for index, path in enumerate(self._paths[CAMERA])
        )
        for item in heapq.merge(color_frames, self._read_thermal_frames(), key=lambda item: item.time_s):
            self.duration_s = item.time_s + 1 / self._rate_hz
            yield item

    def _read_thermal_frames(self) -> Iterator[SensorFrame | FrameRejected]:
        times_s = (index / self._rate_hz for index in itertools.count())
        for path in self._paths[THERMAL]:
            try:
                for samples in read_radiometric_frames(path):
                    time_s = next(times_s)
                    yield _create_decoded_frame(THERMAL, time_s, Stamp("", time_s), samples)
            except FireError as error:
                yield FrameRejected(next(times_s), THERMAL, f"{format_path(Path(path.name))}: {error}")


class BagRecording(Recording):
    """A bag, timed by receive time as live fusion is. Header stamps are used only to look up poses."""

    def __init__(self, bag: Bag, requested_topics: dict[str, str], flight_options: FlightOptions) -> None:
        self._bag, self._selection = bag, topics.select_topics(bag, requested_topics)
        streams = self._selection.streams
        cameras = {sensor: bag.topics[streams[sensor]] for sensor in (CAMERA, THERMAL) if sensor in streams}
        super().__init__(list(cameras), sum(topic.message_count for topic in cameras.values()))
        self._sensors_by_topic = {topic: sensor for sensor, topic in streams.items()}
        self._info_topics = self._selection.infos
        self._decoders: dict[str, PacketDecoder[Stamp]] = {sensor: PacketDecoder() for sensor in cameras}
        self._errors_by_topic: dict[str, str] = {}
        self._calibrations: dict[str, CameraInfoEvent] = {}
        self.topics = streams | {f"{sensor}_info": topic for sensor, topic in self._info_topics.items()}
        self.warnings += self._selection.warnings
        self.start_ns = bag.start_ns
        self._uses_header_stamps = all(
            topic.message_count > 2 and topic.rate_hz > _MAX_CAMERA_RATE_HZ for topic in cameras.values()
        )
        if self._uses_header_stamps:
            self.warnings.append(
                "messages were written faster than a camera runs, so header stamps are used for timing"
            )
        if topics.POSE in streams:
            self.flight = MavrosFlight(bag, self._selection, flight_options)
        if TRUTH_TOPIC in bag.topics:
            self.truth = _parse_simulated_truth(bag.topics[TRUTH_TOPIC].first_record)

    def read_items(self) -> Iterator[SensorFrame | Event]:
        """Yield the selected topics' frames and events, and add warnings for clock jumps and corrupt files."""
        clock = RecordingClock(None if self._uses_header_stamps else self._bag.start_ns)
        delayed_frames: deque[SensorFrame | FrameRejected] = deque()
        if isinstance(self.flight, MavrosFlight):
            yield from self.flight.calibrations
        for record in self._bag.read_records(self._selection.topics):
            jump_count, items = len(clock.jumps), []
            try:
                items = self._convert_record(record, clock)
            except FireError as error:  # an undecodable pose, depth image or calibration results in a missing position
                self._errors_by_topic.setdefault(record.topic, str(error))
            has_jumped = len(clock.jumps) > jump_count
            while delayed_frames and (
                has_jumped
                or len(delayed_frames) > _MAX_DELAYED_FRAMES
                or delayed_frames[0].time_s < clock.time_s - _FRAME_DELAY_S
            ):
                yield delayed_frames.popleft()
            if has_jumped:
                yield TimeJump(clock.time_s)
            for item in items:
                if isinstance(item, SensorFrame | FrameRejected):
                    delayed_frames.append(item)
                else:
                    yield item
        yield from delayed_frames
        for sensor, decoder in self._decoders.items():
            with suppress(FireError):
                yield from _create_video_frames(sensor, clock.time_s, decoder.flush())
        if not self._uses_header_stamps and not clock.jumps:
            clock.advance(self._bag.end_ns)  # the cameras may have stopped before the other topics
        self.duration_s = clock.time_s
        self.warnings += clock.describe_jumps()
        self.warnings += [
            f"messages on {topic} were ignored: {error}" for topic, error in self._errors_by_topic.items()
        ]
        if self._bag.corruption_messages:
            self.is_incomplete = True
            self.warnings.append(
                f"{'; '.join(self._bag.corruption_messages)}. The readable data ends at {clock.time_s:.1f} s"
            )

    def _convert_record(self, record: Record, clock: RecordingClock) -> list[SensorFrame | Event]:
        if not self._uses_header_stamps:
            clock.advance(record.time_ns)
        stream = self._sensors_by_topic.get(record.topic)
        if stream in self.sensors:
            try:
                return self._convert_frame(stream, record, clock)
            except FireError as error:
                return [FrameRejected(clock.time_s, stream, str(error))]
        if stream == topics.DEPTH:
            message = decode_record(record)
            return [DepthEvent(_get_stamp(message.header, record), images.to_array(message))]
        if isinstance(self.flight, MavrosFlight):
            if stream == topics.GPS:
                return [self.flight.convert_fix(record)]
            if stream:
                return [self.flight.convert_to_transforms(stream, record)]
            if record.topic in self._selection.transforms:
                self.flight.add_tf_message(decode_record(record))
        if stream == topics.GPS:
            return [GpsFixEvent(decode_record(record))]
        if record.topic in self._selection.transforms:
            return [_convert_transforms(record)]
        sensor = next((sensor for sensor, topic in self._info_topics.items() if topic == record.topic), None)
        return self._convert_camera_info(sensor, record) if sensor else []

    def _convert_frame(self, sensor: str, record: Record, clock: RecordingClock) -> list[SensorFrame | Event]:
        message = decode_record(record)
        stamp = _get_stamp(message.header, record)
        if self._uses_header_stamps:
            clock.advance(round(stamp.time_s * 1e9))
        if images.get_video_codec(message):
            return _create_video_frames(sensor, clock.time_s, self._decoders[sensor].decode_packet(message, stamp))
        convert = images.to_bgr if sensor == CAMERA else images.to_array
        return [SensorFrame(sensor, clock.time_s, stamp, partial(convert, message))]

    def _convert_camera_info(self, sensor: str, record: Record) -> list[SensorFrame | Event]:
        is_rectified = is_rectified_topic(self._selection.streams[sensor])
        event = CameraInfoEvent(sensor, CameraModel.from_camera_info(decode_record(record), is_rectified=is_rectified))
        previous_event = self._calibrations.get(sensor)
        self._calibrations[sensor] = event
        return [] if event == previous_event else [event]


def _create_decoded_frame(sensor: str, time_s: float, stamp: Stamp, pixels: ColorImage) -> SensorFrame:
    return SensorFrame(sensor, time_s, stamp, lambda: pixels)


def _create_video_frames(
    sensor: str, time_s: float, frames: list[tuple[LazyImage, Stamp]]
) -> list[SensorFrame | Event]:
    return [_create_decoded_frame(sensor, time_s, stamp, image) for image, stamp in frames]


def _get_stamp(header: Any, record: Record) -> Stamp:
    return Stamp(header.frame_id, seconds(header.stamp) or record.time_ns / 1e9)


def _convert_transforms(record: Record) -> TransformEvent:
    links: list[Any] = []
    for link in decode_record(record).transforms:
        translation, rotation = link.transform.translation, link.transform.rotation
        pose = (translation.x, translation.y, translation.z, rotation.x, rotation.y, rotation.z, rotation.w)
        stamp = _get_stamp(link.header, record)
        links.append((stamp.frame_id, link.child_frame_id, stamp.time_s, pose))
    return TransformEvent(links, record.topic.endswith("tf_static"))


def _parse_simulated_truth(record: Record) -> SimulatedTruth:
    try:
        return SimulatedTruth.model_validate_json(decode_record(record).data)
    except (AttributeError, ValueError):
        raise FireError(f"{TRUTH_TOPIC} is corrupt or of an unsupported version: simulate the bag again") from None
