"""Camera motion from thumbnails."""

import cv2
import numpy as np
import pytest

from fire_common.geometry.motion import THUMBNAIL_SIZE, CameraMotionEstimator, ReferenceImage
from support.thermal_scenes import make_room_frame

SIZE = 640, 480


def make_thumbnail(**options):
    return (
        cv2.resize(make_room_frame(size=SIZE, noise_c=0, **options), THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) * 8
    )


def estimate_scenes(images, period_s=0.1):
    estimator, rng = CameraMotionEstimator(), np.random.default_rng(0)
    noisy_images = (image + rng.normal(0, 0.3, image.shape) for image in images)
    return [estimator.update(image, SIZE, index * period_s) for index, image in enumerate(noisy_images)]


@pytest.mark.parametrize("image", [make_thumbnail(), np.zeros(THUMBNAIL_SIZE[::-1]), np.tile(np.arange(64.0), (48, 1))])
def test_static_camera_has_no_shift_or_motion(image):
    scenes = estimate_scenes([image] * 200)
    assert not any(scene.camera_moved for scene in scenes) and scenes[-1].shift == (0, 0)


@pytest.mark.parametrize("step", [2, 10, 60])
def test_pan_is_measured_in_image_pixels_and_returning_resets_camera_moved(step):
    pan_images = [make_thumbnail(pan=pan) for pan in range(0, 121, step)]
    blank_image = np.zeros_like(pan_images[0])
    scenes = estimate_scenes([blank_image] + [pan_images[0]] * 6 + pan_images + [pan_images[-1]] * 6)
    assert scenes[-1].camera_moved and scenes[-1].shift == pytest.approx((-120, 0), abs=24)
    assert not estimate_scenes(pan_images + pan_images[::-1] + [pan_images[0]] * 6)[-1].camera_moved


def test_slow_pan_sets_camera_moved():
    assert estimate_scenes([make_thumbnail(pan=pan) for pan in range(0, 30, 2)], period_s=20)[-1].camera_moved


def test_view_change_sets_camera_moved_but_lighting_change_does_not():
    assert estimate_scenes([make_thumbnail()] + [make_thumbnail(seed=1)] * 6)[-1].camera_moved
    assert not estimate_scenes([make_thumbnail()] + [make_thumbnail() * 0.3 + 5] * 6)[-1].camera_moved
    crossfade = [
        make_thumbnail() * (1 - fraction) + make_thumbnail(seed=1) * fraction for fraction in np.linspace(0, 1, 20)
    ]
    assert not any(scene.camera_moved for scene in estimate_scenes(crossfade, period_s=60))


def test_deserialized_reference_matches_only_same_view_and_intact_data():
    serialized = ReferenceImage(make_thumbnail(), SIZE).to_bytes()
    assert not ReferenceImage.from_bytes(serialized).has_moved(make_thumbnail(), SIZE, 0)
    assert ReferenceImage.from_bytes(serialized).has_moved(make_thumbnail(pan=40), SIZE, 0)
    assert ReferenceImage.from_bytes(serialized).has_moved(make_thumbnail(), (320, 240), 0)
    assert ReferenceImage.from_bytes(serialized[:-1]).has_moved(make_thumbnail(), SIZE, 0)
