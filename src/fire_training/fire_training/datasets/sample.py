"""A labelled image, and the filters that select samples for training."""

import itertools
import logging
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fire_common.errors import FireError
from fire_common.io.files import read_image

CLASSES = ("flame", "smoke")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sample:
    """An image file with its ground truth.

    `boxes` has rows of x1, y1, x2, y2 as fractions of the upright image. `labels` holds the class of each row.
    """

    path: Path
    boxes: np.ndarray
    labels: tuple[str, ...]
    split: str | None
    scene: str
    labeled_classes: tuple[str, ...] = CLASSES  # any other class may be in the image without a box
    weight: float = 1.0

    @property
    def fire_free(self) -> bool:
        """Whether the image has no box."""
        return not self.labels

    def get_boxes(self, label: str) -> np.ndarray:
        """Return the boxes of the class `label`."""
        return self.boxes[[box_label == label for box_label in self.labels]]


def compute_box_areas(boxes: np.ndarray) -> np.ndarray:
    """Return the area of each x1, y1, x2, y2 row of `boxes`."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def is_scene_selected(scene: str, fraction: float) -> bool:
    """Return whether `scene` is in a subset of `fraction` of all scenes that is independent of machine and seed."""
    return zlib.crc32(scene.encode()) % 1000 < fraction * 1000


def hold_out_fire_free(samples: Sequence[Sample], fraction: float) -> tuple[list[Sample], list[Sample]]:
    """Split `samples` into training samples and the samples of `fraction` of the entirely fire-free scenes."""
    fire_scenes = {sample.scene for sample in samples if not sample.fire_free}
    training_samples, held_out_samples = [], []
    for sample in samples:
        if sample.scene not in fire_scenes and is_scene_selected(sample.scene, fraction):
            held_out_samples.append(sample)
        else:
            training_samples.append(sample)
    return training_samples, held_out_samples


def filter_readable(samples: Sequence[Sample]) -> list[Sample]:
    """Return the `samples` whose image decodes, so that a corrupt file cannot abort a run hours later."""
    with ThreadPoolExecutor() as pool:
        return list(itertools.compress(samples, pool.map(_is_readable, samples)))


def _is_readable(sample: Sample) -> bool:
    try:
        read_image(sample.path, cv2.IMREAD_REDUCED_GRAYSCALE_8)
    except FireError as error:
        logger.warning("Skipping an image: %s", error)
        return False
    return True


def filter_by_box_area(samples: Sequence[Sample], classes: Sequence[str], max_area: float) -> list[Sample]:
    """Return the `samples` in which no box of `classes` exceeds `max_area` of the image, as the papers select."""
    return [
        sample
        for sample in samples
        if all((compute_box_areas(sample.get_boxes(label)) <= max_area).all() for label in classes)
    ]
