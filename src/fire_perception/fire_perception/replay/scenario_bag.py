"""Writes a simulated scenario as a rosbag that includes its ground truth."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fire_common.detections import THERMAL
from fire_common.message_fields import encode_camera_info, encode_header, encode_transform
from fire_perception.bags.writer import BagWriter, create_bag
from fire_perception.replay.simulated_truth import TRUTH_TOPIC, SimulatedTruth, TrueFire
from fire_simulation.cameras import CAMERA_MODELS, CAMERA_MOUNTS, SimulatedCamera, get_robot_pose
from fire_simulation.scenarios import Scenario

_START_NS = 1_700_000_000 * 10**9
_POSE_RATE_HZ = 30
_TF_MESSAGE_TYPE = "tf2_msgs/msg/TFMessage"


def write_scenario_bag(scenario: Scenario, path: Path, advance: Callable[[float], None] = lambda seconds: None) -> None:
    """Write `scenario` as a new bag at `path`. `advance` receives each increment of simulated seconds."""
    with create_bag(path) as bag:
        bag.write(TRUTH_TOPIC, "std_msgs/msg/String", _START_NS, {"data": build_truth(scenario).model_dump_json()})
        static_transforms = [
            encode_transform(_START_NS, "base_link", _get_frame_id(sensor), CAMERA_MOUNTS[sensor])
            for sensor in scenario.rates_hz
        ]
        if not scenario.is_moving:
            static_transforms.append(encode_transform(_START_NS, "map", "base_link", get_robot_pose(scenario.path(0))))
        bag.write("/tf_static", _TF_MESSAGE_TYPE, _START_NS, {"transforms": static_transforms})
        streams = [_generate_poses(scenario), *(_generate_images(scenario, sensor) for sensor in scenario.rates_hz)]
        written_s = 0.0
        for time_s, sensor, content in heapq.merge(*streams, key=lambda item: item[0]):
            time_ns = _START_NS + round(time_s * 1e9)
            if sensor:
                _write_image(bag, sensor, time_ns, content)
            else:
                bag.write(
                    "/tf",
                    _TF_MESSAGE_TYPE,
                    time_ns,
                    {"transforms": [encode_transform(time_ns, "map", "base_link", content)]},
                )
            advance(time_s - written_s)
            written_s = time_s


def build_truth(scenario: Scenario) -> SimulatedTruth:
    """Return the ground truth of `scenario`."""
    fires = (
        [TrueFire(scenario.fire_start_s, scenario.duration_s, scenario.fire_position)] if scenario.fire_position else []
    )
    return SimulatedTruth.model_validate(
        {
            "summary": scenario.summary,
            "level": scenario.level,
            "fires": fires,
            "heat_sources": [asdict(source) | {"frame_id": "map"} for source in scenario.enrolled_sources],
        }
    )


def _generate_poses(scenario: Scenario) -> Iterator[tuple[float, str, Any]]:
    for index in range(round(scenario.duration_s * _POSE_RATE_HZ) if scenario.is_moving else 0):
        yield index / _POSE_RATE_HZ, "", get_robot_pose(scenario.path(index / _POSE_RATE_HZ))


def _generate_images(scenario: Scenario, sensor: str) -> Iterator[tuple[float, str, Any]]:
    return ((time_s, sensor, image) for image, time_s in SimulatedCamera(scenario, sensor).generate_frames())


def _write_image(bag: BagWriter, sensor: str, time_ns: int, image: np.ndarray) -> None:
    image_fields = {
        "header": encode_header(time_ns, _get_frame_id(sensor)),
        "height": image.shape[0],
        "width": image.shape[1],
    }
    model = CAMERA_MODELS[sensor]
    camera_info = encode_camera_info(image_fields["header"], model.size, model)
    bag.write(f"/{sensor}/camera_info", "sensor_msgs/msg/CameraInfo", time_ns, camera_info)
    if sensor == THERMAL:
        pixels = {"encoding": "32FC1", "step": image.strides[0], "data": image.view(np.uint8)}
        bag.write("/thermal/image_raw", "sensor_msgs/msg/Image", time_ns, image_fields | pixels)
    else:
        bag.write_jpeg("/camera/image_raw/compressed", time_ns, _get_frame_id(sensor), image)


def _get_frame_id(sensor: str) -> str:
    return f"{sensor}_optical_frame"
