import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

pytest.importorskip("torch")

import torch

from fire_common.io.files import read_image
from fire_perception.inference.backends.engine_builder import build_engine
from fire_perception.inference.detector import Detector
from fire_perception.inference.models.model_file import MODEL_DIRECTORY, open_model
from fire_perception.inference.settings import DetectorSettings
from fire_training.datasets.sample import Sample
from fire_training.export.equalize import equalize_channels
from fire_training.export.onnx_file import export_onnx, override_metadata, serialize_model
from fire_training.networks.spec import NETWORKS
from fire_training.networks.weights import SHIPPED_WEIGHTS, build_network, load_weights

PRECISIONS = ("fp32", "fp16", "int8")
BACKENDS = ("openvino", "onnxruntime")
IMAGE_PATH = MODEL_DIRECTORY / "self_test.jpg"


@pytest.fixture(scope="module")
def shipped_weights():
    return load_weights(SHIPPED_WEIGHTS)


@pytest.fixture(scope="module")
def input_batch():
    return np.ascontiguousarray(np.pad(read_image(IMAGE_PATH), ((0, 256), (0, 416), (0, 0)))[None, :256, :416])


def export_to_file(directory, network, metadata, precision):
    path = directory / f"{precision}.onnx"
    calibration_samples = [Sample(IMAGE_PATH, np.zeros((0, 4)), (), "train", "photo")]
    path.write_bytes(export_onnx(network, override_metadata(metadata, precision=precision), calibration_samples))
    return path


@pytest.fixture(scope="module")
def model_paths(shipped_weights, tmp_path_factory):
    return {
        precision: export_to_file(tmp_path_factory.mktemp("onnx"), *shipped_weights, precision)
        for precision in PRECISIONS
    }


def run_model(path, input_batch, backend="onnxruntime"):
    return Detector(DetectorSettings(model=str(path), backend=backend)).backend.run(input_batch).copy()


@pytest.mark.parametrize("precision", PRECISIONS)
def test_exported_model_has_the_runtime_interface(model_paths, precision):
    model = onnx.load(model_paths[precision])
    onnx.checker.check_model(model)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
    assert [node.op_type for node in model.graph.node if "images" in node.input] == ["Cast"]
    assert [onnx.helper.printable_type(value.type) for value in (*model.graph.input, *model.graph.output)] == [
        "UINT8, 1xheightxwidthx3",
        "FLOAT, 1x2xpointsx5",
    ]
    largest_tensor = max(model.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    expected_types = {"fp32": TensorProto.FLOAT, "fp16": TensorProto.FLOAT16, "int8": TensorProto.INT8}
    assert largest_tensor.data_type == expected_types[precision]
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    zero_points = [tensors[node.input[2]] for node in model.graph.node if node.op_type == "DequantizeLinear"]
    assert all(zero_point.dtype == np.int8 and not zero_point.any() for zero_point in zero_points)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("fp16", 0.02), ("int8", 0.25)])
def test_export_preserves_the_highest_scoring_outputs(
    model_paths, shipped_weights, input_batch, precision, tolerance, backend
):
    with torch.no_grad():
        expected = shipped_weights[0](torch.from_numpy(input_batch)).numpy()
    top_score_mask = expected[..., 4] >= np.sort(expected[..., 4], axis=None)[-30]
    error = np.abs(run_model(model_paths[precision], input_batch, backend) - expected)[top_score_mask].mean(0)
    assert error[4] < tolerance and error[:4].max() < 10 * tolerance


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.long
def test_tensorrt_builds_every_precision(model_paths, precision):
    trt = pytest.importorskip("tensorrt_rtx")
    assert len(build_engine(trt, open_model(DetectorSettings(model=str(model_paths[precision]))))) > 1e6


def test_equalization_changes_the_weights_and_preserves_the_output(model_paths, shipped_weights, input_batch, tmp_path):
    model = onnx.load(model_paths["fp32"])
    equalize_channels(model, [{"images": input_batch}])
    (tmp_path / "equalized.onnx").write_bytes(serialize_model(model, shipped_weights[1]))
    assert model.graph.initializer != onnx.load(model_paths["fp32"]).graph.initializer
    np.testing.assert_allclose(
        run_model(tmp_path / "equalized.onnx", input_batch), run_model(model_paths["fp32"], input_batch), atol=0.02
    )


def test_shipped_model_matches_the_shipped_weights(model_paths, input_batch):
    np.testing.assert_allclose(
        run_model(MODEL_DIRECTORY / "fire.onnx", input_batch), run_model(model_paths["fp16"], input_batch), atol=0.5
    )


@pytest.mark.long
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", ["escfm-flame", "escfm-joint-rs", "cbam3-asff-small-head"])
def test_paper_networks_export_to_every_backend(shipped_weights, input_batch, tmp_path, name, precision):
    torch.manual_seed(0)
    network = build_network(NETWORKS[name])
    with torch.no_grad():
        for _ in range(100):  # converges the batch norm statistics; otherwise all features decay to zero
            network(torch.from_numpy(input_batch[:, ::2, :384:2].copy()))
        expected = network.eval()(torch.from_numpy(input_batch)).numpy()
    path = export_to_file(
        tmp_path, network, override_metadata(shipped_weights[1], classes=network.spec.classes), precision
    )
    for backend in BACKENDS:
        assert np.corrcoef(run_model(path, input_batch, backend)[..., 4].ravel(), expected[..., 4].ravel())[0, 1] > 0.9
    assert build_engine(pytest.importorskip("tensorrt_rtx"), open_model(DetectorSettings(model=str(path))))
