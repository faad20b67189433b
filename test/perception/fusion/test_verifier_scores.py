import pytest

from support.fusion_driver import HOMOGRAPHY, FusionDriver, make_flame, make_hotspot, make_smoke

ACCEPTED, PENDING, REJECTED = 0.99, 0.5, 0.01


def feed_color(driver, duration_s, *items, **options):
    return driver.feed_frames(duration_s, *items, thermal=False, **options)


@pytest.mark.parametrize("detection", [make_flame(score=0.9), make_smoke(score=0.9)])
def test_rejected_candidate_stays_at_watch(detection):
    driver = feed_color(FusionDriver(), 30, detection, verifier_score=REJECTED)
    assert {change.level for change in driver.changes} == {"watch"}
    assert "it scores 0.01, and the detector 0.90" in driver.changes[-1].reason


def test_brief_acceptance_does_not_release_the_withheld_evidence():
    driver = feed_color(FusionDriver(), 30, make_flame(), verifier_score=REJECTED)
    assert feed_color(driver, 0.5, make_flame(), verifier_score=ACCEPTED).level == "watch"


@pytest.mark.parametrize("peak_c", [90.0, 150.0])
def test_rejection_does_not_delay_a_flame_with_heat(peak_c):
    rejected, unverified = (
        FusionDriver(homography=HOMOGRAPHY).feed_frames(3, make_flame(), make_hotspot(peak_c), verifier_score=score)
        for score in (REJECTED, -1.0)
    )
    assert rejected.first_alarm_s == unverified.first_alarm_s < 1


def test_rejection_neither_lowers_nor_clears_an_open_alarm():
    driver = feed_color(FusionDriver(), 3, make_flame(), verifier_score=ACCEPTED)
    assert feed_color(driver, 60, make_flame(), verifier_score=REJECTED).level == "alarm"
    assert driver.changes[-1].level == "alarm"


def test_accepted_flame_counts_from_a_low_score_and_confirms_sooner():
    assert feed_color(FusionDriver(), 3, make_flame(score=0.1), verifier_score=ACCEPTED).first_alarm_s < 1.5
    assert feed_color(FusionDriver(), 10, make_flame(score=0.1)).first_alarm_s is None


@pytest.mark.parametrize(("detector_score", "expected_level"), [(0.08, "watch"), (0.18, "alarm")])
def test_unconfident_acceptance_needs_a_minimum_detector_score(detector_score, expected_level):
    driver = feed_color(FusionDriver(), 20, make_flame(score=detector_score), verifier_score=0.75)
    assert driver.level == expected_level


@pytest.mark.parametrize(("verifier_score", "expected_level"), [(0.75, "alarm"), (0.4, "watch")])
def test_intermittent_flame_accumulates_evidence_only_if_accepted(verifier_score, expected_level):
    driver = FusionDriver()
    for _ in range(25):
        feed_color(driver, 0.3, make_flame(score=0.5), verifier_score=verifier_score)
        feed_color(driver, 0.7)
    assert driver.level == expected_level


def test_acceptance_does_not_override_a_static_image_or_a_raised_threshold():
    static = feed_color(FusionDriver(), 10, make_flame(), verifier_score=ACCEPTED, change=0.0)
    strict = feed_color(FusionDriver(flame_score=0.9), 10, make_flame(), verifier_score=ACCEPTED)
    assert static.first_alarm_s is None and strict.first_alarm_s is None


def test_pending_verification_does_not_delay_an_alarm_or_raise_a_glimpse_warning():
    pending = feed_color(FusionDriver(), 3, make_flame(score=0.9), verifier_score=PENDING)
    assert pending.first_alarm_s == feed_color(FusionDriver(), 3, make_flame(score=0.9)).first_alarm_s
    assert "warning" not in {change.level for change in pending.changes}


def test_detector_decides_alone_once_the_scores_stop():
    driver = feed_color(FusionDriver(), 5, make_flame(), verifier_score=REJECTED)
    assert feed_color(driver, 3, make_flame()).level == "alarm"


@pytest.mark.parametrize(
    ("pallor", "verifier_score", "expected_alarm_s"), [(0, 0.4, 2), (1, 0.4, 8), (1, 0.6, 2), (1, ACCEPTED, 1.2)]
)
def test_flame_without_warm_color_is_delayed_unless_accepted(pallor, verifier_score, expected_alarm_s):
    driver = feed_color(FusionDriver(), 10, make_flame(score=0.6), verifier_score=verifier_score, pallor=pallor)
    assert driver.first_alarm_s == pytest.approx(expected_alarm_s, abs=0.3)


def test_missing_warm_color_does_not_delay_a_flame_with_heat():
    driver = FusionDriver(homography=HOMOGRAPHY)
    assert driver.feed_frames(3, make_flame(), make_hotspot(150.0), verifier_score=0.4, pallor=1).first_alarm_s < 1


@pytest.mark.parametrize(
    ("pallor", "verifier_score", "expected_level"), [(0, 0.6, "warning"), (1, 0.6, "watch"), (1, ACCEPTED, "warning")]
)
def test_glimpse_without_warm_color_needs_a_confident_verifier(pallor, verifier_score, expected_level):
    driver = feed_color(FusionDriver(), 0.5, make_flame(score=0.9), verifier_score=verifier_score, pallor=pallor)
    assert driver.level == expected_level
