import os
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from fire_common import boxes
from fire_common.errors import FireError
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from support.images import make_fire_image, make_hall_image


@pytest.fixture(scope="module")
def detector():
    return Detector()


def get_best_detection(detections, label):
    return next(detection for detection in detections if detection.label == label)


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
def test_backend_detects_fire_in_source_pixels(detector, backend):
    if not find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    backend_detector = Detector(DetectorSettings(backend=backend))
    upscaled_detections = backend_detector.detect(cv2.resize(make_fire_image(), (1920, 1152)))
    assert backend_detector.backend.name == backend
    for label in ("flame", "smoke"):
        assert (
            boxes.compute_iou(
                boxes.scale_box(get_best_detection(upscaled_detections, label).box, 1 / 3, 1 / 3),
                get_best_detection(detector.detect(make_fire_image()), label).box,
            )
            > 0.5
        )
    assert not backend_detector.detect(make_hall_image())


def test_process_stream_matches_detect_in_frame_order(detector):
    frames = [(make_fire_image(index) if index % 3 else make_hall_image(), index) for index in range(9)]
    stream_results = list(Detector(batch=True).process_stream(frames, still=True))
    assert [(result.detections, tag) for result, tag in stream_results] == [
        (detector.detect(bgr), tag) for bgr, tag in frames
    ]


def test_detect_accepts_extreme_aspect_ratio_and_rejects_wrong_dtype(detector):
    assert not detector.detect(np.zeros((1, 3000, 3), np.uint8))
    with pytest.raises(FireError, match="8-bit BGR"):
        detector.detect(np.zeros((32, 32), np.float32))


def test_compiled_model_cache_is_reused_and_rebuilt_when_corrupt(tmp_path, monkeypatch):
    pytest.importorskip("openvino")
    monkeypatch.setenv("FIRE_CACHE_DIR", str(tmp_path))
    settings = DetectorSettings(backend="openvino", verify=False)
    expected = Detector(settings).detect(make_fire_image())
    (cache_path,) = (tmp_path / "openvino").iterdir()
    original_stat = cache_path.stat()
    assert Detector(settings).detect(make_fire_image()) == expected
    assert cache_path.stat().st_mtime_ns == original_stat.st_mtime_ns
    os.truncate(cache_path, original_stat.st_size // 2)
    assert Detector(settings).detect(make_fire_image()) == expected
    assert cache_path.stat().st_size > 0.9 * original_stat.st_size


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 900, 3), (900, 1, 3)])
def test_an_image_one_pixel_wide_or_high_has_no_detections(shape):
    assert Detector().detect(np.zeros(shape, np.uint8)) == []
