"""Maps the burning ground of a recording, and keeps each incident's highest temperature and largest extent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fire_common import boxes
from fire_common.detections import FLAME, SMOKE, THERMAL
from fire_common.io.lazy_image import ColorImage
from fire_common.transforms import seconds
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.fusion.tracking.incident import Incident
from fire_perception.fusion.tracking.track import Track
from fire_perception.pipeline.events import CameraResult, Event, GpsFixEvent, ThermalResult
from fire_perception.replay.fusion_replayer import FusionReplayer
from fire_perception.replay.options import ReplayOptions
from fire_perception.replay.recordings import Recording
from fire_perception.replay.result import InputResult
from fire_perception.survey import geodesy
from fire_perception.survey.fire_map import FireMap, get_flame_base
from fire_perception.survey.geodesy import Coordinates
from fire_perception.survey.ground import AerialView, Ground

_MAP_PERIOD_S, _PATH_PERIOD_S = 0.25, 0.9
_MIN_AERIAL_HEIGHT_M, _MIN_AERIAL_DEPRESSION_SINE = 10.0, 0.5  # such a view is mapped even without `use_ground_plane`


@dataclass
class _IncidentPeak:
    """The strongest observation of an incident, and its largest radius."""

    peak_c: float | None = None
    radius_m: float = 0.0
    strength: tuple[float, ...] = ()
    position: tuple[float, float, float] | None = None
    coordinates: Coordinates | None = None


class GroundMapper:
    """Maps the tracks that `replayer` observes in `recording` onto the ground, one event at a time."""

    def __init__(self, recording: Recording, options: ReplayOptions, replayer: FusionReplayer) -> None:
        self._recording, self._settings = recording, options.fusion
        self._replayer, self._rig = replayer, replayer.rig
        self._ground = Ground(options.flight)
        self._fire_map = FireMap(self._ground, options.fusion.very_hot_c)
        self._peaks: dict[str, _IncidentPeak] = {}
        self._last_map_s: dict[str, float] = {}
        self._flight_path: list[Coordinates] = []
        self._last_fix_s = -math.inf
        self._missing_view_cause = ""

    def add_event(self, event: Event, pixels: ColorImage | None, camera: str) -> None:
        """Add `event` of `camera`, which fusion has just processed, with the image of a frame."""
        if isinstance(event, CameraResult | ThermalResult) and pixels is not None:
            if observed_tracks := list(self._replayer.find_observed_tracks(event, camera)):
                self._add_frame(event, pixels, observed_tracks)
        elif isinstance(event, GpsFixEvent) and self._settings.use_ground_plane:
            time_s, coordinates = seconds(event.fix.header.stamp), (event.fix.longitude, event.fix.latitude)
            if abs(time_s - self._last_fix_s) >= _PATH_PERIOD_S and geodesy.is_valid_fix(*coordinates):
                self._last_fix_s = time_s
                self._flight_path.append(coordinates)

    def update_result(self, result: InputResult) -> None:
        """Add the map, the incidents' peaks and the warnings about positions to `result`."""
        flight = self._recording.flight
        result.is_flight = flight is not None
        if flight:
            result.start_time = flight.start_time
            result.warnings += flight.list_warnings()
        result.incidents = self._apply_peaks(result.incidents)
        if self._ground.terrain:
            result.changes = [self._relocate_state(change) if change.position else change for change in result.changes]
        result.burning_areas = self._fire_map.list_areas()
        result.flight_path = self._flight_path if self._rig.to_latitude_longitude(np.zeros(3)) else []
        result.warnings += sorted(self._ground.warnings)
        urgent_ids = {change.incident for change in result.changes if change.level.rank >= Level.WARNING.rank}
        urgent_states = [state for state in result.incidents if state.incident in urgent_ids and not state.merged_into]
        if self._missing_view_cause and (count := sum(state.position is None for state in urgent_states)):
            result.warnings.append(f"no pose, and so no position for {count} incident(s): {self._missing_view_cause}")
        elif flight and (count := sum(state.latitude is None for state in urgent_states)):
            result.warnings.append(
                f"{count} incident(s) are not on the map: there is no GPS fix, or they are too near the horizon"
            )

    def _add_frame(
        self, event: CameraResult | ThermalResult, pixels: ColorImage, observed_tracks: Sequence[tuple[Incident, Track]]
    ) -> None:
        channel = observed_tracks[0][1].channel
        is_due = event.time_s - self._last_map_s.get(channel.sensor, -math.inf) >= _MAP_PERIOD_S
        if channel.view is None:
            self._missing_view_cause = (
                self._rig.describe_missing_view(channel.sensor, channel.stamp, channel.size)
                if self._recording.topics
                else "only a video with usable telemetry subtitles (an .SRT file of the same name) has poses"
            )
        for incident, track in observed_tracks:
            peak = self._peaks.setdefault(incident.id, _IncidentPeak())
            if track.hotspot and (peak.peak_c is None or track.hotspot.peak_c > peak.peak_c):
                peak.peak_c, is_due = track.hotspot.peak_c, True
        if not (is_due and (view := self._get_aerial_view(observed_tracks[0][1]))):
            return
        self._last_map_s[channel.sensor] = event.time_s
        self._update_positions(view, observed_tracks)
        if isinstance(event, ThermalResult) and event.scan:
            self._fire_map.add_thermal(view, np.asarray(pixels), event.scan.hotspots, event.time_s)
        elif not any(sensor.endswith(THERMAL) for sensor in self._recording.sensors):
            for incident, track in observed_tracks:
                if track.kind == FLAME and incident.level.rank >= Level.WARNING.rank and not track.suppression_reason:
                    self._fire_map.add_flame(view, track.box, event.time_s)

    def _apply_peaks(self, final_states: Sequence[IncidentState]) -> list[IncidentState]:
        """Return `final_states` with the peak and extent of each incident, including those merged into it."""
        merged_states = sorted((state for state in final_states if state.merged_into), key=lambda state: state.time_s)
        for state in merged_states:
            pair = [self._peaks.get(name, _IncidentPeak()) for name in (state.incident, state.merged_into)]
            self._peaks[state.merged_into] = replace(
                max(pair, key=lambda peak: peak.strength),
                peak_c=max((peak.peak_c for peak in pair if peak.peak_c is not None), default=None),
                radius_m=max(peak.radius_m for peak in pair),
            )
        states = []
        for state in final_states:
            peak = self._peaks.get(state.incident, _IncidentPeak())
            # Without heat or terrain, fusion's estimate from all frames is better than that of one frame.
            if self._ground.terrain or peak.peak_c is not None:
                state = self._relocate_state(state)
            peak_c = state.peak_c if peak.peak_c is None else peak.peak_c
            states.append(replace(state, peak_c=peak_c, radius_m=max(state.radius_m, peak.radius_m)))
        return states

    def _relocate_state(self, state: IncidentState) -> IncidentState:
        """Return `state` at the ground position of its incident's strongest observation, if that is known."""
        peak = self._peaks.get(state.incident)
        if not (peak and peak.coordinates):
            return state
        return replace(state, position=peak.position, longitude=peak.coordinates[0], latitude=peak.coordinates[1])

    def _update_positions(self, view: AerialView, observed_tracks: Sequence[tuple[Incident, Track]]) -> None:
        anchors = [
            track.hotspot.peak_pixel
            if track.hotspot and not track.hotspot.saturated
            else boxes.compute_center(get_flame_base(view, track.box))
            for _, track in observed_tracks
        ]
        points = self._ground.locate_pixels(view, np.array(anchors))
        all_coordinates = geodesy.offset_coordinates(view.coordinates, points).tolist()
        for (incident, track), point, (longitude, latitude) in zip(
            observed_tracks, points, all_coordinates, strict=True
        ):
            if not (math.isfinite(point[2]) and track.channel.view):
                continue
            peak, radius_m = self._peaks[incident.id], view.compute_radius_m(track.box, point)
            if track.kind != SMOKE:
                peak.radius_m = max(peak.radius_m, radius_m)
            strength = track.hotspot.peak_c if track.hotspot else -math.inf, track.kind == FLAME, track.score, radius_m
            if strength > peak.strength:
                pose = track.channel.view.pose
                x, y, z = (pose[:3, 3] + pose[:3, :3] @ view.rotation.T @ point).tolist()
                peak.strength, peak.position, peak.coordinates = strength, (x, y, z), (longitude, latitude)

    def _get_aerial_view(self, track: Track) -> AerialView | None:
        """Return the georeferenced view of the latest frame of `track`, or None if the ground plane does not apply."""
        view, settings = track.channel.view, self._settings
        if view is None or not settings.enu_frame:
            return None
        fix = self._rig.to_latitude_longitude(view.origin)
        world_pose = self._rig.transforms.lookup(settings.enu_frame, settings.world_frame, track.channel.stamp.time_s)
        if fix is None or world_pose is None:
            return None
        rotation, height_m = world_pose[:3, :3] @ view.pose[:3, :3], float(view.origin[2]) - settings.ground_z_m
        is_aerial = height_m >= _MIN_AERIAL_HEIGHT_M and -rotation[2, 2] >= _MIN_AERIAL_DEPRESSION_SINE
        if not (settings.use_ground_plane or is_aerial):
            return None
        elevation_m = self._get_takeoff_elevation_m()
        return AerialView(
            view.camera, rotation, fix[::-1], height_m, None if elevation_m is None else elevation_m + height_m
        )

    def _get_takeoff_elevation_m(self) -> float | None:
        flight = self._recording.flight
        if flight and not flight.is_origin_at_takeoff:
            return flight.takeoff_elevation_m
        if not (self._ground.terrain and (origin := self._rig.to_latitude_longitude(np.zeros(3)))):
            return None
        elevation_m = float(self._ground.terrain.get_elevations_m(np.array([origin[::-1]]))[0])
        return elevation_m if math.isfinite(elevation_m) else None
