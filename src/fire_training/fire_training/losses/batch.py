"""A batch of training images, each of up to four tiles, as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fire_training.augment.mosaic import TrainingImage


def compute_tile_indices(points: Tensor, seams: Tensor) -> Tensor:
    """Return the row-major index of the tile that contains each of `points`, for tiles that meet at `seams`."""
    grid_positions = (points >= seams).long()
    return grid_positions[..., 0] + 2 * grid_positions[..., 1]


@dataclass(frozen=True)
class TrainingBatch:
    """The inputs and targets of one optimisation step."""

    images: Tensor  # (batch, height, width, 3)
    boxes: Tensor  # (boxes, 4)
    image_indices: Tensor  # (boxes,)
    class_indices: Tensor  # (boxes,)
    seams: Tensor  # (batch, 2): the x and y where the tiles meet
    labeled_mask: Tensor  # (batch, 4, classes): whether the tile's sample labels the class
    fire_free_mask: Tensor  # (batch, 4)

    @classmethod
    def from_images(cls, images: Sequence[TrainingImage], device: torch.device) -> "TrainingBatch":
        """Collate `images` into tensors on `device`."""
        arrays = (
            np.stack([image.pixels for image in images]),
            np.concatenate([image.boxes for image in images]),
            np.repeat(np.arange(len(images)), [len(image.boxes) for image in images]),
            np.concatenate([image.class_indices for image in images]),
            np.array([image.seam for image in images]),
            np.stack([image.labeled_mask for image in images]),
            np.stack([image.fire_free_mask for image in images]),
        )
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))

    def get_labeled_mask(self, points: Tensor) -> Tensor:
        """Return whether the absence of a box at `points` means that a class is absent: (batch, points, classes)."""
        tile_indices = compute_tile_indices(points, self.seams[:, None])
        return self.labeled_mask.gather(1, tile_indices[..., None].expand(-1, -1, self.labeled_mask.shape[2]))
