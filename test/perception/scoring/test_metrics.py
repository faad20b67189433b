import random

import pytest

from fire_perception.fusion.state import IncidentState
from fire_perception.replay.simulated_truth import TrueFire
from fire_perception.scoring import metrics


def make_state(incident, time_s, level="alarm"):
    return IncidentState(incident, 1, level, ("flame",), "", time_s, time_s, time_s, "camera", (0, 0, 1, 1))


def test_aggregate_scores_count_fires_and_false_alarms():
    changes = [make_state("early", 5), make_state("a", 103), make_state("b", 150), make_state("weak", 310, "warning")]
    scores = metrics.aggregate_scores(
        [
            metrics.score_alarms(changes[1:], {}, [TrueFire(100, 200)], 1000, [], 2),
            metrics.score_alarms(changes[::3], {}, [TrueFire(300, 400)], 2900, [(0, 3), (500, 597)], 2),
        ]
    )
    assert (scores.caught, scores.missed, scores.median_time_to_alarm_s, scores.incidents_per_fire) == (1, 1, 3, 2)
    assert (scores.false_alarms, scores.fire_free_hours) == (1, 1)
    assert scores.false_alarms_per_hour_95 == pytest.approx((0.0253, 5.5716), abs=1e-4)


@pytest.mark.parametrize(
    ("observed", "fires", "expected_delays_s"),
    [
        ([(2, 4)], [(0, 4), (10, 14), (20, 24)], [2, None, None]),
        ([(2, 4), (21, 23)], [(0, 4), (10, 14), (20, 24)], [2, None, 1]),
        ([(2, 4), (11, 11.1)], [(0, 4), (10, 14)], [2, None]),
        ([(2, 4.1)], [(0, 4), (4, 8)], [2, None]),
        ([(2, 8)], [(0, 4), (4, 8)], [2, 0]),
        ([(2, 4), (11, 14)], [(0, 4), (10, 14), (10, 14)], [2, 1, None]),
        ([(2, 2.5)], [(3, 8)], [None]),
        ([(2, 8)], [(3, 8)], [0]),
        ([(2, 14)], [(10, 14)], [None]),
    ],
)
def test_open_alarm_catches_only_a_fire_during_which_it_was_observed(observed, fires, expected_delays_s):
    evaluation = metrics.score_alarms([make_state("a", 2)], {"a": observed}, [TrueFire(*f) for f in fires], 30, [], 2)
    assert [fire.time_to_alarm_s for fire in evaluation.fires] == expected_delays_s


@pytest.mark.parametrize("seed", range(5))
def test_unobserved_fire_is_never_caught_and_blind_time_is_never_fire_free(seed):
    generator = random.Random(seed)

    def draw_intervals(max_count):
        starts_s = sorted(generator.sample(range(90), generator.randint(1, max_count)))
        return [(start_s, start_s + generator.randint(1, 10)) for start_s in starts_s]

    for _ in range(100):
        fires, blind = draw_intervals(5), draw_intervals(3)
        observations = {name: draw_intervals(3) for name in "abc"}
        changes = [make_state(name, intervals[0][0]) for name, intervals in observations.items()]
        changes.sort(key=lambda state: state.time_s)
        evaluation = metrics.score_alarms(changes, observations, [TrueFire(*fire) for fire in fires], 100, blind, 0)
        for fire in evaluation.fires:
            assert (fire.time_to_alarm_s is None) == (not fire.incidents)
            for name in fire.incidents:
                assert any(start_s <= fire.end_s and end_s >= fire.start_s for start_s, end_s in observations[name])
        excluded_seconds = {second for interval in fires + blind for second in range(*interval)}
        assert evaluation.fire_free_s == 100 - len(excluded_seconds)


@pytest.mark.parametrize(("count", "interval"), [(0, (0, 3.689)), (10, (4.795, 18.390)), (100, (81.364, 121.627))])
def test_poisson_interval_matches_garwood_table(count, interval):
    assert metrics.compute_poisson_interval(count) == pytest.approx(interval, abs=1e-3)
