"""Converts a recording's timestamps to monotonic seconds from its start."""

BACKWARD_JUMP_NS = 1_000_000_000  # a smaller step back is a reordered message
FORWARD_JUMP_NS = 3600 * 1_000_000_000  # a shorter step is a gap, which counts as blind time
_MAX_JUMP_WARNINGS = 5


class RecordingClock:
    """A monotonic clock that excludes the jumps of a system clock that was set during the recording."""

    def __init__(self, start_ns: int | None = None) -> None:
        self.jumps: list[tuple[float, float]] = []  # elapsed time and step size, in seconds
        self._last_ns = start_ns
        self._elapsed_ns = 0

    @property
    def time_s(self) -> float:
        """The elapsed time, excluding jumps."""
        return self._elapsed_ns / 1e9

    def advance(self, time_ns: int) -> None:
        """Advance to the timestamp `time_ns`, or append to `jumps` if the step is a discontinuity."""
        step_ns = 0 if self._last_ns is None else time_ns - self._last_ns
        if not -BACKWARD_JUMP_NS <= step_ns <= FORWARD_JUMP_NS:
            self.jumps.append((self.time_s, step_ns / 1e9))
        elif step_ns < 0:
            return
        else:
            self._elapsed_ns += step_ns
        self._last_ns = time_ns

    def describe_jumps(self) -> list[str]:
        """Return a warning for each of the first jumps."""
        return [
            f"the clock jumps by {step_s:+.1f} s at {time_s:.1f} s; the jump is excluded from all times"
            for time_s, step_s in self.jumps[:_MAX_JUMP_WARNINGS]
        ]
