"""The thermal pipeline from a sensor frame to its hotspots, shared by live runs and replay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fire_common.assets import Asset
from fire_common.boxes import Size
from fire_common.detections import Stamp, ThermalScan
from fire_common.freeze_detection import is_frozen
from fire_common.geometry.motion import THUMBNAIL_SIZE, CameraMotionEstimator
from fire_common.geometry.rig import CameraView, Rig
from fire_common.health import STALE_AFTER_S, Fault, HealthState, combine_faults
from fire_common.image_health import ImageHealthMonitor
from fire_thermal.detection.asset_regions import find_asset_regions, overlaps_any
from fire_thermal.detection.regions import HysteresisThresholds, Region, find_regions, merge_small_regions
from fire_thermal.detection.tracker import HotspotTracker
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.heat_sources.matcher import HeatSourceMatcher
from fire_thermal.heat_sources.store import HeatSourceStore, StoreEntry
from fire_thermal.radiometry.converter import RadiometricConverter, TemperatureFrame
from fire_thermal.radiometry.profiles import ABSOLUTE_ZERO_C
from fire_thermal.settings import HotspotSettings

_MOTION_PERIOD_S = 0.09
_MAX_NONFINITE_FRACTION = 0.02
_MAX_BACKWARD_STEP_S, _MAX_FORWARD_STEP_S = 0.5, 5.0
_SUPPRESSION_HOLDOFF_S = 1.0
_FREEZE_TEST_ROWS = 40  # sensor noise changes any subsample
_HALO_KERNEL = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class ThermalReading:
    """The result of one frame: its hotspots, its fault if any, and its image in °C."""

    scan: ThermalScan | None
    fault: Fault | None
    celsius: np.ndarray


class ThermalPipeline:
    """Converts frames to °C, segments and tracks hot regions, and labels those of enrolled heat sources.

    A store that is passed to the constructor is read once and never written. To follow a store's changes, pass
    `matcher` to a `StoreSynchronizer`. `assets`, and the runtime fields of `settings`, may be replaced at any time.
    """

    def __init__(
        self,
        settings: HotspotSettings,
        *,
        heat_sources: Sequence[HeatSource] | HeatSourceStore = (),
        assets: Sequence[Asset] = (),
        rig: Rig | None = None,
        sensor: str = "thermal",
    ) -> None:
        self.settings, self._rig, self._sensor = settings, rig, sensor
        self.assets = assets
        self.matcher = HeatSourceMatcher(rig.world_frame if rig else settings.world_frame, settings.pose_tolerance_m)
        if isinstance(heat_sources, HeatSourceStore):
            entries = heat_sources.list_entries()
        else:
            entries = [StoreEntry(index, source, source.lifespan_s) for index, source in enumerate(heat_sources)]
        self.matcher.set_entries(entries)
        self._converter = RadiometricConverter(settings)
        self._tracker = HotspotTracker(settings.max_hotspots)
        self._motion_estimator = CameraMotionEstimator()
        self._image_health = ImageHealthMonitor()
        self._previous_celsius: np.ndarray | None = None
        self._thumbnail = np.zeros(THUMBNAIL_SIZE[::-1], np.float32)
        self._view: CameraView | None = None
        self._last_clocks: tuple[float, float] | None = None
        self._jump_reported = False
        self._last_change_s = self._last_live_s = self._last_motion_update_s = self._last_jump_s = -math.inf

    @property
    def profile_description(self) -> str:
        """The sensor profile of the latest frame as status text, or an empty string before the first frame."""
        last_frame = self._converter.last_frame
        return str(last_frame.profile) if last_frame else ""

    @property
    def needs_view(self) -> bool:
        """Whether any asset or heat source is in the map, and so requires the camera's pose."""
        return bool(self.assets) or self.matcher.needs_view

    def handle_time_jump(self) -> None:
        """Reset the tracks at the next frame, and pause suppression for `_SUPPRESSION_HOLDOFF_S`."""
        self._jump_reported = True

    def process_frame(self, samples: np.ndarray, time_s: float, stamp: Stamp) -> ThermalReading:
        """Return the reading of the sensor frame `samples`, with header `stamp`, at the monotonic time `time_s`.

        Raise FireError if `samples` holds no temperatures.
        """
        frame = self._converter.convert_frame(samples)
        size = frame.celsius.shape[1], frame.celsius.shape[0]
        self._detect_time_jump(time_s, stamp)
        self._update_change_times(frame.celsius, time_s)
        # During a shutter cycle the image is stale, so it keeps the time and pose at which it last changed.
        in_shutter = 0 < time_s - self._last_change_s <= self.settings.max_freeze_s
        image_time_s = self._last_change_s if in_shutter else time_s
        thresholds = HysteresisThresholds.from_frame(frame, self.settings)
        regions = find_regions(frame, thresholds)
        if time_s - self._last_motion_update_s >= _MOTION_PERIOD_S:
            self._last_motion_update_s, self._thumbnail = time_s, _create_background_thumbnail(frame, thresholds)
            self._motion_estimator.update(self._thumbnail, size, time_s)
            # Resampling a small image correlates its noise, which would then count as scene detail.
            is_small = THUMBNAIL_SIZE[1] // 2 <= min(size) and size[0] < 2 * THUMBNAIL_SIZE[0]
            self._image_health.update(
                frame.celsius.clip(ABSOLUTE_ZERO_C, thresholds.hold_c) if is_small else self._thumbnail,
                time_s,
                shows_fire=bool(regions),
            )
        self.matcher.advance(self._thumbnail, size, time_s)
        if not (in_shutter and self._view):
            self._view = self._rig.get_view(self._sensor, stamp, size) if self._rig and self.needs_view else None
        hot_regions, warm_regions = self._classify_regions(frame, regions, thresholds)
        fault_details = self._match_heat_sources([*hot_regions, *warm_regions], size, time_s, stamp)
        if self.assets and self._view is None:
            fault_details.append(f"the limits of assets are not checked: {self._describe_missing_view(stamp, size)}")
        explained_regions = [region for region in hot_regions if region.known_source]
        unexplained_regions = [region for region in hot_regions if not region.known_source]
        hot_regions = merge_small_regions(unexplained_regions) + explained_regions
        scene = self._motion_estimator.scene
        hotspots = self._tracker.update(hot_regions, warm_regions, image_time_s, scene.shift, size[0])
        if self._tracker.omitted_count:
            fault_details.append("there are more hotspots than max_hotspots, so the coolest steady ones are omitted")
        faults = self._list_image_faults(frame, time_s - self._last_live_s)
        faults += [Fault(HealthState.DEGRADED, detail) for detail in fault_details]
        faults += filter(None, (self._image_health.fault, frame.warning.get_fault()))
        fault = combine_faults(*faults) if faults else None
        return ThermalReading(ThermalScan(scene, tuple(hotspots)), fault, frame.celsius)

    def _classify_regions(
        self, frame: TemperatureFrame, regions: list[Region], thresholds: HysteresisThresholds
    ) -> tuple[list[Region], list[Region]]:
        """Return the regions that start a hotspot and those that only sustain one, including those of the assets."""
        hot_regions = [region for region in regions if region.peak_c >= thresholds.start_c]
        warm_regions = [region for region in regions if region.peak_c < thresholds.start_c]
        if not (self.assets and self._view):
            return hot_regions, warm_regions
        over_limit, near_limit = find_asset_regions(
            frame, self.assets, self._view, self.settings.pose_tolerance_m, hot_regions
        )
        warm_regions += [region for region in near_limit if not overlaps_any(region, warm_regions)]
        return hot_regions + over_limit, [region for region in warm_regions if not overlaps_any(region, over_limit)]

    def _describe_missing_view(self, stamp: Stamp, size: Size) -> str:
        return self._rig.describe_missing_view(self._sensor, stamp, size) if self._rig else "there are no poses"

    def _detect_time_jump(self, time_s: float, stamp: Stamp) -> None:
        last_s, last_stamp_s = self._last_clocks or (time_s, stamp.time_s)
        self._last_clocks = time_s, stamp.time_s
        stamps_jumped = (
            not -_MAX_BACKWARD_STEP_S <= stamp.time_s - last_stamp_s <= time_s - last_s + _MAX_FORWARD_STEP_S
        )
        if stamps_jumped and self._rig and not self._jump_reported:  # the caller clears the rig after a reported jump
            self._rig.transforms.clear_dynamic_transforms()
        if self._jump_reported or stamps_jumped or time_s < last_s:
            self._jump_reported, self._last_jump_s = False, time_s
            self._previous_celsius = self._view = None

    def _update_change_times(self, celsius: np.ndarray, time_s: float) -> None:
        """Update the times at which any pixel last changed, and at which more than an overlay did."""
        previous, self._previous_celsius = self._previous_celsius, celsius
        if previous is None or previous.shape != celsius.shape:
            self._tracker.reset()
            self._image_health = ImageHealthMonitor()
            self._last_motion_update_s = -math.inf
            self._last_change_s = self._last_live_s = time_s
            return
        step = max(len(celsius) // _FREEZE_TEST_ROWS, 1)
        if not is_frozen(previous[::step, ::step], celsius[::step, ::step]):
            self._last_change_s = self._last_live_s = time_s
        elif not np.array_equal(previous.view(np.uint32), celsius.view(np.uint32)):  # as integers, NaN equals NaN
            self._last_change_s = time_s

    def _match_heat_sources(self, regions: list[Region], size: Size, time_s: float, stamp: Stamp) -> list[str]:
        """Label the `regions` that heat sources explain, and return fault details if suppression is paused."""
        uncertainty_reasons = []
        if regions and time_s - self._last_jump_s >= _SUPPRESSION_HOLDOFF_S:
            uncertainty_reasons = self.matcher.label_regions(regions, self._thumbnail, size, self._view, time_s)
        if self._view is None and self.matcher.needs_view:
            uncertainty_reasons.append(self._describe_missing_view(stamp, size))
        return [f"known heat is not suppressed: {uncertainty_reasons[0]}"] if uncertainty_reasons else []

    def _list_image_faults(self, frame: TemperatureFrame, frozen_s: float) -> list[Fault]:
        faults = []
        if frozen_s > self.settings.max_freeze_s:  # a new fire would not appear in the image
            detail = "the thermal image has been frozen for longer than a shutter cycle (max_freeze_s)"
            faults.append(Fault(HealthState.BLIND, detail))
        elif frozen_s > STALE_AFTER_S:
            faults.append(Fault(HealthState.DEGRADED, "the thermal image is frozen, perhaps behind its shutter"))
        if frame.statistics.nonfinite_fraction > _MAX_NONFINITE_FRACTION:
            detail = "part of the thermal image is NaN or infinite, so its temperature is unknown"
            faults.append(Fault(HealthState.DEGRADED, detail))
        return faults


def _create_background_thumbnail(frame: TemperatureFrame, thresholds: HysteresisThresholds) -> np.ndarray:
    """Return a thumbnail of `frame` for camera motion estimation.

    Hot objects move independently of the camera, so they and their halos are replaced by the background.
    """
    step = max(frame.celsius.shape[1] // (2 * THUMBNAIL_SIZE[0]), 1)
    subsampled = np.ascontiguousarray(frame.celsius[::step, ::step])
    is_background = (subsampled < thresholds.hold_c) & (subsampled > -273)
    hot_mask = cv2.dilate((~is_background).view(np.uint8), _HALO_KERNEL)
    if hot_mask.any():
        subsampled = np.where(hot_mask, np.float32(min(frame.statistics.background, thresholds.hold_c)), subsampled)
    return cv2.resize(subsampled, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
