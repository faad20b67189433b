"""Selects a bag's color, thermal, depth, calibration, TF, GPS and MAVROS topics."""

import posixpath
import re
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from fire_common.camera_topics import DISABLED
from fire_common.detections import CAMERA, THERMAL
from fire_common.errors import FireError
from fire_common.geometry import gimbal
from fire_common.geometry.camera_model import is_rectified_topic
from fire_common.io import images
from fire_common.io.video_packets import COLOR_TRANSPORTS
from fire_common.settings import format_suggestion
from fire_perception.bags.bag import IMAGE_TYPES, Bag, BagTopic, decode_record

DEPTH, GPS, POSE, GIMBAL = "depth", "gps", "pose", "gimbal"
_GRAYSCALE, _PALETTE, _COLORIZED_DEPTH, _UNKNOWN = "grayscale", "palette", "colorized depth", "unknown"
_OVERLAY = "overlay"
_SKIP_REASONS = {
    CAMERA: "to use it as the colour camera, select it with --camera-topic",
    _GRAYSCALE: "it contains only grey; to use it as the camera, select it with --camera-topic",
    THERMAL: "to use it as the thermal camera, select it with --thermal-topic",
    DEPTH: "it contains depth, and only one depth topic in the colour camera's frame is used",
    _PALETTE: "it contains 8-bit video, not temperatures",
    _COLORIZED_DEPTH: "if it is a colour camera, select it with --camera-topic",
    _UNKNOWN: "if it contains temperatures, select it with --thermal-topic",
    _OVERLAY: "it is an output of this package",
}
_IMAGE_LIKE_TYPE = re.compile(r"(?i)(image|video)(frame|data|packet|raw)?\b|theora|ffmpeg|h26[45]")
_TRANSPORT_SUFFIX = re.compile(r"/(compressed|compressedDepth|ffmpeg|foxglove|h26[45]|theora|zstd)$")
_SENSOR_KEYWORDS = re.compile(
    r"(?P<depth>depth|disparity|(?<![a-z])(?:range(?![a-z])|distance|tof))|(?P<camera>rgb|colou?r(?!i[sz]|map)|visible)"
    r"|(?P<thermal>therm|lwir|lepton|boson|optris|mlx|radiometric|temperature|celsius|kelvin|tc001|p2_?pro"
    r"|(?<![a-z])heat(?!er))"
)
_INFRARED = re.compile(r"flir|infrared|(?<![a-z])ir(?![a-z])")  # thermal, or a depth camera's near infrared


@dataclass
class TopicSelection:
    """The selected topic names. `streams` (sensor data) and `infos` (CameraInfo) are keyed by sensor."""

    streams: dict[str, str] = field(default_factory=dict)
    infos: dict[str, str] = field(default_factory=dict)
    transforms: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def topics(self) -> list[str]:
        """All selected topic names."""
        return [*self.transforms, *self.infos.values(), *self.streams.values()]


def select_topics(bag: Bag, requested_topics: dict[str, str]) -> TopicSelection:
    """Return the topics of `bag` to use.

    `requested_topics` maps a sensor, or its `SENSOR_info`, to the user's choice. A missing or empty name is selected
    automatically.
    """
    image_topics = _list_image_topics(bag)
    categories = {topic.name: _classify_image_topic(topic) for topic in image_topics}
    errors = {topic.name: error for topic in image_topics if (error := _find_decoding_error(topic))}

    def list_candidates(*preferred_categories: str) -> list[BagTopic]:
        """Return the topics of the first category that has any, preferring decodable ones.

        An undecodable topic is still selected if there is no other, so that its sensor is reported as blind.
        """
        unassigned_topics = [topic for topic in image_topics if topic.name not in assigned_names]
        for category in preferred_categories:
            matches = [topic for topic in unassigned_topics if categories[topic.name] == category]
            # After a corrupt first frame, the others may be valid.
            if supported_topics := [topic for topic in matches if topic.type in IMAGE_TYPES]:
                return _deduplicate_cameras(supported_topics, errors)
        return [topic for topic in unassigned_topics if categories[topic.name] in preferred_categories][:1]

    assigned_names = {
        sensor: _resolve_topic_name(name, sensor, bag)
        for sensor, name in requested_topics.items()
        if name and name != DISABLED and not sensor.endswith("_info")
    }.values()
    candidates_by_sensor = {
        CAMERA: list_candidates(CAMERA, _GRAYSCALE),
        THERMAL: list_candidates(THERMAL),
    }
    selection = TopicSelection(transforms=[topic.name for topic in _filter_by_type(bag, "tf2_msgs/msg/TFMessage")])
    gps_topics = _filter_by_type(bag, "sensor_msgs/msg/NavSatFix")
    if mavros_namespace := _select_mavros_streams(selection, bag):  # MAVROS also publishes the receiver's raw fix
        gps_topics = [topic for topic in gps_topics if topic.name == mavros_namespace + gimbal.GPS_TOPIC] or gps_topics
    for sensor, candidates in (candidates_by_sensor | {GPS: gps_topics}).items():
        _select_stream(selection, sensor, candidates, requested_topics.get(sensor, ""), bag)
    if categories.get(selection.streams.get(THERMAL, "")) == DEPTH:
        raise FireError(f"{selection.streams[THERMAL]} holds depth, not temperatures: choose another --thermal-topic")
    if not selection.streams.keys() & candidates_by_sensor.keys():
        hint = f"Name one with --camera-topic or --thermal-topic: {_format_topic_names(image_topics)}"
        raise FireError(
            f"no topic is identifiable as a colour or thermal camera. {hint if image_topics else ''}".strip()
        )
    if CAMERA in selection.streams:
        camera = bag.topics[selection.streams[CAMERA]]
        if aligned_topics := [topic for topic in list_candidates(DEPTH) if _has_same_frame_id(topic, camera)]:
            selection.streams[DEPTH] = aligned_topics[0].name
    for sensor in selection.streams.keys() & candidates_by_sensor.keys():
        if requested_info := requested_topics.get(f"{sensor}_info"):
            if requested_info != DISABLED:
                selection.infos[sensor] = _resolve_topic_name(requested_info, f"{sensor}_info", bag)
        elif info := _find_camera_info(bag, bag.topics[selection.streams[sensor]]):
            selection.infos[sensor] = info
    selection.warnings += [
        f"{name} was ignored: {errors.get(name) or _SKIP_REASONS[category]}"
        for name, category in categories.items()
        if name not in selection.streams.values()
    ]
    return selection


def _select_mavros_streams(selection: TopicSelection, bag: Bag) -> str:
    """Select MAVROS's pose and gimbal topics. Return their namespace with a trailing slash, or an empty string."""
    poses = _filter_by_type(bag, "geometry_msgs/msg/PoseStamped")
    poses = [topic for topic in poses if topic.name.endswith(f"/{gimbal.POSE_TOPIC}")]
    if len(poses) > 1:
        selection.warnings.append(f"the poses of several vehicles were ignored: {_format_topic_names(poses)}")
    if len(poses) != 1:
        return ""
    selection.streams[POSE] = poses[0].name
    namespace = poses[0].name.removesuffix(gimbal.POSE_TOPIC)
    for name in (gimbal.MOUNT_ORIENTATION_TOPIC, gimbal.GIMBAL_STATUS_TOPIC):
        if namespace + name in bag.topics:
            selection.streams[GIMBAL] = namespace + name
    return namespace


def _list_image_topics(bag: Bag) -> list[BagTopic]:
    """Return the topics of `bag` that carry images, including those of unsupported types."""
    return [topic for topic in bag.topics.values() if _IMAGE_LIKE_TYPE.search(topic.type)]


def _find_decoding_error(topic: BagTopic) -> str:
    """Return why the first message of `topic` cannot be decoded, or an empty string."""
    try:
        message = decode_record(topic.first_record)
        if not images.get_video_codec(message):  # a topic rarely starts with a key frame
            images.to_array(message)
    except FireError as error:
        return str(error)
    return ""


def _select_stream(
    selection: TopicSelection, sensor: str, candidates: list[BagTopic], requested_name: str, bag: Bag
) -> None:
    if requested_name:
        if requested_name != DISABLED:
            selection.streams[sensor] = _resolve_topic_name(requested_name, sensor, bag)
    elif len(candidates) == 1:
        selection.streams[sensor] = candidates[0].name
    elif candidates:
        message = (
            f"the bag has several {sensor} topics. Choose one with --{sensor}-topic: {_format_topic_names(candidates)}"
        )
        if sensor != GPS:
            raise FireError(message)
        selection.warnings.append(f"latitude and longitude are unavailable because {message}")


def _resolve_topic_name(name: str, sensor: str, bag: Bag) -> str:
    """Return the topic of `bag` called `name`. A relative name may also be in one namespace, such as the robot's."""
    if sensor in (CAMERA, THERMAL):
        valid_topics = _list_image_topics(bag)
    else:
        valid_topics = _filter_by_type(bag, f"sensor_msgs/msg/{'NavSatFix' if sensor == GPS else 'CameraInfo'}")
    valid_names = {topic.name.strip("/"): topic.name for topic in valid_topics}
    is_relative, name = not name.startswith("/"), name.strip("/")
    transports = ("", *COLOR_TRANSPORTS)
    if match := next(filter(None, (valid_names.get(name + transport) for transport in transports)), None):
        return match
    for transport in transports if is_relative else ():
        if len(matches := [topic for topic in valid_names.values() if topic.endswith(f"/{name}{transport}")]) == 1:
            return matches[0]
    raise FireError(
        f"the bag has no {sensor} topic '{name}'. {format_suggestion(name, valid_names) if valid_names else ''}".strip()
    )


def _classify_image_topic(topic: BagTopic) -> str:
    """Return the category of `topic`, from its pixel format and the last sensor keyword in its name.

    For example, `/depth_camera/color/image` is a color camera.
    """
    if re.search(r"fire/(thermal_)?overlay", topic.name):
        return _OVERLAY
    try:
        message = decode_record(topic.first_record)
        frame_id = message.header.frame_id
        pixels = np.zeros((1, 1, 3), np.uint8) if images.get_video_codec(message) else images.to_array(message)
    except FireError:  # the first frame is corrupt, so classify by name only
        frame_id, pixels = "", None
    name = re.sub(r"/image_(rect_)?color", "", topic.name.lower())  # image_proc's name for any camera's image
    keywords = list(_SENSOR_KEYWORDS.finditer(name)) or list(_SENSOR_KEYWORDS.finditer(frame_id.lower()))
    named_sensor = keywords[-1].lastgroup if keywords else None
    if "depth" in topic.name.lower() and named_sensor == CAMERA and (pixels is None or pixels.ndim == 2):
        named_sensor = DEPTH if pixels is None or pixels.dtype != np.uint8 else named_sensor  # `aligned_depth_to_color`
    if pixels is None:
        return named_sensor or _GRAYSCALE
    is_color = pixels.ndim == 3 or images.is_bayer(message)
    if named_sensor == DEPTH and not is_color:
        return DEPTH
    if named_sensor == DEPTH and re.search(
        r"depth(?!_?cam|ai)|disparity", name
    ):  # a depth camera's colour stream is a camera
        return _COLORIZED_DEPTH
    if is_color or pixels.dtype == np.uint8:
        if named_sensor == THERMAL:
            return _PALETTE
        return CAMERA if is_color else _GRAYSCALE
    is_thermal = named_sensor == THERMAL or (pixels.dtype.kind == "f" and _INFRARED.search(topic.name.lower()))
    return THERMAL if is_thermal else _UNKNOWN


def _get_namespace(topic: BagTopic) -> str:
    return posixpath.dirname(_TRANSPORT_SUFFIX.sub("", topic.name))


def _deduplicate_cameras(topics: list[BagTopic], errors: dict[str, str]) -> list[BagTopic]:
    """Return one of `topics` per camera, preferring one that is not in `errors`, then an unrectified one."""
    cameras: dict[str, BagTopic] = {}
    for topic in sorted(
        topics,
        key=lambda topic: (topic.name in errors, is_rectified_topic(topic.name), -topic.message_count, len(topic.name)),
    ):
        base = _TRANSPORT_SUFFIX.sub("", topic.name)
        cameras.setdefault(re.sub(r"/image(_raw|_color|_rect|_rect_color)?$", "", base), topic)
    return list(cameras.values())


def _find_camera_info(bag: Bag, image: BagTopic) -> str | None:
    def count_common_segments(info: BagTopic) -> int:
        pairs = zip(info.name.split("/"), image.name.split("/"), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    infos = _filter_by_type(bag, "sensor_msgs/msg/CameraInfo")
    matching_infos = [
        info for info in infos if _get_namespace(info) == _get_namespace(image) or _has_same_frame_id(info, image)
    ]
    return max(matching_infos, key=count_common_segments).name if matching_infos else None


def _has_same_frame_id(topic: BagTopic, other_topic: BagTopic) -> bool:
    try:
        frame_id = decode_record(topic.first_record).header.frame_id
        other_frame_id = decode_record(other_topic.first_record).header.frame_id
    except FireError:
        return False
    return bool(frame_id == other_frame_id and frame_id.strip("0"))  # RealSense's own recorder calls every frame "0"


def _filter_by_type(bag: Bag, message_type: str) -> list[BagTopic]:
    return [topic for topic in bag.topics.values() if topic.type == message_type]


def _format_topic_names(topics: list[BagTopic]) -> str:
    return ", ".join(sorted(topic.name for topic in topics))
