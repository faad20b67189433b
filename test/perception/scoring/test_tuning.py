import random

import pytest
import yaml

from fire_perception.fusion.settings import FusionSettings
from support.fusion_driver import make_flame, make_hotspot, make_smoke
from support.replay_runs import ScriptedReplay, invoke_fire, make_camera_events, make_thermal_events

FIRE = make_camera_events((1,), (3, make_flame(score=0.7)))
HEAT = make_thermal_events((1,), (3, make_hotspot()))


@pytest.fixture
def replay(tmp_path, monkeypatch):
    return ScriptedReplay(tmp_path, monkeypatch)


def tune_run(replay, *options):
    """Return the fusion settings of the tuned params file that differ from the defaults."""
    assert invoke_fire("tune", replay.run_directory, "--out", "tuned", *options).exit_code == 0
    values = yaml.safe_load((replay.directory / "tuned" / "params.yaml").read_text())["/**/fusion"]["ros__parameters"]
    return FusionSettings(**values).model_dump(exclude_defaults=True)


@pytest.mark.parametrize(
    ("events", "expected_changes"),
    [
        (FIRE, {"flame_confirm_s": 1}),
        (FIRE + make_thermal_events((4,)), {"flame_confirm_s": 1}),
        (make_camera_events((1,), (4, make_smoke())), {"smoke_confirm_s": 1.75}),
        (HEAT, {"heat_confirm_s": 0.75}),
    ],
    ids=["flame", "flame with an idle thermal camera", "smoke", "heat"],
)
def test_default_sweep_changes_only_the_tested_setting(replay, events, expected_changes):
    replay.run({"a": events}, "a,1,")
    assert tune_run(replay) == expected_changes


def test_default_sweep_shortens_nothing_without_fire_free_time(replay):
    replay.run({"a": FIRE}, "a,0,")
    assert tune_run(replay) == {}


@pytest.mark.parametrize("seed", range(3))
def test_tie_goes_to_the_nearest_value_in_any_order(replay, seed):
    replay.run({"a": FIRE, "b": make_camera_events((3, make_flame(score=0.4)))}, "a,1,\nb,,")
    values = random.Random(seed).sample(["0.2", "0.48", "0.55", "0.6"], 4)
    sweeps = ["--sweep", f"flame_score={','.join(values)}", "--sweep", "heat_confirm_s=0.5,3"]
    assert tune_run(replay, *sweeps) == {"flame_score": 0.48}
