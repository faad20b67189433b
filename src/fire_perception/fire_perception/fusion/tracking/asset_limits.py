"""Applies the temperature limits of assets to hotspots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fire_common import boxes
from fire_common.assets import Asset
from fire_common.detections import Hotspot
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.localization.position_estimator import PositionEstimator
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.tracking.zones import is_inside_sphere

_HYSTERESIS_C = 2.0


@dataclass(frozen=True)
class AssetDecision:
    """The alarm temperature, suppression reason and note that the assets determine for one hotspot."""

    alarm_c: float  # replaces the setting `very_hot_c`
    suppression_reason: str = ""
    note: str = ""  # the sentence that names the exceeded limit


class AssetLimits:
    """A limit that is stricter than the general rules applies near an asset; a laxer one only if it is certain."""

    def __init__(self, settings: FusionSettings, assets: Sequence[Asset]) -> None:
        self._settings, self._assets = settings, assets
        self.get_settings = lru_cache(maxsize=None)(self._copy_settings)

    def evaluate_hotspot(
        self, channel: Channel, hotspot: Hotspot, estimator: PositionEstimator, *, was_over_limit: bool
    ) -> AssetDecision | None:
        """Return the decision for `hotspot` in the latest frame of `channel`, or None if it is on no asset."""
        if channel.view is None or channel.view.is_local:
            return None
        tolerance_m, very_hot_c = 3 * self._settings.pose_error_m, self._settings.very_hot_c
        nearby_assets = [
            asset
            for asset in self._assets
            if (box := asset.project(channel.view, tolerance_m))
            and boxes.compute_intersection(box, hotspot.box)
            and not estimator.is_outside_sphere(np.array(asset.position), asset.radius_m + tolerance_m)
        ]
        if not nearby_assets:
            return None
        asset = min(nearby_assets, key=lambda asset: asset.warning_c)
        alarm_c = min(asset.alarm_c or very_hot_c for asset in nearby_assets)
        is_certain = not (channel.has_recent_time_jump or hotspot.saturated) and is_inside_sphere(
            channel, hotspot.box, estimator, np.array(asset.position), asset.radius_m
        )
        if not is_certain:
            alarm_c = min(alarm_c, very_hot_c)
        if exceeded_asset := next((asset for asset in nearby_assets if 0 < asset.alarm_c <= hotspot.peak_c), None):
            return AssetDecision(
                alarm_c, note=f"The alarm limit of '{exceeded_asset.name}' is {exceeded_asset.alarm_c:g} °C."
            )
        if hotspot.peak_c >= asset.warning_c - (_HYSTERESIS_C if was_over_limit else 0):
            return AssetDecision(alarm_c, note=f"The warning limit of '{asset.name}' is {asset.warning_c:g} °C.")
        if is_certain:
            return AssetDecision(alarm_c, f"The asset '{asset.name}', below its limit of {asset.warning_c:g} °C.")
        return AssetDecision(alarm_c)

    def _copy_settings(self, alarm_c: float) -> FusionSettings:
        return self._settings.model_copy(update={"very_hot_c": alarm_c})
