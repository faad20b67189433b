"""Reads each camera's topics from a configuration, for a live graph and for a bag."""

from collections.abc import Mapping, Sequence
from typing import Any

from fire_common.camera_topics import DISABLED, CameraTopics
from fire_common.detections import CAMERA, FLAME, HEAT, SMOKE, THERMAL
from fire_common.errors import FireError
from fire_common.parameter_files import split_path
from fire_perception.config.loader import Configuration
from fire_perception.fusion.settings import FusionSettings

_LABELS_BY_SENSOR = {CAMERA: (FLAME, SMOKE), THERMAL: (HEAT,)}


def is_sensor_required(fusion: FusionSettings, camera: str, sensor: str) -> bool:
    """Return whether `fusion.sensors` lists a stream of `sensor` for `camera`."""
    return any(label in fusion.sensors or f"{camera}/{label}" in fusion.sensors for label in _LABELS_BY_SENSOR[sensor])


def read_camera_topics(
    configuration: Configuration, fusion: FusionSettings, namespace: str | None, *, for_player: bool = False
) -> dict[str, CameraTopics]:
    """Return the topics of each of `fusion.cameras`, or of the only camera under "", for the graph in `namespace`.

    Without a `namespace`, as in replay, the sections of any namespace apply. The sections that name `bag_player` apply
    only `for_player`. Raise FireError if the settings match no camera, or give two cameras the same image.
    """
    sections = [
        section
        for section in configuration.sections
        if section.node == "bag_player"
        and (for_player or section.is_wildcard)
        and section.values.keys() & CameraTopics.model_fields.keys()
    ]
    _reject_unknown_cameras([section.namespace for section in sections], fusion.cameras, namespace)
    values_by_camera: dict[str, dict[str, Any]] = {}
    for camera in fusion.cameras or [""]:
        # Without a namespace, `get_values` would merge the sections of all cameras.
        is_filtered = namespace is None and (camera or len({section.namespace for section in sections} - {()}) > 1)
        candidates = Configuration(
            tuple(section for section in sections if not is_filtered or section.namespace[-1:] in ((), (camera,)))
        )
        values = candidates.get_values("bag_player", None if namespace is None else f"{namespace}/{camera}")
        values_by_camera[camera] = {name: values[name] for name in values if name in CameraTopics.model_fields}
    topics = {camera: CameraTopics.from_values(values, camera) for camera, values in values_by_camera.items()}
    for sensor in _LABELS_BY_SENSOR:
        names = [camera_topics.get_requests()[sensor] for camera_topics in topics.values()]
        if duplicate := next((name for name in names if names.count(name) > 1 and name not in ("", DISABLED)), None):
            raise FireError(
                f"{sensor}_topic is '{duplicate}' for several cameras: set each camera's in a section /**/CAMERA/*"
            )
    return topics


def _reject_unknown_cameras(paths: Sequence[tuple[str, ...]], cameras: Sequence[str], namespace: str | None) -> None:
    """Raise FireError if one of the section `paths` names neither a camera nor this graph, nor is another robot's."""
    root = split_path(namespace or "")
    if not cameras and (namespace is None or any(root[-len(path) :] == path for path in paths)):
        return  # a path may be a robot's namespace
    for path in filter(None, paths):
        is_in_graph = len(path) == 1 or root[1 - len(path) :] == path[:-1]
        if is_in_graph and path[-1] not in (*cameras, *root[-1:]):
            raise FireError(
                f"the topics set for '{'/'.join(path)}' match no camera of cameras={list(cameras)}: "
                "list the camera in `cameras`, and name its section /**/CAMERA/*"
            )


def get_bag_requests(topics: Mapping[str, CameraTopics], fusion: FusionSettings) -> dict[str, dict[str, str]]:
    """Return the bag topic to request for each stream of each camera in `topics`. An empty name is automatic.

    Once one camera names its topic of a sensor, automatic selection could give that topic to another camera. The
    others therefore get the live graph's default name or, if `fusion` does not require that sensor, nothing.
    """
    requests = {camera: camera_topics.get_requests() for camera, camera_topics in topics.items()}
    for sensor in _LABELS_BY_SENSOR:
        if any(request[sensor] not in ("", DISABLED) for request in requests.values()):
            for camera, request in requests.items():
                default = f"{camera}/{sensor}/image_raw" if is_sensor_required(fusion, camera, sensor) else DISABLED
                request[sensor] = request[sensor] or default
    return requests
