"""The IoU of paired x1, y1, x2, y2 boxes, and the IoU losses that the papers compare."""

import math
from typing import Literal

from torch import Tensor

IouLossType = Literal["giou", "diou", "ciou", "eiou"]
EPSILON = 1e-6


def compute_sizes(boxes: Tensor) -> Tensor:
    """Return the width and height of `boxes`, clamped to be positive."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-3)


def compute_centers(boxes: Tensor) -> Tensor:
    """Return the x and y of the centres of `boxes`."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def _compute_area(size: Tensor) -> Tensor:
    return size[..., 0] * size[..., 1]


def compute_iou_and_union(boxes: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the IoU and the union area of each pair of `boxes` and `targets`."""
    overlap_size = boxes[..., 2:].minimum(targets[..., 2:]) - boxes[..., :2].maximum(targets[..., :2])
    intersection = _compute_area(overlap_size.clamp(min=0))
    union = _compute_area(compute_sizes(boxes)) + _compute_area(compute_sizes(targets)) - intersection + EPSILON
    return intersection / union, union


def compute_iou_loss(boxes: Tensor, targets: Tensor, loss_type: IouLossType) -> Tensor:
    """Return 1 - IoU plus the penalty of `loss_type`, for each pair of `boxes` and `targets`."""
    iou, union = compute_iou_and_union(boxes, targets)
    hull_size = (boxes[..., 2:].maximum(targets[..., 2:]) - boxes[..., :2].minimum(targets[..., :2])).clamp(min=1e-3)
    if loss_type == "giou":
        return 1 - iou + (_compute_area(hull_size) - union) / _compute_area(hull_size)
    squared_distance = (compute_centers(boxes) - compute_centers(targets)).square().sum(-1)
    diou_loss = 1 - iou + squared_distance / hull_size.square().sum(-1)
    if loss_type == "diou":
        return diou_loss
    size, target_size = compute_sizes(boxes), compute_sizes(targets)
    if loss_type == "eiou":
        return diou_loss + ((size - target_size) / hull_size).square().sum(-1)
    angle_error = size[..., 0].atan2(size[..., 1]) - target_size[..., 0].atan2(target_size[..., 1])
    aspect_penalty = 4 / math.pi**2 * angle_error.square()
    return diou_loss + aspect_penalty * (aspect_penalty / (1 - iou + aspect_penalty + EPSILON)).detach()
