"""Saved evidence: its content, quota and recovery, and that of earlier releases."""

import json
import shutil
from dataclasses import replace
from operator import itemgetter

import av
import cv2
import numpy as np
import pytest
from fire_msgs.msg import SensorHealth

from fire_perception.fusion.state import Level
from fire_perception.operator.evidence.archive import EvidenceArchive, read_record, write_record
from fire_perception.operator.evidence.clip import ClipWriter
from fire_perception.operator.evidence.library import EvidenceLibrary
from fire_perception.operator.evidence.recovery import recover_entry
from support.command import ROOT

ENTRY_NAME = "000001_20300101T000000Z_a"


def decode_clip(path):
    """Return the codec and the frame count of the clip `path`."""
    with av.open(str(path)) as container:
        return container.streams.video[0].codec_context.name, len(list(container.decode(video=0)))


def test_warning_saves_a_snapshot_and_alarm_adds_a_clip(graph, robot, alarm, state_directory):
    graph.start_fire_run("--nodes", "operator", "--set", "clip_before_s=1", "--set", "clip_after_s=1")
    robot.wait_until(robot.cameras.images["camera"].get_subscription_count)
    robot.incidents = [replace(alarm, level=Level.WARNING)]
    robot.wait_until(lambda: list(state_directory.glob("evidence*/warnings/*/picture.jpg")))
    graph.spin_for(1.5, **robot.publish_options)
    robot.incidents = [alarm]
    (path,) = robot.wait_until(
        lambda: [path for path in state_directory.glob("evidence*/*") if read_record(path).get("clip")]
    )
    record = read_record(path)
    assert (record["version"], record["alarm"]["position"], record["clip"]["interrupted"]) == (1, [3, 4, 0.2], False)
    assert 0 < record["clip"]["alarm_at_s"] < record["clip"]["frames"] / record["clip"]["rate_hz"] - 0.7
    assert decode_clip(path / "clip.mp4") == ("h264", record["clip"]["frames"])
    assert cv2.imread(str(path / "picture.jpg")).any()


def test_clip_and_history_survive_sigkill(graph, robot, alarm, state_directory, start_console):
    console = start_console("--nodes", "operator", "--set", "clip_after_s=60")
    robot.wait_until(robot.cameras.images["camera"].get_subscription_count)
    robot.incidents = [alarm]
    (clip_path,) = robot.wait_until(lambda: list(state_directory.glob("evidence*/*/clip.mp4")))
    robot.wait_until(lambda: clip_path.read_bytes().count(b"moof") > 4 and list(state_directory.glob("history*")))
    console.process.kill()
    assert decode_clip(clip_path)[1] >= 4, "the clip is playable before any recovery"

    console = start_console("--nodes", "operator")
    entry = graph.wait_until(
        lambda: next(filter(itemgetter("clip_url"), console.get_json("/api/history")["entries"]), None)
    )
    assert (entry["incident"], entry["peak_c"]) == (alarm.incident, 520)
    assert console.send_request("GET", f"/{entry['clip_url']}") == (200, clip_path.read_bytes())
    assert read_record(clip_path.parent)["clip"]["interrupted"]


def test_recovery_keeps_the_complete_frames_of_a_clip_cut_at_any_length(tmp_path):
    entry_path, pending_record = tmp_path / ENTRY_NAME, {"version": 1, "clip": None, "pending_clip": {"codec": "h264"}}
    clip_path = entry_path / "clip.mp4"
    write_record(entry_path, pending_record)
    writer = ClipWriter(clip_path)
    for index in range(8):
        writer.add_image(np.random.default_rng(index).integers(0, 255, (31, 47, 3), np.uint8), index / 4)
    recover_entry(entry_path)
    assert read_record(entry_path) == pending_record, "a clip that is still being written is left alone"
    writer.close()

    content, frame_counts = clip_path.read_bytes(), []
    for size in np.linspace(0, len(content), 30).astype(int):
        write_record(entry_path, pending_record)
        clip_path.write_bytes(content[:size])
        recover_entry(entry_path)
        clip_fields = read_record(entry_path)["clip"]
        frame_counts.append(clip_fields["frames"] if clip_fields else 0)
        assert decode_clip(clip_path)[1] == frame_counts[-1] if clip_fields else not clip_path.exists()
    assert frame_counts == sorted(frame_counts) and set(frame_counts) == set(range(9))


def test_recovery_deletes_only_temporary_files(tmp_path):
    for name in ("record.json", "notes.txt", ".partial.clip.mp4", ".picture.jpg.123.partial"):
        (tmp_path / name).write_text("{}")
    recover_entry(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.txt", "record.json"]


def test_quota_deletes_the_oldest_entries_and_nothing_else(tmp_path):
    names = ENTRY_NAME, "000002_19700101T000000Z_b", "000003_19700101T000001Z_c", "unrelated"
    directories = [tmp_path / name for name in names]
    for directory in directories:
        directory.mkdir()
        (directory / "clip.mp4").write_bytes(bytes(100))
    assert EvidenceArchive(tmp_path, 250).enforce_quota({directories[2]}) == directories[:1]
    assert sorted(tmp_path.iterdir()) == directories[1:]


@pytest.mark.long
def test_health_is_degraded_while_evidence_cannot_be_saved(graph, tmp_path):
    (tmp_path / "file").touch()
    reports = graph.collect_messages(SensorHealth, "fire/node_health")
    graph.start_fire_run("--nodes", "operator", "--set", f"evidence_folder={tmp_path}/file/evidence")
    graph.wait_until(lambda: reports and reports[-1].state == "degraded")
    assert reports[-1].name == "operator" and f"{tmp_path}/file is not a writable directory" in reports[-1].detail
    (tmp_path / "file").unlink()
    graph.wait_until(lambda: reports[-1].state == "ok")


def test_released_evidence_is_listed_and_transcoded_without_being_changed(tmp_path):
    source = ROOT.parent / "shared/released/b4a7268/state/evidence"
    if not source.is_dir():
        pytest.skip("the released samples in ../shared/released are absent")
    directory = shutil.copytree(source, tmp_path / "evidence")
    directory.chmod(0o755)
    (directory / "000002_20300101T000000Z_corrupt").mkdir()
    (directory / "000002_20300101T000000Z_corrupt/record.json").write_text(json.dumps({"version": 1, "alarm": 5}))
    contents = {path: path.read_bytes() for path in directory.glob("*/*")}
    archive = EvidenceArchive(directory, 1e9)
    for archive_entry in archive.list_entries():
        recover_entry(archive_entry.path)
    library = EvidenceLibrary({Level.ALARM: archive})
    (entry,) = library.read_missing_alarms(lambda _: False)
    assert (entry.peak_level, round(entry.peak_c), entry.is_open) == ("alarm", 520, False)
    assert entry.alarm_at == pytest.approx(1799411749.198)
    assert decode_clip(library.get_playable_clip(entry.incident)) == ("h264", 30)
    assert {path: path.read_bytes() for path in directory.glob("*/*")} == contents
