"""Skips the network on a video frame that has not changed since a recent search without detections."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from fire_common.boxes import Size
from fire_perception.inference.result import InferenceResult

MAX_SEARCH_INTERVAL_S = 0.2
# Differences are in 8-bit levels of any channel. A small flame shows in 2x2 cells, and faint smoke in 8x8 blocks.
_CELL_PX, _BLOCK_CELLS = 2, 4
_MIN_CELL_TOLERANCE, _MAX_CELL_TOLERANCE = 10, 24
_NOISE_PEAK_RATIO = 7.0  # largest cell difference / mean cell difference; Gaussian noise stays below it
_BLOCK_TOLERANCE = 4

Search = Callable[[np.ndarray, Size], InferenceResult]
Submit = Callable[..., Future[InferenceResult]]


def _run_synchronously(function: Callable[..., InferenceResult], *arguments: Any) -> Future[InferenceResult]:
    future: Future[InferenceResult] = Future()
    future.set_result(function(*arguments))
    return future


class FrameSkipper:
    """Calls `search` on the frames of one video that need it, through a first-in, first-out executor's `submit`.

    A keyframe is a frame that differs from the last keyframe, or that is due after `MAX_SEARCH_INTERVAL_S`. Any other
    frame is skipped if the last two keyframes had no detection; it repeats the last one's weak candidates. The choice
    of keyframes depends on no result, so the same frames are skipped whether or not searches run in parallel.
    """

    def __init__(self, search: Search, submit: Submit = _run_synchronously) -> None:
        self._search, self._submit = search, submit
        self._keyframe_results: tuple[Future[InferenceResult], ...] = ()
        self._keyframe_cells = np.empty(0, np.uint8)
        self._keyframe_size: Size = (0, 0)
        self._keyframe_time_s = self._time_s = -math.inf

    def submit_frame(self, resized_image: np.ndarray, size: Size, time_s: float) -> Future[InferenceResult]:
        """Return the future result of the frame of `size` at `time_s`, whose network input is `resized_image`."""
        interval_s, self._time_s = time_s - self._time_s, time_s
        cells = _average_pixels(resized_image, _CELL_PX)
        if (
            0 < interval_s <= self._keyframe_time_s + MAX_SEARCH_INTERVAL_S + 1e-3 - time_s
            and size == self._keyframe_size
            and not _has_changed(self._keyframe_cells, cells)
        ):
            return self._submit(self._search_or_reuse_result, resized_image, size, self._keyframe_results)
        result = self._submit(self._search, resized_image, size)
        self._keyframe_results = *self._keyframe_results[-1:], result
        self._keyframe_cells, self._keyframe_size, self._keyframe_time_s = cells, size, time_s
        return result

    def _search_or_reuse_result(
        self, resized_image: np.ndarray, size: Size, keyframe_results: tuple[Future[InferenceResult], ...]
    ) -> InferenceResult:
        if any(future.result().detections for future in keyframe_results):
            return self._search(resized_image, size)
        return replace(keyframe_results[-1].result(), resized_image=resized_image, is_skipped=True)


def _average_pixels(image: np.ndarray, factor: int) -> np.ndarray:
    """Return the mean of each square of `factor` pixels. Padding keeps OpenCV on its fast path for integer ratios."""
    height, width = image.shape[:2]
    if height % factor or width % factor:
        image = cv2.copyMakeBorder(image, 0, -height % factor, 0, -width % factor, cv2.BORDER_REPLICATE)
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _has_changed(reference_cells: np.ndarray, cells: np.ndarray) -> bool:
    """Return whether `cells` differs from `reference_cells` by more than sensor noise."""
    noise_peak = _NOISE_PEAK_RATIO * cv2.norm(reference_cells, cells, cv2.NORM_L1) / cells.size
    if cv2.norm(reference_cells, cells, cv2.NORM_INF) > min(max(noise_peak, _MIN_CELL_TOLERANCE), _MAX_CELL_TOLERANCE):
        return True
    reference_blocks, blocks = (_average_pixels(image, _BLOCK_CELLS) for image in (reference_cells, cells))
    return cv2.norm(reference_blocks, blocks, cv2.NORM_INF) > _BLOCK_TOLERANCE
