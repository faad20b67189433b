"""Heat source matching: no fire is ever suppressed automatically, and uncertainty pauses suppression."""

import math

import numpy as np
import pytest

from fire_common.detections import Stamp
from fire_common.geometry.rig import Rig
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.heat_sources.learning import HeatSourceLearner
from fire_thermal.heat_sources.store import HeatSourceStore
from fire_thermal.heat_sources.store_sync import StoreSynchronizer
from support.thermal_scenes import CAMERA, STOVE, PipelineDriver, make_room_frame, to_counts

BOX_SOURCE = HeatSource(name="stove", box=(68, 48, 92, 72), max_c=250)
MAP_SOURCE = HeatSource(name="stove", frame_id="map", position=(3, 1, 0), radius_m=0.4, max_c=250)


class PatrolDriver(PipelineDriver):
    """A camera that circles the stove in the map's plane y = 1, looking at it."""

    def __init__(self, source=MAP_SOURCE):
        self.rig = Rig()
        self.rig.cameras["thermal"] = CAMERA
        super().__init__([source], self.rig)

    def render_frame(self, bearing, range_m=5.0, *, objects=((0, 0.5, 200),), error_m=0.0, publish_pose=True):
        """Return the view from `bearing` and `range_m`. `objects` are (meters right of the stove, width in m, °C)."""
        x, y, z = MAP_SOURCE.position
        translation = x - range_m * math.sin(bearing), y + error_m, z - range_m * math.cos(bearing)
        rotation = 0, math.sin(bearing / 2), 0, math.cos(bearing / 2)
        if publish_pose:
            self.rig.transforms.add(
                "map", "optical", self.time_s + self.stamp_offset_s + 0.1, (*translation, *rotation)
            )
        scale = CAMERA.fx / range_m
        squares = [(80 + right * scale, width * scale / 2, celsius) for right, width, celsius in objects]
        return make_room_frame(
            *(
                (
                    tuple(map(round, (center_x - half_side, 60 - half_side, center_x + half_side, 60 + half_side))),
                    celsius,
                )
                for center_x, half_side, celsius in squares
            )
        )


@pytest.mark.parametrize(
    ("patches", "names"),
    [
        ([STOVE], ["stove"]),
        ([((72, 52, 80, 60), 120)], ["stove"]),
        ([(STOVE[0], 260)], [""]),
        ([((66, 50, 94, 70), 200)], [""]),
        ([STOVE, ((90, 55, 98, 60), 150)], [""]),  # a fire that touches it
        ([STOVE, ((100, 55, 103, 58), 150)], ["", "stove"]),  # and a small one beside it
        ([((100, 50, 120, 70), 200)], [""]),
    ],
)
def test_source_matches_only_its_position_size_and_temperature(patches, names):
    assert PipelineDriver([BOX_SOURCE]).match_source_names(make_room_frame(*patches)) == names


def test_flame_is_explained_only_with_flame_flag():
    for with_flame in (False, True):
        (hotspot,) = PipelineDriver([BOX_SOURCE.model_copy(update={"with_flame": with_flame})]).detect_hotspots(
            make_room_frame(STOVE)
        )
        assert hotspot.explains_flame == with_flame


def test_saturated_hotspot_requires_max_c_of_1000():
    frame = to_counts(np.minimum(make_room_frame(STOVE), 140))
    assert PipelineDriver([BOX_SOURCE], profile="lepton").match_source_names(frame) == [""]
    assert PipelineDriver([BOX_SOURCE.model_copy(update={"max_c": 1000})], profile="lepton").match_source_names(
        frame
    ) == ["stove"]


def test_match_renews_lifespan_and_unmatched_source_expires():
    driver = PipelineDriver([BOX_SOURCE.model_copy(update={"lifespan_s": 10})])
    assert [driver.match_source_names(make_room_frame(STOVE), after_s=8) for _ in range(5)] == [["stove"]] * 5
    assert driver.match_source_names(make_room_frame((STOVE[0], 300)), after_s=8) == [""]  # no match, so no renewal
    assert driver.match_source_names(make_room_frame(STOVE), after_s=8) == [""]


def test_max_hotspots_prefers_unexplained_hotspot():
    lamps = [(x, 20, x + 4, 24) for x in range(4, 154, 10)]
    heat_sources = [HeatSource(name=str(box), box=box, max_c=400) for box in lamps]
    hotspots = PipelineDriver(heat_sources).detect_hotspots(
        make_room_frame(*((box, 300) for box in lamps), (STOVE[0], 110))
    )
    assert (len(hotspots), [round(hotspot.mean_c) for hotspot in hotspots if not hotspot.known_source]) == (12, [110])


def test_camera_motion_pauses_suppression_until_view_returns():
    driver = PipelineDriver([BOX_SOURCE])
    assert driver.match_source_names(make_room_frame(STOVE)) == ["stove"]
    reading = driver.process(make_room_frame(STOVE, pan=20), after_s=0.5)
    assert reading.scan.hotspots[0].known_source == "" and "view has changed" in reading.fault.detail
    assert driver.match_source_names(make_room_frame(STOVE), after_s=0.5) == ["stove"]
    assert driver.match_source_names(make_room_frame(STOVE, size=(320, 240))) == [""]


def test_camera_moved_between_runs_requires_new_enrollment(tmp_path):
    store = HeatSourceStore(tmp_path / "heat.sqlite3")
    store.add([BOX_SOURCE])

    def match_after_restart(pan):
        driver = PipelineDriver()
        synchronizer = StoreSynchronizer(store, driver.pipeline.matcher)
        synchronizer.synchronize(0)
        names = driver.match_source_names(make_room_frame(STOVE, pan=pan))
        synchronizer.synchronize(1)
        return names

    assert [match_after_restart(pan) for pan in (0, 30, 30, 0)] == [["stove"], [""], [""], ["stove"]]
    store.remove("stove")
    store.add([BOX_SOURCE])
    assert match_after_restart(30) == ["stove"]


@pytest.mark.parametrize("bearing", [0, 2.1, 4.2])
def test_map_source_matches_from_any_bearing_but_not_adjacent_fire(bearing):
    for range_m in (10, 6, 3):
        patrol = PatrolDriver()
        for step in range(10):
            assert patrol.match_source_names(
                patrol.render_frame(bearing + step / 50, range_m, error_m=0.2 * math.sin(step))
            ) == ["stove"]
        assert patrol.match_source_names(
            patrol.render_frame(bearing, range_m, objects=[(0, 0.5, 200), (1, 0.2, 150)])
        ) == ["", "stove"]
        assert patrol.match_source_names(patrol.render_frame(bearing, range_m, objects=[(1, 0.2, 150)])) == [""]
        assert patrol.match_source_names(patrol.render_frame(bearing, range_m, objects=[(0, 1.2, 200)])) == [""]


def test_map_source_does_not_match_from_inside_or_in_other_frame():
    patrol = PatrolDriver()
    assert patrol.match_source_names(patrol.render_frame(0, 0.3, objects=[(0, 0.1, 200)])) == [""]
    patrol = PatrolDriver(MAP_SOURCE.model_copy(update={"frame_id": "odom"}))
    reading = patrol.process(patrol.render_frame(0))
    assert reading.scan.hotspots[0].known_source == "" and "'odom'" in reading.fault.detail


def test_shutter_freeze_keeps_pose_of_frozen_image():
    patrol = PatrolDriver()
    frozen = patrol.render_frame(0)
    assert patrol.match_source_names(frozen) == ["stove"]
    for step in range(25):
        patrol.render_frame(0, error_m=step / 10)
        assert patrol.match_source_names(frozen) == ["stove"]


def test_reported_time_jump_pauses_suppression():
    driver = PipelineDriver([BOX_SOURCE])
    driver.pipeline.handle_time_jump()
    assert [driver.match_source_names(make_room_frame(STOVE), after_s=0.6) for _ in range(3)] == [[""], [""], ["stove"]]


@pytest.mark.parametrize("seed", range(8))
def test_random_heat_never_extends_enrolled_limits(tmp_path, seed):
    """Random heat is explained only within the enrolled limits, and synchronization does not change the store."""
    rng, store = np.random.default_rng(seed), HeatSourceStore(tmp_path / "heat.sqlite3")
    store.add([BOX_SOURCE])
    driver, outcomes = PipelineDriver(), set()
    synchronizer = StoreSynchronizer(store, driver.pipeline.matcher)
    for step in range(150):
        if step % 30 == 0:
            box, celsius = np.array(STOVE[0]), 200.0
            synchronizer.synchronize(driver.time_s)
        box, celsius = box + rng.choice([0, 1], 4, p=[0.85, 0.15]) * (-1, -1, 1, 1), celsius + rng.uniform(-3, 7)
        patches = [(tuple(box), celsius)]
        patches += [((x, y, x + 3, y + 3), rng.uniform(110, 240)) for x, y in rng.integers(30, 110, (step % 3, 2))]
        frame = make_room_frame(*patches)
        hotspots = driver.detect_hotspots(frame, after_s=rng.choice([0.02, 0.1, 600]))
        unreported_mask = frame > 100
        for hotspot in hotspots:
            x1, y1, x2, y2 = map(int, hotspot.box)
            unreported_mask[y1:y2, x1:x2] = False
            outcomes.add(hotspot.known_source)
            if hotspot.known_source:
                assert x1 >= 67 and y1 >= 47 and x2 <= 93 and y2 <= 73 and max(x2 - x1, y2 - y1) <= 24
                assert frame[y1:y2, x1:x2].max() <= 250 and not hotspot.explains_flame
        assert not unreported_mask.any()
    assert outcomes == {"", "stove"}
    assert [entry.source for entry in store.list_entries()] == [BOX_SOURCE]


@pytest.mark.parametrize("seed", range(8))
def test_random_faults_never_suppress_with_uncertain_pose(seed):
    rng, patrol, outcomes = np.random.default_rng(seed), PatrolDriver(), set()
    frames_since_jump = 100
    for event in rng.choice(["none", "no transform", "no calibration", "back", "ahead", "reported"], 25):
        patrol.rig.cameras["thermal"] = None if event == "no calibration" else CAMERA
        jump_s = {"back": -rng.uniform(1, 99), "ahead": rng.uniform(6, 99)}.get(event, 0)
        if outcomes:  # the first frame has no predecessor to jump from
            patrol.stamp_offset_s += jump_s
        if event == "reported":
            patrol.pipeline.handle_time_jump()
        if event == "reported" or (event in ("back", "ahead") and outcomes):
            frames_since_jump = 0
        for step in range(rng.integers(3, 16)):
            reading = patrol.process(patrol.render_frame(patrol.time_s / 20, publish_pose=event != "no transform"))
            name = reading.scan.hotspots[0].known_source
            outcomes.add(name)
            if event == "no calibration" or (event == "no transform" and step > 0):
                assert name == "" and ("camera_info" if "calib" in event else "transform") in reading.fault.detail
            elif frames_since_jump < 9:
                assert name == ""
            elif frames_since_jump > 11 and event != "no transform":
                assert name == "stove"
            frames_since_jump += 1
    assert outcomes == {"", "stove"}


def test_learner_proposes_only_steady_hotspots():
    driver, learner = PipelineDriver(), HeatSourceLearner()
    for step in range(60):
        moving_box, growing_box = (2 * step, 5, 2 * step + 5, 10), (10, 90, 14 + step // 5, 100)
        frame = make_room_frame(STOVE, (moving_box, 150), (growing_box, 150), ((130, 90, 140, 100), 110 + step))
        learner.add_scan(driver.process(frame).scan)
    (proposal,) = learner.propose_sources()
    assert (proposal.box, proposal.max_c, proposal.with_flame, learner.rejected_count) == (
        BOX_SOURCE.box,
        216,
        False,
        3,
    )
    assert driver.match_source_names(make_room_frame(STOVE)) == [""]
    assert PipelineDriver([proposal]).match_source_names(make_room_frame(STOVE)) == ["heat at 80,60"]


def test_pipeline_never_writes_to_store(tmp_path):
    store = HeatSourceStore(tmp_path / "heat.sqlite3")
    PipelineDriver(store).pipeline.process_frame(make_room_frame(STOVE), 0, Stamp())
    assert not store.path.exists()
    store.add([BOX_SOURCE])
    original_bytes = store.path.read_bytes()
    assert PipelineDriver(store).match_source_names(make_room_frame(STOVE)) == ["stove"]
    assert store.path.read_bytes() == original_bytes
