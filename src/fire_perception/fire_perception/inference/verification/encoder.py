"""The verifier's frozen image encoder, and the crops that it takes."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Size
from fire_common.detections import FLAME
from fire_common.errors import FireError
from fire_common.io.files import read_bytes, read_image
from fire_common.io.lazy_image import ColorImage, resize_image
from fire_common.model_metadata import ModelMetadata
from fire_perception.inference.backends.base import Backend
from fire_perception.inference.backends.selection import create_cpu_backend, create_fallback_backend
from fire_perception.inference.backends.self_test import SELF_TEST_IMAGE
from fire_perception.inference.backends.tensorrt_backend import TensorRtBackend
from fire_perception.inference.models.model import Model
from fire_perception.inference.models.model_file import MODEL_DIRECTORY
from fire_perception.inference.settings import DetectorSettings

ENCODER_PATH = MODEL_DIRECTORY / "verifier.onnx"
CROP_PX = 112
FEATURE_COUNT = 768
_CONTEXT_RATIO = 1.7
_MIN_SIDE_RATIO = 0.9  # of the box's long side
_MIN_IMAGE_FRACTION = 0.16  # of the image's long side
_MAX_CONTEXT_RATIO = 6.0  # limits `_MIN_IMAGE_FRACTION`, so that a tiny box stays visible in its crop
_MAX_RELATIVE_ERROR = 0.05


@dataclass(frozen=True)
class EncoderModel(Model):
    """Takes uint8 BGR (1, CROP_PX, CROP_PX, 3) and returns float32 (1, FEATURE_COUNT)."""

    has_weight_only_quantization = True


def open_encoder() -> EncoderModel:
    """Return the shipped encoder. Raise FireError if its file cannot be read."""
    # The back ends read only the precision and the size from the metadata.
    metadata = ModelMetadata(name="verifier", classes=[FLAME], long_side=128, thresholds={FLAME: 0.0})
    return EncoderModel(ENCODER_PATH, read_bytes(ENCODER_PATH), metadata, (CROP_PX, CROP_PX))


def open_encoder_backend(settings: DetectorSettings, stream_count: int, *, use_gpu: bool, live: bool) -> Backend:
    """Return a back end for the verifier's encoder. Unless `live`, wait for its TensorRT engine."""
    model = open_encoder()
    if not use_gpu:
        return create_cpu_backend(settings, model, stream_count)
    backend = TensorRtBackend(
        model, create_fallback_backend(settings, model, stream_count), self_test=run_encoder_self_test
    )
    if not live:
        backend.wait_until_prepared()
    return backend


def compute_context_box(box: Box, size: Size) -> Box:
    """Return the region around `box` that the encoder receives, within an image of `size`."""
    width, height = box[2] - box[0], box[3] - box[1]
    long_side = max(width, height, 1.0)
    # In a large image, more context than CROP_PX would cost a small fire its detail.
    context_side = min(_MIN_IMAGE_FRACTION * max(size), _MAX_CONTEXT_RATIO * long_side, CROP_PX)
    min_side = max(_MIN_SIDE_RATIO * long_side, context_side)
    half_width, half_height = (max(_CONTEXT_RATIO * side, min_side) / 2 for side in (width, height))
    x, y = boxes.compute_center(box)
    return max(x - half_width, 0), max(y - half_height, 0), min(x + half_width, size[0]), min(y + half_height, size[1])


def crop_candidate(image: ColorImage, box: Box) -> np.ndarray:
    """Return the encoder's input tensor for `box` in `image`."""
    x1, y1, x2, y2 = map(int, compute_context_box(box, (image.shape[1], image.shape[0])))
    region = image[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]
    interpolation = cv2.INTER_AREA if x2 - x1 > CROP_PX else cv2.INTER_CUBIC
    return resize_image(region, (CROP_PX, CROP_PX), interpolation)[None]


def run_encoder_self_test(
    model: Model, run_engine: Callable[[np.ndarray], np.ndarray], run_reference: Callable[[np.ndarray], np.ndarray]
) -> None:
    """Raise FireError unless the features of `run_engine` match those of `run_reference` on a synthetic fire."""
    tensor = cv2.resize(read_image(SELF_TEST_IMAGE), (CROP_PX, CROP_PX))[None]
    expected = run_reference(tensor)
    relative_error = np.linalg.norm(run_engine(tensor) - expected) / np.linalg.norm(expected)
    if not relative_error <= _MAX_RELATIVE_ERROR:
        raise FireError(
            f"the engine of {model.path.name} failed its self-test: its features differ from the CPU's by "
            f"{relative_error:.0%}, and the tolerance is {_MAX_RELATIVE_ERROR:.0%}"
        )
