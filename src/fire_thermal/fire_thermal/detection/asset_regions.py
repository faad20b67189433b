"""Finds heat that exceeds an asset's warning limit but not the general hotspot thresholds."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fire_common import boxes
from fire_common.assets import Asset
from fire_common.geometry.rig import CameraView
from fire_thermal.detection.regions import HysteresisThresholds, Region, find_regions
from fire_thermal.radiometry.converter import TemperatureFrame

_HYSTERESIS_C = 2.0
_MAX_REGIONS_PER_ASSET = 4


def find_asset_regions(
    frame: TemperatureFrame, assets: Sequence[Asset], view: CameraView, tolerance_m: float, hot_regions: list[Region]
) -> tuple[list[Region], list[Region]]:
    """Return the regions on `assets` that reach a warning limit, and those that are within the hysteresis below it.

    A region that overlaps one of `hot_regions` is already reported, and is omitted.
    """
    over_limit: list[Region] = []
    near_limit: list[Region] = []
    for asset in sorted(assets, key=lambda asset: asset.warning_c):
        if not (box := asset.project(view, tolerance_m)):
            continue
        left, top = max(math.floor(box[0]), 0), max(math.floor(box[1]), 0)
        crop = frame.celsius[top : math.ceil(box[3]), left : math.ceil(box[2])].copy()
        thresholds = HysteresisThresholds(asset.warning_c, asset.warning_c - _HYSTERESIS_C)
        new_regions = []
        for region in find_regions(replace(frame, celsius=crop), thresholds):
            region.box = boxes.shift_box(region.box, left, top)
            region.peak_pixel = region.peak_pixel[0] + left, region.peak_pixel[1] + top
            region.saturated = False  # saturated heat is always among `hot_regions`
            if not overlaps_any(region, (*hot_regions, *over_limit)):
                new_regions.append(region)
        for region in new_regions[:_MAX_REGIONS_PER_ASSET]:
            (over_limit if region.peak_c >= asset.warning_c else near_limit).append(region)
    return over_limit, near_limit


def overlaps_any(region: Region, others: Sequence[Region]) -> bool:
    """Return whether the box of `region` intersects that of any of `others`."""
    return any(boxes.compute_intersection(region.box, other.box) for other in others)
