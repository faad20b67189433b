import math

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from fire_training.augment.mosaic import TrainingImage
from fire_training.losses.aligned import compute_aligned_loss
from fire_training.losses.anchored import compute_anchored_loss, match_anchors
from fire_training.losses.batch import TrainingBatch
from fire_training.losses.iou import compute_iou_loss
from fire_training.losses.ranking import compute_ranking_loss, compute_tile_logits
from fire_training.networks.spec import NETWORKS
from fire_training.networks.weights import build_network

FLAME_BOX = [8, 8, 28, 40]


def make_batch(boxes, labeled=(True, True)):
    """Return a batch of one image with `boxes` in its left tile, and a fire-free right tile."""
    boxes, labeled_mask = np.array(boxes, np.float32).reshape(-1, 4), np.array([labeled, (True, True)] * 2)
    fire_free_mask = np.array([False, True, False, False])
    image = TrainingImage(
        np.zeros((64, 64, 3), np.uint8), boxes, np.zeros(len(boxes), int), (32, 64), labeled_mask, fire_free_mask
    )
    return TrainingBatch.from_images([image], torch.device("cpu"))


def test_iou_losses_match_their_formulas():
    box, target = torch.tensor([0.0, 0, 4, 2]), torch.tensor([2.0, 1, 5, 6])
    iou, distance = 2 / 21, (1.5**2 + 2.5**2) / (5**2 + 6**2)
    aspect_penalty = 4 / math.pi**2 * (math.atan(4 / 2) - math.atan(3 / 5)) ** 2
    penalties = {
        "giou": (30 - 21) / 30,
        "diou": distance,
        "ciou": distance + aspect_penalty * aspect_penalty / (1 - iou + aspect_penalty),
        "eiou": distance + (1 / 5) ** 2 + (3 / 6) ** 2,
    }
    for loss_type, penalty in penalties.items():
        assert compute_iou_loss(box, target, loss_type).item() == pytest.approx(1 - iou + penalty, abs=1e-5)
        assert compute_iou_loss(box, box, loss_type).item() == pytest.approx(0, abs=1e-5)


def test_anchors_match_by_shape_in_three_cells():
    _, anchor_indices, cell_indices = match_anchors(torch.tensor([[14.0, 26, 20, 34]]), 8, row_count=8, column_count=8)
    assert sorted(set(anchor_indices.tolist())) == [0, 1]  # 33 wide is over four times 6
    assert sorted(set(cell_indices.tolist())) == [3 * 8 + 1, 3 * 8 + 2, 4 * 8 + 2]


def compute_gradient(name, batch):
    """Return the gradient of the loss on `batch` with respect to the finest head map of the network `name`."""
    network = build_network(NETWORKS[name]).eval()
    stem_output = network.stem(network.normalize_images(batch.images))
    head_maps = [head_map.detach().requires_grad_() for head_map in network.compute_head_maps(stem_output)]
    if name == "firenet":
        loss = compute_aligned_loss(
            network.decode_head_maps(head_maps), batch, *network.compute_points(head_maps), "ciou"
        )
    else:
        # Every cell predicts smoke and no flame, with high confidence.
        head_maps[0].data.view(3, 7, 8, 8)[:, 4:] = torch.tensor([3.0, -20, 3])[:, None, None]
        loss = compute_anchored_loss(network, head_maps, batch, "ciou")
    loss.backward()
    return head_maps[0].grad[0]


@pytest.mark.parametrize(("name", "channel"), [("firenet", 9), ("yolov5n", 4)])
def test_unlabeled_smoke_is_not_penalized(name, channel):
    penalized_mask = compute_gradient(name, make_batch([FLAME_BOX], labeled=(True, False)))[channel, 6:] > 1e-10
    assert not penalized_mask[:, :4].any()
    assert penalized_mask[:, 4:].all()


@pytest.mark.parametrize("name", ["firenet", "yolov5n"])
def test_batch_without_boxes_has_a_finite_nonzero_gradient(name):
    gradient = compute_gradient(name, make_batch([]))
    assert gradient.isfinite().all() and gradient.any()


def test_ranking_loss_raises_positive_and_lowers_negative_logits():
    batch = make_batch([FLAME_BOX])
    rows = [[*FLAME_BOX, 0.0], [40, 8, 60, 40, 1.0], [8, 50, 28, 60, 2.0]]
    output = torch.tensor([[rows, rows]], requires_grad=True)
    compute_ranking_loss(output, batch, compute_tile_logits(output, batch)).backward()
    assert output.grad[0, :, :, 4].sign().tolist() == [[-1, 1, 0], [0, 0, 0]]
    assert compute_ranking_loss(output, make_batch([]), compute_tile_logits(output, batch)) == 0
