"""The zones and assets of a site. The field names are keys of the zones file."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError, model_validator

from fire_common.assets import Asset
from fire_common.errors import FireError
from fire_common.io.files import read_bytes
from fire_common.names import EntryName
from fire_common.settings import Settings

MAX_ENTRIES = 256  # zones, and as many assets
_MAX_VERTICES = 256
_MAX_FILE_MIB = 16


class Zone(Settings):
    """A polygon or a sphere inside which incidents are held at `watch`; see `fire_msgs/Zone`."""

    name: EntryName
    classes: tuple[Literal["flame", "smoke", "heat"], ...] = ()
    sensor: str = ""
    polygon: tuple[tuple[float, float], ...] = Field(default=(), max_length=_MAX_VERTICES)
    position: tuple[float, float, float] | None = None
    radius_m: float = Field(default=0.0, ge=0, le=1000)
    validity_utc_s: tuple[float, float] | None = None  # the start and end of a zone that expires
    signature: str = Field(default="", pattern="^([0-9a-f]{2})*$", repr=False)  # of the view of `sensor`, in hex

    @model_validator(mode="after")
    def _validate_shape(self) -> "Zone":
        is_sphere = self.position is not None and self.radius_m > 0 and not (self.polygon or self.sensor)
        if not is_sphere and (self.position or self.radius_m or len(self.polygon) < 3):
            raise ValueError(
                "give either a polygon of at least 3 points, or a position with radius_m above 0 and no sensor"
            )
        if self.polygon:
            import shapely  # slow to import, and needed only with polygons

            if not shapely.Polygon(self.polygon).is_valid:
                raise ValueError("the polygon crosses itself or has no area; list its points in order around it")
        is_thermal = self.sensor.endswith("thermal")
        if self.sensor and (undetectable := [kind for kind in self.classes if (kind == "heat") != is_thermal]):
            raise ValueError(f"sensor='{self.sensor}' does not detect {undetectable[0]}")
        return self


class Site(Settings):
    """The content of a zones file."""

    format_version: Literal[1] = 1
    world_frame: str = "map"
    zones: tuple[Zone, ...] = Field(default=(), max_length=MAX_ENTRIES)
    assets: tuple[Asset, ...] = Field(default=(), max_length=MAX_ENTRIES)

    @property
    def uses_world_frame(self) -> bool:
        """Whether any entry has coordinates in `world_frame`."""
        return bool(self.assets) or any(not zone.sensor for zone in self.zones)


def read_site(path: Path, world_frame: str) -> Site:
    """Return the zones file `path`. Raise FireError if it is invalid, or has coordinates outside `world_frame`."""
    try:
        site = Site.model_validate_json(read_bytes(path, _MAX_FILE_MIB).removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"])) or "content"
        raise FireError(f"{path} is corrupt or from a later release ({location}: {first_error['msg']})") from None
    if site.uses_world_frame and site.world_frame.lstrip("/") != world_frame.lstrip("/"):
        raise FireError(f"{path} has coordinates in '{site.world_frame}', but world_frame is '{world_frame}'")
    return site.model_copy(update={"world_frame": world_frame})
