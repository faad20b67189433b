"""The API routes of the current status and the camera images."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from aiohttp import web

from fire_common.health import HealthState, SensorHealth
from fire_common.io.images import encode_jpeg
from fire_perception.fusion.state import IncidentState, Status
from fire_perception.operator import overlay
from fire_perception.operator.guidance import compute_position_error_m
from fire_perception.operator.history.history import OperatorHistory
from fire_perception.operator.settings import OperatorSettings
from fire_perception.operator.state_cache import (
    OperatorStateCache,
    SensorSnapshot,
    get_camera_name,
    get_stream_sensor,
)
from fire_perception.operator.web.payloads import build_json_response

_MAX_BEARING_AGE_S = 1.0  # after that, a bearing says nothing about the camera's current view
_MIN_HORIZONTAL_COMPONENT = 0.2  # a unit vector with less points nearly straight up or down


class LiveApi:
    """Renders on `executor`, and only on request, so a slow client receives fewer images and delays nothing."""

    def __init__(
        self,
        cache: OperatorStateCache,
        history: OperatorHistory,
        settings: OperatorSettings,
        get_health: Callable[[], SensorHealth],
        executor: Executor,
        *,
        requires_token: bool,
    ) -> None:
        self.last_request_s = -math.inf
        self._cache, self._history, self._settings = cache, history, settings
        self._get_health, self._executor, self._requires_token = get_health, executor, requires_token
        self._jpegs: dict[str, tuple[float, bytes]] = {}  # by sensor, with the time of rendering
        self.routes = [
            web.get("/api/status", self._get_status),
            web.get("/api/cameras/{sensor:.+}.jpg", self._get_image),
        ]

    async def _get_status(self, _: web.Request) -> web.Response:
        cache, unix_s = self._cache, time.time()
        self.last_request_s = now_s = time.monotonic()
        status = _include_own_health(cache.get_status(now_s), self._get_health())
        snapshots = {camera: cache.get_snapshot(camera, now_s) for camera in cache.cameras}
        poses = {camera: cache.lookup_pose(snapshot) for camera, snapshot in snapshots.items()}
        content = {
            "time": unix_s,
            "namespace": cache.namespace,
            "world_frame": cache.world_frame,
            "state": status.state,
            "level": status.level,
            "detail": status.detail,
            "incidents": [
                self._encode_incident(state, poses.get(get_camera_name(state.sensor)), unix_s)
                for state in status.incidents
            ],
            "sensors": [asdict(health) | {"camera": get_stream_sensor(health.name)} for health in status.sensors],
            "cameras": [
                _encode_camera(sensor, poses[camera])
                for camera, snapshot in snapshots.items()
                for sensor in snapshot.sensors
            ],
            "image_rate_hz": self._settings.overlay_rate_hz,
            "history_revision": self._history.revision,
            "requires_token": self._requires_token,
        }
        return build_json_response(content)

    def _encode_incident(self, state: IncidentState, pose: np.ndarray | None, unix_s: float) -> dict[str, Any]:
        entry = self._history.get_entry(state.incident)
        fields = {name: value for name, value in state.to_dict().items() if not name.endswith("_s")}
        return fields | {
            "started_at": entry.started_at if entry else unix_s - (state.time_s - state.first_seen_s),
            "last_seen_at": unix_s - (state.time_s - state.last_seen_s),
            "max_peak_c": entry.peak_c if entry and entry.peak_c is not None else state.peak_c,
            "error_m": compute_position_error_m(state) if state.position else None,
            "bearing_deg": _compute_azimuth_deg(state.bearing) if state.bearing else None,
            "camera_angle_deg": _compute_camera_angle_deg(state, pose),
        }

    async def _get_image(self, request: web.Request) -> web.Response:
        sensor, self.last_request_s = request.match_info["sensor"], time.monotonic()
        if sensor not in self._cache.cameras.get(get_camera_name(sensor), {}):
            raise web.HTTPNotFound(text="There is no such camera; /api/status lists them.")
        jpeg = await asyncio.get_running_loop().run_in_executor(self._executor, self._render_jpeg, sensor)
        return web.Response(body=jpeg, content_type="image/jpeg")

    def _render_jpeg(self, sensor: str) -> bytes:
        """Return the image of `sensor`. All clients share one rendering per period."""
        now_s = time.monotonic()
        rendered_s, jpeg = self._jpegs.get(sensor, (-math.inf, b""))
        if now_s - rendered_s >= 0.9 / self._settings.overlay_rate_hz:
            snapshot, status = self._cache.get_sensor_snapshot(sensor, now_s), self._cache.get_status(now_s)
            jpeg = encode_jpeg(overlay.draw_sensor_snapshot(snapshot, status, self._settings.overlay_height_px))
            self._jpegs[sensor] = now_s, jpeg
        return jpeg


def _include_own_health(status: Status, health: SensorHealth) -> Status:
    """Return `status` with the operator node's own fault, which is then shown even before fusion has received it."""
    if health.state == HealthState.OK or not status.sensors:
        return status
    sensors = (*(sensor for sensor in status.sensors if sensor.name != health.name), health)
    return replace(status, state=health.state if status.state == HealthState.OK else status.state, sensors=sensors)


def _encode_camera(snapshot: SensorSnapshot, pose: np.ndarray | None) -> dict[str, Any]:
    return {
        "name": snapshot.sensor,
        "state": snapshot.fault.state,
        "detail": snapshot.fault.detail,
        "position": None if pose is None else pose[:3, 3].tolist(),
        "direction": None if pose is None else pose[:3, 2].tolist(),
    }


def _compute_azimuth_deg(vector: Any) -> float:
    return math.degrees(math.atan2(vector[1], vector[0])) % 360


def _compute_camera_angle_deg(state: IncidentState, pose: np.ndarray | None) -> float | None:
    """Return the horizontal angle from the optical axis at `pose` to the incident, positive to the left, or None."""
    if pose is None or math.hypot(*pose[:2, 2]) < _MIN_HORIZONTAL_COMPONENT:
        return None
    if state.position:
        azimuth_deg = _compute_azimuth_deg(state.position - pose[:3, 3])
    elif state.bearing and state.time_s - state.last_seen_s <= _MAX_BEARING_AGE_S:
        azimuth_deg = _compute_azimuth_deg(state.bearing)
    else:
        return None
    return (azimuth_deg - _compute_azimuth_deg(pose[:3, 2]) + 180) % 360 - 180
