"""Matches hot regions to enrolled heat sources. A region is left unexplained whenever the match is uncertain."""

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Size
from fire_common.geometry.motion import ReferenceImage
from fire_common.geometry.rig import CameraView
from fire_thermal.detection.regions import Region
from fire_thermal.heat_sources.heat_source import SATURATED_TEMPERATURE_C, HeatSource
from fire_thermal.heat_sources.store import StoreEntry

_JITTER_PX = 1.5
_BLUR_PX = 1.0


@dataclass
class _SourceState:
    source: HeatSource
    remaining_lifespan_s: float
    reference_image: ReferenceImage | None  # for a box: the camera's view at enrollment
    is_dirty: bool = True


@dataclass(frozen=True)
class _ExpectedRegion:
    """The box in which a source should appear in the current frame."""

    state: _SourceState
    box: Box
    tolerance_px: float


class HeatSourceMatcher:
    """Thread-safe matcher: the frame thread labels regions while another synchronizes the entries with the store."""

    def __init__(self, world_frame: str, pose_tolerance_m: float) -> None:
        self._world_frame, self._pose_tolerance_m = world_frame.lstrip("/"), pose_tolerance_m
        self._states: dict[tuple[int, HeatSource], _SourceState] = {}
        self._time_s: float | None = None
        self._lock = threading.Lock()

    @property
    def needs_view(self) -> bool:
        """Whether any source is anchored in the map, and so requires the camera's pose."""
        return any(source.position for _, source in self._states)

    def set_entries(self, entries: Iterable[StoreEntry]) -> None:
        """Replace the enrolled sources with `entries`. Sources that are already present keep their state."""
        # Sources that were enrolled together share one reference image, and so one motion check.
        decode_reference_image = cache(ReferenceImage.from_bytes)
        with self._lock:
            states = {}
            for entry in entries:
                state = self._states.get((entry.id, entry.source))
                if state is None:
                    reference_image = decode_reference_image(entry.view) if entry.view else None
                    state = _SourceState(entry.source, entry.expires_in_s, reference_image)
                states[entry.id, entry.source] = state
            self._states = states

    def collect_renewals(self, *, include_unchanged: bool = False) -> dict[int, tuple[float, bytes | None]]:
        """Return the argument of `HeatSourceStore.renew` for the sources that changed since the last call.

        With `include_unchanged`, return every source.
        """
        with self._lock:
            changed_states = {
                entry_id: state for (entry_id, _), state in self._states.items() if state.is_dirty or include_unchanged
            }
            for state in changed_states.values():
                state.is_dirty = False
            return {
                entry_id: (
                    state.remaining_lifespan_s,
                    state.reference_image.to_bytes() if state.reference_image else None,
                )
                for entry_id, state in changed_states.items()
            }

    def advance(self, thumbnail: np.ndarray, size: Size, time_s: float) -> None:
        """Count lifespans down to `time_s`, and make `thumbnail` the reference image of each newly enrolled box."""
        with self._lock:
            elapsed_s = 0.0 if self._time_s is None else max(time_s - self._time_s, 0.0)
            self._time_s = time_s
            reference_image = None
            for state in self._states.values():
                state.remaining_lifespan_s -= elapsed_s
                if state.source.box and state.reference_image is None:
                    state.reference_image = reference_image = reference_image or ReferenceImage(thumbnail, size)
                    state.is_dirty = True

    def label_regions(
        self, regions: list[Region], thumbnail: np.ndarray, size: Size, view: CameraView | None, time_s: float
    ) -> list[str]:
        """Set `known_source` on each of `regions` that a source explains, and renew that source's lifespan.

        Return the reasons for which other sources could not be used. `thumbnail` verifies the view for boxes, and
        `view` projects spheres into an image of `size`.
        """
        with self._lock:
            active_states = [state for state in self._states.values() if state.remaining_lifespan_s > 0]
            foreign_frames = {state.source.frame_id.lstrip("/") for state in active_states} - {"", self._world_frame}
            uncertainty_reasons = [
                f"a source is in the frame '{name}', but world_frame is '{self._world_frame}'"
                for name in foreign_frames
            ]
            expected_regions = [
                _ExpectedRegion(state, state.source.box, _JITTER_PX) for state in active_states if state.source.box
            ]
            for expected, contained_regions in _find_contained_regions(
                expected_regions + self._project_spheres(view, active_states), regions
            ):
                state = expected.state
                contained_regions = [region for region in contained_regions if not region.known_source]
                if not contained_regions or not _is_within_enrolled_limits(contained_regions, expected):
                    continue
                if state.source.box and (
                    state.reference_image is None or state.reference_image.has_moved(thumbnail, size, time_s)
                ):
                    uncertainty_reasons.append(
                        f"the camera's view has changed since '{state.source.name}' was enrolled"
                    )
                    continue
                state.remaining_lifespan_s, state.is_dirty = state.source.lifespan_s, True
                for region in contained_regions:
                    region.known_source, region.explains_flame = state.source.name, state.source.with_flame
        return uncertainty_reasons

    def _project_spheres(self, view: CameraView | None, active_states: list[_SourceState]) -> list[_ExpectedRegion]:
        sphere_states = [state for state in active_states if state.source.frame_id.lstrip("/") == self._world_frame]
        if view is None or not sphere_states:
            return []
        expected_regions = []
        positions = np.array([state.source.position for state in sphere_states])
        x, y, depth = ((positions - view.origin) @ view.pose[:3, :3]).T
        radii = np.array([state.source.radius_m for state in sphere_states])
        # A sphere around the camera would cover the whole image, and a subpixel one is indistinguishable from a fire.
        is_matchable = (depth > radii) & (view.camera.fx * radii > depth) & (np.hypot(x, y) < 3 * depth + radii)
        for index in np.flatnonzero(is_matchable).tolist():
            if box := view.project_sphere(positions[index], radii[index]):
                tolerance_px = view.camera.fx * self._pose_tolerance_m / float(depth[index])
                expected_regions.append(
                    _ExpectedRegion(sphere_states[index], boxes.pad_box(box, _BLUR_PX), tolerance_px)
                )
        return expected_regions


def _find_contained_regions(
    expected_regions: list[_ExpectedRegion], regions: list[Region]
) -> list[tuple[_ExpectedRegion, list[Region]]]:
    """Return each of `expected_regions` that fully contains any of `regions`, paired with those regions."""
    if not expected_regions or not regions:
        return []
    padded_boxes = [boxes.pad_box(expected.box, expected.tolerance_px) for expected in expected_regions]
    outer_boxes = np.array(padded_boxes)[:, None]
    region_boxes = np.array([region.box for region in regions])
    containment_mask = np.asarray(
        ((outer_boxes[..., :2] <= region_boxes[:, :2]) & (region_boxes[:, 2:] <= outer_boxes[..., 2:])).all(axis=2)
    )
    return [
        (expected_regions[row], [regions[column] for column in np.flatnonzero(containment_mask[row])])
        for row in np.flatnonzero(containment_mask.any(axis=1))
    ]


def _is_within_enrolled_limits(regions: list[Region], expected: _ExpectedRegion) -> bool:
    """Return whether `regions` are within the size and `max_c` of the source `expected`.

    They are measured together, so that a second region beside a source counts toward its size.
    """
    x1, y1, x2, y2 = boxes.compute_union_box(region.box for region in regions)
    max_width_px = math.ceil(expected.box[2] - expected.box[0])
    max_height_px = math.ceil(expected.box[3] - expected.box[1])
    fits_size = x2 - x1 <= max_width_px and y2 - y1 <= max_height_px
    hottest_c = max(region.peak_c for region in regions)
    if any(region.saturated for region in regions):
        hottest_c = max(hottest_c, SATURATED_TEMPERATURE_C)
    return fits_size and hottest_c <= expected.state.source.max_c
