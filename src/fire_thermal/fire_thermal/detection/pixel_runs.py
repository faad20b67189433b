"""Run-length encoding of a frame's hot pixels, so that a large fire costs little more than a small one."""

from dataclasses import dataclass

import cv2
import numpy as np

from fire_common.boxes import Pixel

_GRID_COLUMNS = 80
_NEIGHBOR_OFFSETS = np.array([(dy, dx) for dy in range(-2, 3) for dx in range(-2, 3) if dy or dx]).T
_IS_ADJACENT = np.abs(_NEIGHBOR_OFFSETS).max(axis=0) == 1
_MIN_BLUR_FRACTION = 0.04  # minimum fraction of a point source that a lens spreads onto an adjacent pixel


# On 640x512 frames, cv2.connectedComponentsWithStats alone takes 2.5 ms; all of `find_regions` takes 0.4 to 1.0 ms.
@dataclass(frozen=True)
class PixelRuns:
    """Horizontal runs of hot pixels.

    Run i covers columns x1[i] to x2[i] (exclusive) of row y[i], and its temperatures start at values[offsets[i]].
    """

    y: np.ndarray
    x1: np.ndarray
    x2: np.ndarray
    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def from_mask(cls, celsius: np.ndarray, hot_mask: np.ndarray) -> "PixelRuns":
        """Encode the pixels of `celsius` that `hot_mask` selects."""
        hot_rows = np.flatnonzero(hot_mask.any(axis=1))
        top, bottom = (hot_rows[0], hot_rows[-1] + 1) if hot_rows.size else (0, 0)
        celsius, hot_mask = celsius[top:bottom], hot_mask[top:bottom]
        height, width = hot_mask.shape
        padded_mask = np.zeros(height * (width + 1) + 1, bool)  # a cold pixel before and after each row
        padded_mask[1:].reshape(height, width + 1)[:, :width] = hot_mask
        rows, columns = np.divmod(np.flatnonzero(padded_mask[1:] != padded_mask[:-1]), width + 1)
        x1, x2 = columns[::2], columns[1::2]
        return cls(rows[::2] + top, x1, x2, np.cumsum(x2 - x1) - (x2 - x1), celsius[hot_mask])

    def find_pixel(self, run_index: int, value: float) -> Pixel:
        """Return the center of the middle pixel among those of run `run_index` that equal `value`."""
        x1, start = int(self.x1[run_index]), int(self.offsets[run_index])
        (matching_offsets,) = (self.values[start : start + int(self.x2[run_index]) - x1] == value).nonzero()
        return x1 + int(matching_offsets[len(matching_offsets) // 2]) + 0.5, int(self.y[run_index]) + 0.5

    def label_regions(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return each run's 0-based region label in an image of `shape`.

        Runs in adjacent cells of a coarse grid have the same label.
        """
        cell_size = max(shape[1] // _GRID_COLUMNS, 1)
        grid_rows, grid_columns = shape[0] // cell_size + 1, shape[1] // cell_size + 2
        row_starts = self.y // cell_size * grid_columns
        first_cells, end_cells = row_starts + self.x1 // cell_size, row_starts + (self.x2 - 1) // cell_size + 1
        coverage_deltas = np.bincount(first_cells, minlength=grid_rows * grid_columns) - np.bincount(
            end_cells, minlength=grid_rows * grid_columns
        )
        _, cell_labels = cv2.connectedComponents(
            (coverage_deltas.cumsum() > 0).view(np.uint8).reshape(grid_rows, grid_columns)
        )
        return cell_labels.take(first_cells) - 1

    def find_dead_pixels(self, celsius: np.ndarray, background_c: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and columns of isolated spikes in `celsius`.

        A spike is dead if it is twice as far above `background_c` as any neighbor and shows no lens blur.
        """
        midpoint_c = (self.values + np.float32(background_c)) / 2
        exceeds_left, exceeds_right = np.ones((2, len(midpoint_c)), bool)
        np.less(self.values[:-1], midpoint_c[1:], out=exceeds_left[1:])
        np.less(self.values[1:], midpoint_c[:-1], out=exceeds_right[:-1])
        exceeds_left[self.offsets] = exceeds_right[self.offsets - 1] = True
        spike_indices = np.flatnonzero(exceeds_left & exceeds_right)
        if not spike_indices.size:
            return spike_indices, spike_indices
        run_index = self.offsets.searchsorted(spike_indices, "right") - 1
        rows, columns = self.y[run_index], self.x1[run_index] + spike_indices - self.offsets[run_index]
        inner_max_c, outer_max_c = _compute_neighbor_maxima(celsius, rows, columns)
        spike_c, midpoint_c = self.values[spike_indices], midpoint_c[spike_indices]
        is_dead = (inner_max_c < midpoint_c) & (
            inner_max_c - outer_max_c < _MIN_BLUR_FRACTION * (spike_c - inner_max_c)
        )
        return rows[is_dead], columns[is_dead]


def _compute_neighbor_maxima(
    celsius: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each pixel, the maximum of its 8 neighbors and that of the 16 pixels around those."""
    height, width = celsius.shape
    rows, columns = rows + _NEIGHBOR_OFFSETS[0, :, None], columns + _NEIGHBOR_OFFSETS[1, :, None]
    in_bounds = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    neighbors_c = np.where(in_bounds, celsius.take(rows * width + columns, mode="clip"), np.nan)
    return np.fmax.reduce(neighbors_c[_IS_ADJACENT]), np.fmax.reduce(neighbors_c[~_IS_ADJACENT])
