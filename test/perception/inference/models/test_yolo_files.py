"""Tests with minimal graphs that mimic YOLO exports. Their score is the red value of the top-left pixel."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from fire_common.errors import FireError
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings

NAMES = "{0: 'Smoke', 1: 'fire hydrant', 2: 'Fire'}"
IMAGE = np.full((200, 400, 3), (0, 0, 204), np.uint8)  # red is 0.8
# In input pixels, which are 0.16 of the image's: smoke, a hydrant, and a flame.
CENTERED = np.array([[16, 8, 16, 8], [32, 8, 8, 8], [48, 24, 16, 8]], np.float32)
CORNERS = np.hstack([CENTERED[:, :2] - CENTERED[:, 2:] / 2, CENTERED[:, :2] + CENTERED[:, 2:] / 2])
LAYOUTS = {  # the constant part of the output, and a mask of the score positions
    "v5": (np.hstack([CENTERED, np.ones((3, 1)), np.zeros((3, 3))]), np.hstack([np.zeros((3, 5)), np.eye(3)])),
    "v8": (np.hstack([CENTERED, np.zeros((3, 3))]).T, np.hstack([np.zeros((3, 4)), np.eye(3)]).T),
    "end2end": (np.hstack([CORNERS, np.zeros((3, 1)), [[0], [1], [2]]]), np.tile([0, 0, 0, 0, 1, 0], (3, 1))),
}
# RT-DETR's boxes are fractions of the whole image.
NORMALIZED = CENTERED / (64, 32, 64, 32)
OTHER_LAYOUTS = {
    "rtdetr": (np.hstack([NORMALIZED, np.zeros((3, 1)), [[0], [1], [2]]]), LAYOUTS["end2end"][1]),
    "rtdetr_class_scores": (np.hstack([NORMALIZED, np.zeros((3, 3))]), LAYOUTS["v8"][1].T),
    "rtdetr_one_class": (np.hstack([NORMALIZED[2:], [[0, 0]]]), [[0, 0, 0, 0, 1, 0]]),
    "end2end_one_class": (np.hstack([CORNERS[2:], [[0, 0]]]), [[0, 0, 0, 0, 1, 0]]),
    "v5_normalized": (np.hstack([NORMALIZED[2:], [[1, 0]]]), [[0, 0, 0, 0, 0, 1]]),
    "v5_one_class": (np.hstack([CENTERED[2:], [[1, 0]]]), [[0, 0, 0, 0, 0, 1]]),
}


def write_export(path, layout, input_size=(64, 64), **properties):
    constant_output, score_mask = (np.float32(table)[None] for table in (LAYOUTS | OTHER_LAYOUTS)[layout])
    constants = {"fixed": constant_output, "scored": score_mask, "first": np.zeros((1, 4), np.int64)}
    graph = helper.make_graph(
        [
            helper.make_node("GatherND", ["images", "first"], ["red"]),
            helper.make_node("Mul", ["scored", "red"], ["scores"]),
            helper.make_node("Add", ["fixed", "scores"], ["output0"]),
        ],
        "yolo",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, *input_size])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, constant_output.shape)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, properties | {"end2end": str(layout == "end2end")})
    onnx.save(model, path)
    return str(path)


def run_detector(**settings):
    detections = Detector(DetectorSettings(**settings)).detect(IMAGE)
    return sorted(
        (detection.label, round(detection.score, 2), tuple(map(round, detection.box))) for detection in detections
    )


EXPECTED = [("flame", 0.8, (250, 125, 350, 175)), ("smoke", 0.8, (50, 25, 150, 75))]


@pytest.mark.parametrize("backend", ["auto", "onnxruntime"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_classes_are_mapped_by_name(tmp_path, layout, backend):
    assert run_detector(model=write_export(tmp_path / "best.onnx", layout, names=NAMES), backend=backend) == EXPECTED


@pytest.mark.parametrize(
    ("layout", "properties", "expected"),
    [
        ("rtdetr", {"names": NAMES, "head": "RTDETRDecoder"}, EXPECTED),
        ("rtdetr_class_scores", {"names": NAMES, "description": "Ultralytics rtdetr-l model"}, EXPECTED),
        ("rtdetr_one_class", {"names": "{0: 'fire'}", "head": "RTDETRDecoder"}, EXPECTED[:1]),
        ("v5_one_class", {"names": "{0: 'fire'}", "description": "YOLOv5 trained on rtdetr/a.yaml"}, EXPECTED[:1]),
    ],
)
def test_declared_architecture_selects_the_decoder(tmp_path, layout, properties, expected):
    assert run_detector(model=write_export(tmp_path / "best.onnx", layout, **properties)) == expected


@pytest.mark.parametrize("layout", ["rtdetr_one_class", "end2end_one_class", "v5_normalized"])
def test_undeclared_six_column_layout_is_rejected(tmp_path, layout):
    with pytest.raises(FireError, match="YOLO detector"):
        run_detector(model=write_export(tmp_path / "best.onnx", layout, names="{0: 'fire'}"))


def test_dynamic_export_uses_long_side_px(tmp_path):
    assert (
        run_detector(model=write_export(tmp_path / "best.onnx", "v8", ("h", "w"), names=NAMES), long_side_px=64)
        == EXPECTED
    )


def test_class_names_is_required_when_metadata_has_none(tmp_path):
    model = write_export(tmp_path / "best.onnx", "v5")
    with pytest.raises(FireError, match="class_names"):
        run_detector(model=model)
    assert run_detector(model=model, class_names=["smoke", "other", "flame"]) == EXPECTED


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"names": "{0: 'person', 1: 'car', 2: 'fire hydrant'}"}, "no class called fire"),
        ({"names": NAMES, "task": "segment"}, "nor a YOLO detector"),
        ({"names": "{0: 'fire', 1: 'smoke'}"}, "does not fit a YOLO detector with 2 classes"),
    ],
)
def test_unsupported_model_is_rejected(tmp_path, properties, cause):
    with pytest.raises(FireError, match=cause):
        run_detector(model=write_export(tmp_path / "best.onnx", "v8", **properties))
