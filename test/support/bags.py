"""Writes bags in the layouts that other tools produce."""

import shutil

import cv2
import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fire_common.message_fields import encode_header
from fire_perception.bags.writer import build_bag_message
from support.images import make_fire_image, make_hall_image

START_NS = 1_750_000_000 * 10**9
ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)
ROS1.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
ENCODINGS = {(3, "uint8"): "bgr8", (2, "uint8"): "mono8", (2, "uint16"): "mono16", (2, "float32"): "32FC1"}


def to_time_ns(time_s):
    """Return the timestamp `time_s` seconds after the start of a test bag."""
    return START_NS + round(time_s * 1e9)


def make_image_message(topic, time_s, pixels, frame_id="optical", stamp_ns=None):
    """Return an image message as a (topic, type, time, fields) tuple."""
    fields = {"header": encode_header(to_time_ns(time_s) if stamp_ns is None else stamp_ns, frame_id)}
    if topic.endswith("compressed"):
        return (
            topic,
            "sensor_msgs/msg/CompressedImage",
            to_time_ns(time_s),
            fields | {"format": "jpeg", "data": cv2.imencode(".jpg", pixels)[1]},
        )
    fields |= {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels.strides[0]}
    fields |= {"encoding": ENCODINGS[pixels.ndim, pixels.dtype.name], "data": pixels.view(np.uint8)}
    return topic, "sensor_msgs/msg/Image", to_time_ns(time_s), fields


def make_fire_frames(topic="/front/color/image_raw", count=25, **options):
    """Return `count` image messages at 5 Hz, with a fire from 1 s on."""
    frames = (
        cv2.resize(make_hall_image(index) if index < 5 else make_fire_image(2 * index), (320, 192))
        for index in range(count)
    )
    return [make_image_message(topic, index / 5, frame, **options) for index, frame in enumerate(frames)]


def write_bag(path, messages, layout="mcap"):
    """Write `messages` near `path` in the storage `layout`, and return the path to replay."""
    if layout.startswith("ros1"):
        return _write_ros1(path.with_suffix(".bag"), messages, layout.removeprefix("ros1").strip("-"))
    if layout.startswith("lone"):
        return _write_mcap(path.with_suffix(".mcap"), messages, layout.removeprefix("lone-"))
    if layout == "split":
        path.mkdir()
        for file_index, start_index in enumerate(range(0, len(messages), 2)):
            _write_mcap(path / f"{path.name}_{file_index}.mcap", messages[start_index : start_index + 2], "none")
        return path
    storage, _, compression = layout.partition("-")
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    if compression in ("file", "message", "storage"):
        writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    _write_messages(writer, messages, ROS2, ROS2.serialize_cdr)
    if compression == "lone":
        return shutil.move(next(path.glob("*.db3")), path.with_suffix(".db3"))
    return path


def _write_messages(writer, messages, typestore, serialize):
    with writer:
        types_by_topic = {topic: message_type for topic, message_type, *_ in messages}
        connections = {
            topic: writer.add_connection(topic, message_type, typestore=typestore)
            for topic, message_type in types_by_topic.items()
        }
        for topic, message_type, time_ns, fields in messages:
            writer.write(
                connections[topic], time_ns, serialize(build_bag_message(message_type, fields, typestore), message_type)
            )


def _write_ros1(path, messages, compression):
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression.upper()])
    _write_messages(writer, messages, ROS1, ROS1.serialize_ros1)
    return path


def _write_mcap(path, messages, compression):
    with path.open("wb") as file:
        writer, channels = McapWriter(file, 200_000, CompressionType[compression.upper()]), {}
        writer.start("ros2")
        for topic, message_type, time_ns, fields in messages:
            if topic not in channels:
                schema = writer.register_schema(
                    message_type, "ros2msg", ROS2.generate_msgdef(message_type, ros_version=2)[0].encode()
                )
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(
                channels[topic],
                time_ns,
                bytes(ROS2.serialize_cdr(build_bag_message(message_type, fields, ROS2), message_type)),
                time_ns,
            )
        writer.finish()
    return path
