"""Ultralytics RT-DETR exports."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from fire_common.boxes import Size
from fire_common.detections import Detection
from fire_common.errors import FireError
from fire_perception.inference.models.yolo import YoloModel, has_class_index_column


@dataclass(frozen=True)
class RtDetrModel(YoloModel):
    """Takes a stretched image, without padding.

    Each output row is a normalised centre and size, then either a score and a class index, or a score per class.
    """

    def build_input_tensor(self, resized_image: np.ndarray, size: Size) -> np.ndarray:
        """Return `resized_image` stretched to the input size, as a float RGB batch of one."""
        return super().build_input_tensor(cv2.resize(resized_image, self.get_input_size(size)), size)

    def decode_detections(
        self, output: np.ndarray, resized_size: Size, size: Size, min_scores: Mapping[str, float]
    ) -> list[Detection]:
        """Convert the normalized boxes in `output` to corners, and return them as `Model.decode_detections` does."""
        rows, class_count = output[0].astype(np.float32), len(self.class_names)
        if has_class_index_column(rows, class_count):
            scores, class_indices = rows[:, 4], rows[:, 5]
        elif rows.shape[1] == 4 + class_count:
            scores, class_indices = rows[:, 4:].max(1), rows[:, 4:].argmax(1)
        else:
            raise FireError(f"{self.path}: output shape {output.shape} does not fit RT-DETR with {class_count} classes")
        centers, half_sizes = rows[:, :2] * resized_size, rows[:, 2:4] * resized_size / 2
        decoded = np.column_stack([centers - half_sizes, centers + half_sizes, scores, class_indices])
        return super().decode_detections(decoded[None], resized_size, size, min_scores)
