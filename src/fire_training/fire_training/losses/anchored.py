"""The YOLOv5 loss: anchors matched by shape, in a box's cell and its two nearest neighbours."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fire_training.losses.batch import TrainingBatch
from fire_training.losses.iou import IouLossType, compute_centers, compute_iou_loss, compute_sizes
from fire_training.networks.layers import compute_cell_centers
from fire_training.networks.yolov5 import ANCHORS, YoloV5n

MAX_SIDE_RATIO = 4.0
BOX_GAIN = 0.05
CLASS_GAIN_AT_80_CLASSES = 0.5
OBJECTNESS_GAIN_AT_640_PX = 1.0
OBJECTNESS_LEVEL_WEIGHTS = {3: (4.0, 1.0, 0.4), 4: (4.0, 1.0, 0.25, 0.06)}  # by the number of heads


def match_anchors(true_boxes: Tensor, stride: int, row_count: int, column_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the box, anchor and cell index of each match between `true_boxes` and the anchors of `stride`."""
    ratios = compute_sizes(true_boxes)[:, None] / true_boxes.new_tensor(ANCHORS[stride])
    box_indices, anchor_indices = (ratios.maximum(1 / ratios).amax(-1) < MAX_SIDE_RATIO).nonzero(as_tuple=True)
    grid_positions = compute_centers(true_boxes)[box_indices] / stride
    directions = torch.where(grid_positions.frac() < 0.5, -1, 1)
    cells = grid_positions.long() + directions * directions.new_tensor([[[0, 0]], [[1, 0]], [[0, 1]]])
    valid_mask = ((cells >= 0) & (cells < cells.new_tensor([column_count, row_count]))).all(-1)
    cell_indices = cells[..., 1] * column_count + cells[..., 0]
    return box_indices.expand(3, -1)[valid_mask], anchor_indices.expand(3, -1)[valid_mask], cell_indices[valid_mask]


def compute_anchored_loss(
    network: YoloV5n, head_maps: list[Tensor], batch: TrainingBatch, loss_type: IouLossType
) -> Tensor:
    """Return the box, class and objectness loss of the `head_maps` of `network` on `batch`."""
    batch_size, height, width, _ = batch.images.shape
    class_count = len(network.spec.classes)
    level_weights = OBJECTNESS_LEVEL_WEIGHTS[len(head_maps)]
    loss = head_maps[0].new_zeros((), dtype=torch.float32)
    for head_map, stride, level_weight in zip(head_maps, network.strides, level_weights, strict=True):
        boxes, logits = network.decode_level(head_map, stride)
        labeled_mask = batch.get_labeled_mask(compute_cell_centers(head_map, stride))[:, None]
        box_indices, anchor_indices, cell_indices = match_anchors(batch.boxes, stride, *head_map.shape[2:])
        output_indices = batch.image_indices[box_indices], anchor_indices, cell_indices
        targets = torch.zeros_like(logits[..., 0])
        if len(box_indices):
            box_losses = compute_iou_loss(boxes[output_indices], batch.boxes[box_indices], loss_type)
            targets[output_indices] = (1 - box_losses.detach()).clamp(min=1e-6)
            loss = loss + BOX_GAIN * box_losses.mean()
            if class_count > 1:
                class_targets = F.one_hot(batch.class_indices[box_indices], class_count).float()
                class_loss = F.binary_cross_entropy_with_logits(logits[output_indices][:, 1:], class_targets)
                loss = loss + CLASS_GAIN_AT_80_CLASSES * class_count / 80 * class_loss
        # The classes share objectness, so where a class is unlabelled only the labelled classes' scores are penalised.
        full_losses = F.binary_cross_entropy_with_logits(logits[..., 0], targets, reduction="none")
        partial_losses = (F.softplus(network.compute_score_logits(logits)) * labeled_mask).sum(-1)
        objectness_loss = torch.where(labeled_mask.all(-1) | (targets > 0), full_losses, partial_losses).mean()
        loss = loss + OBJECTNESS_GAIN_AT_640_PX * height * width / 640**2 * level_weight * objectness_loss
    return loss * batch_size * 3 / len(head_maps)
