"""Estimates camera motion from image thumbnails by phase correlation."""

import math
import struct

import cv2
import numpy as np

from fire_common.boxes import Pixel, Size
from fire_common.detections import Scene
from fire_common.geometry.scene_signature import compute_signature

THUMBNAIL_SIZE: Size = (64, 48)
_BLOCK_GRID_SIZE: Size = (8, 6)
_HANN_WINDOW = cv2.createHanningWindow(THUMBNAIL_SIZE, cv2.CV_32F)
_MIN_RESPONSE = 0.3  # unrelated images and pure noise seldom reach this phase correlation response
_CONFIDENT_RESPONSE = 0.6  # and never this one
_MIN_STEP_PX = 0.5  # in the thumbnail; less is jitter
_MOVED_THRESHOLD_PX = 1.5
_REFERENCE_CHECK_PERIOD_S = 0.5
_REFERENCE_REFRESH_PERIOD_S = 10.0
_ZERO_OFFSET: Pixel = (0.0, 0.0)
_REFERENCE_HEADER = struct.Struct("<II")


class ReferenceImage:
    """The expected view of a fixed camera. It adapts to slow changes of lighting, but not to a slow rotation."""

    def __init__(self, thumbnail: np.ndarray, size: Size) -> None:
        self._size = size
        self._initial_image = self._recent_image = thumbnail.astype(np.float32)
        self._recent_offset = _ZERO_OFFSET
        self._refreshed_s = self._checked_s = -math.inf
        self._has_moved = False

    @classmethod
    def from_bytes(cls, data: bytes) -> "ReferenceImage":
        """Deserialize the result of `to_bytes`. Corrupt `data` gives a reference that matches no camera."""
        if not isinstance(data, bytes) or len(data) != _REFERENCE_HEADER.size + _HANN_WINDOW.nbytes:
            return cls(_HANN_WINDOW, (0, 0))
        image = np.frombuffer(data, "<f4", offset=_REFERENCE_HEADER.size).reshape(_HANN_WINDOW.shape)
        return cls(image, _REFERENCE_HEADER.unpack_from(data))

    def to_bytes(self) -> bytes:
        """Serialize the image size and the initial thumbnail."""
        return _REFERENCE_HEADER.pack(*self._size) + self._initial_image.astype("<f4").tobytes()

    def has_moved(self, thumbnail: np.ndarray, size: Size, time_s: float) -> bool:
        """Return whether `thumbnail` shows another view, or `size` differs. The comparison is cached for 0.5 s."""
        if size != self._size:
            return True
        if abs(time_s - self._checked_s) >= _REFERENCE_CHECK_PERIOD_S:
            self._checked_s = time_s
            self._compare_image(thumbnail.astype(np.float32), time_s)
        return self._has_moved

    def _compare_image(self, image: np.ndarray, time_s: float) -> None:
        offset = _estimate_offset(self._initial_image, image)
        if offset is None and not _has_texture(self._initial_image):
            # A blank frame or a plain wall is no usable reference.
            self._initial_image = self._recent_image = image
            self._has_moved = False
        elif offset is None and (step := _estimate_offset(self._recent_image, image)):
            # The lighting has changed since the initial image.
            offset = self._recent_offset[0] + step[0], self._recent_offset[1] + step[1]
        if offset is None:  # only a match resets the flag
            if _is_mostly_different(self._initial_image, image) and _is_mostly_different(self._recent_image, image):
                self._has_moved = True
            return
        self._has_moved = math.hypot(*offset) > _MOVED_THRESHOLD_PX
        if not self._has_moved and abs(time_s - self._refreshed_s) >= _REFERENCE_REFRESH_PERIOD_S:
            self._recent_image, self._recent_offset, self._refreshed_s = image, offset, time_s


class CameraMotionEstimator:
    """Tracks the background shift of one camera from one-channel thumbnails at about 10 Hz."""

    def __init__(self) -> None:
        self._size: Size = (0, 0)
        self._keyframe: np.ndarray | None = None
        self._shift = _ZERO_OFFSET
        self._reference: ReferenceImage | None = None
        self._signature = b""
        self._has_moved = False

    def update(self, thumbnail: np.ndarray, size: Size, time_s: float) -> Scene:
        """Add `thumbnail`, an image of `size` resized to `THUMBNAIL_SIZE`, and return the updated scene.

        `thumbnail` holds gray levels if its dtype is uint8, otherwise °C.
        """
        image = thumbnail.astype(np.float32)
        self._size, self._signature = size, compute_signature(thumbnail)
        # The keyframe changes only on a significant step, so that jitter does not accumulate as drift.
        step = None if self._keyframe is None else _estimate_offset(self._keyframe, image)
        if step is None:
            self._keyframe = image
        elif math.hypot(*step) >= _MIN_STEP_PX:
            self._keyframe, self._shift = image, (self._shift[0] + step[0], self._shift[1] + step[1])
        self._reference = self._reference or ReferenceImage(image, size)
        self._has_moved = self._reference.has_moved(image, size, time_s)
        return self.scene

    @property
    def scene(self) -> Scene:
        """The latest estimate, with its shift in source-image pixels."""
        shift = self._shift[0] * self._size[0] / THUMBNAIL_SIZE[0], self._shift[1] * self._size[1] / THUMBNAIL_SIZE[1]
        return Scene(self._size, shift, self._has_moved, self._signature)


def _estimate_offset(previous: np.ndarray, current: np.ndarray) -> Pixel | None:
    """Return the translation from `previous` to `current`, or None if the images do not determine it."""
    offset, response = cv2.phaseCorrelate(_apply_window(previous), _apply_window(current))
    if not response >= _MIN_RESPONSE:
        return None
    if math.hypot(*offset) < _MIN_STEP_PX:
        return offset
    if (response >= _CONFIDENT_RESPONSE or _has_texture(previous)) and _is_global_motion(previous, current, offset):
        return offset
    return _ZERO_OFFSET if math.hypot(*offset) < _MOVED_THRESHOLD_PX else None


def _apply_window(image: np.ndarray) -> np.ndarray:
    return (image - np.float32(cv2.mean(image)[0])) * _HANN_WINDOW


def _is_global_motion(previous: np.ndarray, current: np.ndarray, offset: Pixel) -> bool:
    """Return whether `offset` explains the whole image.

    Phase correlation also tracks one object on a plain background, but only that object's blocks agree with it.
    """
    previous, current = cv2.blur(previous, (3, 3)), cv2.blur(current, (3, 3))  # equalizes the warp's smoothing of noise
    translation = np.array([[1, 0, offset[0]], [0, 1, offset[1]]])
    shifted = cv2.warpAffine(previous, translation, THUMBNAIL_SIZE, borderMode=cv2.BORDER_REPLICATE)
    unshifted_errors = _compute_block_differences(previous, current)
    shifted_errors = _compute_block_differences(shifted, current)
    margin = 0.01 * _compute_contrast(current)
    moved_block_count = np.count_nonzero(shifted_errors + margin < 0.7 * unshifted_errors)
    static_block_count = np.count_nonzero(unshifted_errors + margin < 0.7 * shifted_errors)
    return bool(moved_block_count >= unshifted_errors.size / 3 and moved_block_count >= static_block_count)


def _is_mostly_different(previous: np.ndarray, current: np.ndarray) -> bool:
    threshold = 0.4 * max(_compute_contrast(previous), _compute_contrast(current))
    is_changed = _compute_block_differences(cv2.blur(previous, (7, 7)), cv2.blur(current, (7, 7))) > threshold
    return bool(is_changed.mean() > 0.4)


def _compute_block_differences(previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Return the mean absolute difference of each block, after removing the global change of brightness."""
    difference = current - previous
    sorted_samples = np.sort(difference[2::4, 2::4], axis=None)
    return cv2.resize(
        np.abs(difference - sorted_samples[sorted_samples.size // 2]), _BLOCK_GRID_SIZE, interpolation=cv2.INTER_AREA
    )


def _compute_contrast(image: np.ndarray) -> float:
    return float(cv2.meanStdDev(image)[1][0, 0])


def _has_texture(image: np.ndarray) -> bool:
    """Return whether `image` has structure. Blurring removes most of the contrast of noise, and little of a scene's."""
    return _compute_contrast(cv2.blur(image, (7, 7))) > 0.5 * _compute_contrast(image) + 1e-3
