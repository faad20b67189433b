"""The documented format of a run's files, and compatibility with runs that the release stored."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fire_perception.fusion.state import IncidentState, Level
from fire_perception.replay.batch import ReplayJob
from fire_perception.replay.event_log import read_event_log
from fire_perception.replay.fusion_replayer import FusionReplayer
from fire_perception.replay.options import ReplayOptions
from fire_perception.replay.result import EVENTS_FILE, RESULT_FILE, InputResult, Timeline
from fire_perception.scoring.summary import RunSummary, summarize_run
from support.command import run_fire

ROOT = Path(__file__).resolve().parents[3]
FORMAT_PAGE = ROOT / "docs" / "summary-format.md"


@pytest.fixture
def released_run(tmp_path):
    """Return a copy of a run that b4a7268 wrote, at a path that is long and resembles Rich markup."""
    source = ROOT.parent / "shared" / "released" / "b4a7268" / "run"
    if not source.is_dir():
        pytest.skip("the stored run in ../shared/released is absent")
    return shutil.copytree(source, tmp_path / ("[bold]:fire: long name " * 8).strip())


def assert_contains(actual, expected):
    """Assert that the JSON value `actual` equals `expected`, except for additional keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def test_format_page_is_current():
    script = ROOT / "scripts" / "summary_reference.py"
    generated_text = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert generated_text == FORMAT_PAGE.read_text(), "run python scripts/summary_reference.py > docs/summary-format.md"


def test_format_page_lists_exactly_the_fields_of_an_incident(tmp_path):
    state = IncidentState("id", 1, Level.ALARM, ("flame",), "", 1, 1, 1, "camera", (0, 0, 1, 1))
    empty_fields = {"frames": {}, "topics": {}, "warnings": [], "truth": None, "outages": [], "blind": []}
    result = InputResult(
        source="a", duration_s=2, changes=[state], incidents=[state], timeline=Timeline(), **empty_fields
    )
    (incident,) = summarize_run([ReplayJob("a", tmp_path, tmp_path, False, result)], None, ReplayOptions(), 2).incidents
    sections = FORMAT_PAGE.read_text().partition("## Incident state")[2]
    assert set(re.findall(r"^\| `(\w+)`", sections, re.MULTILINE)) == set(incident)


def test_released_run_loads_without_loss(released_run):
    summary = RunSummary.read(released_run)
    assert_contains(summary.model_dump(mode="json"), json.loads((released_run / "summary.json").read_text()))
    result_directory = released_run / summary.inputs[0].folder
    result = InputResult.read(result_directory)
    assert_contains(result.model_dump(mode="json"), json.loads((result_directory / RESULT_FILE).read_text()))

    events = list(read_event_log(result_directory / EVENTS_FILE))
    for sensor, frame_count in result.frames.items():
        assert sum(event.kind in ("seen", "felt") and event.sensor == sensor for event in events) == frame_count
    replayer = FusionReplayer(summary.options.fusion, list(result.frames), result.source)
    for event in events:
        replayer.process_event(event)
    assert {change.incident for change in replayer.changes if change.level == "alarm"} == {result.incidents[0].incident}


def test_compare_reads_a_released_run_and_prints_its_path_verbatim(released_run):
    process = run_fire("compare", released_run, released_run)
    assert process.returncode == 0, process.stderr
    header, first_row = process.stdout.splitlines()[:2]
    assert header.count(str(released_run)) == 2
    assert first_row.index("1 of 1") == header.index(str(released_run))


def test_tune_reads_a_released_run(released_run, tmp_path):
    process = run_fire("tune", released_run, "--out", tmp_path / "tuned", "--sweep", "hot_flame_confirm_s=2")
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines()[1].split()[:4] == ["0", "0", "0.5", "s"]
    assert "hot_flame_confirm_s" in (tmp_path / "tuned" / "params.yaml").read_text()
