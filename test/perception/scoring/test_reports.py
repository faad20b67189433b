"""The report, the tuning page and the comparison explain their results."""

import html
import re
from itertools import pairwise

import pytest

from fire_perception.fusion.site.model import Site, Zone
from support.browser import has_horizontal_overflow, open_browser_page
from support.fusion_driver import HOMOGRAPHY, make_flame, make_hotspot, make_smoke
from support.replay_runs import ScriptedReplay, invoke_fire, make_camera_events, make_thermal_events

FIRE = make_camera_events((1,), (4, make_flame()))


@pytest.fixture
def replay(tmp_path, monkeypatch):
    return ScriptedReplay(tmp_path, monkeypatch)


def read_text(path, tag="body"):
    """Return the text of the first `tag` element in the HTML file `path`."""
    markup = re.search(f"<{tag}.*?</{tag}>", path.read_text(), re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup, flags=re.DOTALL)).split())


@pytest.mark.parametrize(
    ("events", "setting", "expected_texts"),
    [
        (FIRE, "flame_score=0.9", ["best flame score was 0.50, below the threshold of 0.90 (flame_score)"]),
        (FIRE, "flame_confirm_s=9", ["3.9 s of the required 9 s (flame_confirm_s)", "Possible flame"]),
        (FIRE, "sensitivity=low", ["threshold of 0.38", "3.9 s of the required 4 s"]),
        (FIRE, "ignore_boxes=[camera 0 0 640 480]", ["It was suppressed: “Flame inside an ignore zone.”"]),
        (make_camera_events((1,), (4, make_flame()), change=0), "", ["0.0 s of the required", "0.65 (still_score)"]),
        (FIRE + make_thermal_events((5,)), f"homography={HOMOGRAPHY}", ["15 s without heat", "A flame without heat"]),
        (make_camera_events((1,), (2, make_smoke()), (2,)), "", ["1.9 s of the required 3.5 s (smoke_confirm_s)"]),
        (
            make_thermal_events((1,), (2, make_hotspot(120)), (2, make_hotspot(124))),
            "",
            ["124 °C, below the threshold of 200 °C", "last reason: “Unexplained heat of 124 °C.”"],
        ),
        (make_thermal_events((5, make_hotspot(known_source="stove"))), "", ["suppressed: “The known heat source"]),
        (make_camera_events((5,)), "", ["No flame or smoke was detected"]),
        (FIRE[:10] + FIRE[-1:], "", ["The camera sensor was blind for 4.0 s of the fire"]),
    ],
)
def test_missed_fire_card_gives_the_cause(replay, events, setting, expected_texts):
    replay.run({"a": events}, "a,1,", *(("--set", setting) if setting else ()))
    card = read_text(replay.run_directory / "report.html", "article")
    assert card.startswith("missed") and all(text in card for text in expected_texts), card


@pytest.mark.parametrize(
    ("truth_rows", "expected_text"),
    [
        ("a,4,", "before the fire starts, so it counts as false"),
        ("a,1,2", "after the fire ends, so it counts as false"),
        ("a,1,\na,2,", "matched to another fire"),
        ("a,1,\na,60,70", "starts after the input ends"),
    ],
)
def test_missed_fire_card_explains_an_alarm_that_does_not_count(replay, truth_rows, expected_text):
    replay.run({"a": FIRE}, truth_rows, "--slack-s", 0.5)
    assert expected_text in read_text(replay.run_directory / "report.html", "article")


def test_missed_fire_card_names_the_zone_that_suppressed_it(replay, tmp_path):
    zone = Zone(name="kiln", sensor="camera", polygon=[(0, 0), (640, 0), (640, 480), (0, 480)])
    (tmp_path / "zones.json").write_text(Site(zones=[zone]).model_dump_json())
    replay.run({"a": FIRE}, "a,1,", "--zones", "zones.json")
    assert re.search("It was suppressed: “[^”]*kiln", read_text(replay.run_directory / "report.html", "article"))


def test_alarm_card_has_its_delay_and_only_the_evidence_at_the_alarm(replay):
    replay.run({"a": make_camera_events((3, make_flame()), (3, make_flame(), make_smoke()))}, "a,0,")
    assert replay.read_summary()["incidents"][0]["evidence"] == ["flame", "smoke"]
    report_path = replay.run_directory / "report.html"
    assert re.search(r"Time to alarm: 2\.[01] s\. flame · first seen", read_text(report_path, "article"))
    assert read_text(report_path, "h1").endswith("false alarms not measured")


def test_comparison_matches_moved_inputs_and_marks_changes(tmp_path, monkeypatch):
    for name, confirm_s in {"old": 9, "new": 1}.items():
        (tmp_path / name).mkdir()
        inputs = {"a": FIRE, "b": make_camera_events((2, make_flame())), "c": make_camera_events((1,))}
        ScriptedReplay(tmp_path / name, monkeypatch).run(inputs, "a,1,\nb,,", "--set", f"flame_confirm_s={confirm_s}")
    result = invoke_fire("compare", tmp_path / "old" / "run", tmp_path / "new" / "run")
    changes = {line.split("  ")[0]: line.split()[-1] for line in result.stdout.splitlines() if line}
    assert not result.stderr and "c" not in changes
    assert [changes[key] for key in ("Fires caught", "a", "False alarms", "b")] == ["better"] * 2 + ["worse"] * 2


@pytest.mark.long
def test_pages_are_legible_at_phone_width(replay):
    replay.run({"a": FIRE + make_thermal_events((7.9,)), "b": make_camera_events((7.9,))}, "a,1,\nb,1,")
    invoke_fire("tune", replay.run_directory, "--out", "tuned", "--sweep", "flame_confirm_s=4,8")
    with open_browser_page(viewport={"width": 340, "height": 800}) as page:
        page.goto((replay.run_directory / "report.html").as_uri())
        assert page.locator("#input-0 line").count() == 3 and not has_horizontal_overflow(page)
        ticks = [tick.bounding_box() for tick in page.locator("#input-1 .axis span:visible").all()]
        assert len(ticks) > 2 and all(a["x"] + a["width"] < b["x"] for a, b in pairwise(ticks))

        page.goto((replay.directory / "tuned" / "tuning.html").as_uri())
        assert page.locator("#settings td").all_inner_texts() == ["flame_confirm_s", "2.0", "2.0", "2.0, 4.0, 8.0"]
        assert page.inner_text("pre") == (replay.directory / "tuned" / "params.yaml").read_text()
        assert page.locator("text").first.bounding_box()["height"] >= 12 and not has_horizontal_overflow(page)
