"""Non-maximum suppression, on the host: inside the graph it would fix the thresholds and slow TensorRT."""

import cv2
import numpy as np

MAX_CANDIDATES = 1000
MAX_BOXES = 100


def suppress_overlaps(
    corners: np.ndarray, scores: np.ndarray, iou_threshold: float, min_score: float, *, soft: bool = False
) -> list[tuple[int, float]]:
    """Return the index and score of each surviving box. With `soft`, overlaps lower a score instead of removing it."""
    rectangles = corners.astype(float)
    rectangles[:, 2:] -= rectangles[:, :2]
    has_area = np.minimum(rectangles[:, 2], rectangles[:, 3]) > 0  # a box in the padding is clipped to zero area
    scores = np.where(has_area, scores, 0)
    if soft:
        return _apply_soft_nms(corners, scores, iou_threshold, min_score)
    indices = cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0.0, iou_threshold, top_k=MAX_CANDIDATES)
    return [(int(index), float(scores[index])) for index in np.ravel(indices)[:MAX_BOXES]]


def _apply_soft_nms(
    corners: np.ndarray, scores: np.ndarray, iou_threshold: float, min_score: float
) -> list[tuple[int, float]]:
    scores = scores.astype(float)
    areas = (corners[:, 2:] - corners[:, :2]).prod(1)
    survivors: list[tuple[int, float]] = []
    while len(survivors) < min(MAX_BOXES, len(scores)) and scores[best_index := int(scores.argmax())] >= min_score:
        survivors.append((best_index, float(scores[best_index])))
        sides = np.minimum(corners[:, 2:], corners[best_index, 2:]) - np.maximum(
            corners[:, :2], corners[best_index, :2]
        )
        intersections = sides.clip(0).prod(1)
        ious = intersections / (areas + areas[best_index] - intersections)
        scores *= np.where(ious >= iou_threshold, 1 - ious, 1)
        scores[best_index] = -1
    return survivors
