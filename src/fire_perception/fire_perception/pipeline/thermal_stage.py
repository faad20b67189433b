"""The stage from a thermal frame to its hotspots, for running in the same process as fusion."""

from collections.abc import Sequence

import numpy as np

from fire_common.assets import Asset
from fire_common.detections import Stamp
from fire_common.geometry.rig import Rig
from fire_perception.pipeline.events import CameraInfoEvent, Event, ThermalResult, TimeJump, TransformEvent
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.pipeline import ThermalPipeline
from fire_thermal.settings import HotspotSettings


class ThermalStage:
    """Runs the `ThermalPipeline` of `hotspot_detector`, with poses from events instead of subscriptions."""

    def __init__(
        self, settings: HotspotSettings, heat_sources: Sequence[HeatSource] = (), assets: Sequence[Asset] = ()
    ) -> None:
        self._rig = Rig(settings.world_frame, transform_timeout_s=settings.transform_timeout_s)
        self._pipeline = ThermalPipeline(settings, heat_sources=heat_sources, assets=assets, rig=self._rig)

    def process_frame(self, samples: np.ndarray, time_s: float, stamp: Stamp) -> tuple[ThermalResult, np.ndarray]:
        """Return the frame's result and its image in °C. Raise FireError if `samples` holds no temperatures."""
        reading = self._pipeline.process_frame(samples, time_s, stamp)
        return ThermalResult(time_s, stamp, reading.scan, reading.fault), reading.celsius

    def process_event(self, event: Event) -> None:
        """Apply a calibration, transform or time jump. Other events have no effect on this stage."""
        if isinstance(event, CameraInfoEvent | TransformEvent):
            event.apply(self._rig)
        elif isinstance(event, TimeJump):
            self._rig.handle_time_jump()
            self._pipeline.handle_time_jump()
