"""The entry point of fusion, which the live node and replay both use."""

import math
import uuid
from collections.abc import Callable, Sequence

import numpy as np

from fire_common.detections import HEAT, Detection, Stamp, ThermalScan, VideoCues
from fire_common.geometry.rig import Rig
from fire_common.health import SensorHealth
from fire_perception.fusion.channel import UNCERTAIN_AFTER_JUMP_S, Channel
from fire_perception.fusion.lifecycle import ALL_INCIDENTS, IncidentLifecycle
from fire_perception.fusion.localization.position_estimator import PositionEstimator
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.site.model import Site
from fire_perception.fusion.state import IncidentState, Level, Status
from fire_perception.fusion.status_builder import build_status
from fire_perception.fusion.tracking.incident import Incident, SavedIncident
from fire_perception.fusion.tracking.track import Observation
from fire_perception.fusion.tracking.tracker import IncidentTracker

IncidentChanges = list[IncidentState]

_MAX_REORDERING_S = 1.0  # a stamp that goes back by more is a time jump


class Fusion:
    """Converts evidence into incidents and a status.

    `time_s` is from any monotonic clock. `camera` is an entry of `settings.cameras`, or "" for a single camera.
    Each method that can change an incident returns the new states, in order. Call `tick` several times a second,
    and add the available calibrations, transforms, depth images and GPS fixes to `rig`.
    """

    def __init__(
        self, settings: FusionSettings | None = None, generate_id: Callable[[], str] = lambda: str(uuid.uuid4())
    ) -> None:
        self.settings = settings or FusionSettings()
        self.rig = Rig(
            self.settings.world_frame, self.settings.enu_frame, self.settings.transform_timeout_s, uses_odometry=True
        )
        self.rig.on_anchored = self._move_estimates_to_world
        self.enabled = True
        self._tracker = IncidentTracker(self.settings, self.rig, generate_id)
        self._lifecycle = IncidentLifecycle(self.settings, self._tracker, self.rig)
        self.channels = self._tracker.channels
        self._site = Site()
        self._last_jump_s = -math.inf

    def update_settings(self, settings: FusionSettings) -> None:
        """Apply `settings`, which may differ from the current ones only in their `RUNTIME_FIELDS`."""
        self.settings = self._lifecycle.settings = settings
        self._tracker.configure(settings, self._site)

    def set_site(self, site: Site) -> None:
        """Apply the zones and assets of `site` from the next frame on. The caller removes expired zones."""
        self._site = site
        self._tracker.configure(self.settings, site)

    def on_cues(self, camera: str, label: str, cues: VideoCues, time_s: float) -> None:
        """Store the `cues` of one frame. If possible, call this before `on_detections` for that frame."""
        channel = self.channels[camera, label]
        channel.cues, channel.searched_boxes = cues.cues, cues.searched_boxes
        self._tracker.update_scene(channel, cues.scene, time_s)

    def on_detections(
        self, camera: str, label: str, detections: Sequence[Detection], stamp: Stamp, time_s: float
    ) -> IncidentChanges:
        """Fuse the `detections` of class `label` in one frame, and return the changes. Pass empty frames too."""
        observations = [
            Observation(detection.box, detection.score) for detection in detections if detection.label == label
        ]
        observations.sort(key=lambda observation: -observation.score)
        return self._process_frame(self.channels[camera, label], observations, stamp, time_s)

    def on_thermal(self, camera: str, scan: ThermalScan, stamp: Stamp, time_s: float) -> IncidentChanges:
        """Fuse the hotspots in `scan`, and return the changes."""
        channel = self.channels[camera, HEAT]
        self._tracker.update_scene(channel, scan.scene, time_s)
        hotspots = sorted(scan.hotspots, key=lambda hotspot: (bool(hotspot.known_source), -hotspot.peak_c))
        observations = [
            Observation(hotspot.box, hotspot=hotspot) for hotspot in hotspots if math.isfinite(hotspot.peak_c)
        ]
        return self._process_frame(channel, observations, stamp, time_s)

    def on_health(self, camera: str, health: SensorHealth, time_s: float) -> None:
        """Store a detector's `health` report, named flame, smoke or heat. It expires after about a second."""
        if channel := self.channels.get((camera, health.name)):
            channel.record_health_report(health, time_s)

    def tick(self, time_s: float) -> IncidentChanges:
        """Re-evaluate every incident at `time_s`, and return the changes."""
        for incident in self._tracker.incidents:
            incident.position_estimator.process_pending(self.rig)
        return self._lifecycle.update_incidents(self._tracker.incidents, time_s) if self.enabled else []

    def handle_time_jump(self, time_s: float) -> None:
        """Reset poses and pause suppression after a jump of the stamps, as when a bag loops. Incidents stay open."""
        self._last_jump_s = time_s
        self.rig.handle_time_jump()
        for channel in self.channels.values():
            channel.handle_time_jump(time_s)
        for incident in self._tracker.incidents:
            incident.position_estimator.reset_ray_bundles()

    def acknowledge_incidents(self, incident_id: str, time_s: float) -> IncidentChanges:
        """Acknowledge the incident `incident_id`, or every one for "all". An empty id raises FireError."""
        changes = []
        for incident in self._lifecycle.get_open_incidents(incident_id):
            if not incident.acknowledged:
                incident.acknowledged = True
                changes.append(self._lifecycle.record_change(incident, time_s))
        return changes

    def clear_incidents(self, incident_id: str, time_s: float) -> IncidentChanges:
        """Close the incident `incident_id`, or every one for "all". A fire that is still detected opens a new one."""
        changes = []
        for incident in self._lifecycle.get_open_incidents(incident_id):
            changes += self._lifecycle.close_incident(incident, "Cleared by a person.", time_s)
        if incident_id == ALL_INCIDENTS:
            self._lifecycle.discarded_count = 0
        return changes

    def export_incidents(self, time_s: float) -> list[SavedIncident]:
        """Return the open warnings and alarms in their stored form."""
        incidents = self._lifecycle.get_open_incidents()
        return [
            incident.to_saved(time_s, self.rig) for incident in incidents if incident.level.rank >= Level.WARNING.rank
        ]

    def restore_incidents(self, saved_incidents: Sequence[SavedIncident], time_s: float) -> IncidentChanges:
        """Reopen `saved_incidents`, which come from `export_incidents`, and return their states."""
        channels = self.channels.values()
        incidents = [
            Incident.from_saved(saved, PositionEstimator(self.settings), channels) for saved in saved_incidents
        ]
        self._tracker.incidents += incidents
        if any(incident.position_estimator.is_restored for incident in incidents):
            self.rig.requires_anchor = True  # their coordinates cannot be compared with those in the odometry frame
        return [self._lifecycle.record_change(incident, time_s) for incident in incidents]

    def get_status(self, time_s: float, *external_faults: str) -> Status:
        """Return the status. Any non-empty entry of `external_faults` makes the state `degraded` at best."""
        faults = [fault for fault in external_faults if fault]
        if time_s - self._last_jump_s < UNCERTAIN_AFTER_JUMP_S:
            faults.append("the clock has jumped, so nothing is suppressed")
        if discarded_count := self._lifecycle.discarded_count:
            faults.append(
                f"{discarded_count} warning(s) or alarm(s) were dropped unresolved; `fire clear all` resets this"
            )
        expected_sensors = self.settings.sensors
        channels = [
            channel
            for channel in self.channels.values()
            if channel.has_received_frames or channel.name in expected_sensors or channel.kind in expected_sensors
        ]
        return build_status(
            channels,
            self._lifecycle.get_open_incidents(),
            faults,
            self.rig,
            time_s,
            enabled=self.enabled,
            max_incidents=self.settings.max_incidents,
        )

    def _move_estimates_to_world(self, odometry_pose: np.ndarray) -> None:
        for incident in self._tracker.incidents:
            incident.position_estimator.transform_estimates(odometry_pose)

    def _process_frame(
        self, channel: Channel, observations: list[Observation], stamp: Stamp, time_s: float
    ) -> IncidentChanges:
        if 0 < stamp.time_s < channel.stamp.time_s - _MAX_REORDERING_S:
            self.handle_time_jump(time_s)
        elapsed_s = channel.begin_frame(time_s, stamp, self.rig)
        if not self.enabled:
            return []
        affected_incidents = self._tracker.process_frame(channel, observations, time_s, elapsed_s)
        return self._lifecycle.update_incidents(affected_incidents, time_s)
