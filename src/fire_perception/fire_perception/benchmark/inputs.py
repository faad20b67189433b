"""Benchmark inputs: a simulated fire at any size, and the model reduced to its flame stream."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from fire_common.boxes import Size
from fire_common.detections import CAMERA, FLAME, THERMAL
from fire_common.errors import FireError
from fire_common.model_metadata import METADATA_KEY
from fire_perception.camera.video import VideoWriter
from fire_perception.inference.models.model import Model
from fire_simulation.cameras import SimulatedCamera
from fire_simulation.scenarios import get_scenario

SIZES: dict[str, Size] = {"vga": (640, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
RATE_HZ = 30
_START_TIME_S = 8.0


@cache
def render_fire_frames(sensor: str, start_time_s: float = _START_TIME_S) -> list[np.ndarray]:
    """Return one second of frames from `sensor`, from `start_time_s` into a simulated scene that ignites at 2 s."""
    camera = SimulatedCamera(get_scenario("growing_fire"), sensor)
    return [camera.render_image(start_time_s + index / RATE_HZ) for index in range(RATE_HZ)]


def render_thermal_frames() -> list[np.ndarray]:
    """Return one second of 640x512 thermal frames of a simulated fire."""
    return [cv2.resize(frame, (640, 512)) for frame in render_fire_frames(THERMAL)]


def write_video(path: Path, size: Size, frame_count: int, *, has_fire: bool = True) -> Path:
    """Write `frame_count` frames of a simulated fire, or of the scene before it, at `size`, and return `path`."""
    frames = render_fire_frames(CAMERA) if has_fire else render_fire_frames(CAMERA, 0.0)
    writer = VideoWriter(path, RATE_HZ, size)
    for index in range(frame_count):
        writer.write(cv2.resize(frames[index % RATE_HZ], size))
    writer.close()
    return path


def write_flame_stream(model: Model, path: Path) -> Path:
    """Write the trunk and flame stream of `model` to `path` as an ONNX file, and return `path`."""
    import onnx

    proto = onnx.load_model_from_string(model.content)
    concat_node = proto.graph.node[-1]
    if concat_node.op_type != "Concat" or len(concat_node.input) != 2 or len(model.metadata.classes) != 2:
        raise FireError(f"{model.path} is not a model with two streams, so one cannot be timed alone")
    del concat_node.input[1 - model.metadata.classes.index(FLAME)]
    proto.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1
    flame_model = onnx.utils.Extractor(proto).extract_model([proto.graph.input[0].name], [proto.graph.output[0].name])
    metadata = model.metadata.model_copy(update={"classes": [FLAME]})
    onnx.helper.set_model_props(flame_model, {METADATA_KEY: metadata.model_dump_json()})
    onnx.save(flame_model, path)
    return path
