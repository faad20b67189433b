"""Proposals for marking an incident's source as harmless, each with a description of what it would suppress."""

import math
from dataclasses import dataclass, replace

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.detections import FLAME, HEAT, Hotspot
from fire_common.errors import FireError
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.state import IncidentState, Vector
from fire_perception.operator.guidance import compute_position_error_m
from fire_perception.operator.state_cache import OperatorStateCache, get_camera_name
from fire_thermal.heat_sources.heat_source import DEFAULT_LIFESPAN_S, SATURATED_TEMPERATURE_C

_MAX_UNSEEN_S = 2.0  # after that, an incident's box may no longer show its source
_MAX_POSITION_ERROR_M = 1.0  # a less precise position would need a sphere that hides real fires
_MIN_HOTSPOT_IOU = 0.3
_MIN_RADIUS_M = 0.25
_RADIUS_FACTOR = 1.5  # a sphere must contain the corners of its source's box
_HEAT_MARGIN_PX, _HEAT_MARGIN_C = 2, 15
_ZONE_MARGIN_FRACTION = 0.25  # of the box's longer side, because flames and smoke flicker


@dataclass(frozen=True)
class SuppressedRegion:
    """The evidence `classes` in a `box` in the image of `sensor`, or else in a sphere in the world frame."""

    classes: tuple[str, ...]
    sensor: str = ""
    box: Box | None = None
    position: Vector | None = None
    radius_m: float = 0.0
    world_frame: str = ""

    def describe_location(self) -> str:
        """Return the location as a phrase."""
        if self.box:
            x1, y1, x2, y2 = self.box
            return f"in the outlined part of the {self.sensor} image, pixels ({x1:g}, {y1:g}) to ({x2:g}, {y2:g})"
        center = ", ".join(f"{round(value, 2) + 0.0:.2f}" for value in self.position or ())
        return f"within {self.radius_m:g} m of ({center}) in {self.world_frame}"


@dataclass(frozen=True)
class HeatSourceProposal:
    """Enrolls the heat in `region`, up to `max_c`, with the hotspot detector of `camera`."""

    incident: str
    camera: str
    region: SuppressedRegion
    max_c: float
    kind = "heat_source"

    @property
    def regions(self) -> tuple[SuppressedRegion, ...]:
        """The one region, in the form that `ZoneProposal` has."""
        return (self.region,)

    @property
    def stops_alarming(self) -> str:
        """A description of what is suppressed."""
        flame = ", and the flame on it," if FLAME in self.region.classes else ""
        return (
            f"Heat up to {self.max_c:g} °C{flame} {self.region.describe_location()}. "
            f"The entry expires once the source has not been seen for {DEFAULT_LIFESPAN_S / 86400:g} days."
        )

    @property
    def still_alarms(self) -> str:
        """A description of what is not suppressed."""
        classes = "Smoke" if FLAME in self.region.classes else "Flame, smoke"
        condition = "if the camera's view changes" if self.region.box else "while the camera's pose is unknown"
        return f"{classes}, hotter or larger heat, and anything elsewhere. The source itself alarms again {condition}."


@dataclass(frozen=True)
class ZoneProposal:
    """Adds an ignore zone for each of `regions`."""

    incident: str
    regions: tuple[SuppressedRegion, ...]
    kind = "zone"

    @property
    def stops_alarming(self) -> str:
        """A description of what is suppressed."""
        phrases = "; ".join(f"{' and '.join(region.classes)} {region.describe_location()}" for region in self.regions)
        return f"All {phrases}. A real fire that shows only this is held at watch, however intense it is."

    @property
    def still_alarms(self) -> str:
        """A description of what is not suppressed."""
        condition = "the camera's view changes" if self.regions[0].box else "the camera's pose is unknown"
        return f"Other kinds of evidence, and anything outside the zone. The zone does not apply if {condition}."


Proposal = HeatSourceProposal | ZoneProposal


def create_proposals(incident: IncidentState, cache: OperatorStateCache, now_s: float) -> list[Proposal]:
    """Return the ways to suppress `incident`, the narrowest first. Raise FireError if there is none."""
    is_in_view = incident.time_s - incident.last_seen_s <= _MAX_UNSEEN_S
    camera = get_camera_name(incident.sensor)
    hotspots: list[Hotspot] = []
    if is_in_view and HEAT in incident.evidence:
        camera, hotspots = _find_hotspot_track(incident, cache, now_s) or (camera, [])
    thermal_sensor = prefix_camera(camera, "thermal")
    sphere = _create_sphere(incident, cache.world_frame)
    thermal_box = _create_thermal_box(thermal_sensor, hotspots) if hotspots else None
    proposals: list[Proposal] = []

    heat_region = sphere or thermal_box
    has_heat = HEAT in incident.evidence and thermal_sensor in cache.cameras.get(camera, {})
    if heat_region and has_heat and incident.peak_c is not None:
        heat_classes = tuple(kind for kind in incident.evidence if kind in (FLAME, HEAT))
        max_c = _compute_max_temperature(incident.peak_c, hotspots)
        proposals.append(
            HeatSourceProposal(incident.incident, camera, replace(heat_region, classes=heat_classes), max_c)
        )

    color_box = _create_color_box(incident) if is_in_view else None
    if zone_regions := tuple(filter(None, [sphere] if sphere else [color_box, thermal_box])):
        proposals.append(ZoneProposal(incident.incident, zone_regions))
    if not proposals:
        raise FireError(
            f"Incident {incident.incident[:8]} is not in view, and its position is not known within "
            f"{_MAX_POSITION_ERROR_M:g} m. Point the camera at it, then try again."
        )
    return proposals


def _find_hotspot_track(
    incident: IncidentState, cache: OperatorStateCache, now_s: float
) -> tuple[str, list[Hotspot]] | None:
    """Return the camera and the recent observations of the hotspot of `incident`, or None if that is ambiguous.

    An incident has no hotspot id. One in a thermal image is matched by its box. For one in a color image, `peak_c` is
    an exact copy of a recent hotspot's.
    """
    hotspots_by_camera = {camera: cache.list_recent_hotspots(camera, now_s) for camera in cache.cameras}
    if _is_in_thermal_image(incident):
        camera = get_camera_name(incident.sensor)
        overlaps = [
            (boxes.compute_iou(hotspot.box, incident.box), hotspot.id) for hotspot in hotspots_by_camera.get(camera, [])
        ]
        best_iou, best_id = max(overlaps, default=(0.0, 0))
        track_keys = {(camera, best_id)} if best_iou >= _MIN_HOTSPOT_IOU else set()
    else:
        track_keys = {
            (camera, hotspot.id)
            for camera, hotspots in hotspots_by_camera.items()
            for hotspot in hotspots
            if hotspot.peak_c == incident.peak_c
        }
    if len(track_keys) != 1:
        return None
    camera, hotspot_id = track_keys.pop()
    return camera, [hotspot for hotspot in hotspots_by_camera[camera] if hotspot.id == hotspot_id]


def _is_in_thermal_image(incident: IncidentState) -> bool:
    return incident.sensor.rpartition("/")[2] == "thermal"


def _compute_max_temperature(peak_c: float, hotspots: list[Hotspot]) -> float:
    max_c = max([peak_c, *(hotspot.peak_c for hotspot in hotspots)]) + _HEAT_MARGIN_C
    if any(hotspot.saturated for hotspot in hotspots):
        max_c = max(max_c, SATURATED_TEMPERATURE_C)
    return float(math.ceil(max_c))


def _create_sphere(incident: IncidentState, world_frame: str) -> SuppressedRegion | None:
    error_m = compute_position_error_m(incident)
    if not incident.position or not incident.evidence or error_m > _MAX_POSITION_ERROR_M:
        return None
    radius_m = math.ceil(max(_RADIUS_FACTOR * incident.radius_m + error_m, _MIN_RADIUS_M) * 20) / 20
    return SuppressedRegion(incident.evidence, position=incident.position, radius_m=radius_m, world_frame=world_frame)


def _create_thermal_box(sensor: str, hotspots: list[Hotspot]) -> SuppressedRegion:
    union_box = boxes.compute_union_box(hotspot.box for hotspot in hotspots)
    return SuppressedRegion((HEAT,), sensor, _pad_to_whole_pixels(union_box, _HEAT_MARGIN_PX))


def _create_color_box(incident: IncidentState) -> SuppressedRegion | None:
    classes = tuple(kind for kind in incident.evidence if kind != HEAT)
    if not classes or _is_in_thermal_image(incident):
        return None
    x1, y1, x2, y2 = incident.box
    margin_px = _ZONE_MARGIN_FRACTION * max(x2 - x1, y2 - y1)
    return SuppressedRegion(classes, incident.sensor, _pad_to_whole_pixels(incident.box, margin_px))


def _pad_to_whole_pixels(box: Box, margin_px: float) -> Box:
    x1, y1, x2, y2 = (float(max(round(edge), 0)) for edge in boxes.pad_box(box, margin_px))
    return x1, y1, x2, y2
