"""Recognition of a region from scene signatures."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fire_common import boxes
from fire_common.geometry.motion import THUMBNAIL_SIZE
from fire_common.geometry.scene_signature import compute_signature, is_same_view, locate_region
from fire_simulation.cameras import SimulatedCamera
from fire_simulation.image_faults import IMAGE_FAULTS, apply_lens
from fire_simulation.scenarios import get_scenario
from support.images import make_fire_image, make_hall_image
from support.thermal_scenes import make_room_frame

SIZE, FLAME_BOX = (640, 384), (280, 180, 360, 295)
RNG = np.random.default_rng(0)
FIRE, HALL = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (make_fire_image(), make_hall_image()))


def make_signature(image):
    return compute_signature(cv2.resize(image, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA))


def locate_flame(image):
    return locate_region(make_signature(FIRE), make_signature(image), FLAME_BOX, SIZE)


def draw_occluder(image, x1, y1, x2, y2):
    return cv2.rectangle(image.copy(), (x1, y1), (x2, y2), 150, -1)


@pytest.mark.parametrize(("gain", "noise", "dx"), [(1, 0, 0), (0.5, 0, 0), (1.8, 0, 0), (1, 8, 0), (1, 0, 130)])
def test_extinguished_fire_is_located_despite_exposure_noise_and_shift(gain, noise, dx):
    located_box = locate_flame(apply_lens(np.roll(HALL, dx, axis=1) * float(gain), RNG, noise=noise))
    assert located_box == pytest.approx(boxes.shift_box(FLAME_BOX, dx, 0), abs=6)


@pytest.mark.parametrize("name", IMAGE_FAULTS)
def test_region_is_not_located_through_an_image_fault(name):
    assert locate_flame(IMAGE_FAULTS[name][0](FIRE, 3.0, RNG)) is None


@pytest.mark.parametrize(
    "image",
    [
        cv2.convertScaleAbs(FIRE, alpha=3),
        cv2.convertScaleAbs(FIRE, alpha=0.3, beta=110),
        cv2.convertScaleAbs(FIRE, alpha=0.05),
        draw_occluder(FIRE, 240, 140, 400, 330),
        draw_occluder(FIRE, 270, 170, 370, 384),
    ],
    ids=["overexposed", "veiled", "underexposed", "occluded", "behind a person"],
)
def test_hidden_fire_is_not_located(image):
    assert locate_flame(image) is None


def test_other_views_of_the_same_hall_do_not_match():
    camera = SimulatedCamera(replace(get_scenario("growing_fire"), objects=(), path=lambda yaw: (0, 0, yaw)), "camera")
    for yaw_rad in range(1, 6):
        assert locate_flame(cv2.cvtColor(camera.render_image(yaw_rad), cv2.COLOR_BGR2GRAY)) is None


def test_thermal_region_is_located_in_the_same_room_only():
    box, size = (70, 50, 90, 70), (160, 120)
    reference = make_signature(make_room_frame((box, 21)))
    warmer_room, other_room = make_room_frame(pan=10) + 5, make_room_frame(seed=1)
    assert locate_region(reference, make_signature(warmer_room), box, size) == pytest.approx((60, 50, 80, 70), abs=2)
    for frame in (other_room, RNG.normal(25, 0.08, (120, 160))):
        assert locate_region(reference, make_signature(frame), box, size) is None


@pytest.mark.parametrize("signature", [b"", b"\x01short", bytes(769)])
def test_invalid_signature_matches_nothing(signature):
    assert locate_region(signature, signature, FLAME_BOX, SIZE) is None
    assert is_same_view(make_signature(HALL), signature) is None


def test_is_same_view_distinguishes_a_moved_camera_from_a_covered_one():
    images = FIRE, np.roll(HALL, 40, axis=1), HALL[::-1].copy(), np.full_like(HALL, 90)
    assert [is_same_view(make_signature(HALL), make_signature(image)) for image in images] == [True, False, False, None]
