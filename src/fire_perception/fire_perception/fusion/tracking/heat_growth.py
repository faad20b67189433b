"""Detects that a hotspot grows, and distinguishes that from a steady object that comes closer."""

import math

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.tracking.scene_references import SceneReference, SceneReferences

BASELINE_WINDOW_S = 1.5  # growth is measured from the values in this window
_AREA_GROWTH_RATIO, _PEAK_RISE_C = 2.5, 30.0
_MIN_GROWING_HEAT_C = 80.0  # below this, growing heat is a radiator warming up
_MIN_AREA_PX = 4.0
_RESOLVED_AREA_PX = 20.0  # a smaller object is averaged with its surroundings, so it reads hotter from nearer
_MAX_UNRESOLVED_AREA_RATIO = 1.4
_MAX_SWAY_M = 0.15
_SCENE_CHECK_PERIOD_S = 0.5


class HeatGrowthDetector:
    """Compares the smoothed peak and area of one hotspot with baselines, which restart when its range may change."""

    def __init__(self, peak_c: float, area_px: float) -> None:
        self.has_grown = False
        self._baseline_peak_c, self._baseline_area_px = peak_c, area_px
        self._area_at_baseline_peak_px = area_px
        self._peak_age_s = self._area_age_s = 0.0
        self._baseline_origin: np.ndarray | None = None
        self._baseline_scene = SceneReferences()
        self._scene_age_s = math.inf
        self._is_scene_recognized = self._is_other_scene = False

    def scale_areas(self, factor: float) -> None:
        """Scale the baselines after a change of resolution."""
        self._baseline_area_px *= factor
        self._area_at_baseline_peak_px *= factor

    def update(
        self, channel: Channel, box: Box, peak_c: float, area_px: float, elapsed_s: float, *, is_moving: bool
    ) -> None:
        """Update `has_grown` from a hotspot at `box`. `is_moving` means that it moves across a stationary view."""
        self._peak_age_s += elapsed_s
        self._area_age_s += elapsed_s
        is_view_changing = is_moving or channel.is_moving
        if is_view_changing and channel.is_box_at_border(box):  # more of the object may be entering the image
            restart_peak = restart_area = True
        else:
            if channel.view:
                may_be_nearer = restart_area = is_moving or self._has_approached(channel, box)
            else:
                self._compare_scene(channel, box, elapsed_s)
                may_be_nearer = is_view_changing or self._is_other_scene
                restart_area = is_moving or (may_be_nearer and not self._is_scene_recognized)
            restart_peak = may_be_nearer and self._is_peak_range_dependent(area_px)
        if restart_peak or self._peak_age_s < BASELINE_WINDOW_S:
            self._baseline_peak_c, self._area_at_baseline_peak_px = peak_c, area_px
        if restart_area:
            self._baseline_area_px, self._area_age_s, self._baseline_origin = area_px, 0.0, None
        elif self._area_age_s < BASELINE_WINDOW_S:
            self._baseline_area_px = max(self._baseline_area_px, area_px)
        self.has_grown = peak_c >= _MIN_GROWING_HEAT_C and (
            peak_c - self._baseline_peak_c >= _PEAK_RISE_C
            or area_px >= _AREA_GROWTH_RATIO * max(self._baseline_area_px, _MIN_AREA_PX)
        )

    def _is_peak_range_dependent(self, area_px: float) -> bool:
        """Return whether a shorter range could explain a higher peak, given that the area is now `area_px`."""
        baseline_px = self._area_at_baseline_peak_px
        if baseline_px >= _RESOLVED_AREA_PX:
            return False
        return baseline_px < _MIN_AREA_PX or area_px > _MAX_UNRESOLVED_AREA_RATIO * baseline_px

    def _has_approached(self, channel: Channel, box: Box) -> bool:
        """Return whether the camera has moved toward `box` by more than `_MAX_SWAY_M` since the area's baseline."""
        assert channel.view is not None
        if self._baseline_origin is None:
            self._baseline_origin = channel.view.origin
        direction = channel.view.get_direction(boxes.compute_center(box))
        return float((channel.view.origin - self._baseline_origin) @ direction) > _MAX_SWAY_M

    def _compare_scene(self, channel: Channel, box: Box, elapsed_s: float) -> None:
        """Compare the scene with that of the area's baseline. Sway only translates it; an approach also scales it."""
        self._scene_age_s += elapsed_s
        scene = channel.scene
        if scene is None or not scene.signature or self._scene_age_s < _SCENE_CHECK_PERIOD_S:
            return
        self._scene_age_s = 0.0
        if self._baseline_scene.references and not (scene.camera_moved or channel.is_moving):
            self._is_other_scene = False
            return
        self._is_scene_recognized = self._baseline_scene.locate_box(scene) is not None
        self._is_other_scene = not self._is_scene_recognized and self._baseline_scene.is_recognizable
        if not self._is_scene_recognized:
            self._baseline_scene = SceneReferences([SceneReference(scene.signature, box, scene.size)])
