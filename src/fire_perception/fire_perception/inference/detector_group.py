"""Assigns the flame and smoke classes to detectors, so that classes with the same model share one run of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from fire_common.detections import FLAME, SMOKE
from fire_common.io.lazy_image import ColorImage
from fire_perception.inference.detector import Detector, TagT
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.settings import DetectorSettings


class DetectorGroup:
    """The detectors of one camera. `live` and `batch` are passed to each `Detector`."""

    def __init__(self, *, live: bool = False, batch: bool = False) -> None:
        self._live, self._batch = live, batch
        self._detectors: dict[str, Detector] = {}
        self._min_scores: dict[str, dict[str, float]] = {}

    @classmethod
    def for_both_classes(
        cls, flame: DetectorSettings, smoke: DetectorSettings, *, batch: bool = True
    ) -> "DetectorGroup":
        """Return a group for flame and smoke. If both name the same one-class model, it reports only that class."""
        group = cls(batch=batch)
        is_shared = flame.engine_key == smoke.engine_key
        for label, settings in ((FLAME, flame), (SMOKE, smoke)):
            if not is_shared or label in group._get_detector(settings).model.metadata.classes:
                group.add_class(label, settings)
        return group

    @property
    def detectors(self) -> list[Detector]:
        """One detector per distinct `engine_key`."""
        return list(self._detectors.values())

    @property
    def labels(self) -> list[str]:
        """The enabled classes."""
        return [label for min_scores in self._min_scores.values() for label in min_scores]

    def add_class(self, label: str, settings: DetectorSettings) -> Detector:
        """Enable `label` on the detector for `settings` and return it. Raise FireError if its model lacks the class."""
        detector = self._get_detector(settings)
        min_scores = self._min_scores.get(settings.engine_key, {}) | {label: settings.min_score}
        detector.set_min_scores(min_scores)
        self._min_scores[settings.engine_key] = min_scores
        return detector

    def process_frame(self, bgr: ColorImage, *, time_s: float | None = None) -> InferenceResult:
        """Return the detections of all classes in the next frame of a video."""
        return _merge_results([detector.process_frame(bgr, time_s=time_s) for detector in self._detectors.values()])

    def process_stream(
        self,
        frames: Iterable[tuple[ColorImage, TagT]],
        *,
        still: bool = False,
        get_time_s: Callable[[TagT], float] | None = None,
    ) -> Iterator[tuple[InferenceResult, TagT]]:
        """Yield the result and tag of each frame of one video, or of any number of `still` images, in order."""
        for detector in self._detectors.values():
            detector.reset_tile_schedule()
        if len(self._detectors) == 1:
            yield from self.detectors[0].process_stream(frames, still=still, get_time_s=get_time_s)
            return
        first, second = self.detectors
        get_nested_time_s = (lambda pair: get_time_s(pair[1])) if get_time_s else None
        first_results = first.process_stream(
            ((bgr, (bgr, tag)) for bgr, tag in frames), still=still, get_time_s=get_nested_time_s
        )
        tagged_frames = ((bgr, (result, tag)) for result, (bgr, tag) in first_results)
        for second_result, (first_result, tag) in second.process_stream(
            tagged_frames, still=still, get_time_s=get_nested_time_s
        ):
            yield _merge_results([first_result, second_result]), tag

    def close(self) -> None:
        """Release the back end of every detector."""
        for detector in self._detectors.values():
            detector.close()

    def _get_detector(self, settings: DetectorSettings) -> Detector:
        if settings.engine_key not in self._detectors:
            self._detectors[settings.engine_key] = Detector(settings, live=self._live, batch=self._batch)
        return self._detectors[settings.engine_key]


def _merge_results(results: list[InferenceResult]) -> InferenceResult:
    return replace(
        results[0],
        detections=[detection for result in results for detection in result.detections],
        candidates=[candidate for result in results for candidate in result.candidates],
        is_skipped=all(result.is_skipped for result in results),
        searched_boxes={label: tiles for result in results for label, tiles in result.searched_boxes.items()},
    )
