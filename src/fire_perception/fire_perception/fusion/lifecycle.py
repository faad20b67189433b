"""The lifecycle of incidents: level changes, merging, overflow and closing."""

import math
from collections.abc import Sequence

from fire_common.errors import FireError
from fire_common.geometry.rig import Rig
from fire_perception.fusion import rules
from fire_perception.fusion.refinement import is_refined
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.fusion.tracking import association, bearings
from fire_perception.fusion.tracking.incident import Incident
from fire_perception.fusion.tracking.tracker import MAX_OBSERVATIONS, IncidentTracker

ALL_INCIDENTS = "all"

_MERGE_PERIOD_S = 0.25
_MAX_UNLISTED_INCIDENTS = 2 * MAX_OBSERVATIONS  # published, but beyond `max_incidents`
_MAX_UNPUBLISHED_INCIDENTS = 2 * MAX_OBSERVATIONS


class IncidentLifecycle:
    """Applies the alarm rules to the incidents of `tracker`, and returns the states to publish, in order."""

    def __init__(self, settings: FusionSettings, tracker: IncidentTracker, rig: Rig) -> None:
        self.settings, self._tracker, self._rig = settings, tracker, rig
        self._last_merge_s = -math.inf
        self.discarded_count = 0  # warnings and alarms that were dropped at the memory limit

    def get_open_incidents(self, incident_id: str = ALL_INCIDENTS) -> list[Incident]:
        """Return the published incident with `incident_id`, or all. An empty or unknown id raises FireError."""
        if not incident_id:
            raise FireError(f"the incident id is empty; pass an id, or '{ALL_INCIDENTS}' for every open incident")
        incidents = [
            incident
            for incident in self._tracker.incidents
            if incident.level != Level.NONE and incident_id in (ALL_INCIDENTS, incident.id)
        ]
        if incident_id != ALL_INCIDENTS and not incidents:
            raise FireError(f"no open incident has the id '{incident_id}'; `fire status` lists the open incidents")
        return incidents

    def update_incidents(self, incidents: Sequence[Incident], time_s: float) -> list[IncidentState]:
        """Close or re-evaluate each of `incidents`, and return the changes."""
        changes = self._merge_duplicates(time_s) if time_s - self._last_merge_s >= _MERGE_PERIOD_S else []
        for incident in list(incidents):
            if incident.level == Level.CLEARED:
                continue
            if clear_reason := rules.get_clear_reason(incident, self.settings, time_s):
                changes += self.close_incident(incident, clear_reason, time_s)
            else:
                changes += self._update_level(incident, time_s)
        if len(self._tracker.incidents) > self.settings.max_incidents + _MAX_UNPUBLISHED_INCIDENTS:
            self._discard_excess_incidents()
        return changes

    def close_incident(self, incident: Incident, reason: str, time_s: float) -> list[IncidentState]:
        """Remove `incident`. Return its `cleared` state with `reason`, or nothing if it was never published."""
        was_published = incident.level != Level.NONE
        incident.level, incident.reason = Level.CLEARED, reason
        self._tracker.incidents.remove(incident)
        for other in self._tracker.incidents:
            other.separation_s.pop(incident.id, None)
        return [self.record_change(incident, time_s)] if was_published else []

    def record_change(self, incident: Incident, time_s: float) -> IncidentState:
        """Increment the sequence number of `incident` and return its state."""
        incident.sequence += 1
        state = incident.get_state(time_s, self._rig)
        incident.set_published_state(state)
        return state

    def _update_level(self, incident: Incident, time_s: float) -> list[IncidentState]:
        """Apply the rules to `incident`. A level only rises, except that suppression lowers a warning to `watch`."""
        active_tracks = incident.get_active_tracks(time_s)
        decision = rules.evaluate_level(
            active_tracks, self.settings, lambda flame: self._tracker.is_cold(flame, time_s)
        )
        if decision.level == Level.NONE:
            return []
        if incident.asset_note and not decision.is_suppressed:
            decision = decision._replace(reason=f"{decision.reason} {incident.asset_note}")
        is_raised = decision.level.rank > incident.level.rank
        is_lowered = decision.is_suppressed and incident.level == Level.WARNING
        evidence = rules.collect_evidence_kinds(incident, active_tracks, decision.level)
        position = None if self._rig.is_unanchored else incident.position_estimator.position
        published = incident.published_state
        has_refinement = published and is_refined(published, position, incident.peak_c, time_s)
        is_rekindled = rules.is_rekindled(incident, active_tracks, decision.level, self.settings)
        if not (is_raised or is_lowered or is_rekindled or evidence != incident.evidence or has_refinement):
            if decision.level == incident.level:
                incident.reason = decision.reason  # shown in the status; a new reason alone is not a change
            return []
        if is_raised or is_lowered or decision.level == incident.level:
            incident.level, incident.reason = decision.level, decision.reason
        incident.evidence = evidence
        if is_rekindled:
            incident.reason = f"Detected again. {decision.reason}"
        if is_raised or is_rekindled:
            incident.acknowledged = False
            for track in incident.tracks.values():
                track.has_reappeared, track.absent_s = False, 0.0
        return [self.record_change(incident, time_s)]

    def _discard_excess_incidents(self) -> None:
        """Bound memory by dropping the least urgent incidents. They have not ended, so `cleared` is not published."""
        unpublished = [incident for incident in self._tracker.incidents if incident.level == Level.NONE]
        unpublished.sort(key=lambda incident: (incident.last_seen_s, incident.accumulated_evidence_s))
        published = sorted(self.get_open_incidents(), key=lambda incident: incident.urgency)
        max_published_count = self.settings.max_incidents + _MAX_UNLISTED_INCIDENTS
        for incident in (*unpublished[:-_MAX_UNPUBLISHED_INCIDENTS], *published[:-max_published_count]):
            self.discarded_count += incident.level.rank >= Level.WARNING.rank
            self._tracker.incidents.remove(incident)

    def _merge_duplicates(self, time_s: float) -> list[IncidentState]:
        """Merge incidents of the same fire into the one with the highest level, or else the oldest."""
        elapsed_s, self._last_merge_s = min(time_s - self._last_merge_s, 2 * _MERGE_PERIOD_S), time_s
        changes = []
        by_priority = sorted(
            self._tracker.incidents, key=lambda incident: (-incident.level.rank, incident.first_seen_s)
        )
        agreeing_pairs = bearings.find_agreeing_pairs(by_priority, self._rig, self.settings.nearest_m, time_s)
        for pair in sorted({*association.find_merge_candidates(by_priority, time_s), *agreeing_pairs}):
            primary, duplicate = (by_priority[index] for index in pair)
            if primary.level == Level.NONE:
                break
            association.record_separation(primary, duplicate, time_s, elapsed_s)
            if Level.CLEARED not in (primary.level, duplicate.level) and association.is_same_fire(
                primary, duplicate, time_s, do_bearings_agree=pair in agreeing_pairs
            ):
                primary.merge_from(duplicate)
                changes += self.close_incident(
                    duplicate, "The same fire as another incident, which carries on.", time_s
                )
        return changes
