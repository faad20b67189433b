"""The HTML evaluation report, with plots and a gallery of the worst errors."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from fire_common.io.files import read_image
from fire_common.io.images import encode_jpeg
from fire_training.evaluation.metrics import ClassEvaluation, compute_iou_matrix
from fire_training.evaluation.table import format_metric_rows
from fire_training.pages import MetricChart, render_template

GALLERY_SIZE = 12
THUMBNAIL_SIDE_PX = 320
DRAWN_DETECTION_COUNT = 3
MIN_OVERLAP_IOU = 0.1  # of a detection that is on a labelled box; flame and smoke have no sharp outline
TRUE_BOX_COLOR = (0, 220, 0)
DETECTION_COLOR = (255, 0, 255)

GalleryItem = tuple[str, str]  # caption and base64 JPEG


def render_evaluation_report(title: str, evaluations: Sequence[ClassEvaluation]) -> bytes:
    """Return the HTML page for `evaluations`, headed `title`."""
    rates = np.linspace(0, 0.1, 101)
    precision_lines, recall_lines = {}, {}
    galleries: dict[str, list[GalleryItem]] = {}
    for evaluation in evaluations:
        label = evaluation.label
        if curve := evaluation.compute_curve():
            precision_lines[label] = curve.recall, curve.precision
        if evaluation.compute_image_recall(0) is not None:
            recall_lines[label] = rates, np.array([evaluation.compute_image_recall(rate) for rate in rates])
        galleries |= _render_galleries(evaluation)
    charts = [
        MetricChart("Precision at IoU 0.5", "recall", precision_lines),
        MetricChart(
            "Fraction of fire images found", "fraction of fire-free images that trigger", recall_lines, x_max=rates[-1]
        ),
    ]
    labels = [evaluation.label for evaluation in evaluations]
    rows = format_metric_rows(evaluations)
    return render_template("evaluation.html", title=title, labels=labels, rows=rows, charts=charts, galleries=galleries)


def _render_galleries(evaluation: ClassEvaluation) -> dict[str, list[GalleryItem]]:
    """Return the worst errors of `evaluation`, by heading. Each image is ranked by the detections that it shows."""
    on_label: dict[int, np.ndarray] = {}
    on_fire_free: dict[int, np.ndarray] = {}
    off_label: dict[int, np.ndarray] = {}
    for index, (detections, true_boxes) in enumerate(zip(evaluation.detections, evaluation.true_boxes, strict=True)):
        best_iou = compute_iou_matrix(detections, true_boxes).max(1, initial=0)
        if len(true_boxes):
            on_label[index] = detections[best_iou >= MIN_OVERLAP_IOU]
        if not best_iou.all():
            (on_fire_free if evaluation.samples[index].fire_free else off_label)[index] = detections[best_iou == 0]

    def render_gallery(detections_by_index: dict[int, np.ndarray], *, is_descending: bool) -> list[GalleryItem]:
        ranked_items = sorted(
            detections_by_index.items(), key=lambda item: _get_best_score(item[1]), reverse=is_descending
        )
        return [_render_thumbnail(evaluation, index, detections) for index, detections in ranked_items[:GALLERY_SIZE]]

    label = evaluation.label
    return {
        f"Lowest scores on labelled {label}": render_gallery(on_label, is_descending=False),
        f"Highest {label} scores on fire-free images": render_gallery(on_fire_free, is_descending=True),
        f"Highest {label} scores away from any labelled {label}": render_gallery(off_label, is_descending=True),
    }


def _get_best_score(detections: np.ndarray) -> float:
    return float(detections[:, 4].max(initial=0))


def _render_thumbnail(evaluation: ClassEvaluation, index: int, detections: np.ndarray) -> GalleryItem:
    """Return the image at `index` with its true boxes and the best of `detections`."""
    path = evaluation.samples[index].path
    image = read_image(path)
    size = np.ceil(np.array(image.shape[1::-1]) * THUMBNAIL_SIDE_PX / max(image.shape[:2])).astype(int)
    image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
    for boxes, color in (
        (evaluation.true_boxes[index], TRUE_BOX_COLOR),
        (detections[:DRAWN_DETECTION_COUNT], DETECTION_COLOR),
    ):
        for box in boxes:
            top_left, bottom_right = (box[:4].reshape(2, 2) * size).astype(int).tolist()
            cv2.rectangle(image, top_left, bottom_right, color, 2)
    return f"{path.name}: {_get_best_score(detections):.2f}", base64.b64encode(encode_jpeg(image)).decode()
