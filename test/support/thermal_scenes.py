"""Synthetic thermal frames, and a driver that runs the thermal pipeline on a simulated clock."""

from functools import cache

import cv2
import numpy as np

from fire_common.detections import Stamp
from fire_common.geometry.camera_model import CameraModel
from fire_thermal.pipeline import ThermalPipeline
from fire_thermal.settings import HotspotSettings

CAMERA = CameraModel.from_field_of_view((160, 120), 57)
STOVE = (70, 50, 90, 70), 200
_noise_rng = np.random.default_rng(0)


@cache
def _render_walls(size, seed):
    """Return a background in °C that is twice as wide as `size`, with patches of 18 to 24 °C."""
    rng, (width, height) = np.random.default_rng(seed), size
    walls = np.full((height, 2 * width), 21, np.float32)
    for x, y, patch_width, patch_height, celsius in rng.uniform(
        (-0.1, -0.1, 0.03, 0.03, 18), (2, 1, 0.3, 0.3, 24), (150, 5)
    ):
        top, bottom = max(int(y * height), 0), max(int((y + patch_height) * height), 0)
        left = max(int(x * width), 0)
        walls[top:bottom, left : left + int(patch_width * width)] = celsius
    return cv2.GaussianBlur(walls, (3, 3), 0)


def make_room_frame(*patches, size=(160, 120), pan=0, seed=0, noise_c=0.05):
    """Return a room in °C with `patches` of (box, °C). Each call has new noise, like a working sensor."""
    frame = _render_walls(size, seed)[:, pan : pan + size[0]].copy()
    for (x1, y1, x2, y2), celsius in patches:
        frame[max(y1, 0) : max(y2, 0), max(x1, 0) : max(x2, 0)] = celsius
    return frame + noise_c * _noise_rng.standard_normal(frame.shape, np.float32)


def to_counts(celsius, scale=0.01, offset_c=-273.15):
    """Return `celsius` as 16-bit counts with the given `scale` and `offset_c`."""
    return np.clip(np.round((celsius - offset_c) / scale), 0, 0xFFFF).astype(np.uint16)


class PipelineDriver:
    """Feeds frames to a ThermalPipeline at `rate_hz` of simulated time."""

    def __init__(self, heat_sources=(), rig=None, rate_hz=10, **settings):
        self.pipeline = ThermalPipeline(HotspotSettings(**settings), heat_sources=heat_sources, rig=rig)
        self.time_s, self.stamp_offset_s, self._period_s = 0.0, 0.0, 1 / rate_hz

    def process(self, frame, after_s=None):
        """Advance the clock by `after_s`, or by one period, and return the reading of `frame`."""
        self.time_s += after_s or self._period_s
        return self.pipeline.process_frame(frame, self.time_s, Stamp("optical", self.time_s + self.stamp_offset_s))

    def detect_hotspots(self, frame, after_s=None):
        """Process `frame` and return its hotspots."""
        return self.process(frame, after_s).scan.hotspots

    def match_source_names(self, frame, after_s=None):
        """Process `frame` and return the sorted heat source names of its hotspots, empty for an unexplained one."""
        return sorted(hotspot.known_source for hotspot in self.detect_hotspots(frame, after_s))
