"""Tracing of a network into an ONNX model with the inputs, outputs and metadata that the runtime expects."""

import copy
import io
import warnings
from collections.abc import Sequence

import onnx
import torch
from pydantic import ValidationError

from fire_common.errors import FireError
from fire_common.model_metadata import METADATA_KEY, ModelMetadata
from fire_training.datasets.sample import Sample
from fire_training.export.quantize import quantize_model
from fire_training.networks.base import Network

OPSET_VERSION = 17


def override_metadata(metadata: ModelMetadata, **overrides: object) -> ModelMetadata:
    """Return a validated copy of `metadata` with the `overrides` that are not None."""
    values = {name: value for name, value in overrides.items() if value is not None}
    try:
        return ModelMetadata.model_validate(metadata.model_dump() | values)
    except ValidationError as error:
        detail = error.errors()[0]
        raise FireError(f"cannot export with {detail['loc'][0]} {detail['input']!r}: {detail['msg']}") from None


def export_onnx(network: Network, metadata: ModelMetadata, calibration_samples: Sequence[Sample] = ()) -> bytes:
    """Return the ONNX file of `network` with tensors of `metadata.precision`. Eight bits need `calibration_samples`."""
    model = trace_network(network, use_fp16=metadata.precision == "fp16")
    if metadata.precision.endswith("int8"):
        model = quantize_model(model, calibration_samples, metadata.long_side, signed=metadata.precision == "int8")
    return serialize_model(model, metadata)


def serialize_model(model: onnx.ModelProto, metadata: ModelMetadata) -> bytes:
    """Store `metadata` in `model`, and return the model's bytes."""
    onnx.helper.set_model_props(model, {METADATA_KEY: metadata.model_dump_json()})
    return model.SerializeToString()


def trace_network(network: Network, use_fp16: bool = False) -> onnx.ModelProto:
    """Return the ONNX graph of a folded copy of `network`, in FP16 if `use_fp16` and else in FP32."""
    folded_network = copy.deepcopy(network).cpu()
    folded_network.fold_layers()
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # only the deprecated TorchScript exporter writes opset 17
        torch.onnx.export(
            folded_network.half() if use_fp16 else folded_network,
            (torch.zeros(1, 64, 96, 3, dtype=torch.uint8),),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET_VERSION,
            input_names=["images"],
            output_names=["boxes"],
            dynamic_axes={"images": {1: "height", 2: "width"}},
        )
    model = onnx.load_from_string(buffer.getvalue())
    shape: list[int | str] = [1, len(network.spec.classes), "points", 5]
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("boxes", onnx.TensorProto.FLOAT, shape))
    return model
