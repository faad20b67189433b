from collections import Counter

import cv2
import numpy as np
import pytest

from fire_common import boxes
from fire_common.detections import Detection
from fire_perception.inference import tiling
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from support.images import make_fire_image, make_hall_image


@pytest.fixture(scope="module")
def distant_fire_image():
    """Return a strip of a 4K image with a flame about 25 pixels wide."""
    frame = cv2.resize(cv2.resize(make_hall_image(), (4, 3), interpolation=cv2.INTER_AREA), (3840, 432))
    frame[144:288, 2400:2640] = cv2.resize(make_fire_image(), (240, 144), interpolation=cv2.INTER_AREA)
    return frame


def contains_distant_fire(detections):
    return any(
        detection.label == "flame"
        and detection.score > 0.4
        and boxes.compute_gap(detection.box, (2520, 224, 2520, 224)) < 9
        for detection in detections
    )


def test_tiling_detects_and_revisits_a_fire_that_the_full_frame_misses(distant_fire_image):
    assert not contains_distant_fire(Detector().detect(distant_fire_image))
    tiling_detector = Detector(DetectorSettings(tiles_per_frame=16))
    is_detected = [
        contains_distant_fire(tiling_detector.process_frame(distant_fire_image).detections) for _ in range(10)
    ]
    assert all(is_detected[is_detected.index(True) :]) and is_detected[-3]


def test_tile_schedule_covers_the_image_despite_revisits():
    schedule, coverage_mask = tiling.TileSchedule((1920, 1080), (416, 416)), np.zeros((1080, 1920), bool)
    for _ in tiling.compute_tile_grid((1920, 1080), (416, 416)):
        schedule.schedule_revisit(Detection("flame", 0.5, (5, 5, 9, 9)))
        for x1, y1, x2, y2 in schedule.select_tiles(2):
            coverage_mask[y1:y2, x1:x2] = True
    assert coverage_mask.all()


@pytest.mark.parametrize("fire_count", [8, 24])
def test_tile_schedule_keeps_revisiting_many_fires(fire_count):
    fires = [Detection("flame", 0.9, (x, y, x + 9, y + 9)) for x in range(90, 1900, 300) for y in range(90, 1000, 250)]
    fires, schedule, visit_counts = fires[:fire_count], tiling.TileSchedule((1920, 1080), (160, 160)), Counter()
    for frame_index in range(200):
        for tile in list(schedule.select_tiles(4)):
            for fire in (fire for fire in fires if boxes.compute_fraction_inside(fire.box, tile) == 1):
                schedule.schedule_revisit(fire)
                visit_counts[fire] += frame_index >= 100
    assert min(visit_counts[fire] for fire in fires) >= 100 * 2 // fire_count


def test_result_lists_the_searched_tiles(distant_fire_image):
    detector = Detector(DetectorSettings(tiles_per_frame=2))
    expected = tuple(tiling.compute_tile_grid((3840, 432), (160, 160))[:2])
    assert detector.process_frame(distant_fire_image).searched_boxes == {"flame": expected, "smoke": expected}


def test_merge_detections_joins_boxes_split_by_a_tile_boundary():
    halves = [Detection("flame", 0.5, (380, 0, 416, 40)), Detection("flame", 0.6, (364 + 20, 0, 450, 40))]
    assert tiling.merge_detections(halves) == [Detection("flame", 0.6, (380, 0, 450, 40))]
