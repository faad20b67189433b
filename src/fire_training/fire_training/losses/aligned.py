"""The anchor-free loss: task-aligned assignment, with each box's IoU as its target score."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fire_training.losses.batch import TrainingBatch
from fire_training.losses.iou import (
    IouLossType,
    compute_centers,
    compute_iou_and_union,
    compute_iou_loss,
    compute_sizes,
)

POINTS_PER_BOX = 10
MIN_RADIUS_PX = 8  # gives a box smaller than the stride some candidate points
IOU_GAIN = 4.0
L1_GAIN = 1.5


@torch.no_grad()
def assign_points(output: Tensor, batch: TrainingBatch, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Assign to each box of `batch` the `points` whose predictions in `output` fit it best.

    Return the box index, point index and target score of each assignment.
    """
    true_boxes = batch.boxes
    radii = (compute_sizes(true_boxes) / 2).clamp(min=MIN_RADIUS_PX)
    candidate_mask = ((points - compute_centers(true_boxes)[:, None]).abs() < radii[:, None]).all(-1)
    box_indices, point_indices = candidate_mask.nonzero(as_tuple=True)
    predictions = output[batch.image_indices[box_indices], batch.class_indices[box_indices], point_indices]
    iou, alignment = output.new_zeros(2, len(true_boxes), len(points))
    iou[box_indices, point_indices] = compute_iou_and_union(predictions[:, :4], true_boxes[box_indices])[0] + 1e-3
    alignment[box_indices, point_indices] = predictions[:, 4].sigmoid().sqrt() * iou[box_indices, point_indices] ** 6
    alignment, point_indices = alignment.topk(min(POINTS_PER_BOX, len(points)))
    iou = iou.gather(1, point_indices) * (alignment > 0)

    # A point that several boxes select is assigned to the box with the highest IoU.
    flat_indices = (batch.image_indices * output.shape[1] + batch.class_indices)[:, None] * len(points) + point_indices
    max_iou = output.new_zeros(output[..., 0].numel()).scatter_reduce(0, flat_indices.flatten(), iou.flatten(), "amax")
    assigned_mask = (iou > 0) & (iou == max_iou[flat_indices])
    alignment, iou = alignment * assigned_mask, iou * assigned_mask
    target_scores = alignment / (alignment.amax(1, keepdim=True) + 1e-30) * iou.amax(1, keepdim=True).clamp(max=1)
    return assigned_mask.nonzero()[:, 0], point_indices[assigned_mask], target_scores[assigned_mask]


def compute_aligned_loss(
    output: Tensor, batch: TrainingBatch, points: Tensor, strides: Tensor, loss_type: IouLossType
) -> Tensor:
    """Return the score and box loss of the decoded `output` on `batch`, for `points` with `strides`."""
    box_indices, point_indices, target_scores = assign_points(output, batch, points)
    class_indices = batch.class_indices[box_indices]
    output_indices = batch.image_indices[box_indices], class_indices, point_indices
    targets = torch.zeros_like(output[..., 4]).index_put(output_indices, target_scores)
    class_weights = 1 / targets.sum((0, 2)).clamp(min=1) / output.shape[1]

    supervised_mask = batch.get_labeled_mask(points).transpose(1, 2) | (targets > 0)
    score_losses = F.binary_cross_entropy_with_logits(output[..., 4], targets, reduction="none") * supervised_mask
    predicted_boxes, true_boxes = output[output_indices][:, :4], batch.boxes[box_indices]
    l1_scales = compute_sizes(true_boxes).repeat(1, 2).maximum(strides[point_indices])
    iou_losses = compute_iou_loss(predicted_boxes, true_boxes, loss_type)
    box_losses = IOU_GAIN * iou_losses + L1_GAIN * ((predicted_boxes - true_boxes).abs() / l1_scales).mean(-1)
    score_loss = (score_losses.sum((0, 2)) * class_weights).sum()
    return score_loss + (box_losses * target_scores * class_weights[class_indices]).sum()
