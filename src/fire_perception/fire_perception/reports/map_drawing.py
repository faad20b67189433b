"""Lays out an input's burning ground, incidents and flight path for the report's SVG, with north up."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import TypeVar

import numpy as np

from fire_perception.fusion.state import IncidentState
from fire_perception.replay.result import InputResult
from fire_perception.survey import geodesy
from fire_perception.survey.fire_map import BurningArea
from fire_perception.survey.geodesy import Coordinates

WIDTH, HEIGHT = 1000, 620
_MAX_AREAS, _MAX_MARKERS, _MAX_SITES = 3000, 300, 20
_SITE_RADIUS_M = 3000.0
_MIN_SPAN_M = 40.0
_MARGIN_FACTOR = 1.25

ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class MapDrawing:
    """Shapes in a view box of WIDTH by HEIGHT."""

    areas: list[tuple[str, str, str]]  # path, color name, tooltip
    markers: list[tuple[float, float, str, str]]  # x, y, level, tooltip
    flight_path: str
    scale_m: float
    scale_length: float
    center: Coordinates
    area_m2: float
    peak_c: float | None


def build_map_drawings(result: InputResult) -> list[MapDrawing]:
    """Return a drawing for each site with a fire, since a card may hold several flights, or else of the flight path."""
    peak_states = result.get_peak_states()
    incidents = [
        ((state.longitude, state.latitude), peak_states[state.incident])
        for state in result.incidents
        if state.longitude is not None and state.latitude is not None and not state.merged_into
    ]
    incidents.sort(key=lambda incident: -incident[1].level.rank)
    areas = result.burning_areas
    drawings: list[MapDrawing] = []
    while (incidents or areas) and len(drawings) < _MAX_SITES:
        center = incidents[0][0] if incidents else areas[0].rings[0][0]
        site_incidents, incidents = _split_by_site(center, incidents, [point for point, _ in incidents])
        site_areas, areas = _split_by_site(center, areas, [area.rings[0][0] for area in areas])
        flight_path, _ = _split_by_site(center, result.flight_path, result.flight_path)
        drawings.append(_draw_site(site_areas, site_incidents[:_MAX_MARKERS][::-1], flight_path))
    return drawings or ([_draw_site([], [], result.flight_path)] if result.flight_path else [])


def _split_by_site(
    center: Coordinates, items: list[ItemT], points: list[Coordinates]
) -> tuple[list[ItemT], list[ItemT]]:
    """Return the `items` whose entry in `points` is near `center`, and the others."""
    is_near = np.hypot(*geodesy.compute_offsets_m(center, points).T) <= _SITE_RADIUS_M
    return list(compress(items, is_near)), list(compress(items, ~is_near))


def _draw_site(
    areas: list[BurningArea], incidents: list[tuple[Coordinates, IncidentState]], flight_path: list[Coordinates]
) -> MapDrawing:
    subjects = [point for area in areas for point in area.rings[0]] + [point for point, _ in incidents] or flight_path
    offsets_m = geodesy.compute_offsets_m(subjects[0], subjects)
    center_m = (offsets_m.min(axis=0) + offsets_m.max(axis=0)) / 2
    spans_m = np.maximum(np.ptp(offsets_m, axis=0) * _MARGIN_FACTOR, _MIN_SPAN_M)
    units_per_m = float(min(WIDTH / spans_m[0], HEIGHT / spans_m[1]))

    def project(points: list[Coordinates]) -> np.ndarray:
        offsets_m = geodesy.compute_offsets_m(subjects[0], points) - center_m
        return (offsets_m * (units_per_m, -units_per_m) + (WIDTH / 2, HEIGHT / 2)).round(1)

    def format_line(points: list[Coordinates]) -> str:
        return "M" + " ".join(f"{x:g},{y:g}" for x, y in project(points)) if points else ""

    scale_m = 10.0 ** math.floor(math.log10(WIDTH / 3 / units_per_m))
    longitude, latitude = geodesy.offset_coordinates(subjects[0], center_m[None])[0]
    return MapDrawing(
        areas=[
            (
                "".join(f"{format_line(ring)}Z" for ring in area.rings),
                "alarm" if (area.peak_c or 0) >= 400 else "flame",
                f"{area.area_m2:.1f} m²" + ("" if area.peak_c is None else f", up to {area.peak_c:.0f} °C"),
            )
            for area in areas[:_MAX_AREAS]
        ],
        markers=[
            (x, y, state.level, state.reason)
            for (x, y), (_, state) in zip(project([point for point, _ in incidents]).tolist(), incidents, strict=True)
        ],
        flight_path=format_line(flight_path),
        scale_m=scale_m,
        scale_length=round(scale_m * units_per_m, 1),
        center=(longitude, latitude),
        area_m2=sum(area.area_m2 for area in areas),
        peak_c=max((area.peak_c for area in areas if area.peak_c is not None), default=None),
    )
