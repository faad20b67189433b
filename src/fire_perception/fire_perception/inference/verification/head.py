"""The verifier's linear head, its file format, and the choice of a head file for a detector."""

import io
import math
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fire_common.detections import FLAME, SMOKE
from fire_common.errors import FireError
from fire_common.io.files import read_bytes
from fire_perception.inference.models.model_file import MODEL_DIRECTORY, QUANTIZED_MODEL, SHIPPED_MODEL
from fire_perception.inference.settings import DetectorSettings
from fire_perception.inference.verification.encoder import FEATURE_COUNT

SHIPPED_HEAD = MODEL_DIRECTORY / "verifier-head.npz"
HEAD_FORMAT_VERSION = 1
DECISION_LOGIT = 1.0  # the head's output at which the verifier score is 0.5


def compute_logit(score: float) -> float:
    """Return the log odds of `score`, which is finite for 0 and 1 too."""
    score = min(max(score, 1e-6), 1 - 1e-6)
    return math.log(score / (1 - score))


def compute_sigmoid(logit: float) -> float:
    """Return the score with the log odds `logit`."""
    return (1 + math.tanh(logit / 2)) / 2


@dataclass(frozen=True)
class Head:
    """A logistic regression for one class. `weights` apply to the encoder's features, then the detector's logit."""

    weights: np.ndarray
    bias: float

    def compute_appearance_logit(self, features: np.ndarray) -> float:
        """Return the part of the logit that depends on the crop alone."""
        return float(self.weights[:-1] @ features) + self.bias

    def compute_score(self, appearance_logit: float, detector_score: float) -> float:
        """Return the verifier score, from 0 to 1. A candidate above 0.5 is accepted."""
        detector_term = float(self.weights[-1]) * compute_logit(detector_score)
        return compute_sigmoid(appearance_logit + detector_term - DECISION_LOGIT)


def get_sibling_head_path(model_path: Path) -> Path:
    """Return the path of the head that belongs to the detector at `model_path`."""
    return model_path.with_suffix(".verifier.npz")


def find_head_path(settings: DetectorSettings, model_path: Path) -> Path | None:
    """Return the head file for the detector at `model_path`, or None if it has none or `settings.verify` is off.

    The shipped head weighs the shipped detector's score, so it is not applied to another model by default.
    """
    if not settings.verify:
        return None
    if settings.verifier_head:
        return Path(settings.verifier_head).expanduser()
    if not settings.model:
        return SHIPPED_HEAD
    if (sibling_path := get_sibling_head_path(model_path)).exists():
        return sibling_path
    is_shipped = read_bytes(model_path) in map(read_bytes, (SHIPPED_MODEL, QUANTIZED_MODEL))
    return SHIPPED_HEAD if is_shipped else None


def read_head_arrays(path: Path, names: Collection[str]) -> dict[str, dict[str, np.ndarray]]:
    """Return the arrays `names` of each class in the head file at `path`. Raise FireError if it is invalid."""
    try:
        with np.load(io.BytesIO(read_bytes(path))) as archive:
            version = int(archive.get("format_version", HEAD_FORMAT_VERSION))
            if version != HEAD_FORMAT_VERSION:
                raise FireError(f"{path} has head format {version}, and this release reads {HEAD_FORMAT_VERSION}")
            return {label: {name: archive[f"{label}_{name}"] for name in names} for label in (FLAME, SMOKE)}
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        raise FireError(f"{path} is corrupt, or is not a verifier head from `fire train`") from None


def read_heads(path: Path) -> dict[str, Head]:
    """Return the head of each class in the file at `path`. Raise FireError if it is invalid."""
    heads = {}
    for label, arrays in read_head_arrays(path, ("weights", "bias")).items():
        weights, bias = arrays["weights"], arrays["bias"]
        if weights.shape != (FEATURE_COUNT + 1,) or bias.shape or not np.isfinite(weights + bias).all():
            raise FireError(f"{path} is corrupt: {label} needs {FEATURE_COUNT + 1} finite weights and one bias")
        heads[label] = Head(weights, float(bias))
    return heads
