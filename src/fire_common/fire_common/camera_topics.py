"""The settings that name a camera's topics, and the ROS remapping rules that apply them."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from fire_common.detections import CAMERA, THERMAL
from fire_common.errors import FireError
from fire_common.io.files import MAX_YAML_MIB, parse_yaml, read_bytes
from fire_common.io.video_packets import COLOR_TRANSPORTS
from fire_common.isolation import RECORDING_NAMESPACE
from fire_common.parameter_files import WILDCARDS, iterate_parameter_maps
from fire_common.settings import Settings
from fire_common.transform_settings import TOPIC_PATTERN

DISABLED = "none"  # the topic name that disables a sensor of a bag


class CameraTopics(Settings):
    """The topics of one color camera and its thermal camera. A relative name is in the graph's namespace."""

    camera_topic: str = Field(
        default="",
        description="The color image topic. Empty is `camera/image_raw`, or automatic in a bag; `none` skips a bag's.",
    )
    camera_info_topic: str = Field(
        default="", description="The color camera's calibration. Empty is `camera_info` beside `camera_topic`."
    )
    thermal_topic: str = Field(
        default="",
        description="The thermal topic. Empty is `thermal/image_raw`, or automatic in a bag; `none` skips a bag's.",
    )
    thermal_info_topic: str = Field(
        default="", description="The thermal camera's calibration. Empty is `camera_info` beside `thermal_topic`."
    )

    def get_requests(self) -> dict[str, str]:
        """Return the topics by stream: `camera`, `camera_info`, `thermal` and `thermal_info`."""
        return {name.removesuffix("_topic"): getattr(self, name) for name in CameraTopics.model_fields}

    def list_remappings(self, namespace: str, camera: str) -> list[tuple[str, str]]:
        """Return the absolute default and configured name of each topic of `camera`, in the graph `namespace`."""
        requests = {stream: topic for stream, topic in self.get_requests().items() if topic not in ("", DISABLED)}
        for stream, topic in requests.items():
            if not re.fullmatch(TOPIC_PATTERN, topic, re.ASCII):
                raise FireError(f"{stream}_topic cannot be '{topic}': use a ROS topic name, such as /front/image_raw")
        root, remappings = "/" + namespace.strip("/"), []
        for sensor in (CAMERA, THERMAL):
            image_topic, info_topic = requests.get(sensor, ""), requests.get(f"{sensor}_info", "")
            if image_topic and not info_topic:
                directory, name = posixpath.split(image_topic)
                directory = posixpath.dirname(directory) if f"/{name}" in COLOR_TRANSPORTS else directory
                info_topic = posixpath.join(directory, "camera_info")
            remappings += [
                (posixpath.join(root, camera, sensor, name), posixpath.join(root, topic))
                for name, topic in (("image_raw", image_topic), ("camera_info", info_topic))
                if topic
            ]
        return remappings


def read_standalone_remappings(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Return the remappings for the topic settings in the ROS `arguments` of a node's own executable.

    ROS passes a section such as `/**/front/*` only to the nodes in `front`, but fusion needs it too.
    """
    namespace: list[str] = []
    sections: list[tuple[tuple[str, ...], dict[str, Any]]] = []
    for option, argument in itertools.pairwise(arguments):
        name, _, value = argument.partition(":=")
        if option == "--params-file":
            sections += _read_sections(Path(argument))
        elif option in ("-p", "--param"):
            sections.append((("**",), {name: value.strip("'\"")}))
        elif name == "__ns" and not namespace:
            namespace = value.strip("/").split("/")
    if "/".join(["", *namespace]).startswith(RECORDING_NAMESPACE) or any(values.get("bag") for _, values in sections):
        return []
    cameras = [str(camera) for _, values in sections for camera in _as_list(values.get("cameras"))]
    if namespace and namespace[-1] in cameras:
        cameras = [namespace.pop()]
    remappings = []
    for camera in cameras or [""]:
        camera_path = "/".join(["", *filter(None, [*namespace, camera])])
        topics: dict[str, Any] = {}
        for path, values in sections:
            suffix = "".join(f"/{part}" for part in path[:-1] if part not in WILDCARDS)
            if path[-1] != "bag_player" and camera_path.endswith(suffix):
                topics |= {name: values[name] for name in values if name in CameraTopics.model_fields}
        remappings += CameraTopics.from_values(topics).list_remappings("/".join(namespace), camera)
    return remappings


def _read_sections(path: Path) -> Iterable[tuple[tuple[str, ...], dict[str, Any]]]:
    """Return the sections of the parameter file `path`. One without camera settings is left to ROS's parser."""
    content = read_bytes(path, MAX_YAML_MIB).replace(b"!!python/tuple", b"")  # launch_ros tags its lists
    is_relevant = re.search(rb"\b((camera|thermal)(_info)?_topic|cameras|bag)\W*:", content)
    return iterate_parameter_maps(parse_yaml(content, str(path))) if is_relevant else []


def _as_list(value: Any) -> list[Any]:
    """Return `value`, which is a YAML list or the text of one from the command line, as a list."""
    return value if isinstance(value, list) else re.findall(r"\w+", str(value or ""))
