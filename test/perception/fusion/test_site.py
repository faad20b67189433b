"""Named zones, the temperature limits of assets, and their store."""

import json
import time

import numpy as np
import pytest

from fire_common.assets import Asset
from fire_common.errors import FireError
from fire_perception import FireMonitor
from fire_perception.benchmark.localization.simulator import (
    LEPTON,
    LocalizationSimulator,
    SimulatedFire,
    make_optical_pose,
)
from fire_perception.fusion.site.model import Site, Zone
from fire_perception.fusion.site.store import SiteStore
from support.bags import make_image_message, write_bag
from support.command import run_fire
from support.fusion_driver import FusionDriver, make_background, make_flame, make_signatures, make_smoke

L_SHAPE = [(250, 150), (400, 150), (400, 320), (600, 320), (600, 470), (250, 470)]
BAY = [(3, -3), (9, -3), (9, 3), (3, 3)]
POSE = make_optical_pose((0, 0, 1), 0)


def create_driver(**fields):
    driver = FusionDriver()
    driver.fusion.set_site(Site(zones=[Zone(name="welding", sensor="camera", polygon=L_SHAPE, **fields)]))
    return driver


@pytest.mark.parametrize(
    ("detection", "expected_level"),
    [(make_flame(), "watch"), (make_flame((480, 170, 540, 270)), "alarm"), (make_smoke((280, 160, 390, 300)), "alarm")],
)
def test_a_zone_holds_only_its_class_inside_its_polygon(detection, expected_level):
    driver = create_driver(classes=["flame"]).feed_frames(6, detection, thermal=False)
    assert driver.level == expected_level
    assert ("the zone 'welding'" in driver.status.incidents[0].reason) == (expected_level == "watch")


def test_a_held_fire_alarms_once_its_zone_is_gone_and_a_new_zone_lowers_no_alarm():
    driver = create_driver().feed_frames(4, make_flame(), thermal=False)
    driver.fusion.set_site(Site())
    assert driver.feed_frames(2.5, make_flame(), thermal=False).level == "alarm"
    driver.fusion.set_site(Site(zones=[Zone(name="late", sensor="camera", polygon=L_SHAPE)]))
    assert driver.feed_frames(4, make_flame(), thermal=False).level == "alarm"


@pytest.mark.parametrize(("seed", "shift_px", "expected_level"), [(1, 0, "watch"), (2, 0, "alarm"), (1, 100, "alarm")])
def test_a_pixel_zone_applies_after_a_restart_only_in_its_own_view(seed, shift_px, expected_level):
    driver = create_driver(signature=make_signatures(make_background(1))[0].hex())
    driver.set_view(make_background(seed, shift_px)).feed_frames(4, make_flame(), thermal=False)
    assert driver.level == expected_level


@pytest.mark.parametrize(
    ("x", "has_poses", "use_ground_plane", "expected_level"),
    [(6, True, True, "watch"), (11, True, True, "alarm"), (6, False, True, "alarm"), (6, True, False, "alarm")],
)
def test_a_world_polygon_needs_a_position_inside_it(x, has_poses, use_ground_plane, expected_level):
    simulator = LocalizationSimulator(
        [SimulatedFire((x, 0, 0))], use_ground_plane=use_ground_plane, ground_error_m=0.05
    )
    simulator.has_poses = has_poses
    simulator.fusion.set_site(Site(zones=[Zone(name="bay", polygon=BAY)]))
    assert simulator.simulate_motion(5, make_optical_pose((0, 0, 2), 0, 0.2)).status.level == expected_level


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"polygon": [(0, 0), (1, 1), (1, 0), (0, 1)]}, "crosses itself"),
        ({"polygon": [(0, 0), (1, 1)]}, "at least 3 points"),
        ({"polygon": [(0, 0), (1, float("nan")), (1, 0)]}, "finite"),
        ({"position": (0, 0, 0)}, "radius_m above 0"),
        ({"polygon": BAY, "classes": ["fire"]}, "'flame', 'smoke' or 'heat'"),
        ({"polygon": BAY, "sensor": "camera", "classes": ["heat"]}, "does not detect heat"),
    ],
)
def test_an_invalid_zone_is_rejected(fields, expected_text):
    with pytest.raises(FireError, match=expected_text):
        Zone.from_values({"name": "zone", **fields})


def observe_asset(tmp_path, spot_c, column=80, pose=POSE, **limits):
    """Return the status after 4 s of a spot of `spot_c`. The asset is at column 80, 5 m ahead."""
    path = tmp_path / "zones.json"
    path.write_text(Site(assets=[Asset(name="bushing", position=(5, 0, 1), radius_m=0.4, **limits)]).model_dump_json())
    monitor = FireMonitor(settings={"zones_file": str(path)}, thermal_model=LEPTON)
    rng = np.random.default_rng(0)
    background = np.kron(rng.uniform(15, 25, (12, 16)), np.ones((10, 10)))
    background[57:63, column - 3 : column + 3] = spot_c
    for index in range(36):
        monitor.process(None, np.float32(background + rng.normal(0, 0.1, background.shape)), pose, index / 9)
    monitor.close()
    return monitor.get_status(4.0)


@pytest.mark.parametrize(
    ("spot_c", "column", "limits", "expected_level", "expected_reason"),
    [
        (68, 80, {"warning_c": 65}, "warning", "68 °C. The warning limit of 'bushing' is 65 °C."),
        (60, 80, {"warning_c": 65}, "none", ""),
        (68, 130, {"warning_c": 65}, "none", ""),
        (68, 80, {"warning_c": 50, "alarm_c": 65}, "alarm", "The alarm limit of 'bushing' is 65 °C."),
        (120, 80, {"warning_c": 140}, "watch", "The asset 'bushing', below its limit of 140 °C."),
        (120, 130, {"warning_c": 140}, "warning", "Unexplained heat"),
        (250, 80, {"warning_c": 140}, "alarm", "Unexplained heat"),
        (250, 80, {"warning_c": 140, "alarm_c": 300}, "warning", "The warning limit"),
    ],
)
def test_an_asset_has_its_own_limits(tmp_path, spot_c, column, limits, expected_level, expected_reason):
    status = observe_asset(tmp_path, spot_c, column, **limits)
    assert (status.state, status.level) == ("ok", expected_level)
    assert expected_reason in "".join(incident.reason for incident in status.incidents)


def test_without_a_pose_an_asset_suppresses_nothing_and_the_status_says_so(tmp_path):
    status = observe_asset(tmp_path, 250, pose=None, warning_c=300, alarm_c=400)
    assert (status.state, status.level) == ("degraded", "alarm")
    assert "the limits of assets are not checked" in status.detail


def test_a_frozen_thermal_camera_alone_is_blind():
    monitor, frame = FireMonitor(), np.float32(np.random.default_rng(0).uniform(15, 25, (120, 160)))
    for index in range(36):
        monitor.process(None, frame, time_s=index / 9)
    assert monitor.get_status(4.0).state == "blind"


def open_store(path, world_frame="map"):
    return SiteStore(path, world_frame, lambda site: None)


def test_the_store_restores_only_zones_that_are_certainly_valid(tmp_path):
    path, now_s = tmp_path / "zones.json", time.time()
    intervals = {"permanent": None, "valid": (-10, 600), "expired": (-20, -10), "clock reset": (1e6, 2e6)}
    store = open_store(path)
    for name, interval in intervals.items():
        store.add_entry(Zone(name=name, polygon=BAY, validity_utc_s=interval and np.add(interval, now_s).tolist()))
    with pytest.raises(FireError, match="already among the zones"):
        store.add_entry(Zone(name="valid", polygon=BAY))
    assert [zone.name for zone in open_store(path).site.zones] == ["permanent", "valid"]
    assert "has coordinates in 'map', but world_frame is 'odom'" in open_store(path, "odom").fault


@pytest.mark.parametrize("content", ['{"format_version": 2}', '{"zones": [{"na', ""])
def test_an_unreadable_store_is_kept_until_it_is_removed(tmp_path, content):
    path = tmp_path / "zones.json"
    path.write_text(content)
    store = open_store(path)
    with pytest.raises(FireError, match="corrupt or from a later release"):
        store.add_entry(Zone(name="bay", polygon=BAY))
    assert path.read_text() == content
    path.unlink()
    store.refresh()
    assert not store.fault


def test_a_failed_write_adds_no_zone_but_still_removes_one(tmp_path):
    store = open_store(tmp_path / "zones.json")
    store.add_entry(Zone(name="bay", polygon=BAY))
    store.path = store.path / "not a directory"
    with pytest.raises(FireError, match="cannot write"):
        store.add_entry(Zone(name="other", polygon=BAY))
    store.remove_entry("zones", "bay")
    assert not store.site.zones and "would not outlast a restart" in store.fault


def test_replay_applies_the_permanent_zones_of_a_zones_file(tmp_path):
    frames = np.random.default_rng(0).normal(20, 0.5, (30, 120, 160)).astype(np.float32)
    frames[:, 20:26, 20:26] += 400
    frames[:, 80:86, 120:126] += 400
    messages = [make_image_message("/thermal/image_raw", index / 9, frame) for index, frame in enumerate(frames)]
    bag = write_bag(tmp_path / "bag", messages)
    zones = [
        Zone(name="kiln", sensor="thermal", polygon=[(0, 0), (60, 0), (60, 60), (0, 60)]),
        Zone(
            name="permit",
            sensor="thermal",
            polygon=[(90, 60), (160, 60), (160, 120), (90, 120)],
            validity_utc_s=(0, 1e10),
        ),
    ]
    (tmp_path / "zones.json").write_text(Site(zones=zones).model_dump_json())
    result = run_fire("replay", bag, "--zones", tmp_path / "zones.json", "--out", tmp_path / "run")
    assert result.returncode == 0, result.stderr
    incidents = json.loads((tmp_path / "run/summary.json").read_text())["incidents"]
    assert sorted((incident["box"][0], incident["level"]) for incident in incidents) == [(20, "watch"), (120, "alarm")]
