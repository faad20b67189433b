"""Rates the detections in single stills, and groups those of one fire into an incident."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fire_common.boxes import Box
from fire_common.detections import CAMERA, FLAME, HEAT, SMOKE, THERMAL, Detection, Hotspot
from fire_common.io.files import format_path
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.survey import geodesy
from fire_perception.survey.geodesy import Coordinates

_POSITION_TOLERANCE_M = 5.0  # the error of a position from a drone without RTK
_KINDS_BY_ACCURACY = (HEAT, FLAME, SMOKE)


@dataclass(slots=True)
class Finding:
    """One hotspot or detection in one still, with its ground position if the still has a pose."""

    path: Path
    capture_index: int
    time_s: float
    kind: str
    level: Level
    description: str
    box: Box
    score: float = 0.0
    peak_c: float | None = None
    coordinates: Coordinates | None = None
    up_m: float = 0.0  # from the take-off point, or from sea level if the still has no relative height
    center: Coordinates | None = None  # of the extent, which is a circle of `radius_m`
    radius_m: float = 0.0

    @property
    def urgency(self) -> tuple[int, float, float]:
        """A sort key that is larger for stronger evidence."""
        return self.level.rank, self.peak_c or 0.0, self.score


def rate_hotspot(hotspot: Hotspot, settings: FusionSettings) -> tuple[Level, str]:
    """Return the level and the description of `hotspot`. A still cannot show growth, so temperature decides."""
    description = f"heat of {'at least ' if hotspot.saturated else ''}{hotspot.peak_c:.0f} °C"
    if hotspot.known_source:
        return Level.WATCH, f"{description} from the known source {hotspot.known_source}"
    return Level.ALARM if hotspot.saturated or hotspot.peak_c >= settings.very_hot_c else Level.WARNING, description


def rate_detection(detection: Detection, settings: FusionSettings) -> tuple[Level, str]:
    """Return the level and the description of `detection`. A still cannot show flicker, so the score decides."""
    thresholds = (
        (Level.ALARM, settings.glimpse_score),
        (Level.WARNING, settings.still_score),
        (Level.WATCH, settings.flame_score if detection.label == FLAME else settings.smoke_score),
    )
    level = next((level for level, score in thresholds if detection.score >= score * settings.score_scale), Level.NONE)
    return level, f"{detection.label} with a score of {detection.score:.2f}"


def group_findings(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Return the findings of each fire.

    Located heat and flames belong together if their extents touch. Smoke covers too much ground to link two fires,
    so it joins the strongest fire of its capture, as does a flame without a position.
    """
    groups = _group_by_distance([finding for finding in findings if finding.coordinates and finding.kind != SMOKE])
    groups.sort(key=lambda group: max(finding.urgency for finding in group))
    groups_by_capture = {finding.capture_index: group for group in groups for finding in group}
    unassigned_smoke = []
    unlocated_groups: dict[int, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.coordinates and finding.kind != SMOKE:
            continue
        if finding.kind != HEAT and finding.capture_index in groups_by_capture:
            groups_by_capture[finding.capture_index].append(finding)
        elif finding.coordinates:
            unassigned_smoke.append(finding)
        else:
            unlocated_groups[finding.capture_index].append(finding)
    return [*groups, *_group_by_distance(unassigned_smoke), *unlocated_groups.values()]


def get_primary_finding(group: Sequence[Finding]) -> Finding:
    """Return the finding that best marks the fire of `group`: a located one of the most accurate kind."""
    return max(
        group, key=lambda finding: (bool(finding.coordinates), -_KINDS_BY_ACCURACY.index(finding.kind), finding.urgency)
    )


def build_incident(incident_id: str, group: Sequence[Finding], origin: Coordinates | None) -> IncidentState:
    """Return the incident of `group`, whose position is in meters east and north of `origin`."""
    primary = get_primary_finding(group)
    strongest_by_kind = {finding.kind: finding for finding in sorted(group, key=lambda finding: finding.urgency)}
    strongest_findings = sorted(strongest_by_kind.values(), key=lambda finding: finding.urgency, reverse=True)
    level = strongest_findings[0].level
    if sum(finding.level == Level.WARNING for finding in strongest_findings) > 1:
        level = Level.ALARM  # two kinds of evidence confirm each other
    reason = "; ".join(
        f"{finding.description} in {format_path(Path(finding.path.name))}" for finding in strongest_findings
    )
    position, radius_m = None, 0.0
    if origin and primary.coordinates:
        east, north = geodesy.compute_offsets_m(origin, primary.coordinates)[0].tolist()
        position = east, north, primary.up_m
        members = [finding for finding in group if finding.coordinates and finding.kind == primary.kind]
        offsets_m = geodesy.compute_offsets_m(primary.coordinates, [finding.center for finding in members])
        radii_m = np.array([[finding.radius_m] for finding in members])
        radius_m = float(np.ptp([*(offsets_m - radii_m), *(offsets_m + radii_m)], axis=0).max() / 2)
    first_seen_s = min(finding.time_s for finding in group)
    return IncidentState(
        incident=incident_id,
        sequence=1,
        level=level,
        evidence=tuple(kind for kind in (FLAME, SMOKE, HEAT) if kind in strongest_by_kind),
        reason=f"{reason[0].upper()}{reason[1:]}.",
        time_s=primary.time_s,
        first_seen_s=first_seen_s,
        last_seen_s=max(finding.time_s for finding in group),
        sensor=THERMAL if primary.kind == HEAT else CAMERA,
        box=primary.box,
        score=max(finding.score for finding in group),
        peak_c=max((finding.peak_c for finding in group if finding.peak_c is not None), default=None),
        position=position,
        radius_m=radius_m,
        longitude=primary.coordinates[0] if primary.coordinates else None,
        latitude=primary.coordinates[1] if primary.coordinates else None,
    )


def _group_by_distance(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Return the connected groups of the located `findings`, whose extents are widened by the position error."""
    if not findings:
        return []
    import shapely

    assert findings[0].coordinates
    points = shapely.points(
        geodesy.compute_offsets_m(findings[0].coordinates, [finding.center for finding in findings])
    )
    radii_m = [finding.radius_m + _POSITION_TOLERANCE_M / 2 for finding in findings]
    extents = shapely.get_parts(shapely.union_all(shapely.buffer(points, radii_m, quad_segs=3)))
    groups: list[list[Finding]] = [[] for _ in extents]
    for extent_index, index in zip(*shapely.STRtree(points).query(extents, predicate="contains"), strict=True):
        groups[extent_index].append(findings[index])
    return groups
