"""The `bag_player` node, which publishes a bag's images and poses on the graph's topics, with `/clock`."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rclpy.publisher import Publisher
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, NavSatFix
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fire_common.detections import CAMERA, THERMAL
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel, is_rectified_topic
from fire_common.io.capture import FrameSource, FrameStream, pace_frames
from fire_common.io.recording_clock import RecordingClock
from fire_common.message_fields import encode_header, encode_transform
from fire_common.ros import messages
from fire_common.ros.driver import SourceNode
from fire_common.ros.node import NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_common.ros.packet_worker import MAX_QUEUED_PACKETS
from fire_common.ros.rig_listener import STATIC_TF_QOS
from fire_perception.bags import topics
from fire_perception.bags.bag import convert_to_cdr, decode_record, open_bag
from fire_perception.bags.camera_selection import restrict_to_camera
from fire_perception.bags.records import Record
from fire_perception.bags.settings import PlayerSettings
from fire_perception.fusion.channel import prefix_camera
from fire_perception.replay.flights import MavrosFlight
from fire_perception.survey.options import FlightOptions

_CLOCK_PERIOD_S = 0.025
_SUBSCRIBER_TIMEOUT_S = 20.0
_DISCOVERY_DELAY_S = 1.0  # for the detectors' other subscriptions, and fusion's

_PlaybackItem = tuple[int, Record | None]  # the bag time in ns, and a record or None for a `/clock` message


class BagPlayer(SourceNode[PlayerSettings]):
    """Plays the bag in the `bag` setting at its recorded speed."""

    def __init__(self, container: NodeContainer, options: NodeOptions | None = None) -> None:
        self._exit_stack = ExitStack()
        super().__init__(container, "bag_player", PlayerSettings, options)
        path = Path(self.settings.bag).expanduser()
        try:
            self._bag = self._exit_stack.enter_context(open_bag(path))
            selections = self._select_topics()
        except FireError as error:
            raise FireError(f"{path}: {error}") from None
        self._selection = _combine_selections(selections)
        for warning in (*self._selection.warnings, *self._bag.corruption_messages):
            self.get_logger().warning(f"{path}: {warning}")
        self._rectified_info_topics = {
            topic
            for sensor, topic in self._selection.infos.items()
            if is_rectified_topic(self._selection.streams[sensor])
        }
        self._flight = MavrosFlight(self._bag, next(iter(selections.values())), FlightOptions())
        self._publishers_by_topic = dict(self._create_publishers())
        self._clock_publisher = self.create_publisher(Clock, "/clock", 10)
        self._has_waited_for_subscribers = False
        self.create_capture_loop(
            FrameSource(str(path), self._start_playback), self._publish_item, loop=self.settings.loop
        )

    def stop(self) -> None:
        """Stop playback and close the bag."""
        super().stop()
        self._exit_stack.close()

    def _select_topics(self) -> dict[str, topics.TopicSelection]:
        requests, selections = self.settings.get_requests_by_camera(), {}
        for index, (camera, request) in enumerate(requests.items()):
            request[topics.GPS], bag = self.settings.bag_gps_topic, self._bag
            if camera:
                bag = restrict_to_camera(bag, camera, list(requests), request, is_first=index == 0)
            selections[camera] = topics.select_topics(bag, request)
        return selections

    def _create_publishers(self) -> Iterator[tuple[str, Publisher]]:
        for sensor, topic in self._selection.streams.items():
            if sensor == topics.GPS:
                yield topic, self.create_publisher(NavSatFix, "gps/fix", 10)
            elif sensor in (topics.POSE, topics.GIMBAL):
                yield topic, self.create_publisher(TFMessage, "/tf", 100)
            elif self._bag.topics[topic].type == "sensor_msgs/msg/Image":
                yield topic, self.create_publisher(Image, f"{sensor}/image_raw", 5)
            else:
                name = f"{sensor}/image_raw/compressed"
                yield topic, self.create_publisher(CompressedImage, name, MAX_QUEUED_PACKETS)
        for sensor, topic in self._selection.infos.items():
            yield topic, self.create_publisher(CameraInfo, f"{sensor}/camera_info", 5)
        for topic in self._selection.transforms:
            name, qos = ("/tf_static", STATIC_TF_QOS) if topic.endswith("tf_static") else ("/tf", 100)
            yield topic, self.create_publisher(TFMessage, name, qos)

    def _start_playback(self) -> FrameStream:
        if not self._has_waited_for_subscribers:  # so that the first frames are not lost while the detectors load
            image_publishers = [
                self._publishers_by_topic[topic]
                for sensor, topic in self._selection.streams.items()
                if sensor.endswith((CAMERA, THERMAL))
            ]
            deadline = time.monotonic() + _SUBSCRIBER_TIMEOUT_S
            while (
                not all(publisher.get_subscription_count() for publisher in image_publishers)
                and time.monotonic() < deadline
            ):
                time.sleep(_CLOCK_PERIOD_S)
            time.sleep(_DISCOVERY_DELAY_S)
            self._has_waited_for_subscribers = True
        return pace_frames(self._iterate_playback_items())

    def _iterate_playback_items(self) -> Iterator[tuple[_PlaybackItem, float]]:
        clock, tick_s = RecordingClock(self._bag.start_ns), 0.0
        for record in self._bag.read_records(self._selection.topics):
            clock.advance(record.time_ns)
            while tick_s <= clock.time_s:
                yield (record.time_ns - round((clock.time_s - tick_s) * 1e9), None), tick_s
                tick_s += _CLOCK_PERIOD_S
            yield (record.time_ns, record), clock.time_s

    def _publish_item(self, item: _PlaybackItem, _: float) -> None:
        time_ns, record = item
        try:
            if record:
                self._publishers_by_topic[record.topic].publish(self._convert_record(record))
            else:
                self._clock_publisher.publish(Clock(clock=Time(nanoseconds=max(time_ns, 0)).to_msg()))
        except FireError as error:
            self.log_fault("a message", str(error))

    def _convert_record(self, record: Record) -> Any:
        """Return the serialized `record`, or a standard message if its type or calibration needs conversion."""
        if record.topic in self._rectified_info_topics:  # the images lose their topic name, which marks them
            info = decode_record(record)
            model = CameraModel.from_camera_info(info, is_rectified=True)
            size = model.size if model else (info.width, info.height)
            return messages.build_camera_info_message(_build_header(info.header), size, model)
        if topics.POSE in self._selection.streams:
            if record.topic in self._selection.transforms:
                self._flight.add_tf_message(decode_record(record))
            for stream in (topics.POSE, topics.GIMBAL):
                if record.topic == self._selection.streams.get(stream):
                    return self._convert_mavros_record(stream, record)
        if self._bag.topics[record.topic].type.startswith(("sensor_msgs/", "tf2_msgs/")):
            return convert_to_cdr(record)
        packet = decode_record(record)
        message = CompressedImage(header=_build_header(packet.header), format=packet.format)
        message.data.frombytes(packet.data)
        return message

    def _convert_mavros_record(self, stream: str, record: Record) -> TFMessage:
        transforms = [
            encode_transform(round(time_s * 1e9), parent, child, pose)
            for parent, child, time_s, pose in self._flight.convert_to_transforms(stream, record).links
        ]
        self.log_fault("the camera's pose", " ".join(self._flight.list_warnings()))
        return messages.build_message(TFMessage, {"transforms": transforms})


def _combine_selections(selections: dict[str, topics.TopicSelection]) -> topics.TopicSelection:
    """Return the `selections` of all cameras as one, with sensor names such as `front/camera`."""
    combined_selection = topics.TopicSelection()
    for camera, selection in selections.items():
        combined_selection.transforms = selection.transforms
        combined_selection.infos |= {prefix_camera(camera, sensor): topic for sensor, topic in selection.infos.items()}
        for stream, topic in selection.streams.items():
            is_image = stream in (CAMERA, THERMAL, topics.DEPTH)
            combined_selection.streams[prefix_camera(camera, stream) if is_image else stream] = topic
    used_topic_warnings = tuple(f"{topic} was ignored" for topic in combined_selection.streams.values())
    warnings = dict.fromkeys(warning for selection in selections.values() for warning in selection.warnings)
    combined_selection.warnings = [warning for warning in warnings if not warning.startswith(used_topic_warnings)]
    return combined_selection


def _build_header(header: Any) -> Header:
    return messages.build_message(
        Header, encode_header(header.stamp.sec * 10**9 + header.stamp.nanosec, header.frame_id)
    )


def main() -> None:
    """Run the node in its own process."""
    run_standalone(BagPlayer, publishes_images=True)
