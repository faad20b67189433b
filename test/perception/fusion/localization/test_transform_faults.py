"""A robot with three cameras whose TF is late, slow, static only or without a map, and its range sensors."""

import math
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from fire_common import boxes
from fire_common.detections import FLAME, Cue, Detection, Scene, Stamp, VideoCues
from fire_common.geometry.camera_model import CameraModel
from fire_common.transforms import pose_to_matrix, to_pose_vector
from fire_perception.benchmark.localization.simulator import (
    CHI_SQUARED_95,
    LEPTON,
    SimulatedFire,
    compute_squared_mahalanobis,
    make_optical_pose,
    project_points,
)
from fire_perception.fusion.fusion import Fusion
from fire_perception.fusion.settings import FusionSettings
from fire_perception.pipeline.events import CameraInfoEvent, TransformEvent
from fire_perception.pipeline.thermal_stage import ThermalStage
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.settings import HotspotSettings
from support.fusion_driver import FusionDriver, make_hotspot

LENS = CameraModel((640, 480), 380, 380, 320, 240)  # 80° wide, so adjacent cameras overlap by 20°
MOUNTS = {
    name: make_optical_pose((0.2 * math.cos(yaw), 0.2 * math.sin(yaw), 0.8), yaw)
    for name, yaw in (("front", 0), ("left", math.pi / 3), ("right", -math.pi / 3))
}
ODOM_IN_MAP = (3.0, -2.0, 0.0, 0.0, 0.0, math.sin(0.4), math.cos(0.4))
IN_OVERLAP = (6.0, 3.5, 0.0)


def make_base_pose(x, y, yaw):
    return x, y, 0.0, 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)


def to_map(point):
    return (pose_to_matrix(ODOM_IN_MAP) @ (*point, 1))[:3]


class Robot:
    """Drives a `Fusion` at 10 Hz. Coordinates are in `odom`. Each kind of transform arrives from its start time on."""

    def __init__(self, *bases, delay_s=0.0, tf_rate_hz=50, mounts_s=0.0, odom_s=0.0, map_s=0.0, **settings):
        self.fusion = Fusion(FusionSettings(cameras=list(MOUNTS), sensors=["flame"], **settings))
        self.fires, self.changes, self.time_s = [SimulatedFire(base) for base in bases], [], 0.0
        self._delay_s, self._tf_rate_hz, self._start_times_s = delay_s, tf_rate_hz, (mounts_s, odom_s, map_s)
        self._tf_count, self._rng = 0, np.random.default_rng(0)
        self.extra_detections = {}  # by camera
        self.fusion.rig.cameras = {f"{camera}/camera": LENS for camera in MOUNTS}

    def drive(self, end_s, trajectory=lambda time_s: (0, 0, 0)):
        """Run until `end_s`, with `trajectory` from the time to x, y and yaw, and return self."""
        while self.time_s < end_s:
            self.time_s += 0.1
            self._send_transforms(trajectory)
            base_pose = pose_to_matrix(make_base_pose(*trajectory(self.time_s)))
            for camera, mount in MOUNTS.items():
                detections = self._detect_fires(base_pose @ mount) or self.extra_detections.get(camera, [])
                cues = VideoCues(Scene(LENS.size), tuple(Cue(detection.box, 0.4, 0.0) for detection in detections))
                self.fusion.on_cues(camera, FLAME, cues, self.time_s)
                stamp = Stamp(camera, 100 + self.time_s)
                self.changes += self.fusion.on_detections(camera, FLAME, detections, stamp, self.time_s)
            self.changes += self.fusion.tick(self.time_s)
        return self

    def _send_transforms(self, trajectory):
        transforms, (mounts_s, odom_s, map_s) = self.fusion.rig.transforms, self._start_times_s
        for camera, mount in MOUNTS.items() if self.time_s >= mounts_s else ():
            transforms.add("base_link", camera, 0, to_pose_vector(mount[:3, :3], mount[:3, 3]), static=True)
        while (sample_s := self._tf_count / self._tf_rate_hz) <= self.time_s - self._delay_s:
            self._tf_count += 1
            if sample_s >= odom_s:
                transforms.add("odom", "base_link", 100 + sample_s, make_base_pose(*trajectory(sample_s)))
            if sample_s >= map_s:
                transforms.add("map", "odom", 100 + sample_s, ODOM_IN_MAP)

    def _detect_fires(self, pose):
        detections = []
        for fire in self.fires:
            if (pixels := project_points(fire.get_outline(), pose, LENS)) is not None:
                box = np.concatenate([pixels.min(0), pixels.max(0)]) + self._rng.normal(0, 1, 4)
                box = box.clip(0, LENS.size * 2)
                if min(box[2:] - box[:2]) > 4:
                    detections.append(Detection(FLAME, 0.65, tuple(box.tolist())))
        return detections

    @property
    def status(self):
        return self.fusion.get_status(self.time_s)

    @property
    def alarm_ids(self):
        return {change.incident for change in self.changes if change.level == "alarm"}


def drive_straight(time_s):
    return 0.8 * time_s, 0, 0


TF_FAULTS = {
    "late": {"delay_s": 0.3},
    "slow": {"tf_rate_hz": 8},
    "late and slower": {"delay_s": 0.35, "tf_rate_hz": 2},
    "late map": {"map_s": 5},
}


@pytest.mark.parametrize("fault", TF_FAULTS)
def test_a_passing_robot_locates_one_fire_without_delaying_the_alarm(fault):
    robot = Robot(IN_OVERLAP, **TF_FAULTS[fault]).drive(7, drive_straight)
    (incident,) = robot.status.incidents
    assert robot.alarm_ids == {incident.incident}
    assert math.dist(incident.position, to_map(IN_OVERLAP)) < 0.4
    assert next(change.time_s for change in robot.changes if change.level == "alarm") < 2.3
    assert all(math.dist(change.position, incident.position) < 2 for change in robot.changes if change.position)


@pytest.mark.parametrize("options", [*TF_FAULTS.values(), {"map_s": math.inf}])
def test_a_turning_robot_hands_one_fire_from_camera_to_camera(options):
    robot = Robot((2.0, 6.0, 0.0), **options).drive(12, lambda time_s: (0, 0, 0.25 * max(time_s - 2, 0)))
    (incident,) = robot.status.incidents
    assert robot.alarm_ids == {incident.incident} and incident.sensor == "right/camera"


def test_without_a_map_no_coordinates_are_published_and_no_zone_applies():
    robot = Robot(IN_OVERLAP, map_s=math.inf, ignore_places=["6 3.5 0.5 2"]).drive(6, drive_straight)
    assert robot.status.level == "alarm" and "set world_frame to 'odom'" in robot.status.detail
    assert not any(change.position or change.bearing for change in robot.changes)


def test_static_transforms_merge_one_fire_and_keep_others_apart():
    options = {"odom_s": math.inf, "map_s": math.inf}
    assert len(Robot(IN_OVERLAP, **options).drive(4).alarm_ids) == 1
    assert len(Robot(IN_OVERLAP, (6, 1, 0), (2, 5, 0), (3, -6, 0), **options).drive(4).status.incidents) == 4


def test_incidents_merge_when_tf_starts_after_the_fire():
    robot = Robot(IN_OVERLAP, mounts_s=4, odom_s=4, map_s=4)
    assert len(robot.drive(3.5).status.incidents) == 2
    assert len(robot.drive(5).status.incidents) == 1


def test_a_transform_beyond_the_timeout_is_named_in_the_status():
    robot = Robot(IN_OVERLAP, delay_s=0.5, transform_timeout_s=0.2).drive(3)
    assert robot.status.level == "alarm" and "older than transform_timeout_s=0.2" in robot.status.detail


@pytest.mark.parametrize(
    ("score", "box"), [(0.25, (6, 200, 46, 290)), (0.4, (6, 200, 46, 290)), (0.25, (20, 220, 90, 300))]
)
def test_boxes_that_remain_at_the_border_do_not_move_the_position(score, box):
    robot = Robot(IN_OVERLAP).drive(4, drive_straight)
    robot.extra_detections["left"] = [Detection(FLAME, score, box)]
    incident_id = robot.status.incidents[0].incident
    for end_s in range(5, 20):
        incidents = robot.drive(end_s, drive_straight).status.incidents
        (incident,) = (incident for incident in incidents if incident.incident == incident_id)
        assert compute_squared_mahalanobis(incident, to_map(IN_OVERLAP)) < CHI_SQUARED_95


def test_a_better_position_and_a_higher_temperature_are_published_sparingly():
    robot = Robot((14.0, 6.0, 0.0)).drive(15, drive_straight)
    sigmas_m = [math.sqrt(sum(change.position_covariance[::4])) for change in robot.changes if change.position]
    assert 2 <= len(sigmas_m) <= 5 and sigmas_m[-1] < sigmas_m[0] / 2
    driver = (
        FusionDriver()
        .feed_frames(3, make_hotspot(250))
        .feed_frames(9, lambda t: make_hotspot(500 - 200 * (t // 3 % 2)))
    )
    assert [change.peak_c for change in driver.changes if change.level == "alarm"] == [250, 500]


@pytest.mark.parametrize(("obstacle_m", "is_located"), [(4.7, True), (15.0, False), (math.inf, False)])
def test_a_parked_robot_takes_the_range_from_a_scan_or_says_why_it_has_none(obstacle_m, is_located):
    robot = Robot((5.0, 0.0, 0.0))
    robot.fusion.rig.transforms.add("base_link", "laser", 0, (0, 0, 0.2, 0, 0, 0, 1), static=True)
    ranges = np.where(abs(np.arange(360) - 180) <= 3, obstacle_m, 20.0)
    for second in range(1, 4):
        header = SimpleNamespace(frame_id="laser", stamp=SimpleNamespace(sec=99 + second, nanosec=0))
        limits = {"angle_min": -math.pi, "angle_increment": math.tau / 360, "range_min": 0.1, "range_max": 30.0}
        robot.fusion.rig.add_scan(SimpleNamespace(header=header, ranges=ranges, **limits))
        robot.drive(second - 0.05)
    (incident,) = robot.status.incidents
    assert ("only a bearing" in robot.status.detail) != is_located
    assert math.dist(incident.position, to_map((5, 0, 0))) < 0.3 if is_located else incident.position is None


def test_an_enrolled_motor_stays_known_with_late_transforms():
    motor = HeatSource(name="motor", max_c=260, frame_id="map", position=(6, 0, 1), radius_m=0.3)
    stage, rng, links = ThermalStage(HotspotSettings(), [motor]), np.random.default_rng(0), deque()
    stage.process_event(CameraInfoEvent("thermal", LEPTON))
    known_sources = []
    for time_s in np.arange(1, 5, 0.1).tolist():
        pose = make_optical_pose((0, time_s - 3, 1), 0)
        links.append(("map", "thermal", time_s, to_pose_vector(pose[:3, :3], pose[:3, 3])))
        if len(links) > 3:
            stage.process_event(TransformEvent([links.popleft()], static=False))
        x, y = project_points(np.array(motor.position, float), pose, LEPTON)[0].round().astype(int)
        x1, y1, x2, y2 = map(int, boxes.pad_box((x, y, x, y), 4))
        celsius = rng.normal(20, 0.5, (120, 160)).astype(np.float32)
        celsius[y1:y2, x1:x2] += 220
        known_sources += [
            hotspot.known_source
            for hotspot in stage.process_frame(celsius, time_s, Stamp("thermal", time_s))[0].scan.hotspots
        ]
    assert set(known_sources[6:]) == {"motor"}


def test_a_fault_of_many_streams_is_described_once():
    detail = Fusion(FusionSettings(cameras=list(MOUNTS))).get_status(0).detail
    assert detail.count("is its detector running?") == 1 and "right/heat" in detail
