"""Proposes heat sources from the steady hotspots of a fixed camera, for an operator to review and enroll."""

import math
from dataclasses import dataclass

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.detections import Hotspot, ThermalScan
from fire_common.errors import FireError
from fire_thermal.heat_sources.heat_source import SATURATED_TEMPERATURE_C, HeatSource

_MAX_CANDIDATES = 200
_MIN_PRESENCE_FRACTION = 0.3
_MAX_GROWTH_FACTOR = 1.5
_MAX_WARMING_C = 25.0
_BASELINE_FRAME_COUNT = 10  # long enough to include a flame's flicker
_MARGIN_PX, _MARGIN_C = 2, 15


@dataclass
class _SourceCandidate:
    box: Box
    peak_c: float = -math.inf
    saturated: bool = False
    frame_count: int = 0
    last_frame_number: int = 0
    baseline: tuple[float, float] = (0.0, 0.0)  # box area and peak °C over the first _BASELINE_FRAME_COUNT frames

    def add_hotspot(self, hotspot: Hotspot, frame_number: int) -> None:
        """Extend the candidate with `hotspot`, detected in frame `frame_number`."""
        self.box, self.peak_c = boxes.compute_union_box((self.box, hotspot.box)), max(self.peak_c, hotspot.peak_c)
        self.saturated |= hotspot.saturated
        if frame_number != self.last_frame_number:
            self.frame_count += 1
        self.last_frame_number = frame_number
        if self.frame_count <= _BASELINE_FRAME_COUNT:
            self.baseline = boxes.compute_area(boxes.pad_box(self.box, 1)), self.peak_c

    @property
    def is_steady(self) -> bool:
        """Whether the area and the peak temperature have stayed close to the baseline."""
        area, peak_c = self.baseline
        return (
            boxes.compute_area(boxes.pad_box(self.box, 1)) <= _MAX_GROWTH_FACTOR * area
            and self.peak_c <= peak_c + _MAX_WARMING_C
        )


class HeatSourceLearner:
    """Accumulates the unexplained hotspots of a sequence of scans."""

    def __init__(self) -> None:
        self.frame_count = 0
        self._candidates: list[_SourceCandidate] = []

    def add_scan(self, scan: ThermalScan) -> None:
        """Accumulate the hotspots of `scan`. Raise FireError if the camera moved."""
        if scan.scene.camera_moved:
            raise FireError("the camera moved, but learning requires a fixed camera; use `add --position` instead")
        self.frame_count += 1
        for hotspot in scan.hotspots:
            if hotspot.known_source:
                continue
            candidate = self._get_or_create_candidate(hotspot.box)
            candidate.add_hotspot(hotspot, self.frame_count)

    def _get_or_create_candidate(self, box: Box) -> _SourceCandidate:
        """Return the candidate adjacent to `box`, or a new one, which evicts the least frequent at the limit."""
        for candidate in self._candidates:
            if boxes.compute_gap(candidate.box, box) <= 1:
                return candidate
        self._candidates.sort(key=lambda candidate: -candidate.frame_count)
        del self._candidates[_MAX_CANDIDATES - 1 :]
        self._candidates.append(_SourceCandidate(box))
        return self._candidates[-1]

    def propose_sources(self) -> list[HeatSource]:
        """Return a source per steady candidate only. Transient, growing or warming ones may be fires."""
        steady_candidates = [
            candidate
            for candidate in self._candidates
            if candidate.frame_count >= _MIN_PRESENCE_FRACTION * self.frame_count and candidate.is_steady
        ]
        return [_build_heat_source(candidate) for candidate in steady_candidates]

    @property
    def rejected_count(self) -> int:
        """The number of candidates that `propose_sources` omits."""
        return len(self._candidates) - len(self.propose_sources())


def _build_heat_source(candidate: _SourceCandidate) -> HeatSource:
    x1, y1, x2, y2 = (max(edge, 0) for edge in boxes.pad_box(candidate.box, _MARGIN_PX))
    x, y = boxes.compute_center(candidate.box)
    max_c = candidate.peak_c + _MARGIN_C
    if candidate.saturated:
        max_c = max(max_c, SATURATED_TEMPERATURE_C)
    max_c = min(math.ceil(max_c), 3000)
    return HeatSource(name=f"heat at {x:.0f},{y:.0f}", box=(x1, y1, x2, y2), max_c=max_c)
