"""Accumulates burning ground, from any number of views, into polygons."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel

from fire_common.boxes import Box
from fire_common.detections import Hotspot
from fire_perception.survey import geodesy
from fire_perception.survey.geodesy import Coordinates
from fire_perception.survey.ground import AerialView, Ground
from fire_thermal.detection.regions import MAX_VALID_C

_EDGE_FRACTION = 0.9  # of `very_hot_c`: a pixel on a fire's edge averages it with cooler ground
_MIN_PENDING_COUNT = 500
_TOLERANCE_DEG = 1e-7  # about 1 cm
_CORNER_KERNEL = np.ones((2, 2), np.uint8)


class BurningArea(BaseModel):
    """A polygon of burning ground. Times are in seconds from the start of the input."""

    rings: list[list[Coordinates]]  # the exterior, counterclockwise, then any holes
    area_m2: float
    peak_c: float | None  # None without a thermal camera
    first_seen_s: float
    last_seen_s: float


@dataclass(frozen=True)
class _Patch:
    polygon: Any  # in degrees
    peak_c: float  # -inf without a thermal camera
    first_seen_s: float
    last_seen_s: float


class FireMap:
    """The union of all ground that was seen burning. Its memory depends on that ground, not on the frame count."""

    def __init__(self, ground: Ground, very_hot_c: float) -> None:
        self._ground, self._threshold_c = ground, _EDGE_FRACTION * very_hot_c
        self._patches: list[_Patch] = []
        self._merged_count = 0

    def add_thermal(self, view: AerialView, celsius: np.ndarray, hotspots: Sequence[Hotspot], time_s: float) -> None:
        """Add the very hot or saturated pixels of `celsius`, except those of known heat sources."""
        if all(hotspot.known_source for hotspot in hotspots):
            return
        mask = celsius >= self._threshold_c
        is_detected = np.zeros(mask.shape, bool)
        for hotspot in hotspots:
            x1, y1, x2, y2 = map(round, hotspot.box)
            window = np.s_[y1:y2, x1:x2]
            is_detected[window] = True
            if hotspot.known_source:
                mask[window] = False
            elif hotspot.saturated:
                mask[window] |= celsius[window] >= hotspot.peak_c - 1
        # A single pixel that the detector did not report may be defective, and would draw the flight path.
        mask &= is_detected | (cv2.boxFilter(mask.view(np.uint8), -1, (3, 3), normalize=False) > 1)
        if mask.any():
            self._add_outlines(view, list(_trace_outlines(mask, celsius)), time_s)

    def add_flame(self, view: AerialView, box: Box, time_s: float) -> None:
        """Add the ground under the flame `box`, which has no temperature."""
        x1, y1, x2, y2 = get_flame_base(view, box)
        self._add_outlines(view, [([np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])], -math.inf)], time_s)

    def list_areas(self) -> list[BurningArea]:
        """Return the polygons, largest first."""
        if not self._patches:
            return []
        from shapely.geometry.polygon import orient

        self._merge_patches()
        areas = []
        for patch in self._patches:
            polygon = orient(patch.polygon)
            areas.append(
                BurningArea(
                    rings=[list(ring.coords) for ring in (polygon.exterior, *polygon.interiors)],
                    area_m2=round(geodesy.get_ellipsoid().geometry_area_perimeter(polygon)[0], 3),
                    peak_c=round(patch.peak_c, 1) if math.isfinite(patch.peak_c) else None,
                    first_seen_s=round(patch.first_seen_s, 3),
                    last_seen_s=round(patch.last_seen_s, 3),
                )
            )
        return sorted(areas, key=lambda area: -area.area_m2)

    def _add_outlines(self, view: AerialView, outlines: list[tuple[list[np.ndarray], float]], time_s: float) -> None:
        """Add each (rings in pixels, peak °C) of `outlines`. Vertices that miss the ground are dropped."""
        import shapely

        pixels = np.concatenate([ring for rings, _ in outlines for ring in rings])
        coordinates = geodesy.offset_coordinates(view.coordinates, self._ground.locate_pixels(view, pixels))
        end = 0
        for rings, peak_c in outlines:
            located_rings = []
            for ring in rings:
                start, end = end, end + len(ring)
                located_rings.append(coordinates[start:end][np.isfinite(coordinates[start:end, 0])])
            exterior, *holes = located_rings
            if len(exterior) >= 3:
                polygon = shapely.Polygon(exterior, [hole for hole in holes if len(hole) >= 3])
                self._patches.append(_Patch(shapely.make_valid(polygon), peak_c, time_s, time_s))
        if len(self._patches) > 2 * self._merged_count + _MIN_PENDING_COUNT:
            self._merge_patches()

    def _merge_patches(self) -> None:
        import shapely

        polygons = [patch.polygon for patch in self._patches]
        parts = shapely.get_parts(shapely.get_parts(shapely.union_all(polygons)))
        parts = parts[shapely.area(parts) > _TOLERANCE_DEG**2]
        part_indices, patch_indices = shapely.STRtree(polygons).query(parts, predicate="intersects")
        sources: list[list[_Patch]] = [[] for _ in parts]
        for part_index, patch_index in zip(part_indices, patch_indices, strict=True):
            sources[part_index].append(self._patches[patch_index])
        self._patches = [
            _Patch(
                shapely.make_valid(part.simplify(_TOLERANCE_DEG)) if len(patches) > 1 else part,
                max(patch.peak_c for patch in patches),
                min(patch.first_seen_s for patch in patches),
                max(patch.last_seen_s for patch in patches),
            )
            for part, patches in zip(parts, sources, strict=True)
        ]
        self._merged_count = len(self._patches)


def get_flame_base(view: AerialView, box: Box) -> Box:
    """Return the part of the flame or smoke `box` that is on the ground: all from above, its bottom from the side."""
    x1, y1, x2, y2 = box
    depression_sine = float(np.clip(-view.rotation[2, 2], 0.05, 1))
    return box if depression_sine > 0.95 else (x1, max(y1, y2 - (x2 - x1) * depression_sine), x2, y2)


def _trace_outlines(mask: np.ndarray, celsius: np.ndarray) -> Iterator[tuple[list[np.ndarray], float]]:
    """Yield the rings and the peak °C of each region of `mask`. The rings follow the outer corners of its pixels."""
    corners = cv2.dilate(np.pad(mask.view(np.uint8), ((0, 1), (0, 1))), _CORNER_KERNEL)
    count, labels = cv2.connectedComponents(corners)
    peaks_c = np.zeros(count)
    np.maximum.at(peaks_c, labels[:-1, :-1][mask], np.minimum(celsius[mask], MAX_VALID_C))
    contours, hierarchy = cv2.findContours(corners, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = {index: [contour[:, 0]] for index, contour in enumerate(contours) if hierarchy[0, index, 3] < 0}
    for contour, parent_index in zip(contours, hierarchy[0, :, 3], strict=True):
        if parent_index >= 0:
            rings[parent_index].append(contour[:, 0])
    for region_rings in rings.values():
        x, y = region_rings[0][0]
        yield region_rings, float(peaks_c[labels[y, x]])
