"""The console in a real browser."""

import json
import signal
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from fire_msgs.srv import AddZone

from fire_perception.fusion.state import Level
from support.browser import has_horizontal_overflow, open_browser_page

TOKEN = "correct-horse-battery"
RECORD_TONES_SCRIPT = """
window.tones = [];
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (time) { tones.push(this.frequency.value); start.call(this, time); };
"""


def test_operator_handles_alarms_by_keyboard_and_sees_faults(graph, robot, alarm, start_console):
    console, zones = start_console("--nodes", "operator", "--set", "clip_after_s=0.5"), []

    def add_zone(request, response):
        zones.append(request.zone)
        response.success = True
        return response

    graph.node.create_service(AddZone, "fire/zones/add", add_zone)
    with open_browser_page(viewport={"width": 1280, "height": 800}) as page:

        def wait_for_text(selector, text):
            robot.wait_until(lambda: text in " ".join(page.locator(selector).all_inner_texts()))

        page.add_init_script(RECORD_TONES_SCRIPT)
        page.goto(console.url)
        graph.wait_until(lambda: page.text_content("#headline") == "Blind")
        robot.incidents = [replace(alarm, incident="stove", level=Level.WATCH, reason="Known heat source.")]
        wait_for_text("#headline", "No alarm")
        assert page.inner_text("#health") == "All sensors are working."

        page.keyboard.press("Tab")  # any key press enables sound
        robot.incidents = [alarm, replace(alarm, incident="ffff0000-second")]
        wait_for_text("#headline", "2 new alarms")
        robot.wait_until(lambda: 960 in page.evaluate("tones"))
        card = page.locator(f"[data-key={alarm.incident}].incident")
        assert all(text in card.inner_text() for text in (alarm.reason, "(3.0, 4.0, 0.2)", "45.123456", "53°"))
        assert page.locator("#map .fire").count() == 2
        card.locator("[data-action=acknowledge]").press("Enter")
        wait_for_text("#headline", "1 new alarm, 1 acknowledged")
        assert page.evaluate("document.activeElement.textContent") == "Acknowledged", "focus survives reordering"
        page.locator("#acknowledge-new").press("Enter")
        wait_for_text("#headline", "2 acknowledged alarms")
        robot.wait_until(lambda: 520 in page.evaluate("tones"))

        card.locator("code").click()
        robot.faults = {"heat": "the image is frozen"}
        wait_for_text("#health", "thermal is blind")
        wait_for_text("figcaption", "thermal · blind: the image is frozen")
        assert page.evaluate("getSelection().toString()") == alarm.incident[:8], "a selection survives updates"

        card.locator("[data-action=harmless]").press("Enter")
        wait_for_text("#harmless-suppressed", "Heat up to 535 °C")
        page.get_by_label("Ignore zone").press("Space")
        wait_for_text("#harmless-suppressed", "All flame and heat within 0.7 m of (3.00, 4.00, 0.20)")
        assert not zones
        page.fill("#harmless-name", "welding")
        page.keyboard.press("Enter")
        wait_for_text("#headline", "1 acknowledged alarm")
        (zone,) = zones
        assert (zone.name, zone.classes, zone.position.y) == ("welding", ["flame", "heat"], 4)
        assert (zone.radius_m, zone.expires_in_s) == (0.7, 3600)

        console.process.popen.send_signal(signal.SIGSTOP)  # like a link that drops without an error
        wait_for_text("#headline", "No connection")
        assert "Last known: ALARM" in page.text_content("#summary")
        console.process.popen.send_signal(signal.SIGCONT)
        wait_for_text("#headline", "1 acknowledged alarm")

        page.locator("[data-action=clear]").press("Enter")
        page.get_by_role("button", name="Clear incident").press("Enter")
        wait_for_text("#headline", "Degraded")
        page.get_by_role("link", name="Actions").press("Enter")
        wait_for_text("#actions", "Clear ffff0000")
        assert page.locator("#actions li").count() == 4 and "from 127.0.0.1" in page.inner_text("#actions")
        assert console.process.interrupt() == 0 and "Error" not in console.process.log


def write_mp4v_evidence(directory, alarm):
    """Write an evidence entry as release 0.1 did, with a two-second clip in a codec that browsers do not play."""
    entry_path = directory / f"000001_20300101T000000Z_{alarm.incident}"
    entry_path.mkdir(parents=True)
    writer = cv2.VideoWriter(str(entry_path / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 4, (64, 48))
    for _ in range(8):
        writer.write(np.full((48, 64, 3), 128, np.uint8))
    writer.release()
    clip_fields = {"frames": 8, "rate_hz": 4.0, "alarm_at_s": 1.0}
    record = {"version": 1, "utc": "2030-01-01T00:00:00.000+00:00", "world_frame": "map", "alarm": asdict(alarm)}
    (entry_path / "record.json").write_text(json.dumps(record | {"clip": clip_fields}))


@pytest.mark.long
def test_phone_signs_in_and_plays_old_and_new_clips(robot, alarm, start_console, tmp_path):
    write_mp4v_evidence(tmp_path / "evidence", replace(alarm, incident="old"))
    (tmp_path / "token").write_text(TOKEN + "\n")
    settings = f"web_token_file={tmp_path}/token", f"evidence_folder={tmp_path}/evidence", "clip_after_s=1"
    console = start_console("--nodes", "operator", *(f"--set={setting}" for setting in settings))
    with open_browser_page(viewport={"width": 360, "height": 740}, has_touch=True) as page:
        page.goto(console.url)
        page.fill("#token", TOKEN)
        page.keyboard.press("Enter")
        robot.wait_until(
            lambda: (
                page.evaluate("[...document.querySelectorAll('figure img')].filter(i => i.naturalWidth).length") == 2
            )
        )
        robot.incidents = [alarm]
        robot.wait_until(lambda: page.locator("#recent .tile", has_text="clip").count() == 2)
        assert not has_horizontal_overflow(page)
        page.get_by_role("link", name="History", exact=True).tap()
        for incident_id in (alarm.incident, "old"):
            page.locator(f"#history [data-key={incident_id}] a").tap()
            robot.wait_until(lambda: page.evaluate("document.querySelector('video')?.currentTime > 0"))
            assert "520 °C" in page.inner_text("#details-facts") and not has_horizontal_overflow(page)
            page.get_by_role("button", name="Close").tap()
            robot.wait_until(lambda: page.evaluate("location.hash") == "#history")
        page.get_by_role("button", name="Sign out").tap()
        robot.wait_until(lambda: page.locator("#headline", has_text="Signed out").count())
