"""Decides from the command line and the settings which cameras a replay has, and which topics belong to each."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fire_common.camera_topics import DISABLED
from fire_common.detections import CAMERA, THERMAL
from fire_common.errors import FireError
from fire_perception.bags.camera_selection import find_camera
from fire_perception.config.camera_topics import get_bag_requests, read_camera_topics
from fire_perception.config.loader import Configuration
from fire_perception.fusion.settings import FusionSettings
from fire_perception.pipeline.settings import PipelineSettings
from fire_perception.replay.options import CameraOptions


def plan_cameras(
    configuration: Configuration,
    topics_by_sensor: Mapping[str, Sequence[str]],
    load_settings: Callable[[Configuration], PipelineSettings],
) -> dict[str, Any]:
    """Return the `ReplayOptions` fields for the requested `topics_by_sensor`, of `camera` and of `thermal`.

    There are several cameras if the setting `cameras` lists several, or if a sensor has several topics.
    A sensor without requested topics has those of the settings.
    """
    topics = {sensor: list(dict.fromkeys(filter(None, names))) for sensor, names in topics_by_sensor.items()}
    for sensor, topic_names in topics.items():
        if DISABLED in topic_names and len(topic_names) > 1:
            raise FireError(f"--{sensor}-topic {DISABLED} cannot be combined with another --{sensor}-topic")
    fusion = configuration.get_settings("fusion", FusionSettings)
    cameras = fusion.cameras
    requests = get_bag_requests(read_camera_topics(configuration, fusion, None), fusion)

    def add_configured_topics(camera: str, assigned: dict[str, str]) -> dict[str, str]:
        return assigned | {
            stream: topic
            for stream, topic in requests.get(camera, {}).items()
            if topic and not topics[stream.removesuffix("_info")]
        }

    longest_topics = max(topics.values(), key=len)
    if len(cameras) < 2 and len(longest_topics) < 2:
        single_topics = {sensor: next(iter(topic_names), "") for sensor, topic_names in topics.items()}
        return dict(load_settings(configuration)) | {
            "topics": add_configured_topics(next(iter(requests)), single_topics)
        }
    if not cameras:
        cameras = _derive_camera_names(longest_topics)
        configuration = configuration.override({"fusion.cameras": cameras})
    assigned_topics = {sensor: _assign_topics(sensor, topic_names, cameras) for sensor, topic_names in topics.items()}
    camera_options = {}
    for camera in cameras:
        camera_topics = {sensor: assigned_topics[sensor][camera] for sensor in topics}
        # --camera-topic selects a subset of the cameras, unless another one has a requested thermal topic.
        is_deselected = (
            camera_topics[CAMERA] == DISABLED and topics[CAMERA] != [DISABLED] and not camera_topics[THERMAL]
        )
        camera_topics = add_configured_topics(camera, camera_topics)
        if not (is_deselected or camera_topics[CAMERA] == camera_topics[THERMAL] == DISABLED):
            settings = load_settings(_exclude_sections(configuration, set(cameras) - {camera}))
            camera_options[camera] = CameraOptions(**dict(settings), topics=camera_topics)
    if not camera_options:
        raise FireError(f"--camera-topic and --thermal-topic are both {DISABLED}, so there is nothing to replay")
    return dict(load_settings(_exclude_sections(configuration, set(cameras)))) | {
        "cameras": camera_options,
        "topics": {},
    }


def _derive_camera_names(topics: Sequence[str]) -> list[str]:
    """Return the first path segment in which `topics` differ or, if those are not valid names, numbered names."""
    paths = [topic.strip("/").split("/") for topic in topics]
    index = next((index for index, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1), 0)
    names = ["".join(path[index : index + 1]) for path in paths]
    if len(set(names)) == len(names) and all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) for name in names):
        return names
    return [f"camera_{number}" for number in range(1, len(topics) + 1)]


def _assign_topics(sensor: str, topics: Sequence[str], cameras: Sequence[str]) -> dict[str, str]:
    """Return each camera's topic of `sensor`: the one that contains its name, or else the next one without a name."""
    if not topics or DISABLED in topics:
        return dict.fromkeys(cameras, DISABLED if topics else "")
    assigned: dict[str, str] = {}
    for topic in sorted(topics, key=lambda topic: find_camera(topic, cameras) is None):
        camera = find_camera(topic, cameras) or next((name for name in cameras if name not in assigned), None)
        if camera is None or camera in assigned:
            raise FireError(
                f"--{sensor}-topic {topic} has no camera of its own among cameras={list(cameras)}: "
                "list one name for each topic in the setting `cameras`"
            )
        assigned[camera] = topic
    return {camera: assigned.get(camera, DISABLED) for camera in cameras}


def _exclude_sections(configuration: Configuration, cameras: set[str]) -> Configuration:
    """Return `configuration` without the sections of nodes in the sub-namespaces `cameras`."""
    return Configuration(
        tuple(
            section
            for section in configuration.sections
            if section.node == "fusion" or cameras.isdisjoint(section.namespace)
        )
    )
