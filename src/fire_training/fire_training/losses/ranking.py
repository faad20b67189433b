"""An image-level ranking loss: every fire must score higher than every fire-free tile."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fire_training.losses.batch import TrainingBatch, compute_tile_indices
from fire_training.losses.iou import compute_centers, compute_iou_and_union

MASKED_LOGIT = -1e4  # for a tile without a qualifying prediction
MIN_IOU = 0.3


def compute_tile_logits(output: Tensor, batch: TrainingBatch) -> Tensor:
    """Return the highest logit of the boxes of `output` centred in each tile of `batch`: (batch, classes, 4)."""
    tile_indices = compute_tile_indices(compute_centers(output.detach()[..., :4]), batch.seams[:, None, None])
    return output.new_full((*output.shape[:2], 4), MASKED_LOGIT).scatter_reduce(2, tile_indices, output[..., 4], "amax")


def compute_ranking_loss(output: Tensor, batch: TrainingBatch, tile_logits: Tensor) -> Tensor:
    """Return the loss of each tile's best true positive in `output` against the fire-free `tile_logits` of `batch`."""
    predictions = output[batch.image_indices, batch.class_indices]
    with torch.no_grad():
        match_mask = compute_iou_and_union(predictions[..., :4], batch.boxes[:, None])[0] > MIN_IOU
        tile_indices = compute_tile_indices(compute_centers(batch.boxes), batch.seams[batch.image_indices])
        flat_indices = (batch.image_indices * output.shape[1] + batch.class_indices) * 4 + tile_indices
    box_logits = predictions[..., 4].masked_fill(~match_mask, MASKED_LOGIT).amax(1)
    positive_logits = torch.full_like(tile_logits, MASKED_LOGIT).flatten()
    positive_logits = positive_logits.scatter_reduce(0, flat_indices, box_logits, "amax").view_as(tile_logits)
    negative_mask = batch.fire_free_mask[:, None] & batch.labeled_mask.transpose(1, 2)
    negative_logit = tile_logits.masked_fill(~negative_mask, MASKED_LOGIT).logsumexp((0, 2), keepdim=True)
    positive_mask = positive_logits > MASKED_LOGIT
    tile_losses = F.softplus(negative_logit - positive_logits) * positive_mask
    return (tile_losses.sum((0, 2)) / positive_mask.sum((0, 2)).clamp(min=1)).mean()
