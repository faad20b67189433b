"""Renders frames for reports and output bags."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from fire_common.detections import CAMERA, HEAT
from fire_common.errors import FireError
from fire_common.io.images import encode_jpeg
from fire_common.io.lazy_image import ColorImage
from fire_perception.operator.drawing import EVIDENCE_BGR, colorize_thermal, draw_box, draw_detections
from fire_perception.pipeline.events import CameraResult, ThermalResult
from fire_perception.replay.cameras import open_cameras
from fire_perception.replay.options import ReplayOptions
from fire_perception.replay.recordings import SensorFrame

_REPORT_WIDTH_PX = 480
_THERMAL_WIDTH_PX = 480


def annotate_frame(event: CameraResult | ThermalResult, frame: ColorImage) -> np.ndarray:
    """Return `frame` as a BGR image with the detections or hotspots of `event` drawn on it."""
    pixels = np.asarray(frame)
    if isinstance(event, CameraResult):
        return draw_detections(pixels, event.detections)
    scale = max(_THERMAL_WIDTH_PX // pixels.shape[1], 1)
    image = cv2.resize(colorize_thermal(pixels), None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
    for hotspot in event.scan.hotspots if event.scan else ():
        x1, y1, x2, y2 = (scale * value for value in hotspot.box)
        draw_box(image, (x1, y1, x2, y2), f"{hotspot.peak_c:.0f} C", EVIDENCE_BGR[HEAT])
    return image


def encode_thumbnail(bgr: np.ndarray) -> bytes:
    """Return `bgr` as a JPEG, downscaled to the report's image size."""
    scale = _REPORT_WIDTH_PX / max(bgr.shape[:2])
    if scale < 1:
        size = max(round(bgr.shape[1] * scale), 1), max(round(bgr.shape[0] * scale), 1)
        bgr = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    return encode_jpeg(bgr, 75)


def read_frames_at(
    path: Path, options: ReplayOptions, times_s: Sequence[float], camera: str
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the time and BGR image of the first frame of `path` at or after each of `times_s`.

    They are the color frames of `camera` if it has any, otherwise its thermal frames. An unknown `camera` is the first.
    """
    pending_times_s = sorted(times_s, reverse=True)
    with open_cameras(path, options) as recordings:
        recording = recordings.get(camera) or next(iter(recordings.values()))
        for item in recording.read_items():
            if not pending_times_s:
                return
            if (
                isinstance(item, SensorFrame)
                and item.sensor == recording.sensors[0]
                and item.time_s >= pending_times_s[-1]
            ):
                try:
                    pixels = item.decode_pixels()
                except FireError:
                    continue
                while pending_times_s and pending_times_s[-1] <= item.time_s:
                    pending_times_s.pop()
                yield item.time_s, pixels if item.sensor == CAMERA else colorize_thermal(pixels)
