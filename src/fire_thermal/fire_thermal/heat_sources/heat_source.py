"""The model of a heat source that an operator declared harmless, and its YAML file format."""

from collections.abc import Iterable
from pathlib import Path

import yaml
from pydantic import Field, model_validator

from fire_common.boxes import Box
from fire_common.errors import FireError
from fire_common.io.files import read_yaml
from fire_common.names import EntryName
from fire_common.settings import Settings

FILE_VERSION = 1
DEFAULT_LIFESPAN_S = 30 * 86400.0
SATURATED_TEMPERATURE_C = 1000.0  # the temperature assumed for a saturated hotspot


class HeatSource(Settings):
    """Either a `box` in a fixed camera's thermal image, or a sphere at `position` in the frame `frame_id`."""

    name: EntryName
    max_c: float = Field(gt=0, le=3000)
    box: Box | None = None
    frame_id: str = ""
    position: tuple[float, float, float] | None = None
    radius_m: float = Field(default=0.0, ge=0, le=100)
    with_flame: bool = False
    lifespan_s: float = Field(default=DEFAULT_LIFESPAN_S, gt=0, le=1e9)

    @model_validator(mode="after")
    def _validate_location(self) -> "HeatSource":
        sphere_fields = self.frame_id, self.position, self.radius_m
        has_one_location = not any(sphere_fields) if self.box else all(sphere_fields)
        if not has_one_location:
            raise ValueError("give either a box, or all of frame_id, position and radius_m")
        if self.box and not (0 <= self.box[0] < self.box[2] and 0 <= self.box[1] < self.box[3]):
            raise ValueError(f"box={self.box}: a box is x1, y1, x2, y2 in pixels, with 0 <= x1 < x2 and 0 <= y1 < y2")
        return self


def format_heat_sources(sources: Iterable[HeatSource]) -> str:
    """Return `sources` as a YAML document that `read_heat_sources` accepts."""
    entries = [source.model_dump(mode="json", exclude_defaults=True) for source in sources]
    content = {"version": FILE_VERSION, "heat_sources": entries}
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True)


def read_heat_sources(path: Path) -> list[HeatSource]:
    """Return the heat sources in the YAML file `path`. Raise FireError if any entry is invalid."""
    content = read_yaml(path)
    if not isinstance(content, dict) or not isinstance(content.get("heat_sources"), list):
        raise FireError(f"{path} holds no `heat_sources:` list; `fire heat-sources export` shows the format")
    if str(content.get("version")) != str(FILE_VERSION):
        raise FireError(f"{path} has `version: {content.get('version')}`, but this release reads {FILE_VERSION}")
    sources = []
    for entry_number, entry in enumerate(content["heat_sources"], 1):
        if not isinstance(entry, dict):
            raise FireError(
                f"{path}, entry {entry_number}: expected `name:`, `max_c:` and either `box:` or `position:`"
            )
        sources.append(validate_heat_source(entry, f"{path}, entry {entry_number}"))
    return sources


def validate_heat_source(values: dict[str, object], owner: str = "heat source") -> HeatSource:
    """Return the heat source with the fields `values`, or raise a FireError that starts with `owner`."""
    for field_name in ("name", "max_c"):
        if field_name not in values and set(values) <= set(HeatSource.model_fields):
            raise FireError(f"{owner}: {field_name} is missing")
    return HeatSource.from_values(values, owner)
