"""Simulated images and videos."""

from functools import cache

import cv2
import numpy as np

from fire_perception.camera.video import VideoWriter
from fire_simulation.cameras import SimulatedCamera
from fire_simulation.scenarios import get_scenario


@cache
def _get_camera(sensor):
    return SimulatedCamera(get_scenario("growing_fire"), sensor)


@cache
def make_hall_image(index=0, sensor="camera"):
    """Return an image of the hall before ignition. Each of 20 values of `index` has different noise."""
    return _get_camera(sensor).render_image(index % 20 / 10)


@cache
def make_fire_image(index=0, sensor="camera"):
    """Return frame `index` of a 20-frame, 10 Hz sequence of flame and smoke."""
    return _get_camera(sensor).render_image(8 + index % 20 / 10)


def write_video(path, images, rate_hz=10):
    """Write `images` as a video at `rate_hz`, and return `path`."""
    writer = VideoWriter(path, rate_hz, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.close()
    return path


def write_fire_video(path, ignition_s=1, fire_duration_s=4):
    """Write a video in which a fire burns for `fire_duration_s` from `ignition_s`, and return `path`."""
    return write_video(
        path, [*map(make_hall_image, range(10 * ignition_s)), *map(make_fire_image, range(10 * fire_duration_s))]
    )


def write_image(path, image):
    """Write `image` in the format of the suffix of `path`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(np.asarray(cv2.imencode(path.suffix.lower(), image)[1]).tobytes())
    return path
