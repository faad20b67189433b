"""Merges the event streams of a bag's cameras into one stream in order of time."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from fire_perception.pipeline.events import DepthEvent, Event, GpsFixEvent, RigEvent, TimeJump, TransformEvent

_MAX_PENDING_DEPTH_IMAGES = 8

PayloadT = TypeVar("PayloadT")


def merge_events(
    streams: Mapping[str, Iterable[tuple[Event, PayloadT]]],
) -> Iterator[tuple[str, Event, PayloadT]]:
    """Yield the camera, event and payload of each item of `streams`, which are keyed by camera.

    Every stream contains the bag's transforms, GPS fixes and time jumps. Each of those is yielded only once.
    """
    if len(streams) == 1:
        yield from ((camera, *item) for camera, stream in streams.items() for item in stream)
        return
    duplicate_filter = _DuplicateFilter()
    batches = (_batch_by_time(camera, stream) for camera, stream in streams.items())
    for _, camera, items in heapq.merge(*batches, key=lambda batch: batch[0]):
        for event, payload in items:
            if new_event := duplicate_filter.filter_event(camera, event):
                yield camera, new_event, payload


def _batch_by_time(
    camera: str, stream: Iterable[tuple[Event, PayloadT]]
) -> Iterator[tuple[float, str, list[tuple[Event, PayloadT]]]]:
    """Group each event that has a time with the rig events before it, which have none."""
    items: list[tuple[Event, PayloadT]] = []
    depth_indices: list[int] = []
    for item in stream:
        event = item[0]
        if isinstance(event, DepthEvent):
            if len(depth_indices) == _MAX_PENDING_DEPTH_IMAGES:  # the color camera has a gap
                del items[depth_indices.pop(0)]
                depth_indices = [index - 1 for index in depth_indices]
            depth_indices.append(len(items))
        items.append(item)
        if not isinstance(event, RigEvent):
            yield event.time_s, camera, items
            items, depth_indices = [], []
    yield math.inf, camera, items


class _DuplicateFilter:
    """Passes the Nth shared event of each kind only from the first camera whose stream reaches it."""

    def __init__(self) -> None:
        self._camera_counts: Counter[tuple[str, object]] = Counter()
        self._passed_counts: Counter[object] = Counter()

    def filter_event(self, camera: str, event: Event) -> Event | None:
        """Return the part of `event` that no other camera has delivered, or None."""
        if isinstance(event, TransformEvent):
            links = [link for link in event.links if self._count_occurrence(camera, (event.static, *link[:2]))]
            return replace(event, links=links) if links else None
        is_shared = isinstance(event, GpsFixEvent | TimeJump)
        return event if not is_shared or self._count_occurrence(camera, type(event)) else None

    def _count_occurrence(self, camera: str, key: object) -> bool:
        """Count an occurrence of `key` in the stream of `camera`, and return whether it is new."""
        self._camera_counts[camera, key] += 1
        is_new = self._camera_counts[camera, key] > self._passed_counts[key]
        self._passed_counts[key] += is_new
        return is_new
