"""Features measured across video frames: camera motion, change inside each box, and image faults."""

import math
from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Pixel
from fire_common.detections import FLAME, SMOKE, Cue, Detection, Scene, VideoCues
from fire_common.freeze_detection import is_frozen
from fire_common.geometry.motion import THUMBNAIL_SIZE, CameraMotionEstimator
from fire_common.health import Fault, HealthState
from fire_common.image_health import ImageHealthMonitor
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.smoke_fill import SmokeFillDetector

_PERIOD_S = 0.1  # cues are measured this often at any frame rate, which keeps their values comparable
_LAG_S = {FLAME: 0.4, SMOKE: 0.8}  # approximate time in which each class changes shape
_MAX_CUES = 3  # the highest-scoring boxes of each class
_PATCH_PX, _SEARCH_PX = 24, 8
_MIN_BOX_PX = 5
_NOISE_LEVELS = 4.0  # gray levels of contrast that compression and sensor noise can produce
_WARM_HSV = (5, 60, 150), (35, 255, 255)  # bright orange to yellow
_WARM_FRACTIONS = 0.02, 0.08  # of a box's area; 90% of flames exceed the upper value
_DEFINITE_SCORE = 0.4
_FLICKER_CHANGE, _FLICKER_HOLD_S = 0.2, 1.0
_MIN_FLAME_LEVEL = 60
_SMOKE_FILL_SCORE = 0.8  # above fusion's default `still_score`, because dense smoke shows no motion
_LOST_SCENE_FAULT = Fault(
    HealthState.DEGRADED, "the view lost its detail after a detection: the lens may be covered, or in smoke"
)
_SMOKE_FILL_FAULT = Fault(HealthState.BLIND, "the view is obscured: it has filled with smoke, or with fog")


@dataclass(frozen=True)
class _GrayFrame:
    time_s: float
    gray: np.ndarray
    shift: Pixel  # cumulative camera shift in source pixels


class TemporalFeatureExtractor:
    """Measures cues in the consecutive frames of one camera.

    `fault` reports an obscured or frozen image. `smoke_fill` is a detection of the whole image while smoke fills it.
    """

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self.smoke_fill: Detection | None = None
        self._motion_estimator = CameraMotionEstimator()
        self._history: deque[_GrayFrame] = deque(maxlen=12)
        self.latest_cues: dict[str, VideoCues] = {}
        self._health_monitor = ImageHealthMonitor()
        self._smoke_fill_detector = SmokeFillDetector()
        self._last_flicker_s = -math.inf

    def update(self, result: InferenceResult, time_s: float) -> dict[str, VideoCues]:
        """Return the cues of each class for `result` at `time_s`, or an empty dict between measurements.

        With tiling, the frames between measurements repeat the latest cues with their own `searched_boxes`.
        """
        if self._history and 0 <= time_s - self._history[-1].time_s < 0.9 * _PERIOD_S:
            return {
                label: replace(self.latest_cues[label], searched_boxes=tiles)
                for label, tiles in result.searched_boxes.items()
            }
        gray = cv2.cvtColor(result.resized_image, cv2.COLOR_BGR2GRAY)
        if self._history and self._history[-1].gray.shape != gray.shape:
            self._history.clear()
        # An integer ratio keeps the area filter on OpenCV's fast path.
        thumbnail = cv2.resize(
            cv2.resize(gray, (4 * THUMBNAIL_SIZE[0], 4 * THUMBNAIL_SIZE[1])),
            THUMBNAIL_SIZE,
            interpolation=cv2.INTER_AREA,
        )
        scene = self._motion_estimator.update(thumbnail, result.size, time_s)
        current = _GrayFrame(time_s, gray, scene.shift)
        self.latest_cues = {
            label: VideoCues(scene, self._measure_cues(label, result, current, scene), result.searched_boxes.get(label))
            for label in _LAG_S
        }
        self._update_fault(result, gray, thumbnail, time_s)
        self._history.append(current)
        return self.latest_cues

    def _measure_cues(self, label: str, result: InferenceResult, current: _GrayFrame, scene: Scene) -> tuple[Cue, ...]:
        lag_s = _LAG_S[label]
        previous = min(self._history, key=lambda frame: abs(current.time_s - frame.time_s - lag_s), default=None)
        class_boxes = [detection.box for detection in result.detections if detection.label == label][:_MAX_CUES]
        if not class_boxes or not previous or current.time_s - previous.time_s < lag_s / 2:
            return ()
        if np.array_equal(previous.gray, current.gray):  # a frozen image is no evidence that its content is static
            return ()
        scale = current.gray.shape[1] / scene.size[0]
        cues = [cue for box in class_boxes if (cue := _measure_cue(box, previous, current, scale))]
        if label == FLAME:
            return tuple(replace(cue, pallor=_compute_pallor(cue.box, result)) for cue in cues)
        return tuple(cues)

    def _update_fault(self, result: InferenceResult, gray: np.ndarray, thumbnail: np.ndarray, time_s: float) -> None:
        definite_boxes = {detection.box for detection in result.detections if detection.score >= _DEFINITE_SCORE}
        if any(
            cue.box in definite_boxes and _is_flickering_light(cue, gray, result)
            for cue in self.latest_cues[FLAME].cues
        ):
            self._last_flicker_s = time_s
        flame_regions = [
            _get_region(detection.box, result) for detection in result.detections if detection.label == FLAME
        ]
        shows_fire = bool(flame_regions) and 0 <= time_s - self._last_flicker_s <= _FLICKER_HOLD_S
        previous = self._history[-1].gray if self._history else None
        # In a compressed stream of a still scene, a small flame may be all that changes.
        is_repeated = (
            previous is not None
            and is_frozen(previous, gray)
            and not (shows_fire and any((previous[region] != gray[region]).any() for region in flame_regions))
        )
        health, smoke = self._health_monitor, self._smoke_fill_detector
        self.fault, self.smoke_fill = (
            health.update(thumbnail, time_s, shows_fire=shows_fire, is_frozen=is_repeated),
            None,
        )
        smoke.update(thumbnail, health, time_s, has_detection=bool(definite_boxes))
        if smoke.is_filled:
            width, height = result.size
            self.fault = _SMOKE_FILL_FAULT
            self.smoke_fill = Detection(SMOKE, _SMOKE_FILL_SCORE, (0.0, 0.0, float(width), float(height)))
        elif smoke.is_lost_after_detection and not (self.fault or health.is_obscured or shows_fire):
            self.fault = _LOST_SCENE_FAULT


def _is_flickering_light(cue: Cue, gray: np.ndarray, result: InferenceResult) -> bool:
    """Return whether the box of `cue` changes and is bright. An LED does not change, and sensor noise is not bright."""
    return cue.change >= _FLICKER_CHANGE and gray[_get_region(cue.box, result)].max(initial=0) >= _MIN_FLAME_LEVEL


def _get_region(box: Box, result: InferenceResult) -> tuple[slice, slice]:
    """Return the rows and columns of `box` in the resized image of `result`."""
    x1, y1, x2, y2 = (round(value * result.resized_image.shape[1] / result.size[0]) for value in box)
    return slice(y1, y2), slice(x1, x2)


def _measure_cue(box: Box, previous: _GrayFrame, current: _GrayFrame, scale: float) -> Cue | None:
    """Return the cue for `box`, or None if it is too small.

    The box's content is matched in the previous frame. `change` is the residual after translation and brightness.
    """
    scaled_box = boxes.scale_box(box, scale, scale)
    width, height = scaled_box[2] - scaled_box[0], scaled_box[3] - scaled_box[1]
    if min(width, height) < _MIN_BOX_PX:
        return None
    zoom = _PATCH_PX / math.sqrt(width * height)
    shape = max(round(width * zoom), 4), max(round(height * zoom), 4)
    camera_shift = [
        (current_shift - previous_shift) * scale
        for current_shift, previous_shift in zip(current.shift, previous.shift, strict=True)
    ]
    patch = _extract_patch(current.gray, boxes.compute_center(scaled_box), shape, zoom)
    search_region = _extract_patch(
        previous.gray,
        boxes.compute_center(boxes.shift_box(scaled_box, -camera_shift[0], -camera_shift[1])),
        (shape[0] + 2 * _SEARCH_PX, shape[1] + 2 * _SEARCH_PX),
        zoom,
    )
    correlations = cv2.matchTemplate(search_region, patch, cv2.TM_CCOEFF_NORMED)
    _, correlation, _, (column, row) = cv2.minMaxLoc(correlations)
    correlation += _compute_subpixel_gain(correlations[row], column) + _compute_subpixel_gain(
        correlations[:, column], row
    )
    contrast = cv2.meanStdDev(patch)[1].item()
    change = math.sqrt(max(1 - max(correlation, 0) ** 2, 0)) * contrast / (contrast + _NOISE_LEVELS)
    return Cue(box, change, (row - _SEARCH_PX) / shape[1] / (current.time_s - previous.time_s))


def _compute_pallor(box: Box, result: InferenceResult) -> float:
    """Return how little warm color `box` contains, from 0 to 1: high for headlights, 0 in a monochrome image."""
    warm_mask = cv2.inRange(cv2.cvtColor(result.resized_image[_get_region(box, result)], cv2.COLOR_BGR2HSV), *_WARM_HSV)
    pallor = float(np.interp(cv2.countNonZero(warm_mask) / warm_mask.size, _WARM_FRACTIONS, (1, 0)))
    if not pallor:
        return 0.0
    is_color_image = np.ptp(result.resized_image[::8, ::8], axis=2).max() > 4 * _NOISE_LEVELS
    return pallor if is_color_image else 0.0


def _compute_subpixel_gain(correlations: np.ndarray, peak_index: int) -> float:
    """Return how far a parabola fitted at `peak_index` peaks above that sample.

    Without this correction, half a pixel of camera shake is measured as change.
    """
    if not 0 < peak_index < len(correlations) - 1:
        return 0.0
    left, middle, right = correlations[peak_index - 1 : peak_index + 2].tolist()
    return (left - right) ** 2 / (8 * (2 * middle - left - right) + 1e-9)


def _extract_patch(gray: np.ndarray, center: Pixel, shape: tuple[int, int], zoom: float) -> np.ndarray:
    """Return a patch of `shape` around `center`, supersampled 2x so that fine texture does not alias into change."""
    transform = np.array(
        [[2 * zoom, 0, shape[0] - 2 * zoom * center[0]], [0, 2 * zoom, shape[1] - 2 * zoom * center[1]]]
    )
    supersampled = cv2.warpAffine(gray, transform, (2 * shape[0], 2 * shape[1]), borderMode=cv2.BORDER_REPLICATE)
    return cv2.pyrDown(supersampled)
