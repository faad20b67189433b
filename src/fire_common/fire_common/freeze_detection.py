"""Detects a repeated frame, including one under a changing overlay such as a clock."""

import numpy as np

CAPTION_FRACTION = 0.125  # of the height, at the top and at the bottom, where cameras overlay their name and the time
_MAX_OVERLAY_FRACTION = 0.1  # of the height, for a line of text anywhere else


def is_frozen(previous: np.ndarray, current: np.ndarray) -> bool:
    """Return whether two one-channel images are bit-identical outside the captions and one line of text."""
    if previous.shape != current.shape or previous.dtype != current.dtype:
        return False
    margin = round(CAPTION_FRACTION * len(current))
    rows, max_overlay_rows = slice(margin, len(current) - margin), _MAX_OVERLAY_FRACTION * len(current)
    first, last = rows.start, rows.stop - 1
    if last - first >= max_overlay_rows and all(
        previous[row].tobytes() != current[row].tobytes() for row in (first, last)
    ):
        return False  # two rows decide the usual case of sensor noise
    bits = f"u{current.itemsize}"  # as integers, NaN equals NaN
    changed_rows = np.flatnonzero((previous[rows].view(bits) != current[rows].view(bits)).any(axis=1))
    return not changed_rows.size or bool(changed_rows[-1] - changed_rows[0] < max_overlay_rows)
