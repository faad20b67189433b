"""Loads a YOLO or RT-DETR export from its ONNX graph and metadata."""

import ast
import re
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from fire_common.errors import FireError
from fire_common.model_metadata import ModelMetadata
from fire_perception.inference.models.rtdetr import RtDetrModel
from fire_perception.inference.models.yolo import YoloModel, match_label

_DEFAULT_LONG_SIDE_PX, _MIN_SCORE = 640, 0.25


def load_yolo_model(path: Path, content: bytes, properties: dict[str, str], class_names: list[str]) -> YoloModel:
    """Return the model for the ONNX `content`. `class_names`, if not empty, overrides the names in `properties`."""
    input_type = _read_graph_input(path, content).type.tensor_type
    shape = [dimension.dim_value for dimension in input_type.shape.dim]  # 0 for a dynamic side
    if len(shape) != 4 or shape[0] > 1 or shape[1] != 3 or properties.get("task", "detect") != "detect":
        raise FireError(f"{path} is neither a model from `fire export` nor a YOLO detector for one image at a time")
    names = tuple(class_names or _parse_class_names(path, properties))
    labels = sorted({label for name in names if (label := match_label(name))})
    if not labels:
        raise FireError(
            f"{path} has no class called fire, flame or smoke among {', '.join(names[:8])}: rename with class_names"
        )
    input_size = (shape[3], shape[2]) if all(shape[2:]) else None
    is_fp16 = input_type.elem_type == onnx.TensorProto.FLOAT16
    metadata = ModelMetadata.model_construct(
        name=path.stem,
        classes=labels,
        long_side=max(input_size) if input_size else _DEFAULT_LONG_SIDE_PX,
        thresholds=dict.fromkeys(labels, _MIN_SCORE),
        precision="fp16" if is_fp16 else "fp32",
    )
    includes_nms = properties.get("end2end") == "True" or "'nms': True" in properties.get("args", "")
    # Older exports have no `head`, and name the architecture only in "Ultralytics rtdetr-l model trained on ...".
    architecture = properties.get("head") or properties.get("description", "").partition(" trained on ")[0]
    is_rtdetr = bool(re.search("(?i)rt-?detr", architecture))
    model_class = RtDetrModel if is_rtdetr else YoloModel
    dtype = np.float16 if is_fp16 else np.float32
    return model_class(path, content, metadata, input_size, names, dtype, includes_nms or is_rtdetr)


def _read_graph_input(path: Path, content: bytes) -> onnx.ValueInfoProto:
    try:
        graph = onnx.load_model_from_string(content).graph
    except DecodeError:
        graph = onnx.GraphProto()
    if not graph.input or not graph.output:
        hint = "export it as ONNX; engines are built here" if path.suffix != ".onnx" else "it may be truncated"
        raise FireError(f"{path} is not an ONNX model: {hint}")
    if any(onnx.external_data_helper.uses_external_data(tensor) for tensor in graph.initializer):
        raise FireError(f"{path} stores its weights in an external file: export the model as one file")
    return graph.input[0]


def _parse_class_names(path: Path, properties: dict[str, str]) -> list[str]:
    try:
        names = ast.literal_eval(properties["names"])
        return [str(names[index]) for index in range(len(names))]
    except (KeyError, ValueError, SyntaxError, TypeError):
        raise FireError(f"{path} does not name its classes: list them in order in the class_names setting") from None
