"""Eight-bit quantisation with Q/DQ nodes.

TensorRT accepts only signed, symmetric activations. On a CPU, unsigned activations are faster and more accurate.
"""

import copy
import logging
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx

from fire_common import telemetry
from fire_common.errors import FireError
from fire_common.io.files import read_image
from fire_training.datasets.sample import Sample
from fire_training.export.equalize import equalize_channels
from fire_training.export.probe import NamedArrays
from fire_training.export.rounding import refine_rounding

CALIBRATION_IMAGE_COUNT = 96
MAX_QUANTIZED_WEIGHT = 64  # seven bits: with eight, a CPU without VNNI overflows and loses several points of AP
QUANTIZED_OPS = ["Conv", "Add"]
# The attention gates and the heads' outputs are small but sensitive to quantisation, and boxes are decoded in pixels.
FLOAT_NODE_PATTERN = re.compile(r".*/(attention\.\d+|channel|spatial)/.*|.*/heads\.\d+(\.2)?/Conv|/Add(_\d+)?")


def quantize_model(model: onnx.ModelProto, samples: Sequence[Sample], side_px: int, *, signed: bool) -> onnx.ModelProto:
    """Return an eight-bit copy of `model`, calibrated on `samples` resized to `side_px`.

    `signed` selects INT8 instead of UINT8 activations. The channels of `model` are equalised in place.
    """
    if not samples:
        raise FireError("the data set has no training images to calibrate on.")
    indices = np.random.default_rng(0).permutation(len(samples))[:CALIBRATION_IMAGE_COUNT]
    feeds = [{"images": cv2.resize(read_image(samples[index].path), (side_px, side_px))[None]} for index in indices]
    equalize_channels(model, feeds)
    quantized_model = _insert_qdq_nodes(model, feeds, signed)
    refine_rounding(model, quantized_model, feeds, MAX_QUANTIZED_WEIGHT)
    _perturb_input_scale(quantized_model)
    return quantized_model


def _insert_qdq_nodes(model: onnx.ModelProto, feeds: Sequence[NamedArrays], signed: bool) -> onnx.ModelProto:
    telemetry.disable_telemetry()  # must precede the import
    from onnxruntime import quantization

    feed_iterator = iter(feeds)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "int8.onnx")
        logging.disable(logging.WARNING)  # ONNX Runtime recommends pre-processing that folding has already done
        try:
            quantization.quantize_static(
                copy.deepcopy(model),
                path,
                SimpleNamespace(get_next=lambda: next(feed_iterator, None)),
                op_types_to_quantize=QUANTIZED_OPS,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QInt8 if signed else quantization.QuantType.QUInt8,
                nodes_to_exclude=_find_float_nodes(model.graph),
                extra_options={
                    "ActivationSymmetric": signed,
                    "QuantizeBias": False,  # TensorRT has no INT32 dequantisation
                    "OpTypesToExcludeOutputQuantization": QUANTIZED_OPS,  # lets a convolution fuse with its ReLU
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(path)


def _perturb_input_scale(model: onnx.ModelProto) -> None:
    """Move the input's scale off 1: OpenVINO drops such a Q/DQ pair, and then runs the largest convolution in float."""
    input_quantizer = next(node for node in model.graph.node if node.op_type == "QuantizeLinear")
    scale = next(tensor for tensor in model.graph.initializer if tensor.name == input_quantizer.input[1])
    if onnx.numpy_helper.to_array(scale) == 1:  # at 1.0001, every pixel still rounds to the same integer
        scale.CopyFrom(onnx.numpy_helper.from_array(np.array(1.0001, np.float32), scale.name))


def _find_float_nodes(graph: onnx.GraphProto) -> list[str]:
    """Return the names of the nodes that must not be quantised."""
    # OpenVINO 2026.5 computes a convolution incorrectly if its input is a concatenation in signed INT8.
    concat_outputs = {node.output[0] for node in graph.node if node.op_type == "Concat"}
    return [
        node.name
        for node in graph.node
        if FLOAT_NODE_PATTERN.fullmatch(node.name) or concat_outputs.intersection(node.input)
    ]
