"""Applies the verifiers of a camera's detectors to the results of a video."""

from dataclasses import replace

from fire_common.detections import UNDECIDED_VERIFIER_SCORE, Detection
from fire_common.health import Fault
from fire_perception.inference.detector import Detector
from fire_perception.inference.detector_group import DetectorGroup
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.verification.verifier import rescore_group
from fire_perception.inference.verification.video_verifier import ScoredGroup, VideoVerifier


class VideoVerification:
    """The verification state of one video. `live` is passed to each `VideoVerifier`."""

    def __init__(self, detector: Detector | DetectorGroup, *, live: bool = False) -> None:
        detectors = detector.detectors if isinstance(detector, DetectorGroup) else [detector]
        self._verifiers = {member: VideoVerifier(member.verifier, live=live) for member in detectors if member.verifier}

    @property
    def faults(self) -> list[Fault]:
        """The current faults of the verifiers."""
        return [fault for verifier in self._verifiers.values() if (fault := verifier.fault)]

    def verify_frame(self, result: InferenceResult, time_s: float) -> tuple[InferenceResult, dict[Detection, float]]:
        """Return `result` with the accepted weak candidates among its detections, and the verifier's scores."""
        detections = list(result.detections)
        scores: dict[Detection, float] = {}
        for detector, groups in self._score_candidates(result, time_s).items():
            scores |= {candidate: group.verifier_score for group in groups for candidate in group.candidates}
            detections += detector.select_weak(
                group.candidates[0] for group in groups if group.verifier_score > UNDECIDED_VERIFIER_SCORE
            )
        return replace(result, detections=detections), scores

    def rescore_frame(self, result: InferenceResult, time_s: float) -> list[Detection]:
        """Return the detections of `result` with scores that include the verifier's, as for a still image."""
        detections = result.detections
        for detector, groups in self._score_candidates(result, time_s).items():
            rescored_detections = []
            for candidates, score in groups:
                rescored_detections += (
                    candidates if score == UNDECIDED_VERIFIER_SCORE else rescore_group(candidates, score)
                )
            detections = [detection for detection in detections if detection.label not in detector.labels]
            detections += detector.select_reportable(rescored_detections)
        return detections

    def close(self) -> None:
        """Stop the worker threads."""
        for verifier in self._verifiers.values():
            verifier.close()

    def _score_candidates(self, result: InferenceResult, time_s: float) -> dict[Detector, list[ScoredGroup]]:
        """Return the scored groups of each detector whose verifier works."""
        if result.image is None:
            return {}
        groups_by_detector = {}
        for detector, verifier in self._verifiers.items():
            candidates = [candidate for candidate in result.candidates if candidate.label in detector.labels]
            if (groups := verifier.score_frame(result.image, candidates, time_s)) is not None:
                groups_by_detector[detector] = groups
        return groups_by_detector
