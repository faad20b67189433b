"""Error-compensating rounding of quantised weights, as in GPTQ.

Neighbouring inputs of a convolution are strongly correlated, so the weights that are not yet rounded can compensate for
the rounding error of a weight. The mean of the remaining error is added to the bias.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from fire_training.export.probe import NamedArrays, compute_activations

PATCHES_PER_IMAGE = 64
DAMPING = 0.01  # of the mean variance; limits the error in directions that the calibration data does not span


def refine_rounding(
    float_model: onnx.ModelProto, quantized_model: onnx.ModelProto, feeds: Sequence[NamedArrays], max_weight: int
) -> None:
    """Rewrite the weights (within ±`max_weight`) and biases of `quantized_model` to match `float_model` on `feeds`."""
    float_weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in float_model.graph.initializer}
    initializers = {tensor.name: tensor for tensor in quantized_model.graph.initializer}
    quantized_nodes = {node.name: node for node in quantized_model.graph.node}
    dequantizers = {node.output[0]: node for node in quantized_model.graph.node if node.op_type == "DequantizeLinear"}
    layers = [
        node
        for node in float_model.graph.node
        if node.op_type == "Conv" and quantized_nodes[node.name].input[1] in dequantizers
    ]
    patches: dict[str, list[np.ndarray]] = {layer.name: [] for layer in layers}
    rng = np.random.default_rng(0)
    for activations in compute_activations(float_model, sorted({layer.input[0] for layer in layers}), feeds):
        for layer in layers:
            kernel_shape = float_weights[layer.input[1]].shape
            patches[layer.name].append(_sample_patches(activations[layer.input[0]][0], kernel_shape, rng))

    for layer in layers:
        quantized_layer = quantized_nodes[layer.name]
        inputs = np.concatenate(patches.pop(layer.name), 1).astype(float)  # (groups, samples, patch size)
        weight_name, scale_name = dequantizers[quantized_layer.input[1]].input[:2]
        scales = numpy_helper.to_array(initializers[scale_name]).reshape(len(inputs), -1, 1)
        exact_weights = float_weights[layer.input[1]].reshape(len(inputs), -1, inputs.shape[2]) / scales.astype(float)
        mean_input = inputs.mean(1, keepdims=True)
        rounded_weights = _round_weights(exact_weights, inputs - mean_input, max_weight)
        _set_initializer(initializers[weight_name], rounded_weights)
        if len(quantized_layer.input) > 2 and quantized_layer.input[2] in initializers:
            mean_error = ((exact_weights - rounded_weights) * scales * mean_input).sum(2).ravel()
            _set_initializer(initializers[quantized_layer.input[2]], float_weights[layer.input[2]] + mean_error)


def _set_initializer(tensor: onnx.TensorProto, values: np.ndarray) -> None:
    previous = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(values.reshape(previous.shape).astype(previous.dtype), tensor.name))


def _sample_patches(feature_map: np.ndarray, kernel_shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return the kernel's inputs at random positions of `feature_map`, as (groups, samples, patch size)."""
    _, depth, side, _ = kernel_shape
    padding = (side // 2,) * 2
    padded_map = np.pad(feature_map, ((0, 0), padding, padding))
    windows = sliding_window_view(padded_map, (side, side), (1, 2))  # type: ignore[call-overload]
    rows, columns = (rng.integers(length, size=PATCHES_PER_IMAGE) for length in windows.shape[1:3])
    patches = windows[:, rows, columns].swapaxes(0, 1)
    return patches.reshape(PATCHES_PER_IMAGE, -1, depth * side * side).swapaxes(0, 1)


def _round_weights(weights: np.ndarray, centered_inputs: np.ndarray, max_weight: int) -> np.ndarray:
    """Round `weights` column by column, propagating each column's error to the later ones."""
    covariance = centered_inputs.swapaxes(1, 2) @ centered_inputs
    column_count = covariance.shape[1]
    damping = DAMPING * covariance.trace(axis1=1, axis2=2) / column_count + 1e-9
    cholesky_factor = np.linalg.cholesky(np.linalg.inv(covariance + damping[:, None, None] * np.eye(column_count)))
    error_gains = cholesky_factor / cholesky_factor.diagonal(axis1=1, axis2=2)[:, None]
    errors, rounded_weights = np.zeros((2, *weights.shape))
    for column in range(column_count):
        value = weights[..., column] - np.einsum("gok,gk->go", errors[..., :column], error_gains[:, column, :column])
        rounded_weights[..., column] = value.round().clip(-max_weight, max_weight)
        errors[..., column] = value - rounded_weights[..., column]
    return rounded_weights
