"""Segmentation of one frame into hot regions."""

from dataclasses import dataclass

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Pixel
from fire_thermal.detection.pixel_runs import PixelRuns
from fire_thermal.radiometry import saturation
from fire_thermal.radiometry.converter import TemperatureFrame
from fire_thermal.radiometry.frame_statistics import sample_grid
from fire_thermal.settings import HotspotSettings

MAX_REGIONS = 256
MAX_VALID_C = 3000.0
_MIN_GROUND_C = 10.0  # colder pixels may be sky, which must not make sunlit ground look hot
_ROOM_TEMPERATURE_C = 25.0
_MIN_BURN_C = 200.0


@dataclass(slots=True)
class Region:
    """A connected area of hot pixels, and the enrolled heat source that explains it, if any."""

    box: Box
    peak_pixel: Pixel
    peak_c: float
    mean_c: float
    area_px: int
    saturated: bool
    known_source: str = ""
    explains_flame: bool = False

    def merge(self, other: "Region") -> None:
        """Extend this region's box, area and temperatures to include `other`."""
        area_px = self.area_px + other.area_px
        self.mean_c = (self.mean_c * self.area_px + other.mean_c * other.area_px) / area_px
        self.box, self.area_px = boxes.compute_union_box((self.box, other.box)), area_px
        self.saturated |= other.saturated
        if other.peak_c > self.peak_c:
            self.peak_c, self.peak_pixel = other.peak_c, other.peak_pixel


@dataclass(frozen=True)
class HysteresisThresholds:
    """The two temperatures that start and sustain a hotspot."""

    start_c: float  # minimum peak temperature of a new hotspot
    hold_c: float  # minimum temperature of a hotspot's pixels, and of an existing hotspot's peak

    @classmethod
    def from_frame(cls, frame: TemperatureFrame, settings: HotspotSettings) -> "HysteresisThresholds":
        """Compute the thresholds from `settings` and the background temperature of `frame`."""
        background_c = frame.statistics.background
        rise_threshold_c = max(_estimate_ambient_c(frame, settings) + settings.rise_c, settings.floor_c)
        start_c = min(settings.threshold_c, rise_threshold_c, frame.profile.saturation_c)
        max_hysteresis_c = (start_c - background_c) / 2 if background_c < start_c else np.inf
        return cls(start_c, start_c - min(settings.hysteresis_c, max_hysteresis_c))


def _estimate_ambient_c(frame: TemperatureFrame, settings: HotspotSettings) -> float:
    """Return the temperature from which `rise_c` is measured. Neither the sky nor a large hot area moves it far."""
    ambient_c = min(frame.statistics.background, _ROOM_TEMPERATURE_C)
    if frame.statistics.background > _ROOM_TEMPERATURE_C:
        grid = sample_grid(frame.celsius)
        ground_c = np.sort(grid[(grid >= _MIN_GROUND_C) & (grid < max(settings.floor_c, settings.max_background_c))])
        if ground_c.size:
            ambient_c = max(ambient_c, float(ground_c[ground_c.size // 2]))
    return min(ambient_c, settings.max_background_c)


def find_regions(frame: TemperatureFrame, thresholds: HysteresisThresholds) -> list[Region]:
    """Return the regions of `frame` at or above `thresholds.hold_c`, hottest first."""
    celsius, ceiling_c = frame.celsius, frame.profile.saturation_c
    hot_mask = celsius >= thresholds.hold_c
    if not hot_mask.any():
        return []
    runs = PixelRuns.from_mask(celsius, hot_mask)
    if runs.values.max() > MAX_VALID_C:  # REP 117's +inf, or a converter's overflow: above the sensor's range
        valid_values = runs.values[runs.values <= MAX_VALID_C]
        ceiling_c = min(ceiling_c, float(valid_values.max(initial=_round_up_to_float32(thresholds.start_c))))
        celsius = np.minimum(celsius, MAX_VALID_C)
        runs = PixelRuns.from_mask(celsius, hot_mask)
    dead_pixels = runs.find_dead_pixels(celsius, min(frame.statistics.background, thresholds.hold_c))
    if dead_pixels[0].size:
        hot_mask[dead_pixels] = False
        runs = PixelRuns.from_mask(celsius, hot_mask)
    if not runs.values.size:
        return []
    if celsius is not frame.celsius:
        runs.values[runs.values == MAX_VALID_C] = ceiling_c = _round_up_to_float32(ceiling_c)
    has_noise = frame.statistics.low < frame.statistics.background < frame.statistics.high
    return _measure_regions(
        runs, runs.label_regions(hot_mask.shape), min(ceiling_c, saturation.infer_ceiling(runs.values, has_noise))
    )


def merge_small_regions(regions: list[Region]) -> list[Region]:
    """Return `regions` with each one merged into a nearby burn of at least four times its area.

    Nearby means within the square root of the burn's area. Two fires of similar size stay separate. A burn is saturated
    or at least `_MIN_BURN_C`; a cooler object, such as a pipe, would conceal the growth of a spot beside it.
    """
    separate_regions = []
    merge_targets: list[tuple[Region, Box, float]] = []
    for region in sorted(regions, key=lambda region: -region.area_px):
        for target, search_box, max_area_px in merge_targets:
            if region.area_px <= max_area_px and boxes.compute_intersection(region.box, search_box):
                target.merge(region)
                break
        else:
            separate_regions.append(region)
            if region.saturated or region.peak_c >= _MIN_BURN_C:
                merge_targets.append((region, boxes.pad_box(region.box, region.area_px**0.5), region.area_px / 4))
    return separate_regions


def _round_up_to_float32(value: float) -> float:
    """Return the smallest float32 that is at least `value`, so that a peak at a threshold stays at or above it."""
    rounded_value = np.float32(value)
    return float(rounded_value if float(rounded_value) >= value else np.nextafter(rounded_value, np.float32(np.inf)))


def _measure_regions(runs: PixelRuns, labels: np.ndarray, ceiling_c: float) -> list[Region]:
    """Return one region per label, hottest first. A peak at or above `ceiling_c` is saturated."""
    run_order = labels.argsort(kind="stable")
    run_counts = np.bincount(labels)
    region_starts = run_counts.cumsum() - run_counts
    run_peaks = np.maximum.reduceat(runs.values, runs.offsets)[run_order]
    peaks = np.maximum.reduceat(run_peaks, region_starts)
    areas = np.bincount(labels, runs.x2 - runs.x1)
    # Use the middle run of those that contain the region's peak, because a saturated fire has many.
    peak_run_positions = np.flatnonzero(run_peaks == peaks.repeat(run_counts))
    first_peak_positions = peak_run_positions.searchsorted(region_starts)
    table = [
        np.minimum.reduceat(runs.x1[run_order], region_starts),
        runs.y[run_order[region_starts]],
        np.maximum.reduceat(runs.x2[run_order], region_starts),
        runs.y[run_order[region_starts + run_counts - 1]] + 1,
        run_order[
            peak_run_positions[
                (first_peak_positions + np.append(first_peak_positions[1:], peak_run_positions.size)) // 2
            ]
        ],
        peaks,
        np.bincount(labels, np.add.reduceat(runs.values, runs.offsets)) / areas,
        areas,
    ]
    hottest_rows = np.array(table).T[np.argsort(-peaks)[:MAX_REGIONS]].tolist()
    return [
        Region(
            (x1, y1, x2, y2), runs.find_pixel(int(run_index), peak_c), peak_c, mean_c, int(area), peak_c >= ceiling_c
        )
        for x1, y1, x2, y2, run_index, peak_c, mean_c, area in hottest_rows
    ]
