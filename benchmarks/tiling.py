"""How many 16-pixel flames tiling finds in 4K frames, and the false detections that it adds.

python benchmarks/tiling.py DATASET [--frames N] [--set NAME=VALUE]...

A frame is a mosaic of fire-free val images. Val flames are pasted in with their own surroundings, shrunk until the long
side of the box is 16 pixels. Only images that show one flame, at least that large, are used.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.detections import FLAME
from fire_common.io.files import read_image
from fire_perception.benchmark.tables import print_markdown_table
from fire_perception.config import loader
from fire_perception.fusion.settings import FusionSettings
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from fire_training.datasets.dataset import open_dataset
from fire_training.datasets.sample import Sample

CELL_SIZE, GRID_SIZE = (480, 360), (8, 6)
FLAME_PX, FLAMES_PER_FRAME = 16, 12
HIT_IOU = 0.3  # at this size, an error of two pixels per side already gives an IoU of 0.5


def compose_mosaic(
    negatives: list[Sample], positives: list[Sample], rng: np.random.Generator
) -> tuple[np.ndarray, list[Box]]:
    """Return a mosaic of `negatives` with a shrunken flame from each of `positives`, and the flames' boxes."""
    cells = [
        cv2.resize(read_image(negatives[index].path), CELL_SIZE)
        for index in rng.choice(len(negatives), np.prod(GRID_SIZE), False)
    ]
    true_boxes = []
    for sample, cell_index in zip(positives, rng.choice(len(cells), len(positives), False), strict=True):
        image = read_image(sample.path)
        box = sample.get_boxes(FLAME)[0] * np.tile(image.shape[1::-1], 2)
        scale = min(FLAME_PX / (box[2:] - box[:2]).max(), 1)
        image, box = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), box * scale
        corner = np.maximum(box[:2].astype(int) - 100, 0)
        patch = image[corner[1] : corner[1] + 216, corner[0] : corner[0] + 216]
        x, y = rng.integers(0, np.subtract(CELL_SIZE, patch.shape[1::-1]))
        cells[cell_index][y : y + len(patch), x : x + patch.shape[1]] = patch
        shift = np.multiply(divmod(cell_index, GRID_SIZE[0])[::-1], CELL_SIZE) + np.subtract((x, y), corner)
        true_boxes.append(tuple(box + np.tile(shift, 2)))
    rows = [np.hstack(cells[start : start + GRID_SIZE[0]]) for start in range(0, len(cells), GRID_SIZE[0])]
    return np.vstack(rows), true_boxes


def has_single_flame(sample: Sample) -> bool:
    """Return whether `sample` has exactly one flame, of at least `FLAME_PX` pixels."""
    flames = sample.get_boxes(FLAME)
    return (
        len(flames) == 1 and ((flames[0, 2:] - flames[0, :2]) * read_image(sample.path).shape[1::-1]).max() >= FLAME_PX
    )


def main() -> None:
    """Print the recall and false positives with and without tiling."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--frames", type=int, default=26)
    parser.add_argument("--set", action="append", default=[])
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    samples = open_dataset(arguments.dataset).get_split("val")
    negatives = [sample for sample in samples if sample.fire_free]
    positives = [samples[index] for index in rng.permutation(len(samples)) if has_single_flame(samples[index])]
    mosaics = [
        compose_mosaic(negatives, positives[index * FLAMES_PER_FRAME :][:FLAMES_PER_FRAME], rng)
        for index in range(arguments.frames)
    ]
    rows = []
    for mode, preset in {"Whole frame": None, "Tiles, as in the drone preset": "drone"}.items():
        configuration = loader.load_configuration(None, preset, arguments.set)
        detector = Detector(configuration.get_settings("flame_detector", DetectorSettings))
        results = [(detector.detect(image), true_boxes) for image, true_boxes in mosaics]
        for threshold in (detector.model.metadata.thresholds[FLAME], FusionSettings().flame_score):
            hits, false_positive_count = [], 0
            for detections, true_boxes in results:
                flames = [
                    detection.box
                    for detection in detections
                    if detection.label == FLAME and detection.score >= threshold
                ]
                hits += [any(boxes.compute_iou(box, true_box) >= HIT_IOU for box in flames) for true_box in true_boxes]
                false_positive_count += sum(
                    not any(boxes.compute_intersection(box, true_box) for true_box in true_boxes) for box in flames
                )
            recall = f"{np.mean(hits):.0%} of {len(hits)}"
            rows.append((mode, f"{threshold:.2f}", recall, f"{false_positive_count / len(results):.1f}"))
    print_markdown_table(["Mode", "Minimum score", "Flames detected", "False flames per frame"], rows)


if __name__ == "__main__":
    main()
