"""Schedules the writes of open incidents, and runs them on a worker thread."""

from fire_common.worker import LatestItemWorker
from fire_perception.fusion.fusion import Fusion
from fire_perception.fusion.incident_store import IncidentStore

_SAVE_PERIOD_S = 10.0  # boxes and positions move between changes
_RETRY_PERIOD_S = 1.0


class IncidentSaver:
    """Keeps `store` up to date with the open incidents of `fusion`, without blocking the caller."""

    def __init__(self, fusion: Fusion, store: IncidentStore) -> None:
        self.store = store
        self._fusion = fusion
        self._writer = LatestItemWorker("incident_saver", store.save)
        self._last_save_s = 0.0
        self._saved_count = 0

    def save_incidents(self, time_s: float) -> None:
        """Queue a write, unless there are no incidents and the store is known to be empty."""
        incidents = self._fusion.export_incidents(time_s)
        if incidents or self._saved_count or self.store.write_error or self._writer.error:
            self._writer.submit((incidents, time_s))
        self._last_save_s, self._saved_count = time_s, len(incidents)

    def save_if_due(self, time_s: float) -> None:
        """Queue a write if the save period has elapsed, or the retry period after a failed write."""
        period_s = _RETRY_PERIOD_S if self.store.write_error else _SAVE_PERIOD_S
        if time_s - self._last_save_s > period_s:
            self.save_incidents(time_s)

    def get_fault(self) -> str:
        """Return why incidents were not restored or may not be saved, or an empty string."""
        writer_fault = self._writer.error and f"incidents would not outlast a restart: {self._writer.error}"
        return "; ".join(filter(None, (self.store.get_fault(), writer_fault)))

    def stop(self) -> None:
        """Finish the pending write and stop the worker thread."""
        self._writer.stop(finish=True)
