"""Rendering of camera images with their boxes, temperatures, level and reason."""

import textwrap
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.detections import HEAT, Hotspot
from fire_common.errors import FireError
from fire_common.health import HealthState
from fire_common.io import images
from fire_common.io.lazy_image import ColorImage, resize_image
from fire_perception.fusion.state import IncidentState, Level, Status
from fire_perception.operator.drawing import EVIDENCE_BGR, Color, colorize_thermal, draw_box
from fire_perception.operator.state_cache import CameraSnapshot, SensorSnapshot
from fire_thermal.radiometry.frame_layout import extract_sensor_image

LEVEL_BGR: dict[str, Color] = {Level.ALARM: (70, 70, 255), Level.WARNING: (40, 180, 255), Level.WATCH: (245, 190, 110)}
_ALL_CLEAR_BGR, _FAULT_BGR, _KNOWN_SOURCE_BGR = (150, 215, 130), (235, 150, 200), (200, 200, 200)
_OUTLINE_BGR = (255, 255, 255)
_MAX_BOX_AGE_S = 1.0  # an older box may lie anywhere, since the camera may have turned
_MAX_HOTSPOTS = 16
_MAX_ASPECT_RATIO = 4


def draw_camera_snapshot(snapshot: CameraSnapshot, height: int) -> np.ndarray:
    """Return the sensor images of `snapshot` side by side, each `height` pixels high, above a status caption."""
    row = np.hstack(
        [draw_sensor_snapshot(sensor_snapshot, snapshot.status, height) for sensor_snapshot in snapshot.sensors]
    )
    return np.vstack([row, _draw_caption(snapshot.status, row.shape[1], height // 20 * 2)])


def draw_sensor_snapshot(
    sensor_snapshot: SensorSnapshot, status: Status, height: int, outline: Box | None = None
) -> np.ndarray:
    """Return one sensor's image, `height` pixels high, with its hotspots, its fault and the incidents of `status`.

    `outline` is an additional box in source-image pixels, which previews a region to be marked as harmless.
    """
    if sensor_snapshot.frame is None:
        return _draw_placeholder(f"No frames from {sensor_snapshot.sensor}", height)
    try:
        source = (
            _decode_thermal(sensor_snapshot.frame.content)
            if sensor_snapshot.is_thermal
            else _decode_color(sensor_snapshot.frame.content)
        )
    except FireError as error:
        return _draw_placeholder(f"{sensor_snapshot.sensor}: {error}", height)
    width = int(np.clip(round(source.shape[1] * height / source.shape[0] / 2) * 2, 2, _MAX_ASPECT_RATIO * height))
    image = resize_image(source, (width, height))

    frame_scale = sensor_snapshot.frame.scale
    scales = frame_scale * width / source.shape[1], frame_scale * height / source.shape[0]

    def draw_scaled_box(box: Box, text: str, color: Color) -> None:
        x1, y1, x2, y2 = np.nan_to_num(boxes.scale_box(box, *scales)).clip(0, 1e4)
        draw_box(image, (x1, y1, x2, y2), _convert_to_ascii(text), color)

    for hotspot in sensor_snapshot.hotspots[:_MAX_HOTSPOTS]:
        draw_scaled_box(
            hotspot.box,
            _format_hotspot_label(hotspot),
            _KNOWN_SOURCE_BGR if hotspot.known_source else EVIDENCE_BGR[HEAT],
        )
    for incident in reversed(status.incidents):  # the most urgent on top
        if incident.sensor == sensor_snapshot.sensor and incident.time_s - incident.last_seen_s <= _MAX_BOX_AGE_S:
            label = f"{incident.incident[:8]} {format_incident_label(incident)}"
            draw_scaled_box(incident.box, label, LEVEL_BGR.get(incident.level, _KNOWN_SOURCE_BGR))
    if outline:
        draw_scaled_box(outline, "harmless", _OUTLINE_BGR)
    if sensor_snapshot.fault.state != HealthState.OK:
        _draw_fault_frame(image, f"{sensor_snapshot.sensor}: {sensor_snapshot.fault.state.upper()}")
    return image


def downscale_snapshot(sensor_snapshot: SensorSnapshot, height: int) -> SensorSnapshot:
    """Return the snapshot with its frame reduced to `height`. Compressed and thermal frames are already small."""
    frame = sensor_snapshot.frame
    if frame is None or sensor_snapshot.is_thermal or images.is_compressed(frame.content):
        return sensor_snapshot
    try:
        image = _decode_color(frame.content)
    except FireError:
        return sensor_snapshot
    scale = min(height / max(image.shape[0], image.shape[1] / _MAX_ASPECT_RATIO), 1.0)
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return replace(sensor_snapshot, frame=replace(frame, content=resize_image(image, size), scale=scale))


def format_incident_label(incident: IncidentState) -> str:
    """Return the level, evidence and temperature of `incident` as a short ASCII label."""
    heat = "" if incident.peak_c is None else f" {incident.peak_c:.0f} C"
    return f"{incident.level.upper()} {'+'.join(incident.evidence)}{heat}"


def _format_hotspot_label(hotspot: Hotspot) -> str:
    return f"{hotspot.known_source} {'>=' if hotspot.saturated else ''}{hotspot.peak_c:.0f} C".strip()


def _decode_color(content: Any) -> ColorImage:
    return content if isinstance(content, ColorImage) else images.to_bgr(content)


def _decode_thermal(content: Any) -> np.ndarray:
    return colorize_thermal(
        extract_sensor_image(content if isinstance(content, np.ndarray) else images.to_array(content)).samples
    )


def _draw_caption(status: Status, width: int, line_px: int) -> np.ndarray:
    """Return a two-line caption. It shows an all-clear only if all sensors are healthy."""
    if status.incidents:
        headline, color = f"{status.level.upper()}: {status.incidents[0].reason}", LEVEL_BGR.get(status.level)
    elif status.state == HealthState.OK and status.level == Level.NONE:
        headline, color = "No fire seen", _ALL_CLEAR_BGR
    else:
        headline, color = "BLIND: a fire would not be seen" if status.state == HealthState.BLIND else "DEGRADED", None
    caption = np.zeros((line_px + line_px // 4 * 2, width, 3), np.uint8)
    caption[:] = color or _FAULT_BGR
    _draw_text(caption, headline, line_px * 0.68, line_px * 0.48, (0, 0, 0))
    health = "Sensors ok" if status.state == HealthState.OK else f"Sensors {status.state}: {status.detail}"
    _draw_text(caption, health, line_px * 1.25, line_px * 0.32, (0, 0, 0))
    return caption


def _draw_fault_frame(image: np.ndarray, title: str) -> None:
    """Draw a border with `title` in place, so that a frozen or covered camera does not look live."""
    height, width = image.shape[:2]
    image[: height // 12, : len(title) * height // 32 + 20] = _FAULT_BGR
    cv2.rectangle(image, (0, 0), (width - 1, height - 1), _FAULT_BGR, height // 40)
    _draw_text(image, title, height * 0.06, height / 22, (0, 0, 0))


def _draw_placeholder(text: str, height: int) -> np.ndarray:
    image = np.full((height, height * 2 // 3 * 2, 3), 30, np.uint8)
    for row, line in enumerate(textwrap.wrap(text, 45)[:6]):
        _draw_text(image, line, height * (0.45 + 0.07 * row), height / 24, _FAULT_BGR)
    return image


def _draw_text(image: np.ndarray, text: str, baseline_px: float, height_px: float, color: Color) -> None:
    """Draw `text` in place. A long line is scaled down to fit, by at most half."""
    text, font, scale = _convert_to_ascii(text[:300]), cv2.FONT_HERSHEY_SIMPLEX, height_px / 30
    text_width_px = cv2.getTextSize(text, font, scale, 1)[0][0]
    scale *= min(max((image.shape[1] - 20) / max(text_width_px, 1), 0.5), 1.0)
    cv2.putText(image, text, (10, round(baseline_px)), font, scale, color, 1, cv2.LINE_AA)


def _convert_to_ascii(text: str) -> str:
    """Return `text` in ASCII, the only characters in OpenCV 4's fonts."""
    return text.replace("°", "").encode("ascii", "replace").decode()
