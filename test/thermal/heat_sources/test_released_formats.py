"""The heat source store and YAML file that release b4a7268 wrote are read without loss."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from fire_common.geometry.motion import ReferenceImage
from fire_thermal.heat_sources.heat_source import format_heat_sources, read_heat_sources
from fire_thermal.heat_sources.store import HeatSourceStore

LIFESPAN_S = 3650 * 86400
SAVED_AT_UNIX_S = 1799411742  # just after the store was written, so that its entries never expire in this test
EXPECTED_SOURCES = [
    {
        "name": "Kessel Süd",
        "max_c": 180,
        "box": None,
        "frame_id": "map",
        "position": (4, 2.5, 0.6),
        "radius_m": 0.7,
        "with_flame": True,
        "lifespan_s": LIFESPAN_S,
    },
    {
        "name": "stove",
        "max_c": 230,
        "box": (6, 4, 22, 20),
        "frame_id": "",
        "position": None,
        "radius_m": 0,
        "with_flame": False,
        "lifespan_s": LIFESPAN_S,
    },
]


@pytest.fixture
def copy_released_file(shared_data, tmp_path):
    release_directory = shared_data.parent / "released" / "b4a7268"
    if not release_directory.is_dir():
        pytest.skip("the samples in ../shared/released/b4a7268 are absent")
    return lambda name: shutil.copyfile(release_directory / name, tmp_path / (release_directory / name).name)


def test_released_yaml_round_trips(copy_released_file):
    path = copy_released_file("heat_sources.yaml")
    sources = read_heat_sources(path)
    assert [source.model_dump() for source in sources] == EXPECTED_SOURCES
    assert format_heat_sources(sources) == path.read_text(encoding="utf-8")


def test_released_store_is_read_completely_and_not_modified(copy_released_file, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: SAVED_AT_UNIX_S)
    path = copy_released_file("state/heat_sources.sqlite3")
    original_bytes = path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        (stored_view,) = database.execute("SELECT view FROM heat_sources WHERE name = 'stove'").fetchone()

    sphere_entry, box_entry = entries = HeatSourceStore(path).list_entries()

    assert [entry.source.model_dump() for entry in entries] == EXPECTED_SOURCES
    assert [entry.expires_in_s for entry in entries] == pytest.approx([LIFESPAN_S] * 2, abs=2)
    assert sphere_entry.view is None
    assert ReferenceImage.from_bytes(box_entry.view).to_bytes() == stored_view
    assert path.read_bytes() == original_bytes
