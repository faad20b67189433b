"""Tiled inference for distant fires: each frame processes a few tiles and revisits those with detections."""

import math
from collections import deque
from collections.abc import Iterator

from fire_common import boxes
from fire_common.boxes import Size
from fire_common.detections import FLAME, Detection

Tile = tuple[int, int, int, int]
_OVERLAP_FRACTION = 0.125  # of a tile's side; a fire up to this size lies entirely within some tile
_REVISIT_COUNT = 5  # times a tile is revisited after its last detection
_MAX_REVISIT_TILES = 64  # the upper limit of `max_incidents`
_CLEAR_SCORE = 0.5
_MIN_LARGE_FRAME_PIXELS = 1920 * 1000
_COARSE_TILE_FRACTION = 0.365  # of each side of the image, which gives a grid of 3 by 3
_COARSE_SWEEP_PERIOD = 4  # in frames


def compute_tile_grid(size: Size, tile_size: Size) -> list[Tile]:
    """Return overlapping tiles that cover an image of `size`, or none if it is barely larger than `tile_size`."""
    if max(size) < 1.5 * max(tile_size):
        return []

    def compute_offsets(length: int, tile_px: int) -> list[int]:
        max_offset = max(length - tile_px, 0)
        step_count = math.ceil(max_offset / (tile_px * (1 - _OVERLAP_FRACTION)))
        return [round(max_offset * step / max(step_count, 1)) for step in range(step_count + 1)]

    return [
        (x, y, min(x + tile_size[0], size[0]), min(y + tile_size[1], size[1]))
        for y in compute_offsets(size[1], tile_size[1])
        for x in compute_offsets(size[0], tile_size[0])
    ]


def is_large_frame(size: Size) -> bool:
    """Return whether an image of `size` has enough pixels for coarse tiles to reveal more than the whole frame."""
    return size[0] * size[1] >= _MIN_LARGE_FRAME_PIXELS


class TileSchedule:
    """Selects each frame's tiles from a cyclic sweep of the grid and a queue of tiles to revisit."""

    def __init__(self, size: Size, tile_size: Size) -> None:
        self.size = size
        self._tile_size = tile_size
        self._sweep = deque(compute_tile_grid(size, tile_size))
        self._revisit_queue: deque[tuple[Tile, int]] = deque()

    def select_tiles(self, count: int) -> Iterator[Tile]:
        """Yield up to `count` tiles, alternating between revisits and the sweep so that neither starves."""
        revisit_count, sweep_count = len(self._revisit_queue), len(self._sweep)
        for slot in range(count):
            if revisit_count and self._revisit_queue and (slot % 2 == 0 or not sweep_count):
                revisit_count -= 1
                yield self._pop_revisit_tile()
            elif sweep_count:
                sweep_count -= 1
                yield self._pop_sweep_tile()

    def _pop_revisit_tile(self) -> Tile:
        tile, remaining_visits = self._revisit_queue.popleft()
        if remaining_visits > 1:
            self._revisit_queue.append((tile, remaining_visits - 1))
        return tile

    def _pop_sweep_tile(self) -> Tile:
        self._sweep.rotate(-1)
        return self._sweep[-1]

    def schedule_revisit(self, detection: Detection) -> None:
        """Queue a tile centered on `detection`, replacing those that contain it, so that it follows camera motion."""
        x, y = boxes.compute_center(detection.box)
        other_tiles = [(tile, visits) for tile, visits in self._revisit_queue if not _is_inside_tile(x, y, tile)]
        width, height = map(min, self._tile_size, self.size)
        left = min(max(round(x - width / 2), 0), self.size[0] - width)
        top = min(max(round(y - height / 2), 0), self.size[1] - height)
        self._revisit_queue = deque(
            [*other_tiles, ((left, top, left + width, top + height), _REVISIT_COUNT)], maxlen=_MAX_REVISIT_TILES
        )


class CoarseTileSchedule(TileSchedule):
    """The schedule for large frames. Tiles have the frame's aspect ratio, so they need no other input shape."""

    def __init__(self, size: Size) -> None:
        super().__init__(size, (round(size[0] * _COARSE_TILE_FRACTION), round(size[1] * _COARSE_TILE_FRACTION)))
        self._frame_count = 0

    def select_tiles(self, count: int) -> Iterator[Tile]:
        """Yield a tile to revisit if there is one, and in every few frames one of the sweep. `count` is ignored."""
        self._frame_count += 1
        if self._revisit_queue:
            yield self._pop_revisit_tile()
        if self._frame_count % _COARSE_SWEEP_PERIOD == 0:
            yield self._pop_sweep_tile()


def _is_inside_tile(x: float, y: float, tile: Tile) -> bool:
    return tile[0] <= x <= tile[2] and tile[1] <= y <= tile[3]


def is_reportable(detection: Detection, tile: Tile, *, is_coarse: bool) -> bool:
    """Return whether to keep `detection` from `tile`.

    Large smoke is left to the full frame, which has context, and so is a large flame in a coarse tile.
    """
    is_small = boxes.compute_area(detection.box) < 0.25 * boxes.compute_area(tile)
    return is_small or (detection.label == FLAME and not is_coarse)


def remove_redundant(tile_detections: list[Detection], frame_detections: list[Detection]) -> list[Detection]:
    """Return the `tile_detections` that no clear detection in `frame_detections` overlaps."""
    return [
        detection
        for detection in tile_detections
        if not any(
            other.label == detection.label
            and other.score >= min(detection.score, _CLEAR_SCORE)
            and boxes.compute_intersection(other.box, detection.box)
            for other in frame_detections
        )
    ]


def merge_detections(detections: list[Detection]) -> list[Detection]:
    """Return `detections` with overlapping boxes of one class merged, including parts split by a tile boundary."""
    merged_detections: list[Detection] = []
    for candidate in sorted(detections, key=lambda detection: -detection.score):
        for index, existing in enumerate(merged_detections):
            smaller_area = min(boxes.compute_area(existing.box), boxes.compute_area(candidate.box))
            if (
                existing.label == candidate.label
                and boxes.compute_intersection(existing.box, candidate.box) > 0.3 * smaller_area
            ):
                merged_detections[index] = Detection(
                    existing.label, existing.score, boxes.compute_union_box((existing.box, candidate.box))
                )
                break
        else:
            merged_detections.append(candidate)
    return merged_detections
