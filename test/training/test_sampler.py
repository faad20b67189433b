import numpy as np
import pytest

from fire_training.datasets.dataset import open_dataset
from fire_training.training.recipe import RECIPES
from fire_training.training.sampler import HardNegativeSampler


def test_sampler_prefers_high_scoring_fire_free_images(dataset_path):
    sampler = HardNegativeSampler(open_dataset(dataset_path).samples, RECIPES["fine-tune"])
    for _ in range(10):
        sampler.update_hardness([[3], [7]], np.array([[0.9], [0.0]]), np.array([[True], [True]]))
    probabilities = sampler.compute_probabilities()
    assert probabilities[3] > 10 * probabilities[7] > 0
    assert probabilities[3] + probabilities[7] == pytest.approx(RECIPES["fine-tune"].fire_free_share)
