"""The proposals for marking an incident as harmless."""

from dataclasses import replace

import pytest

from fire_common.detections import Hotspot
from fire_common.errors import FireError
from fire_common.health import SensorHealth
from fire_perception.fusion.state import Status
from fire_perception.operator.harmless import create_proposals
from fire_perception.operator.state_cache import OperatorStateCache

HOTSPOT = Hotspot(7, (70.0, 50.0, 80.0, 65.0), (75.0, 55.0), 520.0, 300.0, 100)
OTHER_HOTSPOT = replace(HOTSPOT, id=8, box=(10.0, 10.0, 20.0, 20.0), peak_c=610.0)


def create_cache(*hotspots):
    cache = OperatorStateCache("/")
    sensors = tuple(SensorHealth(f"front/{kind}", "ok") for kind in ("flame", "smoke", "heat"))
    cache.update_status(Status("ok", "alarm", "", (), sensors), "map", 0.0)
    cache.update_hotspots("front", hotspots, 0.0)
    return cache


@pytest.fixture
def located_alarm(alarm):
    return replace(alarm, sensor="front/camera")


@pytest.fixture
def unlocated_alarm(located_alarm):
    return replace(located_alarm, position=None, position_covariance=None)


def test_located_incident_gets_spheres_even_out_of_view(located_alarm):
    heat_source, zone = create_proposals(replace(located_alarm, time_s=600.0), create_cache(), 0.0)
    assert heat_source.camera == "front"
    assert heat_source.stops_alarming.startswith(
        "Heat up to 535 °C, and the flame on it, within 0.7 m of (3.00, 4.00, 0.20) in map."
    )
    assert heat_source.still_alarms.startswith("Smoke, hotter or larger heat")
    assert zone.stops_alarming.startswith("All flame and heat within 0.7 m of (3.00, 4.00, 0.20) in map.")


def test_unlocated_incident_gets_the_boxes_of_its_own_evidence_only(unlocated_alarm):
    heat_source, zone = create_proposals(unlocated_alarm, create_cache(OTHER_HOTSPOT, HOTSPOT), 0.0)
    assert (heat_source.region.box, heat_source.max_c) == ((68, 48, 82, 67), 535)
    assert [(region.sensor, region.classes, region.box) for region in zone.regions] == [
        ("front/camera", ("flame",), (248, 138, 392, 332)),
        ("front/thermal", ("heat",), (68, 48, 82, 67)),
    ]


def test_thermal_incident_is_matched_by_its_smoothed_box(unlocated_alarm):
    incident = replace(unlocated_alarm, sensor="front/thermal", evidence=("heat",), box=(70.4, 48.7, 80.2, 65.0))
    heat_source, _ = create_proposals(incident, create_cache(replace(OTHER_HOTSPOT, peak_c=520.0), HOTSPOT), 0.0)
    assert heat_source.region.box == (68, 48, 82, 67) and heat_source.still_alarms.startswith("Flame, smoke")


def test_ambiguous_hotspot_is_not_proposed(unlocated_alarm):
    (zone,) = create_proposals(unlocated_alarm, create_cache(HOTSPOT, replace(OTHER_HOTSPOT, peak_c=520.0)), 0.0)
    assert [region.classes for region in zone.regions] == [("flame",)]


def test_imprecise_position_out_of_view_is_rejected(located_alarm):
    incident = replace(located_alarm, time_s=600.0, position_covariance=(4, 0, 0, 0, 4, 0, 0, 0, 4))
    with pytest.raises(FireError, match="not in view"):
        create_proposals(incident, create_cache(HOTSPOT), 0.0)
