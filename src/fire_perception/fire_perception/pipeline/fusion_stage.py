"""The stage from events to incident changes, on the events' own clock."""

import math
from collections.abc import Callable

from fire_common.detections import CAMERA, FLAME, HEAT, SMOKE, THERMAL
from fire_common.health import SensorHealth, combine_faults
from fire_perception.fusion.fusion import Fusion, IncidentChanges
from fire_perception.pipeline.events import Event, RigEvent, TimeJump
from fire_perception.pipeline.evidence import Evidence, HealthEvidence

TICK_PERIOD_S = 0.25
STREAMS_BY_SENSOR = {CAMERA: (FLAME, SMOKE), THERMAL: (HEAT,)}


class FusionStage:
    """Drives `fusion` as the fusion node does: with each event's evidence, and with a tick every TICK_PERIOD_S.

    `on_tick` is called with the time of each tick, after fusion has processed it.
    """

    def __init__(self, fusion: Fusion, on_tick: Callable[[float], None] = lambda time_s: None) -> None:
        self.fusion = fusion
        self._on_tick = on_tick
        self._tick_count = 0

    def process_event(self, event: Event, camera: str = "") -> IncidentChanges:
        """Apply an event of `camera`, after the ticks that precede it, and return the incident changes."""
        if isinstance(event, RigEvent):
            event.apply(self.fusion.rig, camera)
            return []
        changes = self.advance_to(event.time_s)
        if isinstance(event, TimeJump):
            self.fusion.handle_time_jump(event.time_s)
            return changes
        fault = combine_faults(event.fault)
        evidence: list[Evidence] = [
            HealthEvidence(SensorHealth(stream, fault.state, fault.detail))
            for stream in STREAMS_BY_SENSOR[event.sensor]
        ]
        for item in (*evidence, *event.list_evidence()):
            changes += item.apply(self.fusion, camera, event.time_s)
        return changes

    def advance_to(self, time_s: float) -> IncidentChanges:
        """Run the ticks before `time_s` and return the incident changes."""
        changes = []
        while (tick_s := (self._tick_count + 1) * TICK_PERIOD_S) < time_s:
            self._tick_count += 1
            changes += self.fusion.tick(tick_s)
            self._on_tick(tick_s)
        return changes

    def skip_to(self, time_s: float) -> None:
        """Discard the ticks before `time_s`, for a clock that does not start at zero or has jumped forward."""
        self._tick_count = math.floor(time_s / TICK_PERIOD_S)
