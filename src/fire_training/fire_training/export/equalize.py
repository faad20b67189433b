"""Equalisation of the channel ranges of each activation, which preserves the network's function.

TensorRT gives an activation one INT8 scale, so one channel with a large range would leave the others few quantisation
steps. A channel is divided in the convolutions that produce it and multiplied in those that consume it, as in
SmoothQuant.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import numpy_helper

from fire_training.export.probe import NamedArrays, compute_activations

SCALE_PRESERVING_OPS = ("Relu", "Add", "MaxPool", "Resize")
MIN_RELATIVE_RANGE = 0.1  # of the median channel; limits the gain of a channel that calibration barely activates


@dataclass
class ScaleGroup:
    """Tensors that must have the same channel scales, with the nodes that produce and consume them."""

    tensor_names: list[str] = field(default_factory=list)
    producers: list[onnx.NodeProto] = field(default_factory=list)
    consumers: list[onnx.NodeProto] = field(default_factory=list)


def equalize_channels(model: onnx.ModelProto, feeds: Iterable[NamedArrays]) -> None:
    """Rescale the weights of `model` in place, using the activation ranges on the inputs `feeds`."""
    groups = _find_scale_groups(model.graph)
    if not groups:  # as with SiLU, which does not preserve scale
        return
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    consumed_names = sorted({node.input[0] for group in groups for node in group.consumers})
    channel_ranges: dict[str, np.ndarray] = {}
    for activations in compute_activations(model, consumed_names, feeds):
        for name, activation in activations.items():
            channel_ranges[name] = np.maximum(np.abs(activation).max((0, 2, 3)), channel_ranges.get(name, 0))

    for group in groups:
        activation_ranges = np.max([channel_ranges[node.input[0]] for node in group.consumers], 0)
        kernels = [np.abs(numpy_helper.to_array(initializers[node.input[1]])) for node in group.consumers]
        factors = _compute_factors(activation_ranges, kernels)
        for node in group.producers:
            for name in node.input[1:]:
                _scale_initializer(initializers[name], 1 / factors, axis=0)
        for node, kernel in zip(group.consumers, kernels, strict=True):
            _scale_initializer(initializers[node.input[1]], factors, axis=1 if kernel.shape[1] > 1 else 0)


def _compute_factors(activation_ranges: np.ndarray, kernels: list[np.ndarray]) -> np.ndarray:
    """Return the divisor of each channel, given the absolute values of the `kernels` that consume it.

    A depthwise kernel has a scale per channel and absorbs any factor. A dense kernel takes half of the imbalance.
    """
    weight_ranges = [
        (kernel / (kernel.max((1, 2, 3), keepdims=True) + 1e-12)).max((0, 2, 3))
        for kernel in kernels
        if kernel.shape[1] > 1
    ]
    if not weight_ranges:
        return _clamp_ranges(activation_ranges)
    return np.sqrt(_clamp_ranges(activation_ranges) / _clamp_ranges(np.max(weight_ranges, 0)))


def _clamp_ranges(ranges: np.ndarray) -> np.ndarray:
    return np.maximum(ranges, MIN_RELATIVE_RANGE * np.median(ranges) + 1e-6)


def _scale_initializer(tensor: onnx.TensorProto, factors: np.ndarray, axis: int) -> None:
    array = numpy_helper.to_array(tensor)
    scaled_array = (array.swapaxes(axis, -1) * factors).swapaxes(axis, -1).astype(array.dtype)
    tensor.CopyFrom(numpy_helper.from_array(scaled_array, tensor.name))


def _find_scale_groups(graph: onnx.GraphProto) -> list[ScaleGroup]:
    """Return the groups whose producers and consumers are all convolutions with unshared weights."""
    groups_by_tensor = {value.name: ScaleGroup([value.name]) for value in graph.input}
    for node in graph.node:
        output_group = ScaleGroup(list(node.output))
        inputs = node.input[:1] if node.op_type == "Resize" else node.input
        input_groups = _deduplicate_groups(groups_by_tensor[name] for name in inputs if name in groups_by_tensor)
        if node.op_type in SCALE_PRESERVING_OPS and all(name in groups_by_tensor for name in inputs):
            for group in input_groups:
                output_group.tensor_names += group.tensor_names
                output_group.producers += group.producers
                output_group.consumers += group.consumers
        else:
            output_group.producers.append(node)
            for group in input_groups:
                group.consumers.append(node)
        groups_by_tensor |= dict.fromkeys(output_group.tensor_names, output_group)

    input_names = [name for node in graph.node for name in node.input]
    unshared_names = {tensor.name for tensor in graph.initializer if input_names.count(tensor.name) == 1}

    def is_scalable(node: onnx.NodeProto) -> bool:
        return node.op_type == "Conv" and unshared_names.issuperset(node.input[1:])

    return [
        group
        for group in _deduplicate_groups(groups_by_tensor.values())
        if group.producers and group.consumers and all(map(is_scalable, group.producers + group.consumers))
    ]


def _deduplicate_groups(groups: Iterable[ScaleGroup]) -> list[ScaleGroup]:
    return list({id(group): group for group in groups}.values())
