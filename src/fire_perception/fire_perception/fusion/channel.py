"""One stream of evidence, such as the front camera's flame detections, with its health and camera view."""

import math

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Pixel, Size
from fire_common.detections import HEAT, Cue, Scene, Stamp
from fire_common.geometry.rig import CameraView, Rig
from fire_common.health import SLOWEST_PERIOD_S, STALE_AFTER_S, HealthState, RateMonitor, SensorHealth
from fire_perception.fusion.scene_history import SceneHistory

UNCERTAIN_AFTER_JUMP_S = 2.0
_MOTION_HOLD_S = 1.0
_MIN_CUE_IOU = 0.2
_BORDER_MARGIN_PX = 1.0
_MIN_UNTILED_EXTENT = 0.05  # in image widths; a box of this size is found without tiles
_MIN_TRANSLATION_M, _MIN_ROTATION_RAD = 0.1, 0.03


def prefix_camera(camera: str, name: str) -> str:
    """Return `name` in the sub-namespace `camera`, or unchanged if `camera` is empty."""
    return f"{camera}/{name}" if camera else name


class Channel:
    """The state of the evidence stream of one `kind` (flame, smoke or heat) from one `camera`."""

    def __init__(self, camera: str, kind: str) -> None:
        self.camera, self.kind = camera, kind
        self.name = prefix_camera(camera, kind)
        self.sensor = prefix_camera(camera, "thermal" if kind == HEAT else "camera")
        self.topic = prefix_camera(camera, "fire/hotspots" if kind == HEAT else f"fire/{kind}/detections")
        self.rate_monitor = RateMonitor()
        self.stamp = Stamp()
        self.scene: Scene | None = None
        self.view: CameraView | None = None
        self.scene_history = SceneHistory()
        self.sibling: Channel | None = None  # the other stream of the same color camera
        self.cues: tuple[Cue, ...] = ()
        self.searched_boxes: tuple[Box, ...] | None = None  # the tiles of the latest frame; None without tiling
        self.boxes: list[Box] = []  # in the latest frame
        self._report: SensorHealth | None = None
        self._last_report_s = self._last_jump_s = self._last_motion_s = self._last_scene_s = -math.inf
        self._initial_pose: np.ndarray | None = None
        self._last_resting_pose: np.ndarray | None = None

    @property
    def size(self) -> Size | None:
        """The image size from the latest scene or else the calibration, or None if unknown."""
        if self.scene:
            return self.scene.size
        return self.view.camera.size if self.view else None

    @property
    def has_recent_time_jump(self) -> bool:
        """Whether the latest frame arrived within `UNCERTAIN_AFTER_JUMP_S` of a time jump."""
        return self.rate_monitor.last_s - self._last_jump_s < UNCERTAIN_AFTER_JUMP_S

    @property
    def has_moved(self) -> bool:
        """Whether the view differs from the initial one, according to the images or the pose."""
        if self.scene_history.is_displaced:
            return True
        return self._initial_pose is not None and (
            self.view is None or _has_pose_changed(self._initial_pose, self.view.pose)
        )

    @property
    def is_moving(self) -> bool:
        """Whether the camera moved within `_MOTION_HOLD_S` of the latest frame."""
        return self.rate_monitor.last_s - self._last_motion_s < _MOTION_HOLD_S

    @property
    def has_signatures(self) -> bool:
        """Whether this stream or its sibling supplies scene signatures."""
        return any(channel and channel.scene and channel.scene.signature for channel in (self, self.sibling))

    def get_signed_scene(self, time_s: float) -> Scene | None:
        """Return the current scene with a signature, or None. A third-party detector uses that of its sibling."""
        max_age_s = max(STALE_AFTER_S, 2 * self.rate_monitor.period_s)
        for channel in filter(None, (self, self.sibling)):
            if channel.scene and channel.scene.signature and time_s - channel._last_scene_s <= max_age_s:
                return None if channel.is_reported_blind(time_s) else channel.scene
        return None

    def is_reported_blind(self, time_s: float) -> bool:
        """Return whether the detector reports that its camera is blind."""
        report = self._get_fresh_report(time_s)
        return report is not None and report.state == HealthState.BLIND

    def begin_frame(self, time_s: float, stamp: Stamp, rig: Rig) -> float:
        """Update the view for the frame at `stamp`, and return the observation time in seconds that it represents."""
        self.stamp = stamp
        self.view = rig.get_view(self.sensor, stamp, self.scene.size if self.scene else None)
        if self.view:
            if self._initial_pose is None or self._last_resting_pose is None:
                self._initial_pose = self._last_resting_pose = self.view.pose
            elif _has_pose_changed(self._last_resting_pose, self.view.pose):
                self._last_resting_pose, self._last_motion_s = self.view.pose, time_s
        return self.rate_monitor.record_arrival(time_s)

    def update_scene(self, scene: Scene, time_s: float) -> Pixel:
        """Store `scene` and return the image shift in pixels since the previous one."""
        previous, self.scene, self._last_scene_s = self.scene, scene, time_s
        self.scene_history.add_scene(scene, time_s, is_blind=self.is_reported_blind(time_s))
        if previous is None or previous.size != scene.size or not (scene.camera_moved or previous.camera_moved):
            return 0.0, 0.0
        dx, dy = scene.shift[0] - previous.shift[0], scene.shift[1] - previous.shift[1]
        if not 0 < math.hypot(dx, dy) < scene.size[0] / 2:  # a larger shift is a detector restart
            return 0.0, 0.0
        self._last_motion_s = time_s
        return dx, dy

    def find_cue(self, box: Box) -> Cue | None:
        """Return the cue with temporal features that best overlaps `box`, or None."""
        measured_cues = (cue for cue in self.cues if cue.change >= 0)
        best_cue = max(measured_cues, key=lambda cue: boxes.compute_iou(cue.box, box), default=None)
        return best_cue if best_cue and boxes.compute_iou(best_cue.box, box) > _MIN_CUE_IOU else None

    def find_verifier_score(self, box: Box) -> float | None:
        """Return the highest verifier score of the boxes that lie mostly in `box`, or None if none is scored."""
        return max(
            (
                cue.verifier_score
                for cue in self.cues
                if cue.verifier_score >= 0 and boxes.compute_fraction_inside(cue.box, box) > 0.5
            ),
            default=None,
        )

    def is_box_in_view(self, box: Box) -> bool:
        """Return whether most of `box` is inside the image, or True if the image size is unknown."""
        size = self.size
        return size is None or boxes.compute_fraction_inside(box, (0, 0, *size)) > 0.5

    def is_box_at_border(self, box: Box) -> bool:
        """Return whether `box` touches the border of the image."""
        size = self.size
        return size is not None and min(box[0], box[1], size[0] - box[2], size[1] - box[3]) < _BORDER_MARGIN_PX

    def is_box_skipped(self, box: Box) -> bool:
        """Return whether `box` is in view, but can be found only in a tile that the latest frame did not search."""
        if self.searched_boxes is None or self.size is None or not self.is_box_in_view(box):
            return False
        return boxes.compute_extent(box) < _MIN_UNTILED_EXTENT * self.size[0] and not any(
            boxes.compute_fraction_inside(box, tile) > 0.9 for tile in self.searched_boxes
        )

    def handle_time_jump(self, time_s: float) -> None:
        """Discard the view and record a time jump at `time_s`."""
        self.view, self._last_jump_s = None, time_s

    def record_health_report(self, report: SensorHealth, time_s: float) -> None:
        """Store the detector's `report`, received at `time_s`."""
        self._report, self._last_report_s = report, time_s

    @property
    def has_received_frames(self) -> bool:
        """Whether any frame has arrived."""
        return self.rate_monitor.count > 0

    def get_state(self, time_s: float) -> HealthState:
        """Return the reported health state, overridden if frames are missing or too infrequent."""
        report = self._get_fresh_report(time_s)
        if self.rate_monitor.is_stale(time_s):
            return HealthState.BLIND
        state = report.state if report else HealthState.OK
        return HealthState.DEGRADED if state == HealthState.OK and self.rate_monitor.is_too_slow else state

    def get_health(self, time_s: float) -> SensorHealth:
        """Return the detector's health report, corrected by the measured frame arrivals."""
        report, state = self._get_fresh_report(time_s), self.get_state(time_s)
        detail = report.detail if report else ""
        if state == HealthState.BLIND and not (report and report.state == HealthState.BLIND):
            detail = f"nothing arrives on {self.topic}" + ("" if report else ": is its detector running?")
        elif state == HealthState.DEGRADED and not detail:
            detail = f"{self.topic} has gaps of over {SLOWEST_PERIOD_S:g} s, too long to confirm a fire"
        backend, dropped = (report.backend, report.dropped) if report else ("", 0)
        return SensorHealth(
            self.name, state, detail, backend, self.rate_monitor.count, dropped, self.rate_monitor.get_rate_hz(time_s)
        )

    def _get_fresh_report(self, time_s: float) -> SensorHealth | None:
        return self._report if time_s - self._last_report_s <= STALE_AFTER_S else None


def _has_pose_changed(old_pose: np.ndarray, new_pose: np.ndarray) -> bool:
    difference = np.abs(old_pose - new_pose)
    return bool(difference[:3, 3].max() > _MIN_TRANSLATION_M or difference[:3, :3].max() > _MIN_ROTATION_RAD)
