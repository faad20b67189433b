"""Drives a real `Fusion` with synthetic evidence from a fixed pair of cameras."""

import cv2
import numpy as np

from fire_common.detections import FLAME, SMOKE, Cue, Detection, Hotspot, Scene, Stamp, ThermalScan, VideoCues
from fire_common.geometry.scene_signature import compute_signature
from fire_common.health import HealthState, SensorHealth
from fire_perception.fusion.fusion import Fusion
from fire_perception.fusion.settings import FusionSettings

COLOR_SIZE, THERMAL_SIZE = (640, 480), (160, 120)
HOMOGRAPHY = [4.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0, 1.0]
BOX = (300.0, 200.0, 360.0, 300.0)


def make_flame(box=BOX, score=0.5):
    """Return a flame detection with `box` and `score`."""
    return Detection(FLAME, score, box)


def make_smoke(box=(280.0, 60.0, 400.0, 220.0), score=0.5):
    """Return a smoke detection, by default above the default flame."""
    return Detection(SMOKE, score, box)


def make_hotspot(peak_c=500.0, box=BOX, **fields):
    """Return a hotspot at `box`, which is in color pixels."""
    x1, y1, x2, y2 = (value / 4 for value in box)
    return Hotspot(
        0, (x1, y1, x2, y2), ((x1 + x2) / 2, (y1 + y2) / 2), peak_c, peak_c / 2, round((x2 - x1) * (y2 - y1)), **fields
    )


def make_background(seed, shift_px=0.0):
    """Return a textured gray thumbnail, whose content is shifted right by up to 500 color pixels."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(48, 164)), (0, 0), 1.5)
    left = 50 - round(shift_px / 10)
    return (110 + 30 * noise / noise.std()).clip(0, 220).astype(np.uint8)[:, left : left + 64]


def make_signatures(thumbnail):
    """Return the color and thermal signatures of a gray `thumbnail`."""
    return compute_signature(np.ascontiguousarray(thumbnail)), compute_signature(thumbnail.astype(np.float32) / 10 + 10)


class FusionDriver:
    """Feeds frames at `rate_hz` to a `Fusion` with `settings`, and records its changes.

    `signatures` holds the color and thermal scene signatures. They start empty, as from a third-party detector.
    """

    def __init__(self, rate_hz=10, **settings):
        self.fusion, self.rate_hz = Fusion(FusionSettings(**settings)), rate_hz
        self.time_s, self.changes, self.image_shift = 0.0, [], (0.0, 0.0)
        self.signatures, self.searched_boxes = (b"", b""), None

    def set_view(self, thumbnail):
        """Show the gray `thumbnail` to both cameras, and return self."""
        self.signatures = make_signatures(thumbnail)
        return self

    def feed_frames(
        self,
        duration_s,
        *items,
        color=True,
        thermal=True,
        change=0.5,
        moved=False,
        health="ok",
        color_health="ok",
        camera="",
        verifier_score=-1.0,
        pallor=0.0,
    ):
        """Feed `duration_s` of frames. Each item is a detection, a hotspot, or a function from elapsed time to one."""
        for step in range(round(duration_s * self.rate_hz)):
            self.time_s += 1 / self.rate_hz
            frame_items = [item(step / self.rate_hz) if callable(item) else item for item in items]
            fusion, time_s, stamp = self.fusion, self.time_s, Stamp("", self.time_s)
            for label in (FLAME, SMOKE) if color else ():
                detections = [item for item in frame_items if isinstance(item, Detection) and item.label == label]
                cues = tuple(Cue(detection.box, change, 0.0, pallor, verifier_score) for detection in detections)
                scene = Scene(COLOR_SIZE, self.image_shift, moved, self.signatures[0])
                fusion.on_health(camera, SensorHealth(label, HealthState(color_health)), time_s)
                fusion.on_cues(camera, label, VideoCues(scene, cues, self.searched_boxes), time_s)
                self.changes += fusion.on_detections(camera, label, detections, stamp, time_s)
            if thermal:
                scan = ThermalScan(
                    Scene(THERMAL_SIZE, (self.image_shift[0] / 4, self.image_shift[1] / 4), moved, self.signatures[1]),
                    tuple(item for item in frame_items if isinstance(item, Hotspot)),
                )
                fusion.on_health(camera, SensorHealth("heat", HealthState(health)), time_s)
                self.changes += fusion.on_thermal(camera, scan, stamp, time_s)
            self.changes += fusion.tick(time_s)
        return self

    @property
    def status(self):
        """The status at the current time."""
        return self.fusion.get_status(self.time_s)

    @property
    def level(self):
        """The level of `status`."""
        return self.status.level

    @property
    def first_alarm_s(self):
        """The time of the first change to `alarm`, or None."""
        return next((change.time_s for change in self.changes if change.level == "alarm"), None)

    @property
    def incident_count(self):
        """The number of published incidents that were not merged into another."""
        merged_ids = {change.incident for change in self.changes if change.merged_into}
        return len({change.incident for change in self.changes} - merged_ids)
