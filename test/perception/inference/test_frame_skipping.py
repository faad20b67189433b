import cv2
import numpy as np
import pytest

from fire_common.detections import Detection
from fire_common.errors import FireError
from fire_perception.inference.detector import Detector
from fire_perception.inference.frame_skipping import FrameSkipper
from fire_perception.inference.result import InferenceResult
from fire_perception.inference.settings import DetectorSettings
from support.images import make_fire_image, make_hall_image

SIZE = 416, 234
HALL_IMAGE = cv2.resize(make_hall_image(), SIZE)
WEAK_CANDIDATE = Detection("smoke", 0.04, (0, 0, 9, 9))


def list_searched_indices(images, rate_hz=30, detections=()):
    skipper = FrameSkipper(lambda image, size: InferenceResult(list(detections), image, size))
    results = [skipper.submit_frame(image, SIZE, index / rate_hz).result() for index, image in enumerate(images)]
    assert all(result.resized_image is image for result, image in zip(results, images, strict=True))
    return [index for index, result in enumerate(results) if not result.is_skipped]


def make_noisy_images(count, deviation):
    noise = np.random.default_rng(0).normal(0, deviation, (count, *HALL_IMAGE.shape))
    return list((HALL_IMAGE + noise).round().clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("deviation", [0, 1.5, 3])
def test_sensor_noise_is_no_change(deviation):
    assert list_searched_indices(make_noisy_images(13, deviation)) == [0, 6, 12]


@pytest.mark.parametrize("rate_hz", [2, 7, 10, 12, 24, 29.97, 60])
def test_at_least_five_frames_a_second_are_searched(rate_hz):
    searched_indices = list_searched_indices([HALL_IMAGE] * 40, rate_hz)
    assert set(np.diff(searched_indices)) == {max(int(0.201 * rate_hz), 1)}


@pytest.mark.parametrize("corner", [(0, 0), (101, 203), (231, 413)])
def test_a_flame_of_a_few_pixels_is_a_change(corner):
    images = make_noisy_images(5, 2)
    for image in images[2:]:
        image[corner[0] : corner[0] + 2, corner[1] : corner[1] + 2] = 0, 140, 255
    assert list_searched_indices(images) == [0, 2]


def test_faint_smoke_is_a_change_once_it_has_accumulated():
    images = [HALL_IMAGE.copy() for _ in range(5)]
    for index, image in enumerate(images):
        image[100:116, 200:216] += 2 * index
    assert list_searched_indices(images) == [0, 3]


def test_every_frame_is_searched_while_there_is_a_detection():
    assert list_searched_indices([HALL_IMAGE] * 8, detections=[Detection("smoke", 0.2, (0, 0, 9, 9))]) == list(range(8))


def test_a_skipped_frame_repeats_the_weak_candidates():
    skipper = FrameSkipper(lambda image, size: InferenceResult([], image, size, candidates=[WEAK_CANDIDATE]))
    *_, result = (skipper.submit_frame(HALL_IMAGE, SIZE, index / 30).result() for index in range(3))
    assert result.is_skipped and result.candidates == [WEAK_CANDIDATE]


def test_a_frame_is_searched_if_its_time_does_not_advance():
    assert list_searched_indices([HALL_IMAGE] * 3, rate_hz=-30) == [0, 1, 2]
    assert list_searched_indices([HALL_IMAGE] * 3, rate_hz=float("inf")) == [0, 1, 2]


def test_a_stream_skips_the_same_frames_as_single_calls_and_detects_a_fire_in_its_first_frame():
    images = [make_hall_image()] * 8 + [make_fire_image()] * 2 + [make_hall_image()] * 9
    frames = [(image, index / 30) for index, image in enumerate(images)]
    detector = Detector(batch=True)
    single_results = [detector.process_frame(image, time_s=time_s) for image, time_s in frames]
    stream_results = [result for result, _ in detector.process_stream(frames, get_time_s=float)]
    for results in (single_results, stream_results):
        assert [index for index, result in enumerate(results) if result.is_skipped] == [1, 2, 3, 4, 5, 7, 17, 18]
        assert [index for index, result in enumerate(results) if result.detections] == [8, 9]


def test_skipping_can_be_disabled():
    detector = Detector(DetectorSettings(skip_unchanged_frames=False))
    assert not any(detector.process_frame(HALL_IMAGE, time_s=index / 30).is_skipped for index in range(2))


def test_a_failed_search_is_not_taken_for_a_clean_one():
    def search(image, size):
        if image is not HALL_IMAGE:
            raise FireError("the back end failed")
        return InferenceResult([], image, size)

    skipper = FrameSkipper(search)
    skipper.submit_frame(HALL_IMAGE, SIZE, 0.0)
    for time_s in (0.03, 0.06):
        with pytest.raises(FireError):
            skipper.submit_frame(255 - HALL_IMAGE, SIZE, time_s)
