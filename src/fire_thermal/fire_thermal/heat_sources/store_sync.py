"""Synchronizes a running heat source matcher with its store."""

import math
import time

from fire_common.errors import FireError
from fire_common.health import Fault, HealthState
from fire_thermal.heat_sources.matcher import HeatSourceMatcher
from fire_thermal.heat_sources.store import HeatSourceStore

_SAVE_PERIOD_S = 60.0  # limits wear on flash storage


class StoreSynchronizer:
    """Loads entries and saves renewals. While the store is unusable, the matcher is empty and `fault` is set."""

    def __init__(self, store: HeatSourceStore, matcher: HeatSourceMatcher) -> None:
        self.fault: Fault | None = None
        self._store, self._matcher = store, matcher
        self._last_save_s = -math.inf
        self._clock_offset_s = math.inf

    def synchronize(self, time_s: float) -> None:
        """Synchronize once, at the monotonic time `time_s`.

        Call about once a second, and never on the frame thread, because it may block on disk I/O.
        """
        previous_offset_s, self._clock_offset_s = self._clock_offset_s, time.time() - time_s
        try:
            # Without an RTC battery, the clock steps years ahead at the first time sync. That must expire no source.
            if self._clock_offset_s - previous_offset_s > _SAVE_PERIOD_S and (
                renewals := self._matcher.collect_renewals(include_unchanged=True)
            ):
                self._store.renew(renewals)
            entries = self._store.list_entries()
            if self.fault and entries:  # verify write access before suppression resumes
                self._store.renew({entry.id: (entry.expires_in_s, entry.view) for entry in entries})
            self._matcher.set_entries(entries)
            must_save_now = any(
                entry.expires_in_s < 2 * _SAVE_PERIOD_S or (entry.source.box and not entry.view) for entry in entries
            )
            if (must_save_now or time_s - self._last_save_s >= _SAVE_PERIOD_S) and (
                renewals := self._matcher.collect_renewals()
            ):
                self._store.renew(renewals)
                self._last_save_s = time_s
            self.fault = None
        except FireError as error:
            self._matcher.set_entries(())
            self.fault = Fault(HealthState.DEGRADED, f"no heat is suppressed: {error}")
