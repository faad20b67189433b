import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fire_training.datasets.sample import Sample
from fire_training.evaluation.metrics import MAX_SMALL_BOX_AREA, ClassEvaluation
from fire_training.evaluation.report import GALLERY_SIZE, render_evaluation_report
from support.images import write_image

BOX = [0.1, 0.1, 0.5, 0.5]


def make_sample(boxes, label="flame", **fields):
    return Sample(Path("a.jpg"), np.reshape(boxes, (-1, 4)), (label,) * len(boxes), "val", "scene", **fields)


def make_detections(*scores, label="flame"):
    return {label: np.reshape([[*BOX, score] for score in scores], (-1, 5))}


def test_average_precision_agrees_with_pycocotools():
    coco = pytest.importorskip("pycocotools.coco")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")
    rng = np.random.default_rng(0)
    samples, detections, annotations, coco_detections = [], [], [], []
    for image_id in range(60):
        corner, size = rng.uniform(0, 0.5, (4, 2)), rng.uniform(0.03, 0.2, (4, 2))
        true_boxes = np.hstack([corner, corner + size])
        predicted_boxes = np.repeat(true_boxes, 2, 0) + rng.normal(0, 0.12, (8, 4)) * np.tile(np.repeat(size, 2, 0), 2)
        detection_rows = np.column_stack([rng.permutation(predicted_boxes), np.sort(rng.random(8))[::-1]])
        samples.append(make_sample(true_boxes))
        detections.append({"flame": detection_rows})
        for rows, entries in (true_boxes, annotations), (detection_rows, coco_detections):
            for row in rows:
                size = row[2:4] - row[:2]
                entry = {"image_id": image_id, "category_id": 1, "bbox": [*row[:2], *size], "area": size.prod()}
                entries.append(entry | {"id": len(entries) + 1, "iscrowd": 0, "score": row[-1]})
    ground_truth = coco.COCO()
    images = [{"id": image_id} for image_id in range(60)]
    ground_truth.dataset = {"info": {}, "images": images, "categories": [{"id": 1}], "annotations": annotations}
    ground_truth.createIndex()
    reference = cocoeval.COCOeval(ground_truth, ground_truth.loadRes(coco_detections), "bbox")
    reference.params.areaRng, reference.params.maxDets = [[0, 1], [0, MAX_SMALL_BOX_AREA]], [100]
    reference.params.recThrs = np.linspace(0, 1, 5001)
    reference.evaluate()
    reference.accumulate()
    precision = reference.eval["precision"][:, :, 0, :, 0]

    metrics = ClassEvaluation("flame", samples, detections).compute_metrics()
    assert 0.3 < metrics["ap50"] < 0.9
    expected = precision[0, :, 0].mean(), precision[:, :, 0].mean(), precision[0, :, 1].mean()
    assert (metrics["ap50"], metrics["ap50_95"], metrics["small_ap50"]) == pytest.approx(expected, abs=1e-3)


def test_image_recall_is_measured_at_the_false_positive_rate():
    negative_scores = [0.9, 0.8, 0.6] + [0.1] * 197
    positive_scores = [0.95, 0.7, 0.6, 0.2]
    samples = [make_sample([])] * 200 + [make_sample([BOX])] * 4
    metrics = ClassEvaluation(
        "flame", samples, [make_detections(score) for score in negative_scores + positive_scores]
    ).compute_metrics()
    assert (metrics["score_at_1_percent"], metrics["found_at_1_percent"]) == (0.6, 0.5)
    assert (metrics["score_at_5_percent"], metrics["found_at_5_percent"]) == (0.1, 1.0)


def test_unlabeled_smoke_is_not_a_false_positive():
    samples = [make_sample([BOX], "smoke"), make_sample([BOX], labeled_classes=("flame",))]
    metrics = ClassEvaluation(
        "smoke", samples, [make_detections(0.5, label="smoke"), make_detections(0.9, label="smoke")]
    ).compute_metrics()
    assert metrics["ap50"] == 1
    assert metrics["small_ap50"] is metrics["found_at_1_percent"] is None


def test_report_ranks_misses_on_the_labeled_box_and_shows_fire_free_errors(tmp_path):
    other_box = [0.6, 0.6, 0.9, 0.9]
    cases = [("weak", [BOX], 0.3), ("missed", [other_box], 0.9), ("clear", [], 0.2)]
    cases += [("found", [other_box, BOX], 0.8)] * GALLERY_SIZE
    samples = [
        replace(make_sample(boxes), path=write_image(tmp_path / f"{name}.jpg", np.zeros((8, 8, 3), np.uint8)))
        for name, boxes, _ in cases
    ]
    evaluation = ClassEvaluation("flame", samples, [make_detections(score) for *_, score in cases])
    sections = render_evaluation_report("title", [evaluation]).decode().split("<h2>")[1:]
    misses, on_fire_free, off_label = (re.findall("<figcaption>(.*?)<", section) for section in sections)
    assert misses[:2] == ["missed.jpg: 0.00", "weak.jpg: 0.30"]
    assert (on_fire_free, off_label) == (["clear.jpg: 0.20"], ["missed.jpg: 0.90"])


def test_metrics_are_zero_without_detections():
    metrics = ClassEvaluation(
        "flame", [make_sample([BOX]), make_sample([])], [make_detections(), make_detections()]
    ).compute_metrics()
    assert (metrics["ap50"], metrics["found_at_1_percent"], metrics["best_f2_score"]) == (0, 0, None)
