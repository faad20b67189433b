"""Writes an MCAP rosbag with no ROS. Messages are given as nested dictionaries; missing fields are zero."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import interfaces
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fire_common.errors import FireError
from fire_common.io.images import encode_jpeg
from fire_common.message_fields import encode_header

_DEFINITION_DIRECTORY = Path(__file__).with_name("msg")
_UNSPECIFIED_DURATION = interfaces.QosTime(0, 0)
_LATCHED_QOS = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    100,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    _UNSPECIFIED_DURATION,
    _UNSPECIFIED_DURATION,
    interfaces.QosLiveliness.AUTOMATIC,
    _UNSPECIFIED_DURATION,
    False,
)
LATCHED_TOPICS = ("tf_static", "fire/alarms")


class BagWriter:
    """Serializes messages to an open bag, and creates each topic on first use."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Any] = {}

    def write(self, topic: str, message_type: str, time_ns: int, fields: Mapping[str, Any]) -> None:
        """Write a `message_type` message with `fields` to `topic` at `time_ns`."""
        if topic not in self._connections:
            qos = [_LATCHED_QOS] if topic.endswith(LATCHED_TOPICS) else []
            self._connections[topic] = self._writer.add_connection(
                topic, message_type, typestore=get_message_types(), offered_qos_profiles=qos
            )
        self._writer.write(
            self._connections[topic],
            time_ns,
            get_message_types().serialize_cdr(build_bag_message(message_type, fields), message_type),
        )

    def write_jpeg(self, topic: str, time_ns: int, frame_id: str, bgr: np.ndarray) -> None:
        """Write the image `bgr` to `topic` as a JPEG CompressedImage."""
        data = np.frombuffer(encode_jpeg(bgr, 90), np.uint8)
        fields = {"header": encode_header(time_ns, frame_id), "format": "jpeg", "data": data}
        self.write(topic, "sensor_msgs/msg/CompressedImage", time_ns, fields)


@contextmanager
def create_bag(path: Path) -> Iterator[BagWriter]:
    """Create a bag at `path` and yield its writer. Delete the incomplete bag if an exception occurs."""
    if path.exists():
        raise FireError(f"{path} exists already: remove it, or choose another name")
    try:
        with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            yield BagWriter(writer)
    except BaseException as error:
        shutil.rmtree(path, ignore_errors=True)
        if isinstance(error, OSError):
            raise FireError(f"cannot write {path}: {error.strerror}") from None
        raise


@cache
def get_message_types() -> Any:
    """Return the typestore of the ROS 2 Humble messages and the bundled definitions."""
    typestore = get_typestore(Stores.ROS2_HUMBLE)
    for path in sorted(_DEFINITION_DIRECTORY.glob("*/*.msg")):
        typestore.register(get_types_from_msg(path.read_text(), f"{path.parent.name}/msg/{path.stem}"))
    return typestore


def build_bag_message(message_type: str, fields: Mapping[str, Any], typestore: Any = None) -> Any:
    """Return a `message_type` message of `typestore` with `fields`. Missing fields are zero or empty."""
    typestore = typestore or get_message_types()
    values = {
        name: _build_field_value(field_type, fields.get(name), typestore)
        for name, field_type in typestore.fielddefs[message_type][1]
    }
    return typestore.types[message_type](**values)


def _build_field_value(field_type: Any, value: Any, typestore: Any) -> Any:
    node_type, detail = field_type
    if node_type == Nodetype.NAME:
        return build_bag_message(detail, value or {}, typestore)
    if node_type == Nodetype.BASE:
        return ("" if detail[0] == "string" else 0) if value is None else value
    element, length = detail
    if value is None:
        value = [None if element[0] == Nodetype.NAME else 0] * (length if node_type == Nodetype.ARRAY else 0)
    if element[0] == Nodetype.BASE and element[1][0] != "string":
        return np.asarray(value, element[1][0]).ravel()
    return [_build_field_value(element, item, typestore) for item in value]
