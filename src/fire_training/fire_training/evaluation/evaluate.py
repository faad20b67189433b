"""Inference over labelled images with the detector that the nodes use."""

from collections.abc import Sequence

import numpy as np

from fire_common.errors import FireError
from fire_common.io.files import read_image
from fire_common.progress import show_progress
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from fire_training.datasets.sample import CLASSES, Sample
from fire_training.evaluation.metrics import ClassEvaluation, DetectionsByClass

MIN_SCORE = 0.01
THRESHOLD_RANGE = (0.05, 0.5)  # a small val split must not make a model report everything, or miss fires


def evaluate_samples(samples: Sequence[Sample], **detector_settings: object) -> list[ClassEvaluation]:
    """Return an evaluation for each class that the model of `detector_settings` detects and `samples` label."""
    detector = Detector(DetectorSettings.from_values({"min_score": MIN_SCORE, **detector_settings}))
    model_classes = detector.model.metadata.classes
    classes = [label for label in model_classes if any(label in sample.labeled_classes for sample in samples)]
    if not classes:
        raise FireError(f"the model detects {' and '.join(model_classes)}, which these images do not label.")
    detections = []
    with show_progress("Evaluating", len(samples)) as advance_progress:
        for sample in samples:
            detections.append(_detect_by_class(detector, read_image(sample.path)))
            advance_progress()
    return [ClassEvaluation(label, samples, detections) for label in classes]


def _detect_by_class(detector: Detector, image: np.ndarray) -> DetectionsByClass:
    height, width = image.shape[:2]
    detections = sorted(detector.detect(image), key=lambda detection: -detection.score)
    detections_by_class = {}
    for label in CLASSES:
        rows = [(*detection.box, detection.score) for detection in detections if detection.label == label]
        detections_by_class[label] = np.reshape(rows, (-1, 5)) / (width, height, width, height, 1)
    return detections_by_class


def choose_thresholds(evaluations: Sequence[ClassEvaluation]) -> dict[str, float]:
    """Return the score threshold with the best F2 for each class in `evaluations` that has a true positive."""
    thresholds = {}
    for evaluation in evaluations:
        curve = evaluation.compute_curve()
        if curve and (threshold := curve.best_f2_threshold):
            # Rounded down, so that the detection with this score still passes.
            thresholds[evaluation.label] = float(np.clip(np.floor(100 * threshold) / 100, *THRESHOLD_RANGE))
    return thresholds
