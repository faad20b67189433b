"""The library's entry point: `Detector().detect(image)`."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from fire_common import boxes
from fire_common.boxes import Size
from fire_common.detections import Detection
from fire_common.errors import FireError
from fire_common.io.lazy_image import ColorImage
from fire_perception.inference import tiling
from fire_perception.inference.backends.cpu import get_core_count
from fire_perception.inference.backends.selection import open_backend
from fire_perception.inference.backends.tensorrt_backend import TensorRtBackend
from fire_perception.inference.frame_skipping import FrameSkipper
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.settings import DetectorSettings
from fire_perception.inference.verification.encoder import open_encoder_backend
from fire_perception.inference.verification.head import find_head_path, read_heads
from fire_perception.inference.verification.verifier import MIN_CANDIDATE_SCORE, Verifier

TagT = TypeVar("TagT")
# Limits of the prefetch queue, which smooths variations in decoding time.
_MAX_PREFETCH_FRAMES = 8
_MAX_PREFETCH_BYTES = 32 << 20
_MAX_STREAM_COUNT = 4
_MIN_TILES_PER_FRAME = 2  # one revisit tile and one sweep tile, regardless of `tile_budget_ms`


class Detector:
    """Detects flame and smoke in 8-bit BGR images. Boxes are in pixels of the input image.

    With `live`, it runs on the CPU while a TensorRT engine is built, and enforces `tile_budget_ms`. With `batch`, it
    is configured for the throughput of `process_stream` instead of single-frame latency. `verifier` is None if it
    is off or the model has no head.
    """

    def __init__(self, settings: DetectorSettings | None = None, *, live: bool = False, batch: bool = False) -> None:
        self.settings = settings or DetectorSettings()
        self._live = self._has_precompiled_shapes = live
        self._stream_count = min(get_core_count(), _MAX_STREAM_COUNT) if batch else 1
        self._schedule: tiling.TileSchedule | None = None
        self.model, self.backend = open_backend(self.settings, self._stream_count)
        self.verifier: Verifier | None = None
        if head_path := find_head_path(self.settings, self.model.path):
            use_gpu = isinstance(self.backend, TensorRtBackend)
            self.verifier = Verifier(
                read_heads(head_path),
                partial(open_encoder_backend, self.settings, self._stream_count, use_gpu=use_gpu, live=live),
            )
        self.set_min_scores(dict.fromkeys(self.model.metadata.classes, self.settings.min_score))
        if live:  # compile the common input shapes now, so that the first frames are not dropped
            aspect_ratios = [(16, 9), (4, 3)]
            if self.settings.tiles_per_frame:
                aspect_ratios.append((1, 1))
            for width, height in aspect_ratios:
                self._process_image(np.zeros((height, width, 3), np.uint8))
        elif isinstance(self.backend, TensorRtBackend):
            self.backend.wait_until_prepared()

    @property
    def labels(self) -> Collection[str]:
        """The classes that are reported."""
        return self._min_scores.keys()

    def set_min_scores(self, min_scores: Mapping[str, float]) -> None:
        """Report only the classes in `min_scores`, each from its score upward; 0 selects the model's threshold."""
        if missing_labels := sorted(set(min_scores) - set(self.model.metadata.classes)):
            raise FireError(
                f"{self.model.path} has no {missing_labels[0]} class: "
                f"set `model` of {missing_labels[0]}_detector to one that has"
            )
        self._frame_skipper = FrameSkipper(self._run_inference)  # earlier searches used other scores
        self._explicit_min_scores = dict(min_scores)
        self._min_scores = {
            label: score or self.model.metadata.thresholds[label] for label, score in min_scores.items()
        }
        self._min_candidate_scores = {
            label: min(score, MIN_CANDIDATE_SCORE) if self.verifier else score
            for label, score in self._min_scores.items()
        }

    def select_reportable(self, detections: Iterable[Detection]) -> list[Detection]:
        """Return the `detections` that reach their class's threshold, by descending score."""
        reportable = [detection for detection in detections if detection.score >= self._min_scores[detection.label]]
        return sorted(reportable, key=lambda detection: -detection.score)

    def select_weak(self, candidates: Iterable[Detection]) -> list[Detection]:
        """Return the `candidates` below the model's threshold, of the classes that have no explicit `min_score`."""
        return [
            candidate
            for candidate in candidates
            if not self._explicit_min_scores[candidate.label] and candidate.score < self._min_scores[candidate.label]
        ]

    def detect(self, bgr: np.ndarray) -> list[Detection]:
        """Return the detections in the still image `bgr`, with scores that include the verifier's.

        If `tiles_per_frame` is set, process every tile.
        """
        return self.process_frame(bgr, still=True).detections

    def process_frame(self, bgr: ColorImage, *, still: bool = False, time_s: float | None = None) -> InferenceResult:
        """Return the result for the next video frame `bgr`, which is not verified yet, or for a `still` image.

        `skip_unchanged_frames` applies only to frames with a `time_s`.
        """
        if time_s is not None and self.settings.skip_unchanged_frames:
            result = self._frame_skipper.submit_frame(*self._validate_and_resize(bgr), time_s).result()
        else:
            result = self._process_image(bgr)
        if self._has_precompiled_shapes:
            self._has_precompiled_shapes = False
            self.backend.release_unused_shapes(
                [self.model.get_input_shape(self.model.get_input_size(size)) for size in (result.size, (1, 1))]
            )
        result = self._add_tile_detections(result, bgr, still)
        return self._verify_still(result) if still else result

    def process_stream(
        self,
        frames: Iterable[tuple[ColorImage, TagT]],
        *,
        still: bool = False,
        get_time_s: Callable[[TagT], float] | None = None,
    ) -> Iterator[tuple[InferenceResult, TagT]]:
        """Yield the result and tag of each (image, tag) in `frames`, in order, while later frames run in parallel.

        `skip_unchanged_frames` applies only with `get_time_s`, which returns the time of a frame from its tag.
        """
        pending: deque[tuple[Future[InferenceResult], ColorImage, TagT]] = deque()

        def pop_result() -> tuple[InferenceResult, TagT]:
            future, bgr, tag = pending.popleft()
            return future.result() if still else self._add_tile_detections(future.result(), bgr, still), tag

        with ThreadPoolExecutor(self._stream_count, thread_name_prefix="detect") as pool:
            frame_skipper = FrameSkipper(self._run_inference, pool.submit)
            try:
                for bgr, tag in frames:
                    resized_image, size = self._validate_and_resize(bgr)
                    if get_time_s and self.settings.skip_unchanged_frames:
                        future = frame_skipper.submit_frame(resized_image, size, get_time_s(tag))
                    else:
                        process = partial(self._process_still, bgr) if still else self._run_inference
                        future = pool.submit(process, resized_image, size)
                    pending.append((future, bgr, tag))
                    prefetch_count = min(_MAX_PREFETCH_BYTES // bgr.nbytes, _MAX_PREFETCH_FRAMES)
                    if len(pending) > max(prefetch_count, self._stream_count):
                        yield pop_result()
            except FireError:  # report the frames that were read before the source failed
                while pending:
                    yield pop_result()
                raise
            while pending:
                yield pop_result()

    def reset_tile_schedule(self) -> None:
        """Discard the previous video's tile schedule."""
        self._schedule = None

    def close(self) -> None:
        """Release the back end's threads and devices."""
        self.backend.close()
        if self.verifier:
            self.verifier.close()

    def _process_still(self, bgr: ColorImage, resized_image: np.ndarray, size: Size) -> InferenceResult:
        return self._verify_still(self._add_tile_detections(self._run_inference(resized_image, size), bgr, True))

    def _verify_still(self, result: InferenceResult) -> InferenceResult:
        if self.verifier is None or result.image is None:
            return result
        rescored_detections = self.verifier.rescore_still(result.image, result.candidates)
        return replace(result, detections=self.select_reportable(rescored_detections))

    def _process_image(self, bgr: ColorImage) -> InferenceResult:
        return self._run_inference(*self._validate_and_resize(bgr))

    def _validate_and_resize(self, bgr: ColorImage) -> tuple[np.ndarray, Size]:
        if not isinstance(bgr, ColorImage):  # cv2.imread gives None for a file that it cannot read
            raise FireError(f"the detector takes an image as a NumPy array, but `bgr` is {type(bgr).__name__}")
        if isinstance(bgr, np.ndarray) and (bgr.dtype != np.uint8 or bgr.shape[2:] != (3,) or not bgr.size):
            raise FireError(f"the detector takes 8-bit BGR of shape (height, width, 3), not {bgr.dtype} {bgr.shape}")
        return self.model.resize_image(bgr), (bgr.shape[1], bgr.shape[0])

    def _run_inference(self, resized_image: np.ndarray, size: Size) -> InferenceResult:
        output = self.backend.run(self.model.build_input_tensor(resized_image, size))
        return self.decode_output(output, resized_image, size)

    def decode_output(self, output: np.ndarray, resized_image: np.ndarray, size: Size) -> InferenceResult:
        """Return the detections in the network's `output` for `resized_image`, in pixels of an image of `size`."""
        resized_size = resized_image.shape[1], resized_image.shape[0]
        candidates = self.model.decode_detections(output, resized_size, size, self._min_candidate_scores)
        return InferenceResult(self.select_reportable(candidates), resized_image, size, candidates=candidates)

    def _select_tiles(self, size: Size, still: bool) -> Iterable[tiling.Tile] | None:
        """Return the tiles for the next image of `size`, or None if tiling does not apply to it."""
        tile_count, tile_size = self.settings.tiles_per_frame, (self.settings.tile_px, self.settings.tile_px)
        if still:
            return tiling.compute_tile_grid(size, tile_size) if tile_count else None
        if not tile_count and not (self.settings.search_large_frames and tiling.is_large_frame(size)):
            return None
        if self._schedule is None or self._schedule.size != size:
            self._schedule = tiling.TileSchedule(size, tile_size) if tile_count else tiling.CoarseTileSchedule(size)
        return self._schedule.select_tiles(tile_count)

    def _add_tile_detections(self, result: InferenceResult, bgr: ColorImage, still: bool) -> InferenceResult:
        result = replace(result, image=bgr)
        if (tiles := self._select_tiles(result.size, still)) is None:
            return result
        deadline = time.monotonic() + self.settings.tile_budget_ms / 1000
        is_coarse = not self.settings.tiles_per_frame
        tile_detections, searched_tiles = [], []
        for tile in tiles:
            searched_tiles.append(tile)
            for detection in self._process_image(bgr[tile[1] : tile[3], tile[0] : tile[2]]).detections:
                if tiling.is_reportable(detection, tile, is_coarse=is_coarse):
                    tile_detections.append(replace(detection, box=boxes.shift_box(detection.box, tile[0], tile[1])))
            if self._live and len(searched_tiles) >= _MIN_TILES_PER_FRAME and time.monotonic() > deadline:
                break
        if is_coarse:  # a fire that the whole frame shows clearly needs no tile
            tile_detections = tiling.remove_redundant(tile_detections, result.detections)
        if self._schedule and not still:
            for detection in tiling.merge_detections(tile_detections)[::-1]:
                self._schedule.schedule_revisit(detection)
        if searched_tiles or is_coarse:  # an image that is barely larger than a tile has none
            result = replace(result, searched_boxes=dict.fromkeys(self._min_scores, tuple(searched_tiles)))
        if not tile_detections:
            return result
        detections = tiling.merge_detections(result.detections + tile_detections)
        weak_candidates = [candidate for candidate in result.candidates if candidate not in result.detections]
        return replace(result, detections=detections, candidates=detections + weak_candidates)
