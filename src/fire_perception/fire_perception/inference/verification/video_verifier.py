"""Verifies the candidates of a video: each region is tracked, and encoded a few times a second within a budget."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fire_common import boxes
from fire_common.boxes import Size
from fire_common.detections import UNDECIDED_VERIFIER_SCORE, Detection
from fire_common.health import Fault
from fire_common.io.lazy_image import ColorImage
from fire_perception.inference.verification.verifier import (
    MIN_CANDIDATE_SCORE,
    Verifier,
    group_candidates,
    is_same_region,
    make_failure_fault,
)

MAX_CROPS_PER_S = 4.0
MAX_BURST_CROPS = 4.0
_RESERVED_CROPS = 2.0  # of the burst; weak candidates cannot use them
_MAX_CANDIDATES = 64  # of one frame
_STRONG_SCORE = 0.2
_MIN_WEAK_FRAMES = 3  # most weak candidates last a frame or two
_TRACK_TIMEOUT_S = 2.0
_SETTLED_CROP_COUNT = 3
_UNSETTLED_PERIOD_S, _SETTLED_PERIOD_S, _REJECTED_PERIOD_S = 0.3, 1.0, 2.0
_CLEAR_REJECTION_SCORE = 0.05
_MIN_SMOOTHING_WEIGHT = 0.4  # of the latest crop
_WORKER_TIMEOUT_S = 10.0


class ScoredGroup(NamedTuple):
    """Candidates that share a crop, by descending detector score."""

    candidates: list[Detection]
    verifier_score: float


@dataclass(eq=False)
class _Track:
    candidate: Detection
    last_seen_s: float = -math.inf
    last_crop_s: float = -math.inf
    frame_count: int = 0
    crop_count: int = 0
    appearance_logit: float = 0.0


class VideoVerifier:
    """Scores the candidates of consecutive frames.

    With `live`, crops are encoded on a worker thread, and their scores apply from a later frame. Otherwise the
    results depend only on the frames and their times.
    """

    def __init__(self, verifier: Verifier, *, live: bool = False) -> None:
        self._verifier = verifier
        self._tracks: list[_Track] = []
        self._crop_budget, self._time_s = MAX_BURST_CROPS, -math.inf
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="verifier") if live else None
        self._job: Future[object] | None = None
        self._job_started_s: float | None = None
        if self._worker:  # load the encoder now, so that a failure is reported before the first fire
            self._job = self._worker.submit(verifier.compute_features, np.zeros((8, 8, 3), np.uint8), (0, 0, 8, 8))

    @property
    def fault(self) -> Fault | None:
        """The fault of the verifier or of its worker thread."""
        if self._is_timed_out:
            return make_failure_fault(f"a crop has taken more than {_WORKER_TIMEOUT_S:g} s")
        return self._verifier.fault

    @property
    def _is_timed_out(self) -> bool:
        return self._job_started_s is not None and self._time_s - self._job_started_s > _WORKER_TIMEOUT_S

    def score_frame(self, image: ColorImage, candidates: list[Detection], time_s: float) -> list[ScoredGroup] | None:
        """Return the scored `candidates` of the frame `image` at `time_s`, or None while the verifier has failed."""
        if time_s < self._time_s:
            self._tracks, self._time_s = [], -math.inf
        self._crop_budget = min(self._crop_budget + (time_s - self._time_s) * MAX_CROPS_PER_S, MAX_BURST_CROPS)
        self._time_s = time_s
        if self._job and self._job.done():
            self._job = self._job_started_s = None
        elif self._job and self._job_started_s is None:
            self._job_started_s = time_s
        size = image.shape[1], image.shape[0]
        groups = group_candidates(candidates[:_MAX_CANDIDATES], size)
        tracks = self._update_tracks(groups, size)
        if not self._job and (selected := self._select_tracks(tracks)):
            if self._worker:
                self._job = self._worker.submit(self._encode_crops, image, selected)
            else:
                self._encode_crops(image, selected)
        if self._verifier.has_failed or self._is_timed_out:
            return None
        return [ScoredGroup(group, self._get_score(track)) for group, track in zip(groups, tracks, strict=True)]

    def close(self) -> None:
        """Stop the worker thread, after its current job unless that has timed out."""
        if self._worker:
            self._worker.shutdown(wait=not self._is_timed_out)

    def _update_tracks(self, groups: list[list[Detection]], size: Size) -> list[_Track]:
        """Return the track of each of `groups`, creating those that are new."""
        unmatched = [track for track in self._tracks if self._time_s - track.last_seen_s <= _TRACK_TIMEOUT_S]
        matched = []
        for leader, *_ in groups:
            center = boxes.compute_center(leader.box)
            nearby_tracks = [
                track
                for track in unmatched
                if track.candidate.label == leader.label and is_same_region(track.candidate.box, leader.box, size)
            ]
            if nearby_tracks:
                track = min(nearby_tracks, key=lambda t: math.dist(boxes.compute_center(t.candidate.box), center))
                unmatched.remove(track)
            else:
                track = _Track(leader)
            track.candidate, track.last_seen_s = leader, self._time_s
            track.frame_count += 1
            matched.append(track)
        self._tracks = [*matched, *unmatched][: 2 * _MAX_CANDIDATES]
        return matched

    def _select_tracks(self, tracks: list[_Track]) -> list[tuple[_Track, Detection]]:
        """Spend the budget on the `tracks` that are due, the longest overdue first."""
        selected = []
        for track in sorted(tracks, key=self._get_due_time_s):
            is_accepted = self._get_score(track) > UNDECIDED_VERIFIER_SCORE
            reserve = 0.0 if track.candidate.score >= _STRONG_SCORE or is_accepted else _RESERVED_CROPS
            if self._get_due_time_s(track) <= self._time_s and self._crop_budget >= 1 + reserve:
                self._crop_budget -= 1
                track.last_crop_s = self._time_s
                selected.append((track, track.candidate))
        return selected

    def _get_due_time_s(self, track: _Track) -> float:
        is_weak = track.candidate.score < _STRONG_SCORE
        if track.candidate.score < MIN_CANDIDATE_SCORE or (is_weak and track.frame_count < _MIN_WEAK_FRAMES):
            return math.inf
        score = self._get_score(track)
        if score < (UNDECIDED_VERIFIER_SCORE if is_weak else _CLEAR_REJECTION_SCORE):
            return track.last_crop_s + _REJECTED_PERIOD_S
        is_settled = track.crop_count >= _SETTLED_CROP_COUNT
        return track.last_crop_s + (_SETTLED_PERIOD_S if is_settled else _UNSETTLED_PERIOD_S)

    def _encode_crops(self, image: ColorImage, selected: list[tuple[_Track, Detection]]) -> None:
        for track, candidate in selected:
            logit = self._verifier.compute_appearance_logit(image, candidate)
            if logit is not None:
                weight = max(1 / (track.crop_count + 1), _MIN_SMOOTHING_WEIGHT)
                track.appearance_logit += weight * (logit - track.appearance_logit)
                track.crop_count += 1

    def _get_score(self, track: _Track) -> float:
        if not track.crop_count:
            return UNDECIDED_VERIFIER_SCORE
        return self._verifier.heads[track.candidate.label].compute_score(track.appearance_logit, track.candidate.score)
