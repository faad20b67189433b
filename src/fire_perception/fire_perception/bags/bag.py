"""Reads a bag of any storage format as one stream of records."""

import errno
import heapq
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fire_common.errors import FireError
from fire_common.io.files import read_yaml, sort_naturally
from fire_common.io.recording_clock import BACKWARD_JUMP_NS
from fire_common.io.video_packets import PACKET_TYPE_DEFINITIONS, to_compressed_image
from fire_perception.bags import mcap_file, records, ros1_file, sqlite_file
from fire_perception.bags.records import CorruptBagError, Record, Records

_READERS = {".mcap": mcap_file.read_records, ".db3": sqlite_file.read_records, ".bag": ros1_file.read_records}
_WRAPPER_SUFFIXES = (".zstd", ".active")  # a whole file compressed; a ROS 1 bag that its recorder never closed
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", *PACKET_TYPE_DEFINITIONS)
GIMBAL_TYPE_DEFINITIONS = {
    "mavros_msgs/msg/GimbalDeviceAttitudeStatus": "std_msgs/Header header\nuint8 target_system\n"
    "uint8 target_component\nuint16 flags\ngeometry_msgs/Quaternion q\nfloat32 angular_velocity_x\n"
    "float32 angular_velocity_y\nfloat32 angular_velocity_z\nuint32 failure_flags"
}


@dataclass
class BagTopic:
    """The type, first record and timing of one topic in a bag."""

    name: str
    type: str  # in ROS 2 notation
    first_record: Record
    last_ns: int
    message_count: int = 0
    span_ns: int = 0  # excludes backward steps

    @property
    def rate_hz(self) -> float:
        """The mean message rate."""
        return (self.message_count - 1) * 1e9 / max(self.span_ns, 1)


def is_bag_file(path: Path) -> bool:
    """Return whether `path` is a file with the suffix of a supported storage format."""
    return _get_format_suffix(path) in _READERS and path.is_file()


def is_bag_directory(path: Path) -> bool:
    """Return whether the directory `path` is one rosbag2 recording.

    A recorder writes metadata.yaml last, so after a crash only the file names identify the bag.
    """
    bag_files = _list_bag_files(path)
    has_recorder_names = all(
        re.match(rf"{re.escape(path.resolve().name)}(_\d+)?\.(mcap|db3)", bag_file.name) for bag_file in bag_files
    )
    return bool(bag_files) and (has_recorder_names or (path / "metadata.yaml").is_file())


@contextmanager
def open_bag(path: Path) -> Iterator["Bag"]:
    """Yield the bag at `path`, and delete its decompressed temporary files on exit."""
    if not path.exists():
        raise FireError("there is no such file or directory")
    if not (path.is_dir() or is_bag_file(path)):
        raise FireError(f"it is not a bag: the suffix must be one of {', '.join(_READERS)}")
    with tempfile.TemporaryDirectory(prefix="fire-bag-") as temporary_directory:
        try:
            bag = Bag(path, Path(temporary_directory))
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise FireError(
                    f"no disk space to decompress the bag in {temporary_directory}: set TMPDIR to a larger disk"
                ) from None
            raise FireError(f"cannot read the bag: {error.strerror}") from None
        yield bag


def decode_record(record: Record) -> Any:
    """Deserialize `record` to an object with the same fields as rclpy's message.

    Its type is a standard one, or one of `PACKET_TYPE_DEFINITIONS`, which becomes a `CompressedImage`.
    """
    with _wrap_conversion_errors(record) as message_type:
        if _is_ros1(record):
            message = _get_typestore(Stores.ROS1_NOETIC).deserialize_ros1(record.data, message_type)
        else:
            message = _get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr(convert_to_cdr(record), message_type)
    return to_compressed_image(message) if message_type in PACKET_TYPE_DEFINITIONS else message


def convert_to_cdr(record: Record) -> bytes:
    """Return the data of `record` in uncompressed CDR, the ROS 2 wire format."""
    with _wrap_conversion_errors(record) as message_type:
        if _is_ros1(record):
            return bytes(_get_typestore(Stores.ROS2_HUMBLE).ros1_to_cdr(record.data, message_type))
        if record.data.startswith(_ZSTD_MAGIC):  # per-message compression
            return records.open_decompressor("zstd", record.data).read(records.MAX_RECORD_BYTES)
        return record.data


@cache
def _get_typestore(store: Stores) -> Any:
    typestore = get_typestore(store)
    for message_type, definition in (PACKET_TYPE_DEFINITIONS | GIMBAL_TYPE_DEFINITIONS).items():
        typestore.register(get_types_from_msg(definition, message_type))
    return typestore


def _is_ros1(record: Record) -> bool:
    return record.type.count("/") == 1


@contextmanager
def _wrap_conversion_errors(record: Record) -> Iterator[str]:
    message_type = _to_ros2_type(record.type)
    try:
        yield message_type
    except Exception:  # the generated converters raise arbitrary exception types on corrupt input
        if message_type not in _get_typestore(Stores.ROS2_HUMBLE).types:
            raise FireError(f"{record.topic} has the unsupported type {message_type}") from None
        raise FireError(f"a message on {record.topic} is not a valid {message_type}") from None


class Bag:
    """An open bag. The constructor reads it once to determine its topics, record order and corrupt files."""

    def __init__(self, path: Path, temporary_directory: Path) -> None:
        self.topics: dict[str, BagTopic] = {}
        self.corruption_messages = _describe_missing_files(path)  # one description per corrupt or missing file
        self._files = [
            _decompress_file(bag_file, temporary_directory)
            for bag_file in (_list_bag_files(path) if path.is_dir() else [path])
        ]
        self._is_grouped_by_topic = False
        self._scan_topics()
        if not self.topics:
            raise FireError("the bag contains no readable message")
        start_times_ns = [topic.first_record.time_ns for topic in self.topics.values()]
        self.start_ns = min(start_times_ns) if self._is_grouped_by_topic else start_times_ns[0]
        self.end_ns = max(topic.last_ns for topic in self.topics.values())

    def read_records(self, topics: Collection[str]) -> Records:
        """Return an iterator over the readable records on `topics`, in recording order."""
        if self._is_grouped_by_topic:
            return heapq.merge(
                *(self._read_in_file_order({topic}) for topic in topics), key=lambda record: record.time_ns
            )
        return self._read_in_file_order(topics)

    def _read_in_file_order(self, topics: Collection[str]) -> Records:
        for file in self._files:
            with suppress(CorruptBagError):
                yield from (record for record in _READERS[_get_format_suffix(file)](file) if record.topic in topics)

    def _scan_topics(self) -> None:
        newest_ns, has_backward_jump, is_out_of_order = 0, False, False
        for record in self._read_all_records():
            topic = self.topics.get(record.topic)
            if topic is None:
                topic = self.topics[record.topic] = BagTopic(
                    record.topic, _to_ros2_type(record.type), record, record.time_ns
                )
            has_backward_jump |= record.time_ns < topic.last_ns - BACKWARD_JUMP_NS
            is_out_of_order |= record.time_ns < newest_ns - BACKWARD_JUMP_NS
            topic.span_ns += max(record.time_ns - topic.last_ns, 0)
            topic.message_count += 1
            topic.last_ns = record.time_ns
            newest_ns = max(newest_ns, record.time_ns)
        # Converters often write one whole topic after another.
        self._is_grouped_by_topic = is_out_of_order and not has_backward_jump

    def _read_all_records(self) -> Records:
        for file in self._files:
            try:
                yield from _READERS[_get_format_suffix(file)](file)
            except CorruptBagError:
                self.corruption_messages.append(f"{file.name} is truncated or corrupt")


def _get_format_suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _WRAPPER_SUFFIXES else path).suffix.lower()


def _list_bag_files(directory: Path) -> list[Path]:
    """Return the files of the split bag in `directory`, in order.

    A crash during compression leaves a file in both forms; the uncompressed one is complete.
    """
    files = [path for path in directory.iterdir() if is_bag_file(path) and not path.name.startswith(".")]
    return sort_naturally(path for path in files if path.with_suffix("") not in files)


def _describe_missing_files(path: Path) -> list[str]:
    if not path.is_dir():
        return []
    try:
        names = read_yaml(path / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
        return [f"{Path(name).name} is missing" for name in names if not (path / Path(name).name).exists()]
    except (FireError, KeyError, TypeError):
        return ["metadata.yaml is missing or unreadable, as after a recorder crash"]


def _decompress_file(path: Path, temporary_directory: Path) -> Path:
    if path.suffix.lower() != ".zstd":
        return path
    with (
        zstandard.open(path, "rb") as compressed_file,
        (temporary_directory / path.stem).open("wb") as output_file,
        suppress(zstandard.ZstdError),
    ):
        shutil.copyfileobj(compressed_file, output_file)
    return temporary_directory / path.stem


def _to_ros2_type(name: str) -> str:
    name = name.replace("tf/tfMessage", "tf2_msgs/TFMessage").replace("foxglove.", "foxglove_msgs/")
    return name.replace("/", "/msg/") if len(name.split("/")) == 2 else name
