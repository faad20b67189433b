"""Average precision, and image-level recall at a fixed false positive rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fire_training.datasets.sample import Sample, compute_box_areas

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
MAX_SMALL_BOX_AREA = 0.01
MAX_DETECTIONS = 100  # per image and class, as in COCO
FALSE_POSITIVE_RATES = (0.01, 0.05)
TRUE_POSITIVE, FALSE_POSITIVE, IGNORED = 1, 0, -1

# For each class, rows of x1, y1, x2, y2 (fractions of the image) and score, by descending score.
DetectionsByClass = dict[str, np.ndarray]


def compute_iou_matrix(boxes: np.ndarray, other_boxes: np.ndarray) -> np.ndarray:
    """Return the IoU of each row of `boxes` with each row of `other_boxes`."""
    top_left = np.maximum(boxes[:, None, :2], other_boxes[:, :2])
    bottom_right = np.minimum(boxes[:, None, 2:4], other_boxes[:, 2:4])
    intersection = (bottom_right - top_left).clip(0).prod(-1)
    return intersection / (compute_box_areas(boxes)[:, None] + compute_box_areas(other_boxes) - intersection)


def match_detections(
    detections: np.ndarray, true_boxes: np.ndarray, min_iou: float, max_area: float = np.inf
) -> np.ndarray:
    """Return the outcome of each of `detections` against `true_boxes` at `min_iou`, by COCO's protocol.

    True boxes over `max_area`, their matches and unmatched detections over `max_area` are ignored. The protocol is
    greedy in score order; an optimal assignment would match more boxes and overstate AP.
    """
    outcomes = np.where(compute_box_areas(detections) > max_area, IGNORED, FALSE_POSITIVE)
    iou = compute_iou_matrix(detections, true_boxes)
    counted_mask = compute_box_areas(true_boxes) <= max_area
    priority = np.where(iou >= min_iou, iou + counted_mask, 0)  # a counted box precedes any ignored box
    for detection_index in np.flatnonzero(priority.any(1)):
        box_index = priority[detection_index].argmax()
        if priority[detection_index, box_index]:
            outcomes[detection_index] = TRUE_POSITIVE if counted_mask[box_index] else IGNORED
            priority[:, box_index] = 0
    return outcomes


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """Precision and recall at each of the descending `thresholds`."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @property
    def average_precision(self) -> float:
        """The area under the precision envelope."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(envelope @ np.diff(self.recall, prepend=0))

    @property
    def best_f2_threshold(self) -> float | None:
        """The threshold with the best F2, which weights recall over precision. None without a true positive."""
        if not self.recall.any():
            return None
        f2 = 5 * self.precision * self.recall / (4 * self.precision + self.recall + 1e-12)
        return float(self.thresholds[np.argmax(f2)])


class ClassEvaluation:
    """The detections and ground truth of the class `label`, on the samples that label that class."""

    def __init__(self, label: str, samples: Sequence[Sample], detections: Sequence[DetectionsByClass]) -> None:
        indices = [index for index, sample in enumerate(samples) if label in sample.labeled_classes]
        self.label = label
        self.samples = [samples[index] for index in indices]
        self.detections = [detections[index][label][:MAX_DETECTIONS] for index in indices]
        self.true_boxes = [sample.get_boxes(label) for sample in self.samples]
        self.image_scores = np.array([rows[:, 4].max(initial=0) for rows in self.detections])
        self._positive_scores = self.image_scores[[len(boxes) > 0 for boxes in self.true_boxes]]
        self._negative_scores = np.sort(self.image_scores[[sample.fire_free for sample in self.samples]])[::-1]

    def compute_curve(self, min_iou: float = 0.5, max_area: float = np.inf) -> PrecisionRecallCurve | None:
        """Return the curve at `min_iou` for the true boxes up to `max_area`, or None if there are none."""
        box_count = sum(int((compute_box_areas(boxes) <= max_area).sum()) for boxes in self.true_boxes)
        if not box_count:
            return None
        scores = np.concatenate([rows[:, 4] for rows in self.detections])
        pairs = zip(self.detections, self.true_boxes, strict=True)
        outcomes = np.concatenate([match_detections(rows, boxes, min_iou, max_area) for rows, boxes in pairs])
        order = np.argsort(-scores, kind="stable")
        order = order[outcomes[order] != IGNORED]
        true_positives = np.cumsum(outcomes[order])
        precision = true_positives / np.arange(1, len(order) + 1)
        return PrecisionRecallCurve(scores[order], precision, true_positives / box_count)

    def compute_threshold(self, false_positive_rate: float) -> float | None:
        """Return the lowest score that at most `false_positive_rate` of the fire-free images exceed, or None."""
        if not len(self._negative_scores):
            return None
        return float(self._negative_scores[int(false_positive_rate * len(self._negative_scores))])

    def compute_image_recall(self, false_positive_rate: float) -> float | None:
        """Return the fraction of this class's images above the threshold for `false_positive_rate`, or None."""
        threshold = self.compute_threshold(false_positive_rate)
        if threshold is None or not len(self._positive_scores):
            return None
        return float((self._positive_scores > threshold).mean())

    def compute_metrics(self) -> dict[str, float | None]:
        """Return the fields of `fire eval --json`. A metric is None if the data does not define it."""
        curves = [curve for min_iou in IOU_THRESHOLDS if (curve := self.compute_curve(min_iou))]
        small_box_curve = self.compute_curve(max_area=MAX_SMALL_BOX_AREA)
        metrics: dict[str, float | None] = {
            "images": len(self._positive_scores),
            "boxes": sum(map(len, self.true_boxes)),
            "fire_free_images": len(self._negative_scores),
            "ap50": curves[0].average_precision if curves else None,
            "ap50_95": float(np.mean([curve.average_precision for curve in curves])) if curves else None,
            "small_ap50": small_box_curve.average_precision if small_box_curve else None,
            "best_f2_score": curves[0].best_f2_threshold if curves else None,
        }
        for rate in FALSE_POSITIVE_RATES:
            metrics[f"found_at_{rate * 100:g}_percent"] = self.compute_image_recall(rate)
            metrics[f"score_at_{rate * 100:g}_percent"] = self.compute_threshold(rate)
        return metrics
