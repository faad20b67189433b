import cv2
import numpy as np
import pytest

from fire_common.detections import Detection
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.temporal_features import TemporalFeatureExtractor
from fire_simulation.image_faults import IMAGE_FAULTS, apply_lens, draw_text, fill_with_smoke
from support.images import make_fire_image, make_hall_image

FLAME_DETECTION = Detection("flame", 0.5, (280, 180, 360, 295))


def extract_features(images, *detections):
    """Return the final fault and the `change` of every flame cue for `images` at 10 Hz."""
    extractor, changes = TemporalFeatureExtractor(), []
    for index, image in enumerate(images):
        cues = extractor.update(InferenceResult(list(detections), image, (640, 384)), index / 10)
        changes += [cue.change for cue in cues["flame"].cues]
    return extractor.fault, changes


def test_change_is_high_for_a_flame_and_low_for_a_static_image_with_jitter():
    jittered_images = [
        np.roll(cv2.convertScaleAbs(make_fire_image(), alpha=1 - index % 2 / 9), 2 * (index % 3), 1)
        for index in range(15)
    ]
    _, flame_changes = extract_features(map(make_fire_image, range(15)), FLAME_DETECTION)
    _, static_changes = extract_features(jittered_images, FLAME_DETECTION)
    assert np.median(flame_changes) > 0.24
    assert np.median(static_changes) < 0.14


@pytest.mark.parametrize(("level", "cause"), [(0, "black"), (90, "featureless"), (250, "blinded")])
def test_blank_image_is_blind_despite_a_timestamp_overlay(level, cause):
    images = np.random.default_rng(0).integers(level, level + 4, (15, 384, 640, 3), np.uint8)
    for image in images:
        cv2.putText(image, "2030-01-04 12:00:00", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255 - level,) * 3, 2)
    fault, _ = extract_features(images)
    assert fault.state == "blind" and cause in fault.detail


def test_frozen_image_is_a_fault_and_a_static_scene_is_not():
    assert "frozen" in extract_features([make_hall_image()] * 15)[0].detail
    assert extract_features(map(make_hall_image, range(15)))[0] is None


def run_image_fault(apply_fault, detection=None, frame_count=30):
    """Return the extractor after 1 s of a fire and `frame_count` frames of `apply_fault`, at 10 Hz."""
    extractor, rng = TemporalFeatureExtractor(), np.random.default_rng(0)
    for index in range(-10, frame_count):
        gray = cv2.cvtColor(make_fire_image(index % 20)[::2, ::2], cv2.COLOR_BGR2GRAY)
        image = cv2.cvtColor(gray if index < 0 else apply_fault(gray, index / 10, rng), cv2.COLOR_GRAY2BGR)
        extractor.update(InferenceResult([detection] if detection else [], image, (640, 384)), index / 10)
    return extractor


@pytest.mark.parametrize("name", IMAGE_FAULTS)
def test_image_fault_is_named_within_3_s_despite_a_weak_detection(name):
    apply_fault, cause = IMAGE_FAULTS[name]
    extractor = run_image_fault(apply_fault, Detection("flame", 0.3, FLAME_DETECTION.box))
    assert extractor.fault.state == "blind" and cause in extractor.fault.detail
    assert (extractor.smoke_fill is not None) == (cause == "smoke")


@pytest.mark.parametrize("name", ["covered", "dazzled", "fogged", "dark with an LED"])
def test_lens_fault_after_a_flame_is_no_smoke(name):
    extractor = run_image_fault(IMAGE_FAULTS[name][0], FLAME_DETECTION)
    assert extractor.fault and not extractor.smoke_fill


def test_dimming_light_and_sliding_cover_are_no_smoke():
    def dim_light(gray, time_s, rng):
        return apply_lens(gray * max(1 - time_s / 2, 0.02), rng)

    def slide_cover(gray, time_s, rng):
        return apply_lens(np.where(np.arange(320) < 160 * time_s, 70, gray), rng)

    for apply_fault in (dim_light, slide_cover):
        extractor = run_image_fault(apply_fault, frame_count=40)
        assert extractor.fault and not extractor.smoke_fill


def test_sudden_billowing_smoke_after_a_flame_is_a_smoke_detection():
    extractor = run_image_fault(lambda gray, time_s, rng: fill_with_smoke(gray, time_s + 2, rng), FLAME_DETECTION)
    assert extractor.smoke_fill == Detection("smoke", 0.8, (0, 0, 640, 384))


def test_flickering_flame_in_darkness_is_no_fault():
    images = [cv2.subtract(make_fire_image(index), np.full((384, 640, 3), 140, np.uint8)) for index in range(20)]
    assert "dark" in extract_features(images)[0].detail
    assert extract_features(images, FLAME_DETECTION)[0] is None


def test_frozen_image_under_a_clock_is_a_fault_and_a_repeated_1_hz_video_is_not():
    clock_images = [draw_text(make_hall_image(), f"12:00:{index:02}") for index in range(15)]
    assert "frozen" in extract_features(clock_images, FLAME_DETECTION)[0].detail
    assert extract_features(np.roll(make_hall_image(), index // 10 * 20, 1) for index in range(40))[0] is None


def test_freeze_during_a_detected_flame_is_reported_without_extra_delay():
    images = [make_fire_image(min(index, 9)) for index in range(24)]
    assert "frozen" in extract_features(images, FLAME_DETECTION)[0].detail


def test_every_tiled_frame_has_cues_with_its_own_tiles():
    extractor = TemporalFeatureExtractor()
    for index in range(4):
        tiles = ((index, 0, index + 160, 160),)
        cues = extractor.update(InferenceResult([], make_hall_image(), (640, 384), {"flame": tiles}), index / 30)
        assert cues["flame"].searched_boxes == tiles


def test_pallor_is_high_only_for_a_gray_box_in_a_color_image():
    def measure_pallor(gray_region):
        extractor = TemporalFeatureExtractor()
        for index in range(6):
            image = make_fire_image(index).copy()
            image[gray_region] = image[gray_region].max(2, keepdims=True)
            cues = extractor.update(InferenceResult([FLAME_DETECTION], image, (640, 384)), index / 10)
        return cues["flame"].cues[0].pallor

    assert [measure_pallor(region) for region in (np.s_[:1], np.s_[150:320, 250:400], np.s_[:])] == [0, 1, 0]
