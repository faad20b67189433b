"""The stage from a color frame to its detections, verifier scores, temporal features and image health."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import itemgetter
from typing import TypeVar

from fire_common.detections import SMOKE, Cue, Detection, Stamp, VideoCues
from fire_common.health import combine_faults
from fire_common.io.lazy_image import ColorImage
from fire_perception.inference.detector import Detector
from fire_perception.inference.detector_group import DetectorGroup
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.temporal_features import TemporalFeatureExtractor
from fire_perception.inference.video_verification import VideoVerification
from fire_perception.pipeline.events import CameraResult

TagT = TypeVar("TagT")
_UNMEASURED_CHANGE = -1.0


class CameraStage:
    """Processes the frames of one color camera, in order. With `live`, the verifier runs on its own thread."""

    def __init__(self, detector: Detector | DetectorGroup, *, live: bool = False) -> None:
        self._verification = VideoVerification(detector, live=live)
        self._detector = detector
        self._feature_extractor = TemporalFeatureExtractor()

    def process_frame(self, bgr: ColorImage, time_s: float, stamp: Stamp) -> CameraResult:
        """Run the model on `bgr` and return the frame's result."""
        return self.process_inference(self._detector.process_frame(bgr, time_s=time_s), time_s, stamp)

    def process_stream(
        self, frames: Iterable[tuple[ColorImage, float, Stamp, TagT]]
    ) -> Iterator[tuple[CameraResult, TagT]]:
        """Yield the result and tag of each (bgr, time_s, stamp, tag), running the model ahead on later frames."""
        tagged_frames = ((bgr, (time_s, stamp, tag)) for bgr, time_s, stamp, tag in frames)
        for inference, (time_s, stamp, tag) in self._detector.process_stream(tagged_frames, get_time_s=itemgetter(0)):
            yield self.process_inference(inference, time_s, stamp), tag

    def process_inference(self, inference: InferenceResult, time_s: float, stamp: Stamp) -> CameraResult:
        """Return the result of a frame on which the model has already run."""
        extractor = self._feature_extractor
        inference, verifier_scores = self._verification.verify_frame(inference, time_s)
        cues = extractor.update(inference, time_s)
        detections = [extractor.smoke_fill, *inference.detections] if extractor.smoke_fill else inference.detections
        for label, latest_cues in extractor.latest_cues.items():
            if label == SMOKE and extractor.smoke_fill:  # no verifier score may hold a view full of smoke at `watch`
                continue
            scores = {
                detection: verifier_scores[detection]
                for detection in inference.detections
                if detection.label == label and detection in verifier_scores
            }
            if scores:
                cues = {**cues, label: _add_verifier_scores(cues.get(label, latest_cues), scores)}
        faults = self._verification.faults
        fault = combine_faults(extractor.fault, *faults) if faults else extractor.fault
        return CameraResult(time_s, stamp, detections, cues, fault)

    def close(self) -> None:
        """Stop the verifier's thread."""
        self._verification.close()


def _add_verifier_scores(cues: VideoCues, scores: dict[Detection, float]) -> VideoCues:
    """Return `cues` with `scores`. A box without temporal features in this frame gets a cue of its own."""
    cues_by_box = {cue.box: cue for cue in cues.cues}
    for detection, score in scores.items():
        cue = cues_by_box.get(detection.box, Cue(detection.box, _UNMEASURED_CHANGE, 0.0))
        cues_by_box[detection.box] = replace(cue, verifier_score=score)
    return replace(cues, cues=tuple(cues_by_box.values()))
