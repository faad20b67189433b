"""Saves a snapshot and a record of each warning and alarm, and a clip of each alarm, on a background thread."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_common.io.files import write_atomically
from fire_common.io.images import encode_jpeg
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.operator import overlay
from fire_perception.operator.evidence import clip
from fire_perception.operator.evidence.archive import (
    CLIP_NAME,
    RECORD_VERSION,
    SNAPSHOT_NAME,
    EvidenceArchive,
    write_record,
)
from fire_perception.operator.evidence.frame_history import FrameHistory, append_snapshot
from fire_perception.operator.evidence.recovery import PENDING_CLIP_KEY, finalize_record, recover_entry
from fire_perception.operator.settings import OperatorSettings
from fire_perception.operator.state_cache import CameraSnapshot, OperatorStateCache, get_camera_name

MAX_CONCURRENT_CLIPS = 8  # a further alarm still gets its snapshot and record
_MAX_QUEUE_LENGTH = 64
_ALARM_SNAPSHOT_HEIGHT_PX = 720
_STOP_TIMEOUT_S = 0.25
_DISK_CHECK_PERIOD_S = 2.0
_ERROR_HOLD_S = 60.0  # how long a failed save is reported, unless a later one succeeds


@dataclass(frozen=True)
class _SaveRequest:
    state: IncidentState
    snapshot: CameraSnapshot
    utc: datetime


@dataclass
class _PendingClip:
    camera: str
    entry_path: Path
    record: dict[str, Any]
    writer: clip.ClipWriter
    start_s: float
    end_s: float
    last_snapshot_s: float = -math.inf


class EvidenceRecorder:
    """Call `sample_frames` at `clip.RATE_HZ`, and `queue_new_incidents` after each status. Neither blocks.

    `on_saved` is called, on the background thread, whenever an incident's evidence has changed.
    """

    def __init__(
        self,
        cache: OperatorStateCache,
        archives: Mapping[Level, EvidenceArchive],
        settings: OperatorSettings,
        log_info: Callable[[str], Any],
        on_saved: Callable[[], None],
    ) -> None:
        self._cache, self._archives, self._settings = cache, archives, settings
        self._log_info, self._on_saved = log_info, on_saved
        self._disk_fault, self._next_disk_check_s = "", 0.0
        self._save_error = "", -math.inf  # with its time
        self._histories: dict[str, FrameHistory] = {}
        self._queued_keys: set[tuple[str, Level]] = set()
        self._queues: dict[Level, deque[_SaveRequest]] = {level: deque(maxlen=_MAX_QUEUE_LENGTH) for level in archives}
        self._pending_clips: list[_PendingClip] = []
        self._wake_event, self._is_stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run_recording_loop, name="evidence", daemon=True)
        self._thread.start()

    @property
    def fault(self) -> str:
        """Why evidence cannot be saved, or was recently not saved; empty if there is no fault."""
        message, time_s = self._save_error
        return self._disk_fault or (message if time.monotonic() - time_s < _ERROR_HOLD_S else "")

    def sample_frames(self, now_s: float) -> None:
        """Add each camera's current snapshot to its frame history."""
        cameras, settings = self._cache.cameras, self._settings
        for camera in cameras:
            snapshot = self._cache.get_snapshot(camera, now_s)
            sensors = tuple(
                overlay.downscale_snapshot(sensor, settings.overlay_height_px) for sensor in snapshot.sensors
            )
            self._histories[camera] = append_snapshot(
                self._histories.get(camera, ()),
                replace(snapshot, sensors=sensors),
                now_s - self._get_oldest_required_time(camera, now_s),
                settings.clip_memory_mb * 1e6 / len(cameras),
            )
        if self._pending_clips:
            self._wake_event.set()

    def queue_new_incidents(self, now_s: float) -> None:
        """Queue the saving of each incident that has just become a warning or an alarm."""
        states = [state for state in self._cache.get_status(now_s).incidents if state.level in self._queues]
        for state in states:
            if (state.incident, state.level) not in self._queued_keys:
                snapshot = self._cache.get_snapshot(get_camera_name(state.sensor), now_s)
                self._queues[state.level].append(_SaveRequest(state, snapshot, datetime.now(timezone.utc)))
                self._wake_event.set()
        self._queued_keys = {(state.incident, state.level) for state in states}

    def stop(self) -> None:
        """End the pending clips at their current length, and stop the thread."""
        self._is_stopping = True
        self._wake_event.set()
        self._thread.join(_STOP_TIMEOUT_S)

    def _get_oldest_required_time(self, camera: str, now_s: float) -> float:
        """Return the time from which frames of `camera` are kept. It includes the backlog of a slow encoder."""
        alarm_times = [now_s, *(request.snapshot.time_s for request in self._queues[Level.ALARM].copy())]
        backlog_times = [
            max(pending.start_s, pending.last_snapshot_s)
            for pending in self._pending_clips[:]
            if pending.camera == camera
        ]
        return min([min(alarm_times) - self._settings.clip_before_s, *backlog_times])

    def _run_recording_loop(self) -> None:
        self._recover_entries()
        while True:
            self._wake_event.clear()
            is_last_iteration = self._is_stopping
            self._check_disk_if_due()
            while queue := next(filter(None, self._queues.values()), None):  # alarms first
                with self._report_errors():
                    self._save_incident(queue.popleft())
            for pending in list(self._pending_clips):
                with self._report_errors():
                    self._extend_clip(pending)
            if is_last_iteration:
                return
            self._wake_event.wait(_DISK_CHECK_PERIOD_S)

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # no disk or encoder error may end the thread, or later alarms would be lost
            self._save_error = f"evidence was not saved: {error}", time.monotonic()

    def _recover_entries(self) -> None:
        with self._report_errors():
            for entry in [entry for archive in self._archives.values() for entry in archive.list_entries()]:
                with self._report_errors():
                    recover_entry(entry.path)
        self._on_saved()

    def _check_disk_if_due(self) -> None:
        if time.monotonic() < self._next_disk_check_s:
            return
        self._next_disk_check_s = time.monotonic() + _DISK_CHECK_PERIOD_S
        try:
            self._archives[Level.ALARM].check_writable()
            self._disk_fault = ""
        except (FireError, OSError) as error:
            self._disk_fault = f"evidence cannot be saved: {error}"

    def _save_incident(self, request: _SaveRequest) -> None:
        """Write the record and the snapshot immediately, in case the robot does not outlast the clip."""
        state, snapshot, archive = request.state, request.snapshot, self._archives[request.state.level]
        entry_path = archive.allocate_entry(state.incident, request.utc)
        if entry_path is None:
            return
        self._enforce_quota(archive, entry_path)
        record = {
            "version": RECORD_VERSION,
            "utc": request.utc.isoformat(timespec="milliseconds"),
            "namespace": self._cache.namespace,
            "world_frame": self._cache.world_frame,
            "alarm": asdict(state),
            "state": snapshot.status.state,
            "sensors": [asdict(sensor) for sensor in snapshot.status.sensors],
            "clip": None,
        }
        write_record(entry_path, record)
        is_alarm = state.level == Level.ALARM
        if snapshot.sensors:
            height = max(_ALARM_SNAPSHOT_HEIGHT_PX if is_alarm else 0, self._settings.overlay_height_px)
            write_atomically(entry_path / SNAPSHOT_NAME, encode_jpeg(overlay.draw_camera_snapshot(snapshot, height)))
        self._on_saved()
        if is_alarm:
            self._log_info(f"saving the evidence of alarm {state.incident[:8]} in {entry_path}")
            self._save_error = "", -math.inf
        if is_alarm and snapshot.sensors and len(self._pending_clips) < MAX_CONCURRENT_CLIPS:
            self._start_clip(get_camera_name(state.sensor), entry_path, record, snapshot.time_s)
        else:
            self._enforce_quota(archive, entry_path)

    def _start_clip(self, camera: str, entry_path: Path, record: dict[str, Any], alarm_s: float) -> None:
        times = (snapshot.time_s for snapshot in self._histories.get(camera, ()))
        start_s = min([alarm_s, *(time_s for time_s in times if time_s >= alarm_s - self._settings.clip_before_s)])
        clip_fields = {"rate_hz": float(clip.RATE_HZ), "alarm_at_s": round(alarm_s - start_s, 2), "codec": clip.CODEC}
        record = record | {PENDING_CLIP_KEY: clip_fields}
        write_record(entry_path, record)
        writer, end_s = clip.ClipWriter(entry_path / CLIP_NAME), alarm_s + self._settings.clip_after_s
        self._pending_clips.append(_PendingClip(camera, entry_path, record, writer, start_s, end_s))

    def _extend_clip(self, pending: _PendingClip) -> None:
        """Append one snapshot, so that a new alarm's record never waits for a whole clip. Close a complete clip."""
        writer = pending.writer
        backlog = [
            snapshot
            for snapshot in self._histories.get(pending.camera, ())
            if snapshot.time_s >= pending.start_s and snapshot.time_s > pending.last_snapshot_s
        ]
        try:
            if backlog:
                image = overlay.draw_camera_snapshot(backlog[0], self._settings.overlay_height_px)
                writer.add_image(image, min(backlog[0].time_s, pending.end_s) - pending.start_s)
                pending.last_snapshot_s = backlog[0].time_s
            if len(backlog) > 1:
                self._wake_event.set()
            elif backlog:
                writer.sync()
        except Exception:
            self._pending_clips.remove(pending)
            with suppress(Exception):  # the first error is the one to report
                writer.close()
            recover_entry(pending.entry_path)
            raise
        is_complete = pending.last_snapshot_s >= pending.end_s
        if is_complete or self._is_stopping:
            self._pending_clips.remove(pending)
            writer.close()
            finalize_record(pending.entry_path, pending.record, writer.frame_count, is_interrupted=not is_complete)
            self._on_saved()
            self._enforce_quota(self._archives[Level.ALARM], pending.entry_path)

    def _enforce_quota(self, archive: EvidenceArchive, newest_path: Path) -> None:
        for path in archive.enforce_quota({newest_path, *(pending.entry_path for pending in self._pending_clips)}):
            self._log_info(f"deleted {path} to stay under evidence_quota_mb")
