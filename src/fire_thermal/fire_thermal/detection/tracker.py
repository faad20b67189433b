"""Frame-to-frame tracking of regions, which provides hotspot ids, rates of change and temporal hysteresis."""

import math
from dataclasses import dataclass

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Pixel
from fire_common.detections import Hotspot
from fire_thermal.detection.regions import MAX_REGIONS, Region

_SMOOTHING_S = 0.7
_TRACK_TIMEOUT_S = 1.0  # a gap in the stream, as during a shutter cycle, does not by itself expire a track
_MATCH_DISTANCE_FRACTION = 0.03  # of the image's width
_BASELINE_SMOOTHING_S = 60.0
_MIN_RISE_C, _MIN_AREA_RATIO, _MIN_AREA_GAIN_PX = 3.0, 1.3, 4.0  # above the baseline, for a track to count as growing


@dataclass(slots=True)
class _RateEstimator:
    """A smoothed slope that does not depend on the frame rate."""

    smoothed_value: float
    rate_per_s: float = 0.0
    excess: float = 0.0  # of `smoothed_value` over its average of the last `_BASELINE_SMOOTHING_S`

    def add_sample(self, value: float, elapsed_s: float) -> None:
        """Update the rate with `value`, measured `elapsed_s` after the previous sample."""
        if elapsed_s > 0:
            weight = 1 - math.exp(-elapsed_s / _SMOOTHING_S)
            step = (value - self.smoothed_value) * weight
            self.smoothed_value += step
            self.excess = self.excess * math.exp(-elapsed_s / _BASELINE_SMOOTHING_S) + step
            self.rate_per_s += (step / elapsed_s - self.rate_per_s) * weight


@dataclass(slots=True)
class _HotspotTrack:
    id: int
    box: Box
    last_matched_s: float
    peak_trend: _RateEstimator
    log_area_trend: _RateEstimator
    missed_s: float = 0.0

    @property
    def is_growing(self) -> bool:
        """Whether the peak or the area is well above its average of the last minute."""
        area_ratio = math.exp(self.log_area_trend.excess)
        area_gain_px = math.exp(self.log_area_trend.smoothed_value) * (1 - 1 / area_ratio)
        return self.peak_trend.excess >= _MIN_RISE_C or (
            area_ratio >= _MIN_AREA_RATIO and area_gain_px >= _MIN_AREA_GAIN_PX
        )

    def add_region(self, region: Region, time_s: float) -> None:
        """Update the track with `region`, observed at `time_s`."""
        self.peak_trend.add_sample(region.peak_c, time_s - self.last_matched_s)
        self.log_area_trend.add_sample(math.log(region.area_px), time_s - self.last_matched_s)
        self.box, self.last_matched_s, self.missed_s = region.box, time_s, 0.0

    def build_hotspot(self, region: Region) -> Hotspot:
        """Return the hotspot of this track's latest `region`."""
        return Hotspot(
            self.id,
            region.box,
            region.peak_pixel,
            region.peak_c,
            region.mean_c,
            region.area_px,
            self.peak_trend.rate_per_s,
            self.log_area_trend.rate_per_s,
            region.saturated,
            region.known_source,
            region.explains_flame,
        )


class HotspotTracker:
    """Tracks every unexplained region, and reports the `max_hotspots` hottest and as many more that are growing.

    `omitted_count` is the number of unexplained hotspots that the latest frame did not report.
    """

    def __init__(self, max_hotspots: int) -> None:
        self._max_hotspots = max_hotspots
        self._tracks: list[_HotspotTrack] = []
        self._next_id = 1
        self.omitted_count = 0
        self._time_s = 0.0
        self._shift: Pixel = (0.0, 0.0)

    def reset(self) -> None:
        """Drop all tracks. Their ids are not reused."""
        self._tracks = []

    def update(
        self, hot_regions: list[Region], warm_regions: list[Region], time_s: float, shift: Pixel, image_width: int
    ) -> list[Hotspot]:
        """Associate the regions of the frame at `time_s` with tracks and return its hotspots.

        One of `warm_regions` never starts a track, and only continues one that none of `hot_regions` matched. `shift`
        is the scene's cumulative displacement in pixels.
        """
        self._advance_tracks(time_s, shift)
        unexplained_count = sum(not region.known_source for region in hot_regions)
        regions = _select_by_priority(hot_regions, max(unexplained_count, self._max_hotspots))
        hot_count = len(regions)
        regions += _select_by_priority(warm_regions, max(self._max_hotspots - hot_count, 0))
        matches = self._match_tracks(regions, hot_count, _MATCH_DISTANCE_FRACTION * image_width + 1)
        tracked_regions = [
            (matches.get(index) or self._start_track(region, time_s), region)
            for index, region in enumerate(regions)
            if index < hot_count or index in matches
        ]
        for track, region in tracked_regions:
            track.add_region(region, time_s)
        live_tracks = (track for track in self._tracks if track.missed_s <= _TRACK_TIMEOUT_S)
        self._tracks = sorted(live_tracks, key=lambda track: track.missed_s)[: MAX_REGIONS + self._max_hotspots]
        growing = [(track, region) for track, region in tracked_regions[self._max_hotspots :] if track.is_growing]
        growing.sort(key=lambda pair: -pair[0].peak_trend.excess)
        reported_regions = tracked_regions[: self._max_hotspots] + growing[: self._max_hotspots]
        self.omitted_count = len(tracked_regions) - len(reported_regions)
        return [track.build_hotspot(region) for track, region in reported_regions]

    def _advance_tracks(self, time_s: float, shift: Pixel) -> None:
        dx, dy = shift[0] - self._shift[0], shift[1] - self._shift[1]
        for track in self._tracks:
            track.box = boxes.shift_box(track.box, dx, dy)
            track.missed_s += time_s - self._time_s
        self._time_s, self._shift = time_s, shift

    def _match_tracks(self, regions: list[Region], hot_count: int, max_gap_px: float) -> dict[int, _HotspotTrack]:
        """Return the matched tracks by region index.

        Matching is greedy: the first `hot_count` regions have priority, then the pairs with the most similar boxes.
        """
        if not regions or not self._tracks:
            return {}
        region_boxes = np.array([region.box for region in regions])[:, None]
        track_boxes = np.array([track.box for track in self._tracks])
        gaps = np.maximum.reduce(
            [
                difference
                for axis in (0, 1)
                for difference in (
                    region_boxes[..., axis] - track_boxes[:, axis + 2],
                    track_boxes[:, axis] - region_boxes[..., axis + 2],
                )
            ]
        )
        is_candidate = gaps <= max_gap_px
        # A cooling region shrinks. A larger warm region is another object, such as the road under an exhaust.
        warm_sizes = region_boxes[hot_count:, :, 2:] - region_boxes[hot_count:, :, :2]
        track_sizes = track_boxes[:, 2:] - track_boxes[:, :2]
        is_candidate[hot_count:] &= (warm_sizes <= track_sizes + 2).all(axis=2)
        region_indices, track_indices = np.nonzero(is_candidate)
        costs = np.abs(region_boxes[region_indices, 0] - track_boxes[track_indices]).sum(axis=1)
        unmatched_tracks = dict(enumerate(self._tracks))
        matches: dict[int, _HotspotTrack] = {}
        for pair_index in np.lexsort((costs, region_indices >= hot_count)).tolist():
            region_index, track_index = int(region_indices[pair_index]), int(track_indices[pair_index])
            if region_index not in matches and track_index in unmatched_tracks:
                matches[region_index] = unmatched_tracks.pop(track_index)
        return matches

    def _start_track(self, region: Region, time_s: float) -> _HotspotTrack:
        track = _HotspotTrack(
            self._next_id, region.box, time_s, _RateEstimator(region.peak_c), _RateEstimator(math.log(region.area_px))
        )
        self._next_id = self._next_id % 0xFFFFFFFF + 1
        self._tracks.append(track)
        return track


def _select_by_priority(regions: list[Region], max_count: int) -> list[Region]:
    """Return up to `max_count` of `regions`: unexplained ones first, then by descending peak temperature."""
    return sorted(regions, key=lambda region: (bool(region.known_source), -region.peak_c))[:max_count]
