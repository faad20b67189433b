"""Time intervals, in seconds from the start of a recording."""

from collections.abc import Iterable, Sequence

Interval = tuple[float, float]


def merge_intervals(intervals: Iterable[Interval]) -> list[Interval]:
    """Return the union of `intervals` as sorted, disjoint intervals."""
    merged_intervals: list[Interval] = []
    for start_s, end_s in sorted(intervals):
        if merged_intervals and start_s <= merged_intervals[-1][1]:
            merged_intervals[-1] = merged_intervals[-1][0], max(merged_intervals[-1][1], end_s)
        else:
            merged_intervals.append((start_s, end_s))
    return merged_intervals


def intersect_intervals(groups: Sequence[Iterable[Interval]]) -> list[Interval]:
    """Return the sorted intervals of non-zero length that every one of `groups` covers."""
    boundaries = sorted(
        boundary
        for group in groups
        for start_s, end_s in merge_intervals(group)
        if start_s < end_s
        for boundary in ((start_s, 1), (end_s, -1))
    )
    intersection, open_count, previous_s = [], 0, 0.0
    for time_s, step in boundaries:
        if open_count == len(groups):
            intersection.append((previous_s, time_s))
        open_count, previous_s = open_count + step, time_s
    return intersection


def compute_covered_duration_s(intervals: Iterable[Interval], duration_s: float) -> float:
    """Return the length of the union of `intervals`, clipped to `duration_s`."""
    return sum((end_s - start_s for start_s, end_s in intersect_intervals([intervals, [(0.0, duration_s)]])), 0.0)
