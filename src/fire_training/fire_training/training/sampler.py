"""Weighted sampling of training images, with hard negative mining."""

from collections.abc import Sequence

import numpy as np

from fire_training.datasets.sample import Sample
from fire_training.training.recipe import Recipe

MIN_NEGATIVE_WEIGHT = 0.05  # of a fire-free image that scores 0, relative to one that scores 1
INITIAL_HARDNESS = 0.2
HARDNESS_DECAY = 0.7


class HardNegativeSampler:
    """Draws samples by weight, and fire-free samples also by `hardness`: the moving average of their top score."""

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._weights = np.array([sample.weight for sample in samples])
        self._fire_free_mask = np.array([sample.fire_free for sample in samples])
        self._recipe = recipe
        self.hardness = np.full(len(samples), INITIAL_HARDNESS)

    def compute_probabilities(self) -> np.ndarray:
        """Return the probability of drawing each sample."""
        negative_weights = self._weights * self._fire_free_mask
        positive_weights = self._weights - negative_weights
        if not negative_weights.any() or not positive_weights.any():
            return self._weights / self._weights.sum()
        negative_fraction = self._recipe.fire_free_share or negative_weights.sum() / self._weights.sum()
        if self._recipe.mine_negatives:
            negative_weights = negative_weights * (MIN_NEGATIVE_WEIGHT + self.hardness)
        negative_probabilities = negative_fraction * negative_weights / negative_weights.sum()
        return negative_probabilities + (1 - negative_fraction) * positive_weights / positive_weights.sum()

    def draw_batch(self, mosaic_probability: float, rng: np.random.Generator) -> list[list[int]]:
        """Return the sample indices of each image of a batch: four with `mosaic_probability`, and else one."""
        rows = rng.choice(len(self._weights), (self._recipe.batch, 4), p=self.compute_probabilities()).tolist()
        return [indices if rng.random() < mosaic_probability else indices[:1] for indices in rows]

    def update_hardness(
        self, batch_indices: list[list[int]], tile_scores: np.ndarray, fire_free_mask: np.ndarray
    ) -> None:
        """Update the samples `batch_indices` from the `tile_scores` in `fire_free_mask`, both of shape (batch, 4)."""
        for image_index, tile_index in np.argwhere(fire_free_mask):
            index = batch_indices[image_index][tile_index]
            self.hardness[index] += (1 - HARDNESS_DECAY) * (tile_scores[image_index, tile_index] - self.hardness[index])
