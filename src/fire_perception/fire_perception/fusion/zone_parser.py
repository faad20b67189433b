"""Parses the entries of the `ignore_boxes` and `ignore_places` settings."""

import math
import re

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box


def parse_ignore_box(text: str) -> tuple[str, Box]:
    """Return the sensor and the box in `text`, which is `SENSOR X1 Y1 X2 Y2`, or raise ValueError."""
    tokens = split_tokens(text)
    box = _parse_four_numbers(tokens[1:])
    if box is None or not boxes.compute_area(box):
        raise ValueError(
            f"ignore_boxes entry '{text}' is invalid: write it as 'SENSOR X1 Y1 X2 Y2', the top left first"
        )
    return tokens[0], box


def parse_ignore_sphere(text: str) -> tuple[np.ndarray, float]:
    """Return the center and the radius in `text`, which is `X Y Z RADIUS`, or raise ValueError."""
    sphere = _parse_four_numbers(split_tokens(text))
    if sphere is None or sphere[3] <= 0:
        raise ValueError(f"ignore_places entry '{text}' is invalid: write it like '4.0 2.5 1.0 0.5', the radius last")
    return np.array(sphere[:3]), sphere[3]


def split_tokens(text: str) -> list[str]:
    """Return the words and numbers in `text`, without separators and brackets."""
    return re.findall(r"[^\s,;:\[\]()]+", text)


def _parse_four_numbers(tokens: list[str]) -> Box | None:
    try:
        first, second, third, fourth = map(float, tokens)
    except ValueError:
        return None
    numbers = first, second, third, fourth
    return numbers if math.isfinite(sum(numbers)) else None
