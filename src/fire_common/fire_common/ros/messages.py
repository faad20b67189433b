"""Builds rclpy messages from their fields, and parses the messages that both node packages use."""

from array import array
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from fire_msgs import msg
from rosidl_parser import definition
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from fire_common.boxes import Box, Size
from fire_common.detections import Hotspot, Scene, Stamp, ThermalScan
from fire_common.geometry.camera_model import CameraModel
from fire_common.health import HealthState, SensorHealth
from fire_common.message_fields import encode_camera_info
from fire_common.transforms import seconds

_Converter = Callable[[Any], Any]


def build_message(message_type: Any, fields: Mapping[str, Any]) -> Any:
    """Return a `message_type` with the nested `fields` of `fire_common.message_fields`; other fields are zero."""
    converters = _create_converters(message_type)
    return message_type(**{name: converters[name](value) for name, value in fields.items()})


def to_floats(values: Any) -> list[float]:
    """Return `values` as floats, because a generated message rejects an int in a float field."""
    return [float(value) for value in values]


def build_xyz(message_type: Any, values: Any) -> Any:
    """Return a `Point` or `Vector3` with the three `values`."""
    return build_message(message_type, dict(zip("xyz", values, strict=True)))


def build_image_message(header: Header, image: np.ndarray) -> Image:
    """Return an `Image` of an 8-bit BGR array or of a one-channel float32 array."""
    image = np.ascontiguousarray(image)
    encoding = "32FC1" if image.dtype == np.float32 else "bgr8"
    height, width = image.shape[:2]
    message = Image(header=header, height=height, width=width, encoding=encoding, step=image.nbytes // height)
    message.data.frombytes(image.data.cast("B"))  # assigning to `data` checks every byte on Humble
    return message


def build_camera_info_message(header: Header, size: Size, camera: CameraModel | None) -> CameraInfo:
    """Return the `CameraInfo` of images of `size`; it is uncalibrated if `camera` is None."""
    return build_message(CameraInfo, encode_camera_info(header, size, camera))


def parse_box(values: np.ndarray) -> Box:
    """Return a `float32[4]` field as a box."""
    x1, y1, x2, y2 = values.tolist()
    return x1, y1, x2, y2


def parse_stamp(header: Header) -> Stamp:
    """Return the frame id and time of `header`."""
    return Stamp(header.frame_id, seconds(header.stamp))


def parse_health(message: msg.SensorHealth) -> SensorHealth:
    """Return the health in `message`. A state that this release does not define is parsed as `degraded`."""
    state = next((state for state in HealthState if state == message.state), HealthState.DEGRADED)
    return replace(SensorHealth(**_get_field_values(message)), state=state)


def parse_scene(message: msg.HotspotArray | msg.CueArray) -> Scene:
    """Return the image size, camera motion and signature in `message`."""
    shift_x, shift_y = message.scene_shift.tolist()
    return Scene((message.width, message.height), (shift_x, shift_y), message.camera_moved, bytes(message.signature))


def parse_scan(message: msg.HotspotArray) -> ThermalScan:
    """Return the scene and the hotspots in `message`."""
    hotspots = []
    for hotspot in message.hotspots:
        arrays: dict[str, Any] = {"box": parse_box(hotspot.box), "peak_pixel": tuple(hotspot.peak_pixel.tolist())}
        hotspots.append(Hotspot(**_get_field_values(hotspot) | arrays))
    return ThermalScan(parse_scene(message), tuple(hotspots))


def _get_field_values(message: Any) -> dict[str, Any]:
    return {name: getattr(message, name) for name in message.get_fields_and_field_types()}


@cache
def _create_converters(message_type: Any) -> dict[str, _Converter]:
    field_types = map(_create_converter, message_type.SLOT_TYPES)
    return dict(zip(message_type.get_fields_and_field_types(), field_types, strict=True))


def _create_converter(field_type: Any) -> _Converter:
    if isinstance(field_type, definition.NamespacedType):
        nested_type = getattr(import_module(".".join(field_type.namespaces)), field_type.name)
        return lambda value: build_message(nested_type, value) if isinstance(value, dict) else value
    if isinstance(field_type, definition.AbstractNestedType):
        if (
            isinstance(field_type, definition.AbstractSequence)
            and getattr(field_type.value_type, "typename", "") == "uint8"
        ):
            return lambda values: array("B", bytes(values))  # a message accepts an array without checking each element
        convert_element = _create_converter(field_type.value_type)
        return lambda values: [convert_element(value) for value in values]
    if isinstance(field_type, definition.AbstractString):
        return str
    return {"float": float, "double": float, "boolean": bool}.get(field_type.typename, int)
