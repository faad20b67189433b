"""Scene signatures: small images by which a region is recognized again in a later frame.

A signature is one format byte followed by a 32x24 image of 8-bit levels. Consumers treat it as opaque.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fire_common import boxes
from fire_common.boxes import Box, Pixel, Size

_WIDTH, _HEIGHT = 32, 24  # in cells
_GRAY_FORMAT, _THERMAL_FORMAT = 1, 2
_THERMAL_LINEAR_RANGE_C, _THERMAL_LEVEL_SCALE = 1.0, 24.0
_MAX_SHIFT_X, _MAX_SHIFT_Y = 20, 12  # in cells
_NOISE_LEVEL = 0.7  # detail of this amplitude has half weight
_LINE_LENGTH = 11
_EDGE_MARGIN = 0.25  # cells by which a flame may exceed its box
_BOX_MARGIN = 1.0  # cells around a box that its content affects
_MIN_SURROUNDING_CELLS = 120
_MIN_CORRELATION = 0.5
_MIN_SIGNIFICANCE = 9.5  # correlation times the square root of the cell count; unrelated scenes stay below it
_MIN_VIEW_CELLS, _MAX_SAME_VIEW_SHIFT = 120.0, 0.75
_RING_WIDTH = 2.0  # cells around a box in which an occluder shows
_MAX_RING_CHANGE, _MAX_CHANGE_BELOW = 0.65, 0.8  # relative to the amplitude of the detail
_RING_ERROR_RATIO, _MIN_RING_ERROR = 2.0, 1.5
_MIN_FLAME_EXCESS = 50.0
_MIN_GAIN = 0.2
_MIN_TRANSMISSION = 0.5
_SATURATED_LEVEL = 235
_MAX_SATURATED_FRACTION = 0.2
_OVEREXPOSURE_GAIN = 1.5


@dataclass(frozen=True)
class _SceneImage:
    is_thermal: bool
    levels: np.ndarray
    # A band-pass of `levels` divided by its local amplitude, which makes it independent of lighting.
    pattern: np.ndarray


def convert_to_finite(thumbnail: np.ndarray) -> np.ndarray:
    """Return `thumbnail` as float32 without NaN or infinity. It may be the same array."""
    values = thumbnail.astype(np.float32, copy=False)
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def compute_signature(thumbnail: np.ndarray) -> bytes:
    """Return the signature of a one-channel `thumbnail`: gray levels if its dtype is uint8, otherwise °C."""
    if thumbnail.dtype == np.uint8:
        return bytes([_GRAY_FORMAT]) + cv2.resize(thumbnail, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA).tobytes()
    celsius = cv2.resize(convert_to_finite(thumbnail), (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
    median_c = sum(np.sort(celsius, axis=None)[celsius.size // 2 - 1 :][:2].tolist()) / 2  # `np.median` is slow
    # Companding resolves 0.04 °C near the median, and still covers 100 °C on either side of it.
    levels = 128 + _THERMAL_LEVEL_SCALE * np.arcsinh((celsius - median_c) / _THERMAL_LINEAR_RANGE_C)
    return bytes([_THERMAL_FORMAT]) + levels.round().clip(0, 255).astype(np.uint8).tobytes()


def locate_region(reference_signature: bytes, current_signature: bytes, box: Box, size: Size) -> Box | None:
    """Return where `box`, in pixels of the reference frame of `size`, lies in the current frame.

    Return None unless the surroundings of `box` match and the region is visible: in view, and not occluded, veiled
    or overexposed. The content of `box` may have changed. An empty or unknown signature gives None.
    """
    reference, current = _decode_signature(reference_signature), _decode_signature(current_signature)
    if reference is None or current is None or reference.is_thermal != current.is_thermal or min(size) <= 0:
        return None
    cell_box = boxes.scale_box(box, _WIDTH / size[0], _HEIGHT / size[1])
    surroundings = (~_create_box_mask(cell_box, _BOX_MARGIN)).astype(np.float32)
    if surroundings.sum() < _MIN_SURROUNDING_CELLS:  # the box fills the image
        surroundings = np.ones_like(surroundings)
    offset = _find_offset(reference, current, surroundings)
    if (
        offset is None
        or boxes.compute_fraction_inside(boxes.shift_box(cell_box, *offset), (0, 0, _WIDTH, _HEIGHT)) <= 0.5
    ):
        return None
    if not _is_region_visible(reference, current, offset, cell_box):
        return None
    return boxes.shift_box(box, offset[0] * size[0] / _WIDTH, offset[1] * size[1] / _HEIGHT)


def is_same_view(reference_signature: bytes, current_signature: bytes) -> bool | None:
    """Return whether both signatures show the same scene without a shift, or None if either has too little detail."""
    reference, current = _decode_signature(reference_signature), _decode_signature(current_signature)
    if reference is None or current is None:
        return None
    if min(np.square(image.pattern).sum() for image in (reference, current)) < _MIN_VIEW_CELLS:
        return None
    offset = _find_offset(reference, current, np.ones_like(reference.pattern))
    return offset is not None and math.hypot(*offset) < _MAX_SAME_VIEW_SHIFT


@lru_cache(maxsize=256)
def _decode_signature(signature: bytes) -> _SceneImage | None:
    if len(signature) != 1 + _WIDTH * _HEIGHT or signature[0] not in (_GRAY_FORMAT, _THERMAL_FORMAT):
        return None
    levels = np.frombuffer(signature, np.uint8, offset=1).reshape(_HEIGHT, _WIDTH).astype(np.float32)
    # Odd reflection continues a gradient, so that vignetting leaves no detail at the border.
    padded = np.pad(levels, 4, mode="reflect", reflect_type="odd")
    detail = (cv2.GaussianBlur(padded, (5, 5), 0.6) - cv2.GaussianBlur(padded, (9, 9), 1.3))[4:-4, 4:-4]
    # A horizon or a pipe looks the same after the camera has turned along it, so it is no evidence of a match.
    detail -= cv2.blur(detail, (_LINE_LENGTH, 1))
    detail -= cv2.blur(detail, (1, _LINE_LENGTH))
    amplitude = np.sqrt(cv2.GaussianBlur(detail * detail, (7, 7), 1.5) + _NOISE_LEVEL**2)
    return _SceneImage(signature[0] == _THERMAL_FORMAT, levels, detail / amplitude)


def _create_box_mask(cell_box: Box, margin: float) -> np.ndarray:
    """Return the mask of the cells that `cell_box`, padded by `margin`, touches."""
    x1, y1, x2, y2 = boxes.pad_box(cell_box, margin)
    mask = np.zeros((_HEIGHT, _WIDTH), bool)
    mask[max(math.floor(y1), 0) : max(math.ceil(y2), 0), max(math.floor(x1), 0) : max(math.ceil(x2), 0)] = True
    return mask


def _find_offset(reference: _SceneImage, current: _SceneImage, mask: np.ndarray) -> Pixel | None:
    """Return the translation in cells at which `reference`, inside `mask`, matches `current`, or None."""

    def correlate(image: np.ndarray, template: np.ndarray) -> np.ndarray:
        padded = cv2.copyMakeBorder(image, _MAX_SHIFT_Y, _MAX_SHIFT_Y, _MAX_SHIFT_X, _MAX_SHIFT_X, cv2.BORDER_CONSTANT)
        return cv2.matchTemplate(padded, template, cv2.TM_CCORR)

    template = reference.pattern * mask
    reference_energy = correlate(np.ones_like(mask), template * template).clip(1e-3)
    current_energy = correlate(current.pattern * current.pattern, mask).clip(1e-3)
    correlations = correlate(current.pattern, template) / np.sqrt(reference_energy * current_energy)
    # A pattern has unit energy in each cell with detail, so the energy counts the cells that support a match.
    significances = correlations * np.sqrt(np.minimum(reference_energy, current_energy))
    _, significance, _, (column, row) = cv2.minMaxLoc(significances)
    if significance < _MIN_SIGNIFICANCE or correlations[row, column] < _MIN_CORRELATION:
        return None
    return (
        column - _MAX_SHIFT_X + _interpolate_peak(correlations[row], column),
        row - _MAX_SHIFT_Y + _interpolate_peak(correlations[:, column], row),
    )


def _interpolate_peak(values: np.ndarray, index: int) -> float:
    """Return the offset from `index` of the vertex of a parabola through the three `values` around it."""
    if not 0 < index < len(values) - 1:
        return 0.0
    left, middle, right = values[index - 1 : index + 2].tolist()
    return min(max((right - left) / max(2 * (2 * middle - left - right), 1e-6), -0.5), 0.5)


def _is_region_visible(reference: _SceneImage, current: _SceneImage, offset: Pixel, cell_box: Box) -> bool:
    translation = np.array([[1, 0, -offset[0]], [0, 1, -offset[1]]])
    size = _WIDTH, _HEIGHT
    levels = cv2.warpAffine(current.levels, translation, size, borderMode=cv2.BORDER_REPLICATE)
    coverage = cv2.warpAffine(np.ones_like(current.levels), translation, size, borderMode=cv2.BORDER_CONSTANT)
    in_view = coverage > 0.6
    inside_mask = in_view & _create_box_mask(cell_box, 0)
    outside_mask = in_view & ~_create_box_mask(cell_box, _EDGE_MARGIN)
    if not inside_mask.any():
        return False
    if np.count_nonzero(outside_mask) < _MIN_SURROUNDING_CELLS:  # the box fills the image
        outside_mask = in_view
    gain = float((levels[outside_mask].mean() + 1) / (reference.levels[outside_mask].mean() + 1))
    outside_mask = outside_mask & ~_find_extinguished_cells(reference.levels, levels / gain, outside_mask)
    if not outside_mask.any():
        return False
    before, after = _compute_masked_detail(reference.levels, outside_mask), _compute_masked_detail(levels, outside_mask)
    contrast_gain = float((np.abs(after[outside_mask]).mean() + 0.01) / (np.abs(before[outside_mask]).mean() + 0.01))
    if _is_occluded(contrast_gain * before, after, cell_box, outside_mask & ~inside_mask):
        return False
    if reference.is_thermal:
        return True
    is_veiled = contrast_gain < _MIN_TRANSMISSION * gain
    is_saturated = (levels[inside_mask] > _SATURATED_LEVEL).mean() > _MAX_SATURATED_FRACTION
    # A higher exposure turns a flame white, which the detector may miss. A flame that went out leaves a darker box.
    is_overexposed = gain > _OVEREXPOSURE_GAIN and levels[inside_mask].max() >= reference.levels[inside_mask].max()
    return not (is_veiled or is_saturated or is_overexposed or gain < _MIN_GAIN)


def _find_extinguished_cells(before: np.ndarray, after: np.ndarray, outside_mask: np.ndarray) -> np.ndarray:
    """Return the mask of the bright spots of `before` that are gone in `after`, such as the flame below a smoke box."""
    background = np.maximum(after, cv2.medianBlur(before.astype(np.uint8), 11))
    is_extinguished = outside_mask & (before - background > _MIN_FLAME_EXCESS)
    return cv2.dilate(is_extinguished.view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def _compute_masked_detail(levels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return a band-pass of `levels` to which only the cells in `mask` contribute. It is 0 in the other cells."""
    weights = mask.astype(np.float32)
    fine, coarse = (
        cv2.GaussianBlur(levels * weights, (5, 5), sigma) / (cv2.GaussianBlur(weights, (5, 5), sigma) + 1e-6)
        for sigma in (0.5, 1.1)
    )
    return (fine - coarse) * weights


def _is_occluded(before: np.ndarray, after: np.ndarray, cell_box: Box, outside_mask: np.ndarray) -> bool:
    """Return whether the detail next to `cell_box` has changed by more than noise and misalignment explain."""
    ring = outside_mask & _create_box_mask(cell_box, _RING_WIDTH)
    ring[: max(math.floor(cell_box[1]), 0)] = False  # smoke above the fire has hidden these cells in the reference
    if not ring.any():
        return False
    # A least-squares shift of the neighborhood removes the residual of rotation and parallax.
    neighborhood = outside_mask & _create_box_mask(cell_box, 3 * _RING_WIDTH)
    gradients = np.dstack(np.gradient((before + after) / 2))
    shift = np.linalg.lstsq(gradients[neighborhood], (after - before)[neighborhood], rcond=None)[0].clip(-1, 1)
    errors, amplitudes = np.abs(after - before - gradients @ shift), (np.abs(before) + np.abs(after)) / 2
    tolerance = max(_RING_ERROR_RATIO * float(np.median(errors[outside_mask])), _MIN_RING_ERROR)
    # A person or a vehicle that is no wider than the box shows only below it.
    below_mask = ring & _create_box_mask((cell_box[0], cell_box[3], cell_box[2], _HEIGHT), 1)
    return any(
        cells.any() and errors[cells].mean() > max(tolerance, max_change * amplitudes[cells].mean())
        for cells, max_change in ((ring, _MAX_RING_CHANGE), (below_mask, _MAX_CHANGE_BELOW))
    )
