"""Fuses the events of one recording, and records its incident changes, alarm observations and sensor outages."""

import itertools
import uuid
from collections.abc import Iterator, Sequence

from fire_perception.fusion.channel import Channel, prefix_camera
from fire_perception.fusion.fusion import Fusion, IncidentChanges
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.site.model import Site
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.fusion.tracking.incident import Incident
from fire_perception.fusion.tracking.track import Track
from fire_perception.pipeline.events import Event, FrameEvent
from fire_perception.pipeline.fusion_stage import STREAMS_BY_SENSOR, FusionStage
from fire_perception.replay.intervals import Interval
from fire_perception.replay.options import split_sensor_name
from fire_perception.replay.outages import OutageRecorder, is_view_stale

_MAX_OBSERVATION_GAP_S = 0.5  # a longer gap, of over two frame periods, starts a new interval


class _InspectableFusion(Fusion):
    """A `Fusion` that exposes its incidents, whose tracks hold more detail than the published states."""

    @property
    def incidents(self) -> Sequence[Incident]:
        """All tracked incidents, including unpublished ones."""
        return self._tracker.incidents


class FusionReplayer:
    """Runs the fusion stage for `sensors`. Incident ids derive from `source`, so every replay gives the same ones.

    With several cameras, `sensors` are named like `front/thermal`. The camera "" is the first of `settings.cameras`.
    """

    def __init__(self, settings: FusionSettings, sensors: Sequence[str], source: str, site: Site | None = None) -> None:
        counter = itertools.count()
        self._fusion = _InspectableFusion(
            settings, lambda: str(uuid.uuid5(uuid.NAMESPACE_URL, f"{source}#{next(counter)}"))
        )
        self._fusion.set_site(site or Site())
        self._default_camera = next(iter(settings.cameras), "")
        self.outage_recorder = OutageRecorder(
            {sensor: self._get_channels(*split_sensor_name(sensor))[0] for sensor in sensors}
        )
        self._stage = FusionStage(self._fusion, self.outage_recorder.record_tick)
        self.rig = self._fusion.rig
        self.changes: IncidentChanges = []
        self.observations: dict[str, list[Interval]] = {}  # by incident id: when an open alarm gained evidence

    def process_event(self, event: Event, camera: str = "") -> IncidentChanges:
        """Fuse `event` of `camera` and return the incident changes."""
        changes = self._stage.process_event(event, camera or self._default_camera)
        if isinstance(event, FrameEvent):
            self.outage_recorder.record_frame(prefix_camera(camera, event.sensor), event)
            if not (event.fault and is_view_stale(event.fault.detail)):
                self._record_observations(event, camera)
        self.changes += changes
        return changes

    def finish(self, duration_s: float) -> IncidentChanges:
        """Advance to the end of the recording and return the remaining incident changes."""
        changes = self._stage.advance_to(duration_s)
        self.outage_recorder.finish(duration_s)
        self.changes += changes
        return changes

    def get_final_states(self, duration_s: float) -> list[IncidentState]:
        """Return each incident's last state. An open incident's position may be newer than its last change."""
        states = [*self.changes, *self._fusion.get_status(duration_s).incidents]
        return list({state.incident: state for state in states}.values())

    def find_observed_tracks(self, event: FrameEvent, camera: str = "") -> Iterator[tuple[Incident, Track]]:
        """Yield each track that `event`, the latest processed event of `camera`, observed, with its incident."""
        channels = self._get_channels(camera, event.sensor)
        for incident in self._fusion.incidents:
            for track in incident.tracks.values():
                if track.last_seen_s == event.time_s and track.channel in channels:
                    yield incident, track

    def _get_channels(self, camera: str, sensor: str) -> list[Channel]:
        return [self._fusion.channels[camera or self._default_camera, kind] for kind in STREAMS_BY_SENSOR[sensor]]

    def _record_observations(self, event: FrameEvent, camera: str) -> None:
        for incident, track in self.find_observed_tracks(event, camera):
            if incident.level == Level.ALARM and track.evidence_rate > 0:
                intervals = self.observations.setdefault(incident.id, [])
                max_gap_s = max(_MAX_OBSERVATION_GAP_S, 2 * track.channel.rate_monitor.period_s)
                is_continued = intervals and event.time_s - intervals[-1][1] <= max_gap_s
                start_s = intervals.pop()[0] if is_continued else event.time_s
                intervals.append((start_s, event.time_s))
