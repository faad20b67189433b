"""Camera intrinsics: pixels to rays and back. Rays are in the optical frame: x right, y down, z forward."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fire_common.boxes import Pixel, Size
from fire_common.errors import FireError
from fire_common.io.files import MAX_YAML_MIB, parse_yaml, read_bytes

_FISHEYE_MODELS = ("equidistant", "fisheye")
_ZERO_VECTOR = np.zeros(3)
# What ROS, OpenCV's samples and its tutorials call each entry of a calibration file.
_MATRIX_KEYS = ("camera_matrix", "cameraMatrix", "K", "mtx")
_DISTORTION_KEYS = ("distortion_coefficients", "dist_coeffs", "dist_coeff", "distCoeffs", "D", "dist")
_SIZE_KEYS = ("image_size", "imageSize", "cameraResolution")


def is_rectified_topic(topic: str) -> bool:
    """Return whether the name of the image `topic` marks it as rectified, as in `image_rect_color`."""
    return re.search(r"(?<![a-z])rect(ified)?(?![a-z])", topic.lower()) is not None


@dataclass(frozen=True)
class CameraModel:
    """The intrinsics and lens distortion of a camera, for images of `size`."""

    size: Size
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"

    @classmethod
    def from_field_of_view(cls, size: Size, horizontal_deg: float) -> "CameraModel":
        """Return an undistorted, centered model with a horizontal field of view of `horizontal_deg`."""
        focal_length_px = size[0] / 2 / math.tan(math.radians(horizontal_deg) / 2)
        return cls(size, focal_length_px, focal_length_px, size[0] / 2, size[1] / 2)

    @classmethod
    def from_camera_info(cls, info: Any, *, is_rectified: bool = False) -> "CameraModel | None":
        """Return the model of the published images from the ROS 1 or ROS 2 `CameraInfo` `info`, or None if invalid.

        Rectified images are described by the projection matrix, and have no distortion.
        """
        k, d, p = (info.k, info.d, info.p) if hasattr(info, "k") else (info.K, info.D, info.P)
        size = info.width, info.height
        if is_rectified:
            model = cls._create_if_valid(size, np.reshape(p, (3, 4))[:, :3].ravel() if p[0] else k, (), "plumb_bob")
        else:
            model = cls._create_if_valid(size, k, d, info.distortion_model)
        return model and model._apply_roi(info.roi)._apply_binning(info.binning_x or 1, info.binning_y or 1)

    @classmethod
    def from_file(cls, path: Path) -> "CameraModel":
        """Read the YAML of ROS's camera_calibration or OpenCV's `FileStorage`. Raise FireError if it is invalid."""
        # OpenCV's version directive and type tags are not standard YAML.
        content = re.sub(rb"%YAML:.*|!!opencv-[\w-]+", b"", read_bytes(path, MAX_YAML_MIB))
        data = parse_yaml(content, str(path))
        try:
            has_size_entry = "image_width" not in data and any(key in data for key in _SIZE_KEYS)
            size = _get_values(data, _SIZE_KEYS) if has_size_entry else (data["image_width"], data["image_height"])
            width, height = map(int, size)
            model = cls._create_if_valid(
                (width, height),
                _get_values(data, _MATRIX_KEYS),
                _get_values(data, _DISTORTION_KEYS),
                data.get("distortion_model", "equidistant" if data.get("fisheye_model") else "plumb_bob"),
            )
        except KeyError as error:
            raise FireError(f"{path} is not a camera calibration: it has no entry {error}") from None
        except (TypeError, ValueError, OverflowError):
            model = None
        if model is None:
            raise FireError(f"{path} is not a camera calibration: check its size, camera_matrix and distortion")
        return model

    @classmethod
    def _create_if_valid(cls, size: Size, k: Any, d: Any, distortion_model: str) -> "CameraModel | None":
        matrix, distortion = [float(value) for value in k], tuple(float(value) for value in d)
        if len(matrix) != 9 or not all(map(math.isfinite, (*matrix, *distortion))):
            return None
        valid_lengths = (4,) if distortion_model in _FISHEYE_MODELS else (4, 5, 8, 12, 14)
        if min(*size, matrix[0], matrix[4]) <= 0 or (any(distortion) and len(distortion) not in valid_lengths):
            return None
        return cls(size, matrix[0], matrix[4], matrix[2], matrix[5], distortion, distortion_model)

    @property
    def matrix(self) -> np.ndarray:
        """The 3x3 intrinsic matrix."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def rescale(self, size: Size) -> "CameraModel | None":
        """Return the model for images of `size`, or None if the aspect ratio differs, which means an unknown crop."""
        if size == self.size:
            return self
        scale_x, scale_y = size[0] / self.size[0], size[1] / self.size[1]
        return None if abs(scale_x / scale_y - 1) > 0.01 else self._scale_intrinsics(size, scale_x, scale_y)

    def _apply_roi(self, roi: Any) -> "CameraModel":
        """Return the model of the `RegionOfInterest` `roi`.

        An empty region means the whole image. One that exceeds `size` is from a driver that calibrated the crop itself.
        """
        if not (0 < roi.width <= self.size[0] - roi.x_offset and 0 < roi.height <= self.size[1] - roi.y_offset):
            return self
        return replace(self, size=(roi.width, roi.height), cx=self.cx - roi.x_offset, cy=self.cy - roi.y_offset)

    def _apply_binning(self, factor_x: int, factor_y: int) -> "CameraModel":
        size = max(self.size[0] // factor_x, 1), max(self.size[1] // factor_y, 1)
        return self._scale_intrinsics(size, 1 / factor_x, 1 / factor_y)

    def _scale_intrinsics(self, size: Size, scale_x: float, scale_y: float) -> "CameraModel":
        return replace(
            self, size=size, fx=self.fx * scale_x, fy=self.fy * scale_y, cx=self.cx * scale_x, cy=self.cy * scale_y
        )

    def unproject(self, pixel: Pixel) -> np.ndarray:
        """Return the ray through `pixel`, scaled to z = 1."""
        if not self._is_distorted:
            return np.array([(pixel[0] - self.cx) / self.fx, (pixel[1] - self.cy) / self.fy, 1.0])
        x, y = self._opencv_module.undistortPoints(np.array([[pixel]], float), self.matrix, self._coefficients).ravel()
        return np.array([x, y, 1.0])

    def project(self, point: np.ndarray) -> Pixel | None:
        """Return the pixel of `point`, which may be outside the image.

        Return None if `point` is behind the camera or outside the valid range of the distortion model.
        """
        if point[2] <= 1e-6:
            return None
        x, y = float(point[0] / point[2]), float(point[1] / point[2])
        if not self._is_distorted:
            return self.fx * x + self.cx, self.fy * y + self.cy
        pixels, _ = self._opencv_module.projectPoints(
            np.array([[[x, y, 1.0]]]), _ZERO_VECTOR, _ZERO_VECTOR, self.matrix, self._coefficients
        )
        pixel = float(pixels[0, 0, 0]), float(pixels[0, 0, 1])
        # Far outside the view, a distortion polynomial folds points back into the image.
        ray = self.unproject(pixel)
        return pixel if math.hypot(ray[0] - x, ray[1] - y) < 0.05 * (1 + math.hypot(x, y)) else None

    @property
    def _is_distorted(self) -> bool:
        return any(self.distortion) or self.distortion_model in _FISHEYE_MODELS

    @property
    def _opencv_module(self) -> Any:
        return cv2.fisheye if self.distortion_model in _FISHEYE_MODELS else cv2

    @property
    def _coefficients(self) -> np.ndarray:
        return np.array(self.distortion) if any(self.distortion) else np.zeros(4)


def _get_values(calibration: Any, keys: tuple[str, ...]) -> list[Any]:
    """Return the flattened matrix or list under the first of `keys` in `calibration`. Raise KeyError without one."""
    entry = calibration[next((key for key in keys if key in calibration), keys[0])]
    return list(np.ravel(entry["data"] if isinstance(entry, dict) else entry))
