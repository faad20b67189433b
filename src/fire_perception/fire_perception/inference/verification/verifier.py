"""Scores the detector's candidates with the encoder and the head."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Size
from fire_common.detections import Detection
from fire_common.errors import FireError
from fire_common.health import Fault, HealthState
from fire_common.io.lazy_image import ColorImage
from fire_perception.inference.backends.base import Backend
from fire_perception.inference.verification.encoder import compute_context_box, crop_candidate
from fire_perception.inference.verification.head import Head, compute_logit, compute_sigmoid

MIN_CANDIDATE_SCORE = 0.03  # the head was fitted on detections from this score up
_MAX_STILL_CROPS = 3  # of each class
_MIN_SECONDARY_SCORE = 0.2  # of a still's candidates other than the best of each class
_MAX_EXTENT_RATIO = 3.0  # between boxes that share a crop
# The detector's score also ranks how well a box fits, so only a clear rejection changes it much.
_VERIFIER_WEIGHT = 0.25  # of the verifier's logit, which is added to the detector's
_MAX_VERIFIER_LOGIT = 3.0
_REJECTION_LOGIT = -3.0  # of the verifier: it halves the odds here, and lowers them in proportion to its own below
_COMBINED_OFFSET = 0.15  # on the logit; at the default threshold, recall is then close to the detector's


class Verifier:
    """Holds the `heads`, and calls `open_backend` for the encoder on the first crop. It is thread-safe.

    After any error of the encoder, `has_failed` is set and no further crop is scored.
    """

    def __init__(self, heads: Mapping[str, Head], open_backend: Callable[[], Backend]) -> None:
        self.heads = heads
        self._open_backend = open_backend
        self._backend: Backend | None = None
        self._failure: Fault | None = None
        self._lock = threading.Lock()

    @property
    def has_failed(self) -> bool:
        """Whether the encoder could not be loaded or run."""
        return self._failure is not None

    @property
    def fault(self) -> Fault | None:
        """The failure, or else the fault of the encoder's back end."""
        if backend_fault := not self._failure and self._backend and self._backend.fault:
            return replace(backend_fault, detail=f"for the verifier, {backend_fault.detail}")
        return self._failure

    def compute_features(self, image: ColorImage, box: Box) -> np.ndarray | None:
        """Return the encoder's features for `box` in `image`, or None if the verifier has failed."""
        if self._failure:
            return None
        try:
            with self._lock:
                backend = self._backend = self._backend or self._open_backend()
            features: np.ndarray = backend.run(crop_candidate(image, box))[0]
            if not np.isfinite(features).all():
                raise FireError("the encoder's output is not finite")
        except Exception as error:  # the runtimes' exceptions share no base class
            self._failure = make_failure_fault(str(error))
            return None
        return features

    def compute_appearance_logit(self, image: ColorImage, candidate: Detection) -> float | None:
        """Return the head's logit for the crop of `candidate` in `image`, or None if the verifier has failed."""
        features = self.compute_features(image, candidate.box)
        return None if features is None else self.heads[candidate.label].compute_appearance_logit(features)

    def rescore_still(self, image: ColorImage, candidates: list[Detection]) -> list[Detection]:
        """Return the `candidates` of the still `image` with combined scores."""
        rescored = []
        best_groups: dict[str, list[tuple[Detection, float]]] = {}  # by class: each verified box and its score
        for group in group_candidates(candidates, (image.shape[1], image.shape[0])):
            leader = group[0]
            verified = best_groups.setdefault(leader.label, [])
            min_score = _MIN_SECONDARY_SCORE if verified else MIN_CANDIDATE_SCORE
            if leader.score >= min_score and len(verified) < _MAX_STILL_CROPS:
                appearance_logit = self.compute_appearance_logit(image, leader)
                if appearance_logit is None:
                    return candidates
                verified.append((leader, self.heads[leader.label].compute_score(appearance_logit, leader.score)))
                rescored += rescore_group(group, verified[-1][1])
            elif verified:  # a box without a crop of its own is scaled like the other boxes of the best group
                rescored += rescore_group([verified[0][0], *group], verified[0][1])[1:]
            else:
                rescored += group
        return rescored

    def close(self) -> None:
        """Release the encoder's back end."""
        if self._backend:
            self._backend.close()


def make_failure_fault(cause: str) -> Fault:
    """Return the fault of a verifier that gives no scores because of `cause`."""
    return Fault(HealthState.DEGRADED, f"the verifier FAILED, so the detector decides alone: {cause}")


def is_same_region(leader_box: Box, box: Box, size: Size) -> bool:
    """Return whether the crop of `leader_box`, in an image of `size`, also represents `box`."""
    x1, y1, x2, y2 = compute_context_box(leader_box, size)
    x, y = boxes.compute_center(box)
    smaller, larger = sorted((boxes.compute_extent(leader_box), boxes.compute_extent(box)))
    return x1 <= x <= x2 and y1 <= y <= y2 and larger <= _MAX_EXTENT_RATIO * smaller


def group_candidates(candidates: Iterable[Detection], size: Size) -> list[list[Detection]]:
    """Return groups of `candidates` that share one crop. Groups, and the boxes in each, descend by score."""
    groups: list[list[Detection]] = []
    for candidate in sorted(candidates, key=lambda detection: -detection.score):
        for group in groups:
            if group[0].label == candidate.label and is_same_region(group[0].box, candidate.box, size):
                group.append(candidate)
                break
        else:
            groups.append([candidate])
    return groups


def rescore_group(group: list[Detection], verifier_score: float) -> list[Detection]:
    """Return `group` with scores that include `verifier_score`. Only its best box can gain, so duplicates stay low."""
    leader, *others = group
    verifier_logit = compute_logit(verifier_score)
    rejection_term = math.log(compute_sigmoid(verifier_logit - _REJECTION_LOGIT))
    logit = compute_logit(leader.score) + _VERIFIER_WEIGHT * min(verifier_logit, _MAX_VERIFIER_LOGIT) + rejection_term
    score = compute_sigmoid(logit + _COMBINED_OFFSET)
    factor = min(score / leader.score, 1.0)
    return [replace(leader, score=score), *(replace(other, score=other.score * factor) for other in others)]
