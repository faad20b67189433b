"""The safety rules, after any history of evidence, faults and commands."""

from hypothesis import given, settings
from hypothesis import strategies as st

from support.fusion_driver import BOX, HOMOGRAPHY, FusionDriver, make_flame, make_hotspot, make_smoke

deterministic = settings(derandomize=True, deadline=None, max_examples=60, database=None)
box_strategy = st.builds(
    lambda x, y, width, height: (x, y, x + width, y + height),
    *(st.integers(*limits).map(float) for limits in ((0, 500), (0, 360), (4, 140), (4, 120))),
)
score_strategy = st.floats(0.1, 1)
item_strategy = st.one_of(
    st.builds(make_flame, box_strategy, score_strategy),
    st.builds(make_smoke, box_strategy, score_strategy),
    st.builds(
        make_hotspot,
        st.floats(70, 700),
        box_strategy,
        known_source=st.sampled_from(["", "stove"]),
        saturated=st.booleans(),
    ),
)
conditions_strategy = st.fixed_dictionaries(
    {
        "color": st.booleans(),
        "thermal": st.booleans(),
        "change": st.floats(0, 1),
        "health": st.sampled_from(["ok", "degraded"]),
    }
)
step_strategy = st.one_of(
    st.tuples(st.floats(0.2, 5), st.lists(item_strategy, max_size=5), conditions_strategy),
    st.sampled_from(["acknowledge_incidents", "clear_incidents", "jump"]),
)
histories = st.lists(step_strategy, max_size=8)
registrations = st.sampled_from([[], HOMOGRAPHY])
ZONE = ["camera 250 150 420 350"]


def replay_history(history, **options):
    driver = FusionDriver(5, **options)
    for step in history:
        if step == "jump":
            driver.fusion.handle_time_jump(driver.time_s)
        elif isinstance(step, str):
            driver.changes += getattr(driver.fusion, step)("all", driver.time_s)
        else:
            driver.feed_frames(step[0], *step[1], **step[2])
    return driver


def get_level_at(driver, box=BOX):
    """Return the highest level of the incidents observed at `box` in the latest frame."""
    levels = [
        state.level for state in driver.status.incidents if state.box == box and state.last_seen_s == driver.time_s
    ]
    return max(levels, key=lambda level: level.rank, default="none")


@deterministic
@given(histories, st.booleans(), st.booleans())
def test_rule_1_silent_sensor_is_reported_and_alarms_stay_open(history, color, thermal):
    driver = replay_history(history).feed_frames(11).feed_frames(3, make_hotspot(450, (20.0, 20.0, 80.0, 100.0)))
    alarm_ids = {
        state.incident for state in driver.status.incidents if state.level == "alarm" and "heat" in state.evidence
    }
    assert alarm_ids
    status = driver.feed_frames(2, color=color, thermal=thermal).status
    assert status.state == ("ok" if color and thermal else "degraded" if color or thermal else "blind")
    if not thermal:  # for longer than `clear_after_s`
        status = driver.feed_frames(20, color=color, thermal=False).status
        assert {state.incident for state in status.incidents if state.level == "alarm"} >= alarm_ids


@deterministic
@given(histories)
def test_rule_1_no_alarm_clears_while_blind(history):
    driver = replay_history(history).feed_frames(3, make_hotspot(), color=False)
    assert driver.feed_frames(60, color=False, thermal=False).level == "alarm"


@deterministic
@given(
    histories,
    registrations,
    st.sampled_from([make_flame(), make_smoke(), make_hotspot(450), make_hotspot(140, saturated=True)]),
)
def test_rule_2_each_sensor_alarms_alone(history, homography, item):
    driver, is_heat = replay_history(history, homography=homography), hasattr(item, "peak_c")
    driver.fusion.clear_incidents("all", driver.time_s)
    assert driver.feed_frames(8, item, color=not is_heat, thermal=is_heat).level == "alarm"


@deterministic
@given(histories, st.sampled_from(["none", "unhealthy", "unregistered", "uncovered", "unresolved"]))
def test_rule_3_missing_heat_only_delays_thermally_observable_flame(history, uncertainty):
    homography = {"unregistered": [], "uncovered": [1.0, 0, 0, 0, 1, 0, 0, 0, 1]}.get(uncertainty, HOMOGRAPHY)
    driver = replay_history(history, homography=homography).feed_frames(2)
    driver.fusion.clear_incidents("all", driver.time_s)
    box = (300.0, 200.0, 308.0, 208.0) if uncertainty == "unresolved" else BOX
    driver.feed_frames(
        16 if uncertainty == "none" else 3,
        make_flame(box, 0.7),
        health="degraded" if uncertainty == "unhealthy" else "ok",
    )
    assert get_level_at(driver, box) == "alarm"


@deterministic
@given(histories, st.sampled_from([(make_flame(), False), (make_smoke(), False), (make_smoke(), True)]))
def test_rule_4_enrolled_heat_does_not_suppress_smoke_or_unenrolled_flame(history, case):
    driver, (item, with_flame) = replay_history(history, homography=HOMOGRAPHY), case
    driver.fusion.clear_incidents("all", driver.time_s)
    assert driver.feed_frames(8, item, make_hotspot(known_source="stove", explains_flame=with_flame)).level == "alarm"


@deterministic
@given(histories)
def test_rule_4_ignore_zone_lowers_level_to_watch(history):
    driver = replay_history(history, ignore_boxes=ZONE).feed_frames(4)
    driver.fusion.clear_incidents("all", driver.time_s)
    assert get_level_at(driver.feed_frames(8, make_flame())) == "watch"
    assert driver.feed_frames(4, make_flame((200.0, 100.0, 460.0, 350.0), 0.7)).level == "alarm"


@deterministic
@given(histories, st.sampled_from(["moved", "jumped"]))
def test_rule_5_suppression_stops_after_camera_motion_or_time_jump(history, uncertainty):
    driver = replay_history(history, ignore_boxes=ZONE)
    driver.fusion.clear_incidents("all", driver.time_s)
    for _ in range(4):
        if uncertainty == "jumped":
            driver.fusion.handle_time_jump(driver.time_s)
        driver.feed_frames(1, make_flame(score=0.7), moved=uncertainty == "moved")
    assert driver.level == "alarm"


@deterministic
@given(histories, registrations)
def test_rule_6_alarm_level_drops_only_by_clearing(history, homography):
    driver = replay_history(history, homography=homography)
    previous_levels = {state.incident: state.level for state in driver.status.incidents}
    driver.fusion.acknowledge_incidents("all", driver.time_s)
    assert {state.incident: state.level for state in driver.status.incidents} == previous_levels
    levels = {}
    for change in driver.changes:
        assert levels.get(change.incident) != "cleared"
        assert levels.get(change.incident) != "alarm" or change.level in ("alarm", "cleared")
        levels[change.incident] = change.level


@deterministic
@given(histories, st.lists(item_strategy, max_size=30), st.integers(1, 3))
def test_rule_6_new_fire_alarms_at_max_incidents(history, other_items, limit):
    driver = replay_history(history, max_incidents=limit).feed_frames(3, *other_items).feed_frames(2)
    assert get_level_at(driver.feed_frames(5, make_flame(score=0.7), thermal=False)) == "alarm"
    assert len(driver.status.incidents) <= limit
