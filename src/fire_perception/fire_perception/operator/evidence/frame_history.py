"""The most recent snapshots of one camera, within a memory budget."""

from fire_perception.operator.state_cache import CameraSnapshot

FrameHistory = tuple[CameraSnapshot, ...]


def append_snapshot(
    history: FrameHistory, snapshot: CameraSnapshot, duration_s: float, budget_bytes: float
) -> FrameHistory:
    """Return the last `duration_s` of `history` followed by `snapshot`.

    Above `budget_bytes`, the snapshots whose removal leaves the smallest gap are dropped, so the rest still span the
    duration.
    """
    snapshots = [entry for entry in history if snapshot.time_s - entry.time_s <= duration_s] + [snapshot]

    def compute_gap_s(index: int) -> float:
        return snapshots[index + 1].time_s - snapshots[index - 1].time_s

    excess_bytes = sum(retained.size_bytes for retained in snapshots) - budget_bytes
    while excess_bytes > 0 and len(snapshots) > 1:
        excess_bytes -= snapshots.pop(min(range(1, len(snapshots) - 1), key=compute_gap_s, default=0)).size_bytes
    return tuple(snapshots)
