"""Measures the evidence during each missed fire, by fusing the input's stored events again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fire_common.detections import FLAME, HEAT, SMOKE
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import Level
from fire_perception.fusion.tracking.incident import Incident
from fire_perception.fusion.tracking.track import Track, VisualTrack
from fire_perception.pipeline.events import CameraResult, Event, ThermalResult
from fire_perception.replay.fusion_replayer import FusionReplayer
from fire_perception.scoring.metrics import FireOutcome


@dataclass(frozen=True)
class AlarmRequirement:
    """The threshold and duration at which one kind of evidence alone raises an alarm, with `sensitivity` applied."""

    threshold: float  # a score, or °C for heat
    threshold_setting: str
    confirm_s: float
    confirm_setting: str

    @classmethod
    def from_settings(cls, settings: FusionSettings, kind: str) -> "AlarmRequirement":
        """Return the requirement of `kind`: flame, smoke or heat."""
        threshold_setting, confirm_setting = "very_hot_c" if kind == HEAT else f"{kind}_score", f"{kind}_confirm_s"
        threshold = getattr(settings, threshold_setting) * (1 if kind == HEAT else settings.score_scale)
        confirm_s = getattr(settings, confirm_setting) * settings.time_scale
        return cls(threshold, threshold_setting, confirm_s, confirm_setting)


@dataclass
class KindEvidence:
    """The maxima of one kind of evidence during a fire."""

    peak_value: float = 0.0  # a score, or °C for heat
    peak_time_s: float = 0.0
    peak_camera: str = ""
    above_threshold_s: float = 0.0  # of one visual track
    accumulated_evidence_s: float = 0.0  # of one track
    is_suppressed: bool = True  # every observation was
    suppression_reason: str = ""


@dataclass
class MissedFireEvidence:
    """The evidence and the highest incident level that fusion recorded during `fire`."""

    fire: FireOutcome
    kinds: dict[str, KindEvidence] = field(default_factory=dict)
    # The highest level of any observed incident, and the latest incident and reason at that level.
    level: Level = Level.NONE
    incident: str = ""
    last_reason: str = ""

    def add_observation(self, incident: Incident, track: Track) -> None:
        """Update the maxima with the latest observation of `track`, which belongs to `incident`."""
        evidence = self.kinds.setdefault(track.kind, KindEvidence())
        value = track.hotspot.peak_c if track.hotspot else track.score
        if value > evidence.peak_value:
            evidence.peak_value, evidence.peak_time_s = value, track.last_seen_s
            evidence.peak_camera = track.channel.camera
        if isinstance(track, VisualTrack):
            above_threshold_s = min(track.plausible_s, track.last_seen_s - self.fire.start_s)
            evidence.above_threshold_s = max(evidence.above_threshold_s, above_threshold_s)
        evidence.accumulated_evidence_s = max(evidence.accumulated_evidence_s, track.accumulated_evidence_s)
        evidence.is_suppressed &= bool(track.suppression_reason)
        evidence.suppression_reason = track.suppression_reason or evidence.suppression_reason
        if incident.level.rank >= max(self.level.rank, Level.WATCH.rank):
            self.level, self.incident, self.last_reason = incident.level, incident.id, incident.reason

    def select_frame(self, duration_s: float) -> tuple[str, float]:
        """Return the camera and time of the best observation, or else the middle of the fire within `duration_s`."""
        observed_kinds = (self.kinds[kind] for kind in (FLAME, SMOKE, HEAT) if kind in self.kinds)
        frames = ((evidence.peak_camera, evidence.peak_time_s) for evidence in observed_kinds)
        return next(frames, ("", (self.fire.start_s + min(self.fire.end_s, duration_s)) / 2))


def measure_missed_fires(
    fires: Sequence[FireOutcome], events: Iterable[tuple[str, Event]], replayer: FusionReplayer
) -> list[MissedFireEvidence]:
    """Fuse `events`, each with its camera, in the new `replayer`, and return the evidence during each of `fires`."""
    measurements = [MissedFireEvidence(fire) for fire in fires]
    last_end_s = max(fire.end_s for fire in fires)
    for camera, event in events:
        replayer.process_event(event, camera)
        if not isinstance(event, CameraResult | ThermalResult):
            continue
        if event.time_s > last_end_s:
            break
        for measurement in measurements:
            if measurement.fire.start_s <= event.time_s <= measurement.fire.end_s:
                for incident, track in replayer.find_observed_tracks(event, camera):
                    measurement.add_observation(incident, track)
    return measurements
