"""User-supplied YOLO exports, whose classes are mapped to flame and smoke by name."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fire_common.boxes import Size
from fire_common.detections import FLAME, SMOKE
from fire_common.errors import FireError
from fire_perception.inference.models.model import Model, Shape

_LABELS = {"fire": FLAME, "fires": FLAME, "flame": FLAME, "flames": FLAME, "smoke": SMOKE, "smokes": SMOKE}


def match_label(name: str) -> str | None:
    """Return the label for the class `name`, or None. The whole name must match: "fire hydrant" gives None."""
    return _LABELS.get(re.sub(r"[\W\d_]", "", name.lower()))


def has_class_index_column(rows: np.ndarray, class_count: int) -> bool:
    """Return whether `rows` has six columns, of which the last holds class indices instead of scores."""
    return rows.shape[1] == 6 and bool(np.isin(rows[:, 5], range(class_count)).all())


@dataclass(frozen=True)
class YoloModel(Model):
    """Float RGB (1, 3, H, W) in. Out: v5's (1, N, 5 + C), v8's and 11's (1, 4 + C, N), or (1, N, 6) after NMS."""

    class_names: tuple[str, ...] = ()
    dtype: Any = field(default=np.float32)
    includes_nms: bool = False

    def build_input_tensor(self, resized_image: np.ndarray, size: Size) -> np.ndarray:
        """Return the padded `resized_image` as planar RGB in the range 0 to 1."""
        planes = super().build_input_tensor(resized_image, size)[..., ::-1].transpose(0, 3, 1, 2)
        return np.divide(planes, 255, dtype=self.dtype, order="C")

    def get_input_shape(self, input_size: Size) -> Shape:
        """Return the NCHW shape for `input_size` (width, height)."""
        return 1, 3, input_size[1], input_size[0]

    def decode_candidates(self, output: np.ndarray, label: str, min_score: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the corners and scores of the `label` boxes in `output` that reach `min_score`."""
        class_indices = [index for index, name in enumerate(self.class_names) if match_label(name) == label]
        predictions, class_count = output[0].astype(np.float32, copy=False), len(self.class_names)
        if self.includes_nms:
            rows = predictions[(predictions[:, 4] >= min_score) & np.isin(predictions[:, 5], class_indices)]
            return rows[:, :4], rows[:, 4]
        if predictions.shape[0] == 4 + class_count:
            predictions = predictions.T
            scores = predictions[:, 4:][:, class_indices].max(1)
        elif predictions.shape[1] == 5 + class_count and not has_class_index_column(predictions, class_count):
            scores = predictions[:, 4] * predictions[:, 5:][:, class_indices].max(1)
        else:
            raise FireError(
                f"{self.path}: output shape {output.shape} does not fit a YOLO detector with {class_count} classes"
            )
        if 0 < predictions[:, :4].max() < 2:
            raise FireError(f"{self.path}: its boxes are normalised, but a YOLO detector's are in input pixels")
        score_mask = scores >= min_score
        centers, half_sizes = predictions[score_mask, :2], predictions[score_mask, 2:4] / 2
        return np.hstack([centers - half_sizes, centers + half_sizes]), scores[score_mask]
