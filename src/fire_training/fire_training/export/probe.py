"""Access to the intermediate tensors of an ONNX graph."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import onnx

from fire_common import telemetry

NamedArrays = dict[str, np.ndarray]


def compute_activations(
    model: onnx.ModelProto, tensor_names: Sequence[str], feeds: Iterable[NamedArrays]
) -> Iterator[NamedArrays]:
    """Run `model` on each of `feeds`, and yield the tensors `tensor_names`."""
    telemetry.disable_telemetry()  # must precede the import
    import onnxruntime

    probe_model = onnx.ModelProto()
    probe_model.CopyFrom(model)
    probe_model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensor_names)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(probe_model.SerializeToString(), options, ["CPUExecutionProvider"])
    for feed in feeds:
        yield dict(zip(tensor_names, session.run(tensor_names, feed), strict=True))
