"""The SQLite store and its synchronization with a pipeline."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from fire_common.errors import FireError
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.heat_sources.store import MAX_SOURCES, HeatSourceStore
from fire_thermal.heat_sources.store_sync import StoreSynchronizer
from support.thermal_scenes import STOVE, PipelineDriver, make_room_frame

DAY_S = 86400
# This script blocks in mid-transaction, once SQLite has had to spill changed pages into the file.
STALLED_WRITER = """
import sqlite3, sys
from fire_thermal.heat_sources.heat_source import HeatSource
from fire_thermal.heat_sources.store import HeatSourceStore
connect = sqlite3.connect
def connect_with_small_cache(*arguments, **options):
    database = connect(*arguments, **options)
    database.execute("PRAGMA cache_size = 1")
    return database
sqlite3.connect = connect_with_small_cache
def generate_sources():
    yield from (HeatSource(name=str(number), box=(0, 0, 1, 1), max_c=99) for number in range(900))
    print("writing", flush=True)
    input()
HeatSourceStore.for_namespace(sys.argv[1]).add(generate_sources())
"""


def make_source(name="stove"):
    return HeatSource(name=name, box=(68, 48, 92, 72), max_c=250)


@pytest.fixture
def store(tmp_path):
    store = HeatSourceStore(tmp_path / "é x?" / "heat.sqlite3")
    store.add([make_source()])
    return store


@pytest.fixture
def set_clock(monkeypatch):
    now = time.time()
    return lambda days: monkeypatch.setattr(time, "time", lambda: now + days * DAY_S)


def list_names(store):
    return [entry.source.name for entry in store.list_entries()]


def create_synchronized_driver(store):
    driver = PipelineDriver()
    synchronizer = StoreSynchronizer(store, driver.pipeline.matcher)
    synchronizer.synchronize(0)
    return driver, synchronizer


def test_add_is_atomic_and_rejects_duplicates(store):
    with pytest.raises(FireError, match="already"):
        store.add([make_source("oven"), make_source()])
    with pytest.raises(FireError, match="limit"):
        store.add(make_source(str(number)) for number in range(MAX_SOURCES))
    store.add([make_source('Joe\'s "grill"; no. 2')])
    assert list_names(store) == ['Joe\'s "grill"; no. 2', "stove"]


def test_each_namespace_has_own_file(state_directory):
    paths = {HeatSourceStore.for_namespace(namespace=name).path for name in ("", "/", "/a", "a/", "/a/b", "/a_b")}
    assert len(paths) == 4 and {path.parent for path in paths} == {state_directory}


def test_store_survives_sigkill_during_write(store):
    size = store.path.stat().st_size
    command = [sys.executable, "-c", STALLED_WRITER, store.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"writing\n"
        writer.kill()
    assert store.path.stat().st_size > size
    assert list_names(store) == ["stove"]
    store.add([make_source("oven")])
    assert list_names(store) == ["oven", "stove"]


def test_match_is_saved_and_unmatched_source_expires(store, set_clock):
    store.add([make_source("unseen").model_copy(update={"box": (0, 0, 9, 9)})])
    set_clock(20)
    driver, synchronizer = create_synchronized_driver(store)
    driver.process(make_room_frame(STOVE))
    synchronizer.synchronize(1)
    set_clock(40)
    assert list_names(store) == ["stove"]
    set_clock(51)
    assert list_names(store) == []
    store.add([make_source()])
    assert list_names(store) == ["stove"]


def test_wrong_clock_at_boot_expires_no_source(store, set_clock):
    set_clock(-10000)
    driver, synchronizer = create_synchronized_driver(store)
    store.add([make_source("enrolled before the clock was set")])
    driver.process(make_room_frame(STOVE))
    synchronizer.synchronize(1)
    set_clock(0)
    synchronizer.synchronize(2)
    assert [round(entry.expires_in_s / DAY_S) for entry in store.list_entries()] == [30, 30]


def execute_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda path: path.write_bytes(b"text" * 500), "corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "corrupt"),
        (lambda path: execute_sql(path, "UPDATE heat_sources SET source = '{}'"), "corrupt"),
        (lambda path: execute_sql(path, "PRAGMA user_version = 2"), "schema version 2"),
    ],
)
def test_corrupt_store_disables_suppression_and_is_preserved(store, corrupt, expected_message):
    driver, synchronizer = create_synchronized_driver(store)
    corrupt(store.path)
    corrupt_bytes = store.path.read_bytes()
    synchronizer.synchronize(1)
    assert driver.match_source_names(make_room_frame(STOVE)) == [""]
    assert (
        synchronizer.fault.state == "degraded"
        and expected_message in synchronizer.fault.detail
        and str(store.path) in synchronizer.fault.detail
    )
    with pytest.raises(FireError, match=expected_message):
        store.add([make_source("oven")])
    assert store.path.read_bytes() == corrupt_bytes
    store.path.unlink()
    synchronizer.synchronize(2)
    assert synchronizer.fault is None


def test_unwritable_store_disables_suppression_until_writable(store):
    journal_path = store.path.with_name(f"{store.path.name}-journal")
    journal_path.symlink_to(store.path.parent / "absent" / "journal")  # unlike permissions, this also blocks root
    driver, synchronizer = create_synchronized_driver(store)
    synchronizer.synchronize(1)
    assert driver.match_source_names(make_room_frame(STOVE)) == [""] and "cannot write" in synchronizer.fault.detail
    journal_path.unlink()
    synchronizer.synchronize(2)
    assert (driver.match_source_names(make_room_frame(STOVE)), synchronizer.fault) == (["stove"], None)
