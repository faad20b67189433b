"""Boxes as (x1, y1, x2, y2) in pixels. They are plain floats, which are faster than NumPy for a few boxes."""

import math
from collections.abc import Iterable

Box = tuple[float, float, float, float]
Pixel = tuple[float, float]
Size = tuple[int, int]  # width, height


def compute_area(box: Box) -> float:
    """Return the area of `box`, or 0 if its corners are inverted."""
    return max(box[2] - box[0], 0.0) * max(box[3] - box[1], 0.0)


def compute_center(box: Box) -> Pixel:
    """Return the center of `box`."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def compute_extent(box: Box) -> float:
    """Return the side of a square with the area of `box`."""
    return math.sqrt(compute_area(box))


def compute_intersection(first: Box, second: Box) -> float:
    """Return the area of the intersection of `first` and `second`."""
    return compute_area(
        (max(first[0], second[0]), max(first[1], second[1]), min(first[2], second[2]), min(first[3], second[3]))
    )


def compute_iou(first: Box, second: Box) -> float:
    """Return the intersection over union of `first` and `second`."""
    intersection = compute_intersection(first, second)
    return intersection / (compute_area(first) + compute_area(second) - intersection) if intersection else 0.0


def compute_fraction_inside(inner: Box, outer: Box) -> float:
    """Return the fraction of the area of `inner` that lies in `outer`."""
    intersection = compute_intersection(inner, outer)
    return intersection / compute_area(inner) if intersection else 0.0


def compute_gap(first: Box, second: Box) -> float:
    """Return the distance between the edges of `first` and `second`, or 0 if they touch."""
    return math.hypot(
        max(first[0] - second[2], second[0] - first[2], 0.0), max(first[1] - second[3], second[1] - first[3], 0.0)
    )


def compute_union_box(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains all of `boxes`."""
    x1, y1, x2, y2 = zip(*boxes, strict=True)
    return min(x1), min(y1), max(x2), max(y2)


def shift_box(box: Box, dx: float, dy: float) -> Box:
    """Return `box` translated by `dx` and `dy`."""
    return box[0] + dx, box[1] + dy, box[2] + dx, box[3] + dy


def scale_box(box: Box, scale_x: float, scale_y: float) -> Box:
    """Return `box` scaled about the origin by `scale_x` and `scale_y`."""
    return box[0] * scale_x, box[1] * scale_y, box[2] * scale_x, box[3] * scale_y


def pad_box(box: Box, margin: float) -> Box:
    """Return `box` extended by `margin` on every side."""
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
