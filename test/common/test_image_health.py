"""Detection of obscured and frozen cameras."""

import cv2
import numpy as np
import pytest

from fire_common.freeze_detection import is_frozen
from fire_common.geometry.motion import THUMBNAIL_SIZE
from fire_common.image_health import ImageHealthMonitor
from fire_simulation.image_faults import apply_lens, draw_text
from support.images import make_hall_image
from support.thermal_scenes import make_room_frame

RNG = np.random.default_rng(0)
HALL = cv2.cvtColor(make_hall_image(), cv2.COLOR_BGR2GRAY)[::2, ::2]


def list_faults(images, **options):
    monitor = ImageHealthMonitor()
    thumbnails = (cv2.resize(image, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) for image in images)
    return [monitor.update(thumbnail, index / 10, **options) for index, thumbnail in enumerate(thumbnails)]


@pytest.mark.parametrize(
    "fixed_pattern",
    [0, np.linspace(-1.2, 1.2, 160) ** 2, RNG.normal(0, 0.1, 160), RNG.normal(0, 0.2, (120, 160))],
    ids=["flat", "vignetting", "column noise", "pixel noise"],
)
def test_covered_thermal_camera_is_blind_until_it_is_uncovered(fixed_pattern):
    covered = [RNG.normal(25, 0.08, (120, 160)) + fixed_pattern for _ in range(20)]
    faults = list_faults([*np.float32(covered), *(make_room_frame() for _ in range(10))])
    assert all(fault.state == "blind" and "covered" in fault.detail for fault in faults[15:20])
    assert faults[-1] is None
    assert not any(list_faults(covered, shows_fire=True))


def test_thermal_room_with_little_contrast_is_ok():
    room = 21 + (make_room_frame(noise_c=0) - 21) / 10
    assert not any(list_faults(room + RNG.normal(0, 0.08, room.shape) for _ in range(20)))


@pytest.mark.parametrize(("gain", "offset"), [(0.2, 0), (0.15, 140)], ids=["night", "plain wall"])
def test_scene_with_faint_detail_is_ok(gain, offset):
    assert not any(list_faults(apply_lens(gain * HALL + offset, RNG) for _ in range(30)))


def test_brief_cover_is_no_fault_and_brief_view_is_no_recovery():
    covered = np.full_like(HALL, 90)
    assert not any(list_faults([HALL] * 5 + [covered] * 8 + [HALL] * 5))
    assert all(list_faults([covered] * 15 + [HALL] * 2 + [covered] * 5)[14:])


@pytest.mark.parametrize("y_fraction", [0.08, 0.5, 0.97])
def test_is_frozen_ignores_a_clock_but_not_sensor_noise(y_fraction):
    assert is_frozen(draw_text(HALL, "12:00:01", y_fraction), draw_text(HALL, "12:00:02", y_fraction))
    assert not is_frozen(apply_lens(HALL, RNG), apply_lens(HALL, RNG))
