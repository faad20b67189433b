"""One fire, tracked over time in every channel that detects it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from fire_common.detections import FLAME, HEAT, SMOKE
from fire_common.geometry.rig import Rig
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.localization.position_estimator import PositionEstimator
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.fusion.tracking.scene_references import SceneReference, SceneReferences
from fire_perception.fusion.tracking.track import Observation, Track, create_track

KINDS = (FLAME, SMOKE, HEAT)


@dataclass(frozen=True)
class SavedIncident:
    """The stored form of an incident. The field names are keys of the saved file."""

    state: IncidentState
    seen: dict[str, Observation]  # the latest observation, by channel name
    references: dict[str, list[SceneReference]] = field(default_factory=dict)  # by channel name; from format 2
    world_frame: str = ""  # of the position and bearing; from format 2


class Incident:
    """A fire's tracks, position and level. The level is `none` until the incident is published."""

    def __init__(self, incident_id: str, position_estimator: PositionEstimator, time_s: float) -> None:
        self.id, self.position_estimator, self.first_seen_s = incident_id, position_estimator, time_s
        self.tracks: dict[Channel, Track] = {}
        self.level, self.reason = Level.NONE, ""
        self.evidence: tuple[str, ...] = ()
        self.sequence = 0
        self.acknowledged = False
        self.merged_into = ""
        self.asset_note = ""  # names the limit of an asset that its heat exceeds
        self.published_state: IncidentState | None = None
        self.separation_s: dict[str, float] = {}  # by incident id: how long a camera has seen the two fires apart

    @classmethod
    def from_saved(
        cls, saved: SavedIncident, position_estimator: PositionEstimator, channels: Iterable[Channel]
    ) -> "Incident":
        """Rebuild `saved`. If none of its channels is configured, it stays open on the first one, out of view."""
        state, channels_by_name = saved.state, {channel.name: channel for channel in channels}
        incident = cls(state.incident, position_estimator, state.first_seen_s)
        for name, observation in saved.seen.items():
            if name in channels_by_name:
                track = create_track(channels_by_name[name], observation, state.last_seen_s)
                track.scene_references = SceneReferences(saved.references.get(name, ()))
                incident.tracks[track.channel] = track
        if not incident.tracks:
            fallback_channel = next(iter(channels_by_name.values()))
            incident.tracks[fallback_channel] = create_track(
                fallback_channel, Observation((-2, -2, -1, -1)), state.last_seen_s
            )
        incident.level, incident.reason, incident.evidence = state.level, state.reason, state.evidence
        incident.sequence, incident.acknowledged = state.sequence, state.acknowledged
        position_estimator.restore_state(state, saved.world_frame)
        return incident

    def to_saved(self, time_s: float, rig: Rig) -> SavedIncident:
        """Return the stored form of this incident at `time_s`."""
        observations = {
            channel.name: Observation(track.box, track.score, track.hotspot) for channel, track in self.tracks.items()
        }
        references = {channel.name: list(track.scene_references.references) for channel, track in self.tracks.items()}
        return SavedIncident(self.get_state(time_s, rig), observations, references, rig.world_frame)

    @property
    def last_seen_s(self) -> float:
        """The time of the latest observation in any channel."""
        return max(track.last_seen_s for track in self.tracks.values())

    @property
    def accumulated_evidence_s(self) -> float:
        """The largest accumulated evidence of any track."""
        return max(track.accumulated_evidence_s for track in self.tracks.values())

    @property
    def urgency(self) -> tuple[int, bool, float, float]:
        """A sort key that is larger for a more urgent incident."""
        return self.level.rank, not self.acknowledged, self.last_seen_s // 1, self.first_seen_s

    @property
    def is_only_smoke(self) -> bool:
        """Whether all tracks are smoke tracks."""
        return all(channel.kind == SMOKE for channel in self.tracks)

    @property
    def peak_c(self) -> float | None:
        """The highest of the tracks' latest temperatures, or None without heat."""
        return max((track.hotspot.peak_c for track in self.tracks.values() if track.hotspot), default=None)

    def set_published_state(self, state: IncidentState) -> None:
        """Record `state` with the highest published temperature, so that a flickering peak is not published again."""
        peaks_c = [other.peak_c for other in (state, self.published_state) if other and other.peak_c is not None]
        self.published_state = replace(state, peak_c=max(peaks_c, default=None))

    def merge_from(self, other: "Incident") -> None:
        """Take over the stronger tracks and the position data of `other`, and mark it as merged."""
        for channel, track in other.tracks.items():
            existing_track = self.tracks.get(channel)
            if (
                existing_track is None
                or not existing_track.is_active(track.last_seen_s)
                or track.accumulated_evidence_s > existing_track.accumulated_evidence_s
            ):
                self.tracks[channel] = track
        self.position_estimator.merge_from(other.position_estimator)
        self.acknowledged &= other.acknowledged or other.level != self.level
        self.separation_s = other.separation_s | self.separation_s
        other.merged_into = self.id

    def get_scene_references(self, track: Track) -> SceneReferences:
        """Return the references of `track` or, if it has none, those of another track of the same sensor."""
        candidates = (track, *(other for other in self.tracks.values() if other.channel.sensor == track.channel.sensor))
        return next((other for other in candidates if other.scene_references.references), track).scene_references

    def get_active_tracks(self, time_s: float) -> list[Track]:
        """Return the tracks that are active at `time_s`."""
        return [track for track in self.tracks.values() if track.is_active(time_s)]

    def get_state(self, time_s: float, rig: Rig) -> IncidentState:
        """Return the state at `time_s`. `rig` converts the position to latitude and longitude."""
        tracks = self.get_active_tracks(time_s) or list(self.tracks.values())
        primary_track = min(tracks, key=lambda track: (KINDS.index(track.kind), -track.last_seen_s))
        ray, position = self.position_estimator.ray, self.position_estimator.position
        if rig.is_unanchored:  # they are in the odometry frame
            ray = position = None
        latitude, longitude = (position and rig.to_latitude_longitude(position.point)) or (None, None)
        return IncidentState(
            incident=self.id,
            sequence=self.sequence,
            level=self.level,
            evidence=self.evidence,
            reason=self.reason,
            time_s=time_s,
            first_seen_s=self.first_seen_s,
            last_seen_s=self.last_seen_s,
            sensor=primary_track.channel.sensor,
            box=primary_track.box,
            score=primary_track.score,
            peak_c=self.peak_c,
            acknowledged=self.acknowledged,
            merged_into=self.merged_into,
            bearing_origin=tuple(ray.origin.tolist()) if ray else None,
            bearing=tuple(ray.direction.tolist()) if ray else None,
            position=tuple(position.point.tolist()) if position else None,
            position_covariance=tuple(position.covariance.ravel().tolist()) if position else None,
            radius_m=self.position_estimator.radius_m if position else 0.0,
            latitude=latitude,
            longitude=longitude,
        )
