"""A model's preprocessing and output decoding. `model_file` loads one from disk."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from fire_common import boxes
from fire_common.boxes import Size
from fire_common.detections import Detection
from fire_common.io.lazy_image import ColorImage, resize_image
from fire_common.model_metadata import ModelMetadata
from fire_perception.inference.models.nms import suppress_overlaps

PADDING_GRAY = 114
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Model:
    """The native format: uint8 BGR (1, H, W, 3) in; (1, classes, points, 5) out, as x1, y1, x2, y2 and a logit."""

    path: Path
    content: bytes
    metadata: ModelMetadata
    fixed_input_size: Size | None = None
    has_weight_only_quantization: ClassVar[bool] = False  # its activations must stay in floating point

    @cached_property
    def digest(self) -> str:
        """A short hash of the file's content, for cache keys."""
        return hashlib.sha256(self.content).hexdigest()[:16]

    def get_input_size(self, size: Size) -> Size:
        """Return the input size for an image of `size`: 16:9, 4:3 or square, as each shape costs about 40 MB."""
        long_side = self.metadata.long_side
        heights = [32 * math.ceil(long_side * aspect_ratio / 32) for aspect_ratio in (9 / 16, 3 / 4, 1)]
        height = next(height for height in heights if height >= round(size[1] * long_side / max(size)))
        return self.fixed_input_size or (long_side, height)

    def resize_image(self, bgr: ColorImage) -> np.ndarray:
        """Return `bgr` scaled to fit the network input, preserving its aspect ratio."""
        height, width = bgr.shape[:2]
        input_size = self.get_input_size((width, height))
        scale = min(input_size[0] / width, input_size[1] / height)
        # On upscaled tiles, cubic interpolation gives 25% fewer false flames.
        interpolation = cv2.INTER_CUBIC if scale > 2 else cv2.INTER_LINEAR
        return resize_image(bgr, (max(round(width * scale), 1), max(round(height * scale), 1)), interpolation)

    def build_input_tensor(self, resized_image: np.ndarray, size: Size) -> np.ndarray:
        """Return `resized_image` padded to the input size for a source image of `size`, as a batch of one."""
        width, height = self.get_input_size(size)
        bottom, right = height - resized_image.shape[0], width - resized_image.shape[1]
        return cv2.copyMakeBorder(resized_image, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(PADDING_GRAY,) * 3)[
            None
        ]

    def get_input_shape(self, input_size: Size) -> Shape:
        """Return the input tensor's shape for `input_size` (width, height)."""
        return 1, input_size[1], input_size[0], 3

    def decode_candidates(self, output: np.ndarray, label: str, min_score: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the corners and scores of the `label` boxes in `output` that reach `min_score`, before NMS."""
        rows = output[0, self.metadata.classes.index(label)]
        threshold = min(max(min_score, 1e-6), 1 - 1e-6)
        rows = rows[rows[:, 4] >= math.log(threshold / (1 - threshold))]
        return rows[:, :4], 1 / (1 + np.exp(-rows[:, 4]))

    def decode_detections(
        self, output: np.ndarray, resized_size: Size, size: Size, min_scores: Mapping[str, float]
    ) -> list[Detection]:
        """Return the detections of the classes in `min_scores` by descending score, in pixels of `size`."""
        detections = []
        scale_x, scale_y = size[0] / resized_size[0], size[1] / resized_size[1]
        for label, min_score in min_scores.items():
            corners, scores = self.decode_candidates(output, label, min_score)
            if not len(scores):
                continue
            corners = np.minimum(np.maximum(corners, 0), resized_size * 2)
            survivors = suppress_overlaps(
                corners, scores, self.metadata.nms_iou, min_score, soft=self.metadata.nms == "soft"
            )
            for index, score in survivors:
                x1, y1, x2, y2 = boxes.scale_box(corners[index].tolist(), scale_x, scale_y)
                detections.append(Detection(label, score, (x1, y1, min(x2, float(size[0])), min(y2, float(size[1])))))
        return sorted(detections, key=lambda detection: -detection.score)
