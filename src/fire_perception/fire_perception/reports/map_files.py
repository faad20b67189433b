"""Formats the burning ground of a run as GeoJSON and as KML."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from fire_perception.replay.result import InputResult
from fire_perception.reports.pages import render_template

GEOJSON_FILE, KML_FILE = "fire_map.geojson", "fire_map.kml"


def format_map_files(results: Sequence[InputResult]) -> dict[str, str | None]:
    """Return the text of each file. Without any pose there is no map: an empty one would read as no fire."""
    features = [feature for result in results for feature in _build_features(result)]
    is_fire_unmapped = not features and any(result.level.rank > 1 for result in results)
    if not (features or any(result.flight_path for result in results)) or is_fire_unmapped:
        return dict.fromkeys((GEOJSON_FILE, KML_FILE))
    return {
        GEOJSON_FILE: json.dumps({"type": "FeatureCollection", "format_version": 1, "features": features}) + "\n",
        KML_FILE: render_template("fire_map.kml", features=features),
    }


def _build_features(result: InputResult) -> Iterator[dict[str, Any]]:
    for area in result.burning_areas:
        times = {
            name: result.start_time and (result.start_time + timedelta(seconds=time_s)).isoformat(timespec="seconds")
            for name, time_s in (("first_seen", area.first_seen_s), ("last_seen", area.last_seen_s))
        }
        yield {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": area.rings},
            "properties": {"source": result.source} | area.model_dump(exclude={"rings"}) | times,
        }
