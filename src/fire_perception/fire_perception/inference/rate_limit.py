"""Limits the inference rate to save power while there are no detections."""

import math

_FULL_RATE_DURATION_S = 5.0


class RateLimiter:
    """Passes frames at `idle_rate_hz`, and at the full rate after a detection. A rate of 0 disables the limit."""

    def __init__(self, idle_rate_hz: float) -> None:
        self._period_s = 1 / idle_rate_hz if idle_rate_hz else 0.0
        self._last_processed_s = self._last_detection_s = -math.inf

    def should_process(self, time_s: float) -> bool:
        """Return whether to process the frame at `time_s`, and record it as processed if so."""
        is_idle = time_s - self._last_detection_s > _FULL_RATE_DURATION_S
        if is_idle and time_s - self._last_processed_s < self._period_s - 1e-3:
            return False
        self._last_processed_s = time_s
        return True

    def record_detection(self, time_s: float) -> None:
        """Suspend the limit for `_FULL_RATE_DURATION_S` from `time_s`."""
        self._last_detection_s = time_s
