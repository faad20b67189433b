import json
import os
import shutil

import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from fire_perception.config import loader
from fire_training.datasets.dataset import open_dataset
from support.bags import make_fire_frames, write_bag
from support.browser import has_horizontal_overflow, open_browser_page
from support.command import assert_rejected, run_fire
from support.images import write_fire_video

MARKUP_NAME = "<img src=x onerror=alert(1)>"
VIDEO_TRUTH = "source;start;end\ncaught;1;\nmissed;0:01;0:03\n"


@pytest.fixture(scope="module")
def replayed_run(tmp_path_factory):
    """Replay a caught fire, a missed fire, a false alarm and an invalid bag; return directory, process and summary."""
    directory = tmp_path_factory.mktemp("field")
    (directory / "in").mkdir()
    write_fire_video(directory / "in" / "caught.mp4")
    write_fire_video(directory / "in" / "missed.mp4", 3, 0)
    truncated_bag = write_bag(
        directory / "in" / MARKUP_NAME, make_fire_frames("/<b>cam</b>/image_raw", 30), "lone-none"
    )
    os.truncate(truncated_bag, truncated_bag.stat().st_size * 9 // 10)
    (directory / "in" / "broken.mcap").write_text("not a bag")
    (directory / "truth.csv").write_text(f"{VIDEO_TRUTH}{MARKUP_NAME};;\n")
    result = run_fire("replay", "in", "--out", "run", "--truth", "truth.csv", "--output-bag", cwd=directory)
    return directory, result, json.loads((directory / "run" / "summary.json").read_text())


def test_invalid_input_fails_and_the_others_are_scored(replayed_run):
    directory, result, summary = replayed_run
    assert_rejected(result, "broken.mcap is not an MCAP file", "truncated")
    assert [summary["scores"][name] for name in ("caught", "missed", "false_alarms")] == [1, 1, 1]
    lines = [json.loads(line) for line in (directory / "run" / "alarms.jsonl").read_text().splitlines()]
    alarm = next(line for line in lines if line["source"] == "in/caught.mp4" and line["level"] == "alarm")
    assert 1 < alarm["time_s"] < 4 and "flame" in alarm["evidence"] and alarm["incident"] and alarm["reason"]
    assert all(incident["position"] is None for incident in summary["incidents"])


@pytest.mark.parametrize("width", [1200, 360])
def test_report_escapes_text_and_fits_the_viewport(replayed_run, width):
    with open_browser_page(viewport={"width": width, "height": 800}) as page:
        page.goto((replayed_run[0] / "run" / "report.html").as_uri())
        assert "1 of 2 fire(s) missed" in page.inner_text("h1")
        assert page.locator("h2").all_inner_texts()[:3] == ["Missed fires", "False alarms", "Timelines"]
        assert MARKUP_NAME in page.inner_text("#false-alarms") and "/<b>cam</b>/" in page.inner_text("body")
        assert "truncated" in page.inner_text("body")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert not has_horizontal_overflow(page)


def test_output_bag_opens_in_standard_readers(replayed_run):
    directory, _, summary = replayed_run
    bag = directory / "run" / next(entry["output_bag"] for entry in summary["inputs"] if "caught" in entry["source"])
    with AnyReader([bag]) as reader:  # from the definitions that the file itself carries
        last_messages = {
            connection.topic: reader.deserialize(data, connection.msgtype) for connection, _, data in reader.messages()
        }
    assert last_messages["/fire/alarms"].level == "alarm" and last_messages["/fire/overlay/compressed"].format == "jpeg"
    assert last_messages["/fire/flame/detections"].detections[0].results[0].hypothesis.class_id == "flame"
    with next(bag.glob("*.mcap")).open("rb") as file:
        index = make_reader(file).get_summary()
    assert index.chunk_indexes and {schema.encoding for schema in index.schemas.values()} == {"ros2msg"}


@pytest.mark.long
def test_rerun_uses_cache_backs_up_results_and_applies_thresholds(replayed_run, tmp_path):
    shutil.copy(replayed_run[0] / "in" / "caught.mp4", tmp_path)
    shutil.copy(replayed_run[0] / "in" / "missed.mp4", tmp_path)
    (tmp_path / "truth.csv").write_text(VIDEO_TRUTH)

    def run_replay(*options):
        return run_fire("replay", ".", "--out", "run", "--truth", "truth.csv", *options, cwd=tmp_path)

    assert run_replay("--max-missed", 1, "--max-false-alarms", 0).returncode == 0
    first_summary = (tmp_path / "run" / "summary.json").read_text()
    cached_run = run_replay("--max-missed", 0)
    assert (
        cached_run.returncode == 1
        and "--max-missed is 0" in cached_run.stderr
        and "2 of 2 input(s) were finished" in cached_run.stderr
    )
    write_fire_video(tmp_path / "missed.mp4")
    changed_run = run_replay("--max-missed", 0)
    assert (
        changed_run.returncode == 0
        and "1 of 2 input(s) were finished" in changed_run.stderr
        and "earlier-1" in changed_run.stderr
    )
    assert (tmp_path / "run" / "earlier-1" / "summary.json").read_text() == first_summary
    compare_result = run_fire("compare", "run/earlier-1", "run", "--html", "both.html", cwd=tmp_path)
    assert all(text in compare_result.stdout for text in ("1 of 2", "2 of 2", "missed.mp4"))
    assert "missed.mp4" in (tmp_path / "both.html").read_text()


def test_tuned_settings_reproduce_the_predicted_delay(replayed_run, tmp_path):
    directory, _, summary = replayed_run
    tune_result = run_fire(
        "tune", directory / "run", "--out", tmp_path, "--sweep", "flame_confirm_s=0.3,9", "--false-alarms-per-hour", 1e5
    )
    assert loader.load_configuration([tmp_path / "params.yaml"]).get_values("fusion")["flame_confirm_s"] == 0.3, (
        tune_result.stderr
    )
    assert "<circle" in (tmp_path / "tuning.html").read_text()
    options = ["--truth", "truth.csv", "--params-file", tmp_path / "params.yaml", "--out", tmp_path / "run"]
    run_fire("replay", "in/caught.mp4", *options, cwd=directory)
    faster_s = json.loads((tmp_path / "run" / "summary.json").read_text())["scores"]["median_time_to_alarm_s"]
    assert (
        faster_s < summary["scores"]["median_time_to_alarm_s"]
        and f"{faster_s:.1f} s" in tune_result.stdout.splitlines()[1]
    )


def test_false_alarms_become_fire_free_training_images(replayed_run, tmp_path):
    assert run_fire("export-false-alarms", replayed_run[0] / "run", "--out", tmp_path / "hard").returncode == 0
    samples = open_dataset(tmp_path / "hard", None).get_training_samples()
    assert samples and all(sample.fire_free for sample in samples)


def test_a_failed_export_leaves_no_partial_dataset(replayed_run, tmp_path):
    summary = json.loads((replayed_run[0] / "run" / "summary.json").read_text())
    false_alarm_input = next(entry for entry in summary["inputs"] if entry["marks"]["false_alarms"])
    summary["inputs"].append(false_alarm_input | {"path": str(tmp_path / "deleted.mp4")})
    shutil.copytree(replayed_run[0] / "run", tmp_path / "run")
    (tmp_path / "run" / "summary.json").write_text(json.dumps(summary))
    result = run_fire("export-false-alarms", tmp_path / "run", "--out", tmp_path / "hard")
    assert result.returncode != 0 and "deleted.mp4" in result.stderr
    assert not list((tmp_path / "hard").iterdir())


@pytest.mark.long
def test_jobs_and_a_dask_cluster_give_the_same_alarms(replayed_run, tmp_path):
    distributed = pytest.importorskip("distributed")
    directory, expected = replayed_run[0], (replayed_run[0] / "run" / "alarms.jsonl").read_text()
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for name, value in {"jobs": 2, "dask": cluster.scheduler_address}.items():
            result = run_fire("replay", "in", "--out", tmp_path / name, f"--{name}", value, cwd=directory)
            assert_rejected(result, "broken.mcap is not an MCAP file")
            assert (tmp_path / name / "alarms.jsonl").read_text() == expected


@pytest.mark.long
def test_simulate_is_seeded_and_overwrites_nothing(tmp_path):
    for name in "ab":
        assert run_fire("simulate", "lamp", "--out", tmp_path / name / "bag", "--seed", 3).returncode == 0
    assert len({next(tmp_path.glob(f"{name}/bag/*.mcap")).read_bytes() for name in "ab"}) == 1
    assert_rejected(run_fire("simulate", "lamp", "--out", tmp_path / "a" / "bag"), "exists already")
    assert_rejected(run_fire("simulate", "lamb", "--out", tmp_path / "c"), "Did you mean 'lamp'")
