"""Refits one class's logistic regression.

A head file stores a Gaussian approximation of its original loss, which stands in for the original training data. New
samples therefore move the weights only in directions that matter little to that data, and may all be negatives.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fire_perception.inference.verification.head import DECISION_LOGIT

HeadArrays = dict[str, np.ndarray]
ARRAY_NAMES = ("weights", "bias", "mean", "deviation", "precision_cholesky", "sample_count")
_WEIGHT_RANGE = 0.01, 0.5  # of the new positives, and of the new negatives; the original data weighs 1
_NEGATIVE_WEIGHT_FACTORS = 1, 2, 4, 8, 16, 32, 64, 128
_MAX_UNREJECTED_FRACTION = 0.05
_REJECTION_LOGIT = DECISION_LOGIT - 5.0  # low enough to reduce the combined score of a still image too


def compute_logits(head: HeadArrays, samples: np.ndarray) -> np.ndarray:
    """Return the output of `head` for each row of `samples`: the encoder's features, then the detector's logit."""
    return np.asarray(samples @ head["weights"] + head["bias"])


def refit_head(head: HeadArrays, samples: np.ndarray, is_positive: np.ndarray) -> HeadArrays:
    """Return `head` fitted to `samples` as well. Negatives alone get the lowest weight that rejects nearly all."""
    counts = np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    sample_weights = np.clip(counts / head["sample_count"], *_WEIGHT_RANGE) / counts
    if is_positive.any():
        return _minimize_loss(head, samples, is_positive, sample_weights)
    for factor in _NEGATIVE_WEIGHT_FACTORS:
        refitted_head = _minimize_loss(head, samples, is_positive, factor * sample_weights)
        if (compute_logits(refitted_head, samples) > _REJECTION_LOGIT).mean() <= _MAX_UNREJECTED_FRACTION:
            break
    return refitted_head


def _minimize_loss(
    head: HeadArrays, samples: np.ndarray, is_positive: np.ndarray, sample_weights: np.ndarray
) -> HeadArrays:
    mean, deviation, factor = (head[name].astype(float) for name in ("mean", "deviation", "precision_cholesky"))
    prior_mean = np.append(head["weights"] * deviation, head["bias"] + head["weights"] @ mean)
    inputs = np.hstack([(samples - mean) / deviation, np.ones((len(samples), 1))])

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits, offset = inputs @ parameters, factor.T @ (parameters - prior_mean)
        loss = sample_weights @ (np.logaddexp(0, logits) - is_positive * logits) + offset @ offset / 2
        return loss, (sample_weights * (expit(logits) - is_positive)) @ inputs + factor @ offset

    options = {"maxiter": 300, "ftol": 1e-8}
    parameters = minimize(compute_loss_and_gradient, prior_mean, jac=True, method="L-BFGS-B", options=options).x
    weights = parameters[:-1] / deviation
    return head | {"weights": weights.astype(np.float32), "bias": np.array(parameters[-1] - weights @ mean, np.float32)}
