"""Projection, rescaling and calibration files."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_perception.benchmark.localization.simulator import BARREL, FISHEYE, PINHOLE, project_points
from support.calibration import CALIBRATION


@pytest.mark.parametrize("model", [PINHOLE, BARREL, FISHEYE])
@pytest.mark.parametrize("point", [(0, 0, 1), (0.4, -0.2, 1), (-0.6, 0.3, 1)])
def test_projection_matches_opencv(model, point):
    pixel = project_points(np.array(point, float), np.eye(4), model)[0]
    np.testing.assert_allclose(model.project(np.array(point)), pixel, atol=1e-6)
    np.testing.assert_allclose(model.unproject(tuple(pixel)), point, atol=2e-3)


def test_project_returns_none_behind_camera_or_outside_distortion_range():
    assert PINHOLE.project(np.array([0, 0, -1])) is None
    assert BARREL.project(np.array([2.2, 0, 1])) is None


def test_calibration_rescales_only_to_same_aspect_ratio(tmp_path):
    (tmp_path / "lens.yaml").write_text(CALIBRATION)
    model = CameraModel.from_file(tmp_path / "lens.yaml")
    assert (model.fy, model.rescale((320, 240)).fy, model.rescale((640, 360))) == (510, 255, None)


@pytest.mark.parametrize("text", ["", "- 1", CALIBRATION.replace("500", "0"), CALIBRATION.replace("_height", "")])
def test_invalid_calibration_file_is_rejected(tmp_path, text):
    (tmp_path / "lens.yaml").write_text(text)
    with pytest.raises(FireError, match="not a camera calibration"):
        CameraModel.from_file(tmp_path / "lens.yaml")


def make_camera_info(roi=(0, 0, 0, 0), binning=(0, 0)):
    return SimpleNamespace(
        width=640,
        height=480,
        distortion_model="plumb_bob",
        d=[-0.2, 0, 0, 0, 0],
        k=[500, 0, 320, 0, 500, 240, 0, 0, 1],
        p=[450, 0, 310, 0, 0, 450, 240, 0, 0, 0, 1, 0],
        roi=SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))),
        binning_x=binning[0],
        binning_y=binning[1],
    )


@pytest.mark.parametrize("is_rectified", [False, True])
def test_roi_and_binning_keep_the_ray_of_each_sensor_pixel(is_rectified):
    full_model = CameraModel.from_camera_info(make_camera_info(), is_rectified=is_rectified)
    cropped = CameraModel.from_camera_info(make_camera_info((100, 60, 400, 200), (2, 4)), is_rectified=is_rectified)
    assert cropped.size == (200, 50) and (full_model.fx, full_model.cx) == ((450, 310) if is_rectified else (500, 320))
    np.testing.assert_allclose(cropped.unproject((10, 20)), full_model.unproject((120, 140)))


def test_roi_outside_the_calibrated_image_is_ignored():
    assert CameraModel.from_camera_info(make_camera_info((100, 60, 640, 480))).cx == 320


@pytest.mark.parametrize(
    ("matrix_key", "distortion_key", "extra_text", "distortion_model"),
    [
        ("camera_matrix", "distortion_coefficients", "image_width: 640\nimage_height: 480\n", "plumb_bob"),
        ("cameraMatrix", "distCoeffs", "imageSize: [ 640, 480 ]\n", "plumb_bob"),
        ("K", "D", "image_width: 640\nimage_height: 480\nfisheye_model: 1\n", "equidistant"),
    ],
)
def test_opencv_calibration_file_is_read(tmp_path, matrix_key, distortion_key, extra_text, distortion_model):
    expected = CameraModel((640, 480), 500.5, 510, 320, 240, (-0.1, 0.04, 1e-5, 0), distortion_model)
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write(matrix_key, expected.matrix)
    storage.write(distortion_key, np.array([expected.distortion]))
    body = storage.releaseAndGetString().partition("\n")[2]
    for directive in ("%YAML:1.0", "%YAML 1.2"):
        (tmp_path / "lens.yaml").write_text(f"{directive}\n{body}{extra_text}")
        assert CameraModel.from_file(tmp_path / "lens.yaml") == expected
