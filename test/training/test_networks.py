"""The blocks against the papers' equations, written out again in NumPy, and the networks against their sizes."""

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch.utils.flop_counter import FlopCounterMode

from fire_training.networks.asff import Asff
from fire_training.networks.attention import Cbam, EscfmPlusPlus, EscfmRs
from fire_training.networks.spec import NETWORKS, NetworkSpec
from fire_training.networks.weights import build_network
from fire_training.networks.yolov5 import YoloV5n


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def convert_to_numpy_function(layer):
    weight = layer.weight.detach().numpy()[:, :, 0, 0]
    bias = 0 if layer.bias is None else layer.bias.detach().numpy()
    return lambda vector: (weight[:, 0] * vector if layer.groups > 1 else weight @ vector) + bias


def run_block(block, x):
    return block(torch.from_numpy(x)[None])[0].detach().numpy()


@pytest.fixture
def x():
    torch.manual_seed(0)
    return np.random.default_rng(0).normal(size=(96, 5, 7)).astype(np.float32)


def test_escfm_plus_plus_matches_equations_1_to_3(x):
    block = EscfmPlusPlus(96)
    w1, w2, w3 = map(convert_to_numpy_function, (block.w1, block.w2, block.w3))
    f_avg = sigmoid(w3(relu(w2(w1(x.mean((1, 2)))))))
    f_max = sigmoid(w3(relu(w2(relu(w1(x.max((1, 2))))))))
    np.testing.assert_allclose(run_block(block, x), x + (f_avg + f_max)[:, None, None], atol=1e-5)


def test_escfm_rs_matches_equations_4_to_6(x):
    block = EscfmRs(96)
    w1, depthwise, w2 = (convert_to_numpy_function(block.gate[index]) for index in (0, 1, 3))
    f_avg, f_max = (sigmoid(w2(relu(depthwise(w1(pooled))))) for pooled in (x.mean((1, 2)), x.max((1, 2))))
    np.testing.assert_allclose(run_block(block, x), x + x * sigmoid(f_avg + f_max)[:, None, None], atol=1e-5)


def test_cbam_applies_channel_then_spatial_attention(x):
    block = Cbam(96)
    fc1, fc2 = convert_to_numpy_function(block.channel[0]), convert_to_numpy_function(block.channel[2])
    y = x * sigmoid(fc2(relu(fc1(x.mean((1, 2))))) + fc2(relu(fc1(x.max((1, 2))))))[:, None, None]
    padded = np.pad([y.mean(0), y.max(0)], ((0, 0), (3, 3), (3, 3)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (7, 7), (1, 2))
    spatial = np.einsum("chwij,cij->hw", windows, block.spatial.weight.detach().numpy()[0])
    np.testing.assert_allclose(run_block(block, x), y * sigmoid(spatial), atol=1e-5)


@pytest.mark.parametrize("target", range(3))
def test_asff_blends_the_resized_levels_by_a_softmax(target):
    block = Asff((8, 16, 32), target, torch.nn.SiLU).eval()
    levels = [torch.randn(1, 8 << level, 8 >> level, 12 >> level) for level in range(3)]
    block.weigh.weight.data.zero_()
    block.weigh.bias.data = torch.tensor([1.0, 2.0, 5.0]).log()
    resized = [resize(level) for resize, level in zip(block.resize, levels, strict=True)]
    assert resized[target] is levels[target]
    torch.testing.assert_close(block(levels), (resized[0] + 2 * resized[1] + 5 * resized[2]) / 8)


def count_parameters(network):
    return sum(weight.numel() for weight in network.parameters())


def build_with_coco_heads(spec):
    return YoloV5n(spec.model_copy(update={"classes": ("flame",) * 80}))


def trace_head_maps(network):
    """Return the head maps of `network` for a 640x640 image, as tensors without data."""
    images = torch.zeros(1, 640, 640, 3, device="meta")
    network.to("meta")
    return network.compute_head_maps(network.stem(network.normalize_images(images)))


def test_yolov5n_has_its_published_size():
    coco_network = build_with_coco_heads(NETWORKS["yolov5n"])
    assert round(count_parameters(coco_network) / 1e6, 1) == 1.9
    with FlopCounterMode(display=False) as counter:
        trace_head_maps(coco_network)
    assert round(counter.get_total_flops() / 1e9, 1) == 4.5
    single_class_network = build_network(NetworkSpec(classes=("flame",)))
    single_class_network.fold_layers()
    assert (
        round(count_parameters(single_class_network) * 4 / 1e6, 2) == 7.04
    )  # the engine of ESCFM-YOLO's table 12, in MB


@pytest.mark.parametrize(("name", "deployed_millions"), [("escfm-flame", 1.78), ("escfm-smoke", 1.79)])
def test_escfm_streams_are_within_one_percent_of_table_12(name, deployed_millions):
    assert count_parameters(build_with_coco_heads(NETWORKS[name])) == pytest.approx(1.89e6, rel=0.01)
    network = build_network(NETWORKS[name])
    network.fold_layers()
    assert count_parameters(network) == pytest.approx(deployed_millions * 1e6, rel=0.01)


@pytest.mark.parametrize(("name", "backbone", "sppf"), [("cbam1", 4, 0), ("cbam2", 4, 1), ("cbam3", 0, 1)])
def test_cbam_positions_match_the_paper(name, backbone, sppf):
    network = build_network(NETWORKS[name])
    parts = network.stages, network.sppf, network.top_down + network.bottom_up
    assert [sum(isinstance(layer, Cbam) for layer in part.modules()) for part in parts] == [backbone, sppf, 4]


def test_small_head_map_is_160_by_160_at_640_px():
    head_maps = trace_head_maps(build_network(NETWORKS["small-head"]))
    assert [level.shape[-1] for level in head_maps] == [160, 80, 40, 20]


def test_joint_score_is_objectness_times_class_probability():
    logits = torch.randn(50, 3) * 4
    scores = build_network(NETWORKS["yolov5n"]).compute_score_logits(logits).sigmoid()
    torch.testing.assert_close(scores, logits[:, :1].sigmoid() * logits[:, 1:].sigmoid())
