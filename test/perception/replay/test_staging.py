import subprocess
import sys

from fire_perception.replay.staging import stage_directory
from support.replay_runs import ScriptedReplay, make_camera_events

KILLED_REPLAY = """
import os, pathlib, sys
from fire_perception.replay.staging import stage_directory
with stage_directory(pathlib.Path(sys.argv[1])):
    os.kill(os.getpid(), 9)
"""


def test_replay_removes_stale_files_but_not_those_of_a_running_replay(tmp_path, monkeypatch):
    replay = ScriptedReplay(tmp_path, monkeypatch)
    inputs_directory = replay.run_directory / "inputs"
    assert subprocess.run([sys.executable, "-c", KILLED_REPLAY, inputs_directory / "killed"]).returncode == -9
    (inputs_directory / ".unfinished-without-lock" / "a").mkdir(parents=True)
    (replay.run_directory / ".report.html.123.partial").touch()
    with stage_directory(inputs_directory / "running") as staging_directory:
        (staging_directory / "result.json").touch()
        assert len(list(inputs_directory.glob(".unfinished-*"))) == 3
        assert replay.run({"a": make_camera_events((1,))}, "a,,").exit_code == 0
        assert list(inputs_directory.glob(".unfinished-*")) == [staging_directory.parent]
    assert (inputs_directory / "running" / "result.json").exists()
    assert not [*replay.run_directory.rglob(".unfinished-*"), *replay.run_directory.rglob("*.partial")]


def test_concurrent_replays_of_one_input_both_succeed(tmp_path):
    with stage_directory(tmp_path / "result") as first, stage_directory(tmp_path / "result") as second:
        (first / "result.json").write_text("first")
        (second / "result.json").write_text("second")
    assert [path.read_text() for path in tmp_path.rglob("result.json")] == ["second"]
