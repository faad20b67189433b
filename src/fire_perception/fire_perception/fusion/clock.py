"""A monotonic clock for fusion that follows ROS time, but never jumps or stops."""

_STOPPED_AFTER_S = 0.5
_MIN_JUMP_S = 1.0
_MAX_SIMULATION_SPEED = 100.0


class SteadyRosClock:
    """A clock that advances even if simulated time stops or never starts, so that silent sensors become stale."""

    def __init__(self, *, simulated: bool) -> None:
        self.time_s = 0.0
        self._simulated = simulated
        self._previous_times: tuple[float, float] | None = None
        self._stopped_duration_s = 0.0

    def advance(self, ros_s: float, steady_s: float) -> bool:
        """Advance `time_s` given ROS time `ros_s` and monotonic time `steady_s`. Return whether ROS time jumped."""
        previous, self._previous_times = self._previous_times or (ros_s, steady_s), (ros_s, steady_s)
        ros_step_s, steady_step_s = ros_s - previous[0], steady_s - previous[1]
        if not self._simulated:
            self.time_s += steady_step_s
            return abs(ros_step_s - steady_step_s) > _MIN_JUMP_S
        has_jumped = not 0 <= ros_step_s <= _MIN_JUMP_S + _MAX_SIMULATION_SPEED * steady_step_s
        self._stopped_duration_s = 0.0 if ros_step_s else self._stopped_duration_s + steady_step_s
        self.time_s += steady_step_s if has_jumped or self._stopped_duration_s > _STOPPED_AFTER_S else ros_step_s
        return has_jumped
