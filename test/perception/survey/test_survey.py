"""`fire survey` on memory cards of synthetic stills."""

import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from fire_common.errors import FireError
from fire_perception.survey.captures import group_captures
from support.flights import make_ground, read_features, render_view, write_still, write_terrain
from support.images import make_fire_image
from support.replay_runs import invoke_fire

GROUND = make_ground((10, 5, 2, 596))
GRAY_IMAGE = np.full((256, 320, 3), 120, np.uint8)


def run_survey(tmp_path, *options, command="survey"):
    result = invoke_fire(command, tmp_path / "card", "--out", tmp_path / "out", *options)
    return result, json.loads((tmp_path / "out" / "summary.json").read_text())["incidents"]


@pytest.mark.parametrize("command", ["survey", "replay"])
def test_overlapping_stills_give_one_incident_and_one_polygon(tmp_path, command):
    for index, pose in enumerate([((0, 0, 60), 30, -90), ((15, 0, 50), -170, -90), ((-30, 5, 40), 90, -45)]):
        write_still(tmp_path / "card" / f"{index}.tiff", render_view(GROUND, *pose), *pose, second=10 * index)
    result, (incident,) = run_survey(tmp_path, command=command)
    assert result.exit_code == 0 and incident["level"] == "alarm" and len(incident["stills"]) == 3
    assert incident["peak_c"] == pytest.approx(596, abs=2) and 2 <= incident["radius_m"] < 3
    ((point, _),) = read_features(tmp_path / "out" / "incidents.geojson")
    assert math.dist(point.coords[0], (10, 5)) < 2.2
    ((polygon, properties),) = read_features(tmp_path / "out" / "fire_map.geojson")
    assert math.dist(polygon.centroid.coords[0], (10, 5)) < 0.2 and polygon.exterior.is_ccw
    assert properties["area_m2"] == pytest.approx(polygon.area, rel=0.01) and 12.5 < polygon.area < 17
    assert (properties["first_seen"], properties["last_seen"]) == ("2026-07-01T12:00:00", "2026-07-01T12:00:20")
    assert len(ElementTree.parse(tmp_path / "out" / "fire_map.kml").findall(".//{*}Polygon")) == 1
    report = (tmp_path / "out" / "report.html").read_text()
    assert 'aria-label="Fire map"' in report and "://" not in report


def test_a_tiff_takes_its_pose_from_the_matching_jpeg(tmp_path):
    write_still(tmp_path / "card" / "Thermal" / "0001.TIFF", render_view(GROUND, (0, 0, 60), 75))
    write_still(tmp_path / "card" / "RGB" / "0001.JPG", GRAY_IMAGE, (0, 0, 60), 75)
    run_survey(tmp_path)
    ((polygon, _),) = read_features(tmp_path / "out" / "fire_map.geojson")
    assert math.dist(polygon.centroid.coords[0], (10, 5)) < 0.2


def test_distant_flights_on_one_card_get_a_map_each(tmp_path):
    for index in range(2):
        write_still(tmp_path / "card" / f"{index}.tiff", render_view(GROUND, (0, 0, 60)), (20_000 * index, 0, 60))
    _, incidents = run_survey(tmp_path)
    assert len(incidents) == (tmp_path / "out" / "report.html").read_text().count('aria-label="Fire map"') == 2


def test_a_lone_still_without_a_pose_is_an_alarm_and_says_so(tmp_path):
    write_still(tmp_path / "card" / "a.tiff", render_view(GROUND, (0, 0, 60)))
    result, (incident,) = run_survey(tmp_path)
    assert (incident["level"], incident["position"]) == ("alarm", None)
    assert "no GPS position" in result.output and "no GPS position" in (tmp_path / "out" / "report.html").read_text()
    assert not (tmp_path / "out" / "fire_map.geojson").exists()


def test_a_color_still_of_a_flame_is_located(tmp_path):
    write_still(tmp_path / "card" / "DJI_0001.JPG", make_fire_image(20), (0, 0, 30))
    _, incidents = run_survey(tmp_path)
    assert "flame" in incidents[0]["evidence"] and math.hypot(*incidents[0]["position"]) < 15


def test_every_unused_file_is_named_and_an_unreadable_still_fails_the_run(tmp_path):
    write_still(tmp_path / "card" / "a.tiff", render_view(make_ground(), (0, 0, 60)), (0, 0, 60))
    write_still(tmp_path / "card" / "b_T.JPG", GRAY_IMAGE, (0, 0, 60))
    names = ["c.JPG", "d.DNG", "e.SRT", "f.LRF"]
    for name in names:
        (tmp_path / "card" / name).write_bytes(b"corrupt")
    result, incidents = run_survey(tmp_path)
    assert (result.exit_code, incidents) == (2, [])
    report = (tmp_path / "out" / "report.html").read_text()
    assert all(name in result.output and name in report for name in [*names, "b_T.JPG"])


@pytest.mark.parametrize(
    "names",
    [
        ("DJI_20260701120059_0002_T.JPG", "DJI_20260701120100_0002_V.JPG", "DJI_20260701120100_0003_V.JPG"),
        ("burn_1.tiff", "burn_1_rgb.jpg", "burn_11.tiff"),
        ("100MEDIA/IRX_0001.TIFF", "100MEDIA/MAX_0001.JPG", "101MEDIA/MAX_0001.JPG"),
    ],
)
def test_files_are_paired_by_name(names):
    first, second, third = map(Path, names)
    assert group_captures([first, second, third]) == [[first, second], [third]]


@pytest.mark.parametrize(("epsg", "cell_size"), [(32710, 10.0), (4326, 1e-4)])
def test_the_terrain_model_corrects_the_position_on_a_slope(tmp_path, epsg, cell_size):
    # The ground rises to the east, and at the fire it is 30 m below the take-off point.
    image = render_view(make_ground((0, 0, 0.6, 500)), (-70, 0, 70), 90, -45)
    write_still(tmp_path / "card" / "a.tiff", image, (-70, 0, 40), 90, -45)
    write_terrain(tmp_path / "card" / "terrain.tif", 270 + 2 * (np.arange(40) - 19.5), epsg, cell_size)
    _, (incident,) = run_survey(tmp_path, "--terrain", tmp_path / "card" / "terrain.tif")
    assert incident["position"] == pytest.approx((70, 0, -30), abs=1)
    with pytest.raises(FireError, match="no coordinate system"):
        run_survey(tmp_path, "--terrain", tmp_path / "card" / "a.tiff")
