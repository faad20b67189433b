"""Drawing of labeled boxes, and false-color rendering of thermal images."""

from collections.abc import Iterable

import cv2
import numpy as np

from fire_common.boxes import Box
from fire_common.detections import FLAME, HEAT, SMOKE, Detection

Color = tuple[int, int, int]
EVIDENCE_BGR: dict[str, Color] = {FLAME: (40, 90, 255), SMOKE: (235, 170, 60), HEAT: (60, 210, 255)}


def draw_box(image: np.ndarray, box: Box, text: str, color: Color) -> None:
    """Draw `box` on `image` in place, with the label `text` kept inside the image bounds."""
    height, width = image.shape[:2]
    scale, thickness = max(width / 1500, 0.4), max(round(width / 640), 1)
    x1, y1, x2, y2 = (round(value) for value in box)
    cv2.rectangle(image, (x1, y1), (x2, y2), color, thickness + 1)
    (text_width, text_height), baseline = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
    left = max(min(x1, width - text_width - 4), 0)
    bottom = min(max(y1, text_height + baseline + 4), height)
    cv2.rectangle(image, (left, bottom - text_height - baseline - 4), (left + text_width + 4, bottom), color, -1)
    origin = left + 2, bottom - baseline - 1
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), thickness, cv2.LINE_AA)


def draw_detections(bgr: np.ndarray, detections: Iterable[Detection]) -> np.ndarray:
    """Return a copy of `bgr` with the box, label and score of each of `detections`."""
    image = bgr.copy()
    for detection in detections:
        draw_box(image, detection.box, f"{detection.label} {detection.score:.2f}", EVIDENCE_BGR[detection.label])
    return image


def colorize_thermal(samples: np.ndarray) -> np.ndarray:
    """Return a BGR rendering of `samples`, which may be in any unit.

    The scale is linear near the background temperature and logarithmic above it, so both room and fire are visible.
    """
    min_span = 5.0 if samples.dtype.kind == "f" else 200.0
    values = samples.astype(np.float32)
    finite_values = values[np.isfinite(values)]
    low = high = 0.0
    if finite_values.size:
        low, high = np.percentile(finite_values[:: finite_values.size // 5000 + 1], (1, 60)).tolist()
    span = max(high - low, min_span)
    levels = np.arcsinh(np.clip(np.nan_to_num(values, nan=low), low, low + 200 * span) / span - low / span)
    gray = cv2.convertScaleAbs(np.sqrt(np.abs(levels) / max(float(levels.max()), 3.0)), alpha=255)
    return cv2.applyColorMap(gray, cv2.COLORMAP_INFERNO)
