import numpy as np
import pytest

from fire_perception.inference.models.nms import suppress_overlaps


def test_soft_nms_lowers_the_score_of_a_box_that_hard_nms_removes():
    corners, scores = np.array([[0, 0, 10, 10], [0, 0, 10, 6], [50, 0, 60, 10]], float), np.array([0.9, 0.8, 0.5])
    assert suppress_overlaps(corners, scores, 0.5, 0.1) == [(0, 0.9), (2, 0.5)]
    assert suppress_overlaps(corners, scores, 0.5, 0.1, soft=True) == [(0, 0.9), (2, 0.5), (1, pytest.approx(0.32))]
