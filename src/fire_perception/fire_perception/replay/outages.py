"""Records when each sensor of a replay was faulty, and when it could not have detected a fire."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fire_common.health import HealthState
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.scene_history import FAULT_LATENCY_S
from fire_perception.pipeline.events import FrameEvent, FrameRejected
from fire_perception.pipeline.fusion_stage import TICK_PERIOD_S
from fire_perception.replay.intervals import Interval, intersect_intervals

_NO_FRAMES_DETAIL = "no frames were recorded"
# Faults that the live status reports as only `degraded`, although the images do not show the current scene.
_STALE_VIEW_PATTERN = re.compile("frozen|covered|too long to confirm")
_IMAGE_FAULT_DELAY_S = 1.5  # typical time from the start of an image fault to the tick that reports it


@dataclass
class Outage:
    """An interval in which `sensor` was `degraded` or `blind`."""

    sensor: str
    state: HealthState
    detail: str
    start_s: float
    end_s: float


def is_view_stale(fault_detail: str) -> bool:
    """Return whether `fault_detail` reports images that do not show the current scene, such as frozen ones."""
    return bool(_STALE_VIEW_PATTERN.search(fault_detail))


def list_outage_intervals(outages: Sequence[Outage], sensor: str, state: HealthState) -> list[Interval]:
    """Return the intervals of the `outages` in which `sensor` had `state`."""
    return [(outage.start_s, outage.end_s) for outage in outages if (outage.sensor, outage.state) == (sensor, state)]


class OutageRecorder:
    """Samples the health of `channels`, which are keyed by sensor. A frozen or obscured sensor counts as blind."""

    def __init__(self, channels: Mapping[str, Channel]) -> None:
        self._channels = channels
        self._frame_errors: dict[str, str] = {}  # by sensor: why its last frame was rejected
        self._open_outages: dict[str, Outage] = {}
        self.outages: list[Outage] = []

    def record_frame(self, sensor: str, event: FrameEvent) -> None:
        """Store why `event` of `sensor` was rejected, or reset that sensor's error."""
        if isinstance(event, FrameRejected):
            self._frame_errors[sensor] = event.problem
        else:
            self._frame_errors.pop(sensor, None)

    def record_tick(self, time_s: float) -> None:
        """Open, extend or close each sensor's outage at `time_s`."""
        for sensor, channel in self._channels.items():
            health, outage = channel.get_health(time_s), self._open_outages.pop(sensor, None)
            if health.state == HealthState.OK:
                continue
            state = HealthState.BLIND if is_view_stale(health.detail) else health.state
            if not outage or outage.state != state:
                detail, start_s = health.detail, time_s - TICK_PERIOD_S
                if channel.rate_monitor.is_stale(time_s):  # detected after a timeout, but blind from its last frame on
                    detail, start_s = self._frame_errors.get(sensor, _NO_FRAMES_DETAIL), channel.rate_monitor.last_s
                elif state == HealthState.BLIND:
                    start_s = time_s - _IMAGE_FAULT_DELAY_S if time_s > FAULT_LATENCY_S else 0.0
                outage = Outage(sensor, state, detail, max(start_s, 0.0), time_s)
                self.outages.append(outage)
            outage.end_s, self._open_outages[sensor] = time_s, outage

    def finish(self, duration_s: float) -> None:
        """Extend the open outages to the end of the recording."""
        for outage in self._open_outages.values():
            outage.end_s = duration_s

    def list_blind_intervals(self) -> list[Interval]:
        """Return the intervals in which every sensor was blind."""
        return intersect_intervals(
            [list_outage_intervals(self.outages, sensor, HealthState.BLIND) for sensor in self._channels]
        )
