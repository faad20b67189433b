"""Updates the tracks of the incidents from the frames of every channel."""

import math
from collections.abc import Callable
from dataclasses import replace

from fire_common import boxes
from fire_common.detections import FLAME, HEAT, SMOKE, Scene
from fire_common.geometry.rig import Rig
from fire_common.health import HealthState
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.localization.position_estimator import PositionEstimator
from fire_perception.fusion.localization.registration import Footprint, Registration
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.site.model import Site
from fire_perception.fusion.state import Level
from fire_perception.fusion.tracking import association, visibility
from fire_perception.fusion.tracking.asset_limits import AssetLimits
from fire_perception.fusion.tracking.incident import KINDS, Incident
from fire_perception.fusion.tracking.track import HeatTrack, Observation, Track, create_track
from fire_perception.fusion.tracking.zones import IgnoreZones

MAX_OBSERVATIONS = 64  # of one frame: the best-scoring, or the hottest
_MIN_SUPPORTING_HEAT_C = 100.0  # a lamp is seldom hotter, so such heat supports a flame that does not flicker
_ENROLLED_FLAME_MARGIN = 1.5  # how far a known source's flame may extend beyond its hotspot, in hotspot sizes
_MIN_REFERENCE_STREAK_S = 0.3  # a briefer detection after a gap may be spurious, and in another scene
_REAPPEARANCE_UNSEEN_S = 300.0


class IncidentTracker:
    """Owns the channels and incidents, and assigns observations to incidents. It does not decide levels."""

    def __init__(self, settings: FusionSettings, rig: Rig, generate_id: Callable[[], str]) -> None:
        self.channels = {(camera, kind): Channel(camera, kind) for camera in settings.cameras or [""] for kind in KINDS}
        for camera in settings.cameras or [""]:
            flame, smoke = self.channels[camera, FLAME], self.channels[camera, SMOKE]
            flame.sibling, smoke.sibling = smoke, flame
        self.incidents: list[Incident] = []
        self._rig, self._generate_id = rig, generate_id
        self._registration = Registration(settings, rig)
        self.configure(settings, Site())

    def configure(self, settings: FusionSettings, site: Site) -> None:
        """Use the thresholds and ignore zones of `settings`, and the zones and assets of `site`."""
        self._settings = settings
        self._zones, self._asset_limits = IgnoreZones(settings, site.zones), AssetLimits(settings, site.assets)

    def update_scene(self, channel: Channel, scene: Scene, time_s: float) -> None:
        """Store `scene`, and adjust the tracks of `channel` for camera motion and changes of resolution."""
        if min(scene.size) <= 0:  # another publisher left it unset
            return
        previous_scene = channel.scene
        dx, dy = channel.update_scene(scene, time_s)
        for track in (incident.tracks[channel] for incident in self.incidents if channel in incident.tracks):
            track.shift_box(dx, dy)
            if previous_scene and previous_scene.size != scene.size:
                track.scale_box(scene.size[0] / previous_scene.size[0], scene.size[1] / previous_scene.size[1])

    def process_frame(
        self, channel: Channel, observations: list[Observation], time_s: float, elapsed_s: float
    ) -> list[Incident]:
        """Assign `observations`, sorted strongest first, and return the incidents that have a track on `channel`."""
        valid_observations = [observation for observation in observations if _is_valid_observation(observation)]
        channel.boxes = [observation.box for observation in valid_observations]
        visibility.recognize_locations(channel, self._get_tracked_incidents(channel), time_s)
        groups = self._assign_observations(channel, valid_observations[:MAX_OBSERVATIONS], time_s)
        affected_incidents = self._get_tracked_incidents(channel)
        for incident in affected_incidents:
            track = incident.tracks[channel]
            if incident in groups:
                self._update_track(incident, track, groups[incident], time_s, elapsed_s)
            elif channel.is_box_skipped(track.box):
                track.record_skip(elapsed_s)
            else:
                is_visible = visibility.is_location_visible(incident, track, time_s)
                is_visible = is_visible and not _is_covered(track, valid_observations)
                track.record_miss(
                    elapsed_s,
                    channel.get_state(time_s),
                    is_visible=is_visible,
                    is_out_of_view=visibility.is_out_of_view(incident, track),
                )
        return affected_incidents

    def is_cold(self, flame: Track, time_s: float) -> bool:
        """Return whether `flame` is observable by a healthy, registered thermal camera that detects no heat there."""
        thermal, footprint = self.channels[flame.channel.camera, HEAT], flame.footprint
        if footprint is None or not footprint.is_thermally_observable or thermal.get_state(time_s) != HealthState.OK:
            return False
        if any(boxes.compute_intersection(footprint.box, box) for box in thermal.boxes):
            return False
        return not (thermal.scene and thermal.scene_history.has_lost_detail(thermal.scene))

    def _get_tracked_incidents(self, channel: Channel) -> list[Incident]:
        return [incident for incident in self.incidents if channel in incident.tracks]

    def _assign_observations(
        self, channel: Channel, observations: list[Observation], time_s: float
    ) -> dict[Incident, list[Observation]]:
        groups: dict[Incident, list[Observation]] = {}
        tracked_incidents = self._get_tracked_incidents(channel)
        tracks = [incident.tracks[channel] for incident in tracked_incidents]
        neighbor_indices = association.find_neighbors(
            [observation.box for observation in observations], [track.box for track in tracks]
        )
        # Boxes at an anchor come first, so that an incident keeps its own fire when a group of boxes splits.
        for observation, indices in sorted(
            zip(observations, neighbor_indices, strict=True),
            key=lambda pair: (
                not any(boxes.compute_intersection(pair[0].box, tracks[index].anchor_box) for index in pair[1])
            ),
        ):
            # Most boxes continue an adjacent track. Only the others are compared with every incident.
            for candidates in ([tracked_incidents[index] for index in indices], self.incidents):
                footprint = self._compute_footprint(channel, observation.box) if candidates is self.incidents else None
                available = [
                    incident
                    for incident in candidates
                    if incident not in groups or association.is_adjacent_to_group(groups[incident], observation)
                ]
                best_incident, continues_track = association.find_best_incident(
                    available, channel, observation, footprint, time_s
                )
                if continues_track:
                    break
            if best_incident is None:
                best_incident = Incident(self._generate_id(), PositionEstimator(self._settings), time_s)
                self.incidents.append(best_incident)
            if channel not in best_incident.tracks:
                track = create_track(channel, observation, time_s)
                track.has_reappeared = bool(best_incident.tracks) and self._is_reappearance(
                    best_incident, track, time_s
                )
                best_incident.tracks[channel] = track
            groups.setdefault(best_incident, []).append(observation)
        return groups

    def _update_track(
        self, incident: Incident, track: Track, group: list[Observation], time_s: float, elapsed_s: float
    ) -> None:
        strongest_part = max(group, key=lambda part: part.hotspot.peak_c if part.hotspot else part.score)
        merged_observation = Observation(
            boxes.compute_union_box(part.box for part in group), strongest_part.score, strongest_part.hotspot
        )
        track.update_anchor([part.box for part in group], time_s)
        if not track.is_active(time_s) and self._is_reappearance(incident, track, time_s):
            # This observation may be spurious, and any inactive track may be the one that confirms the fire later.
            for other in incident.tracks.values():
                if not other.is_active(time_s):
                    other.has_reappeared, other.accumulated_evidence_s = True, 0.0
        if isinstance(track, HeatTrack):
            track.has_finite_range = incident.position_estimator.position is not None
        other_tracks = [other for other in incident.get_active_tracks(time_s) if other.kind != track.kind]
        track.footprint = self._compute_footprint(track.channel, merged_observation.box)
        track.suppression_reason = self._get_suppression_reason(
            incident, track, merged_observation, other_tracks, time_s
        )
        settings = self._apply_asset_limits(incident, track, merged_observation)
        is_supported = any(is_supporting_evidence(other) for other in other_tracks)
        # The first observation of a track represents no elapsed time.
        track.record_observation(
            merged_observation,
            time_s,
            elapsed_s if track.last_seen_s < time_s else 0.0,
            settings,
            is_supported=is_supported,
        )
        for incident_track in incident.tracks.values():
            incident_track.clear_s = 0.0
        _record_scene_reference(incident, track, time_s)
        min_score = self._settings.score_scale * (
            self._settings.flame_score if track.kind == FLAME else self._settings.smoke_score
        )
        is_weak = track.kind != HEAT and track.score < min_score
        incident.position_estimator.add_observation(
            track.channel, track.box, track.hotspot, track.streak_s, self._rig, time_s, is_weak=is_weak
        )

    def _apply_asset_limits(self, incident: Incident, track: Track, observation: Observation) -> FusionSettings:
        """Apply the limits of any asset at the hotspot in `observation`, and return the settings for `track`."""
        if not (isinstance(track, HeatTrack) and observation.hotspot):
            return self._settings
        hotspot = replace(observation.hotspot, box=observation.box)
        decision = self._asset_limits.evaluate_hotspot(
            track.channel, hotspot, incident.position_estimator, was_over_limit=bool(incident.asset_note)
        )
        incident.asset_note = decision.note if decision else ""
        if decision is None:
            return self._settings
        track.suppression_reason = track.suppression_reason or decision.suppression_reason
        track.has_finite_range |= not hotspot.saturated and hotspot.peak_c < self._settings.very_hot_c
        return self._asset_limits.get_settings(decision.alarm_c)

    def _is_reappearance(self, incident: Incident, track: Track, time_s: float) -> bool:
        """Return whether a new observation for `track` follows an absence that made `incident` appear to be over."""
        clear_after_s = self._settings.clear_after_s
        if incident.level.rank < Level.WARNING.rank:
            return False
        if time_s - incident.last_seen_s >= _REAPPEARANCE_UNSEEN_S:
            return True
        if any(other.clear_s >= clear_after_s for other in incident.tracks.values()):
            return True
        if track.kind != SMOKE and track.absent_s >= clear_after_s:  # smoke is often detected only intermittently
            return True
        # After a restart with another map, a different fire may have the saved coordinates.
        scene = track.channel.get_signed_scene(time_s)
        return bool(incident.position_estimator.is_restored and scene and track.scene_references.is_other_scene(scene))

    def _get_suppression_reason(
        self, incident: Incident, track: Track, observation: Observation, other_tracks: list[Track], time_s: float
    ) -> str:
        if observation.hotspot and observation.hotspot.known_source:
            return f"The known heat source '{observation.hotspot.known_source}'."
        if track.kind == FLAME and (source_name := _find_enrolled_flame_source(track, other_tracks, time_s)):
            return f"The flame of the known heat source '{source_name}'."
        estimator = incident.position_estimator
        if zone := self._zones.describe_containing_zone(track.channel, observation.box, estimator, time_s):
            return f"{track.kind.capitalize()} inside {zone}."
        return ""

    def _compute_footprint(self, channel: Channel, box: boxes.Box) -> Footprint | None:
        thermal = self.channels[channel.camera, HEAT]
        return None if channel is thermal else self._registration.compute_footprint(box, channel, thermal)


def is_supporting_evidence(other: Track) -> bool:
    """Return whether the track `other` supports a track of another kind in the same incident."""
    if other.suppression_reason or (isinstance(other, HeatTrack) and other.may_be_sun):
        return False
    return other.hotspot.peak_c >= _MIN_SUPPORTING_HEAT_C if other.hotspot else other.accumulated_evidence_s > 0


def _is_valid_observation(observation: Observation) -> bool:
    return math.isfinite(sum(observation.box) + observation.score) and bool(boxes.compute_area(observation.box))


def _find_enrolled_flame_source(flame: Track, other_tracks: list[Track], time_s: float) -> str:
    """Return the name of the known heat source in `other_tracks` that explains `flame`, or an empty string."""
    if flame.footprint is None:
        return ""
    for heat in other_tracks:
        if heat.channel.get_state(time_s) != HealthState.OK:
            continue
        hotspot = heat.hotspot
        if hotspot and hotspot.known_source and hotspot.explains_flame and heat.channel.camera == flame.channel.camera:
            allowed_box = boxes.pad_box(heat.box, _ENROLLED_FLAME_MARGIN * boxes.compute_extent(heat.box))
            if boxes.compute_fraction_inside(flame.footprint.far_box, allowed_box) >= 0.9:
                return hotspot.known_source
    return ""


def _is_covered(track: Track, observations: list[Observation]) -> bool:
    """Return whether an unexplained observation that was not assigned to `track` overlaps its location."""
    return any(
        boxes.compute_intersection(track.box, observation.box)
        for observation in observations
        if not (observation.hotspot and observation.hotspot.known_source)
    )


def _record_scene_reference(incident: Incident, track: Track, time_s: float) -> None:
    channel, references = track.channel, track.scene_references
    is_unconfirmed = incident.level.rank < Level.WARNING.rank or not references.references
    is_reliable = track.streak_s >= _MIN_REFERENCE_STREAK_S and (track.evidence_rate > 0 or channel.kind == HEAT)
    if (is_unconfirmed or is_reliable) and (scene := channel.get_signed_scene(time_s)):
        references.record_observation(scene, track.box, time_s, has_camera_moved=channel.has_moved)
