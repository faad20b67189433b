"""Validates a TensorRT engine before use: an engine can build and run without error, yet detect nothing."""

from collections.abc import Callable

import numpy as np

from fire_common import boxes
from fire_common.errors import FireError
from fire_common.io.files import read_image
from fire_perception.inference.models.model import Model
from fire_perception.inference.models.model_file import MODEL_DIRECTORY

SELF_TEST_IMAGE = MODEL_DIRECTORY / "self_test.jpg"
_SCORE_TOLERANCE = 0.1
_MIN_SCORE = 1e-3
_InferenceFunction = Callable[[np.ndarray], np.ndarray]
SelfTest = Callable[[Model, _InferenceFunction, _InferenceFunction], None]


def run_self_test(model: Model, run_engine: _InferenceFunction, run_reference: _InferenceFunction) -> None:
    """Raise FireError unless `run_engine` matches `run_reference` on a synthetic fire, for each class of `model`."""
    image = read_image(SELF_TEST_IMAGE)
    resized_image, size = model.resize_image(image), (image.shape[1], image.shape[0])
    resized_size = resized_image.shape[1], resized_image.shape[0]
    tensor = model.build_input_tensor(resized_image, size)
    output = run_engine(tensor)
    if not np.isfinite(output).all():
        raise FireError("the engine failed its self-test: its output is not finite")
    reference_output = run_reference(tensor)
    for label in model.metadata.classes:
        actual = model.decode_detections(output, resized_size, size, {label: _MIN_SCORE})
        expected = model.decode_detections(reference_output, resized_size, size, {label: _MIN_SCORE})
        expected_score = expected[0].score if expected else 0.0
        max_score = actual[0].score if actual else 0.0
        matches = [
            detection for detection in actual if expected and boxes.compute_iou(detection.box, expected[0].box) > 0.5
        ]
        matched_score = matches[0].score if matches else 0.0
        if matched_score < expected_score - _SCORE_TOLERANCE or max_score > expected_score + _SCORE_TOLERANCE:
            raise FireError(
                f"the engine failed its self-test: on a synthetic fire, {label} scores {expected_score:.2f} on the "
                f"CPU, but the engine scores {matched_score:.2f} for that box and {max_score:.2f} at most"
            )
