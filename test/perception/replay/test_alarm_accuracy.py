"""The whole pipeline, with the shipped model, on every scenario and every real clip."""

import json
from functools import cache

import pytest

from fire_perception.replay.scenario_bag import write_scenario_bag
from fire_simulation.scenarios import get_scenario, get_scenarios
from support.replay_runs import invoke_fire

QUICK_SCENARIOS = ("flame_only", "smoke_only", "moving_robot", "lamp", "stove")

pytestmark = pytest.mark.timeout(900)


def run_replay(directory, *inputs):
    """Replay `inputs` in this process, which compiles the model once for all tests, and return the summary."""
    result = invoke_fire("replay", *inputs, "--out", directory / "run", "--max-blind-s", 0)
    assert result.exit_code == 0, result.stderr
    return json.loads((directory / "run" / "summary.json").read_text())


def index_by_name(entries):
    return {entry["source"].rpartition("/")[2]: entry for entry in entries}


def make_case(name, *arguments):
    return pytest.param(name, *arguments, marks=() if name in QUICK_SCENARIOS else pytest.mark.long)


@pytest.fixture(scope="module")
def replay_scenario(tmp_path_factory):
    @cache
    def replay(name):
        directory = tmp_path_factory.mktemp(name)
        write_scenario_bag(get_scenario(name), directory / name)
        return run_replay(directory, directory / name)

    return replay


@pytest.mark.parametrize("name", [make_case(name) for name, value in get_scenarios().items() if value.duration_s < 60])
def test_each_scenario_reaches_its_level(replay_scenario, name):
    (entry,) = replay_scenario(name)["inputs"]
    assert entry["level"] == get_scenario(name).level
    assert not entry["marks"]["false_alarms"]
    assert all(len(fire["incidents"]) == 1 for fire in entry["marks"]["fires"])


@pytest.mark.parametrize(
    ("name", "limit_s"),
    [
        make_case("growing_fire", 1),
        make_case("shutter_freeze", 1),
        make_case("moving_robot", 1),
        make_case("flame_only", 3),
        make_case("thermal_dropout", 3),
        make_case("smoke_only", 5),
    ],
)
def test_time_to_alarm_is_within_the_limit(replay_scenario, name, limit_s):
    (fire,) = replay_scenario(name)["inputs"][0]["marks"]["fires"]
    assert fire["time_to_alarm_s"] <= limit_s


@pytest.mark.parametrize("name", [make_case("moving_robot"), make_case("patrol_fire")])
def test_moving_robot_localizes_the_fire(replay_scenario, name):
    (alarm,) = (incident for incident in replay_scenario(name)["incidents"] if incident["level"] == "alarm")
    assert alarm["position"] == pytest.approx(get_scenario(name).fire_position, abs=0.3)


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_steady_fire_stays_one_alarm_for_an_hour(tmp_path):
    write_scenario_bag(get_scenario("steady_fire"), tmp_path / "bag")
    (incident,) = run_replay(tmp_path, tmp_path / "bag")["incidents"]
    assert incident["level"] == "alarm" and incident["last_seen_s"] > 3600


@pytest.mark.long
def test_real_clips_alarm_only_on_fire(shared_data, tmp_path):
    alarmed = {
        name: entry["level"] == "alarm"
        for name, entry in index_by_name(run_replay(tmp_path, shared_data / "clips")["inputs"]).items()
    }
    assert len(alarmed) == 16 and alarmed == {name: not name.startswith("clear_") for name in alarmed}
