"""The result of a detector for one image."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fire_common.boxes import Box, Size
from fire_common.detections import Detection
from fire_common.io.lazy_image import ColorImage


@dataclass(frozen=True)
class InferenceResult:
    """The detections in an image of `size`, with the resized image for later stages to reuse.

    `searched_boxes` maps each class that uses tiling to the tiles that were processed in this frame.
    `candidates` also holds the boxes below the score threshold, for the verifier to check in the source `image`.
    `is_skipped` means that the frame repeats a recent one without detections, so the network did not run on it.
    """

    detections: list[Detection]
    resized_image: np.ndarray
    size: Size
    searched_boxes: Mapping[str, tuple[Box, ...]] = field(default_factory=dict)
    candidates: list[Detection] = field(default_factory=list)
    image: ColorImage | None = None
    is_skipped: bool = False
