"""Copy-paste augmentation of real flames, so that the model does not learn that an undamaged scene excludes fire."""

import cv2
import numpy as np

GLOW_MARGIN = 0.2  # copied around the box, as a fraction of its size
MIN_CONTRAST = 90  # in the red channel, between the flame and its background
SIDE_RANGE_PX = (12, 64)


def paste_flame(image: np.ndarray, source: np.ndarray, box: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Blend the flame at `box` (fractions of `source`) into `image` in place, and return its new box in pixels.

    Return None and leave `image` unchanged if the flame has too little contrast with either background.
    """
    corners = box.reshape(2, 2) * source.shape[1::-1]
    size = corners[1] - corners[0]
    (x1, y1), (x2, y2) = (corners + np.outer([-GLOW_MARGIN, GLOW_MARGIN], size)).round().astype(int)
    if size.min() < 8 or min(x1, y1) < 0 or x2 > source.shape[1] or y2 > source.shape[0]:
        return None
    scale = min(1.0, np.exp(rng.uniform(*np.log(SIDE_RANGE_PX))) / size.max())
    width, height = round((x2 - x1) * scale), round((y2 - y1) * scale)
    if min(width, height) < 6 or width >= image.shape[1] or height >= image.shape[0]:
        return None
    flame = cv2.resize(source[y1:y2, x1:x2], (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    alpha = _estimate_alpha(flame[..., 2])
    if alpha is None:
        return None
    y, x = rng.integers(0, (image.shape[0] - height, image.shape[1] - width))
    region = image[y : y + height, x : x + width]
    opaque_mask = alpha > 0.5
    if np.abs(flame - region).mean(-1)[opaque_mask].sum() < 50 * max(1, int(opaque_mask.sum())):
        return None  # the flame would be invisible against this background
    region[:] = region + alpha[..., None] * (flame - region)
    return ((corners - (x1, y1)) * scale + (x, y)).ravel()


def _estimate_alpha(red: np.ndarray) -> np.ndarray | None:
    """Return the flame's opacity from its `red` channel, faded at the edges, or None below `MIN_CONTRAST`."""
    background = np.percentile(np.concatenate([red[0], red[-1], red[:, 0], red[:, -1]]), 75)
    contrast = red.max() - background
    if contrast < MIN_CONTRAST:
        return None
    edge_fade = np.outer(_create_edge_ramp(red.shape[0]), _create_edge_ramp(red.shape[1]))
    return ((red - background) / (0.7 * contrast)).clip(0, 1) * edge_fade


def _create_edge_ramp(length: int) -> np.ndarray:
    edge_distances = np.minimum(np.arange(length), np.arange(length)[::-1])
    return (edge_distances * 7 / length).clip(0, 1)
