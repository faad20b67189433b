"""Formats metrics as text for the terminal and the HTML pages."""

from fire_perception.scoring.summary import InputSummary, RunSummary

_MIN_REPORTED_BLIND_S = 0.5  # of one sensor


def format_duration(seconds: float | None) -> str:
    """Return `seconds` in a readable unit, or "-" for None."""
    if seconds is None:
        return "-"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, remaining_s = divmod(round(seconds), 60)
    return f"{minutes} min {remaining_s:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"


def format_rate(value: float) -> str:
    """Return `value` with two significant digits, or as an integer from 10 up."""
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"


def format_metrics(summary: RunSummary) -> dict[str, tuple[str, str]]:
    """Return the formatted value and note of each metric of `summary`, by title."""
    metrics = {}
    if scores := summary.scores:
        interval = scores.false_alarms_per_hour_95
        rate_note = "no fire-free time"
        if interval and scores.false_alarms_per_hour is not None:
            lower_bound, upper_bound = map(format_rate, interval)
            rate_note = f"{format_rate(scores.false_alarms_per_hour)} an hour; 95%: {lower_bound} to {upper_bound}"
        metrics = {
            "Fires caught": (f"{scores.caught} of {scores.fires}", f"{scores.missed} missed"),
            "Time to alarm": (
                format_duration(scores.median_time_to_alarm_s),
                f"median; worst {format_duration(scores.worst_time_to_alarm_s)}" if scores.caught else "no fire caught",
            ),
            "False alarms": (str(scores.false_alarms), rate_note),
            "Incidents per fire": (f"{scores.incidents_per_fire:.1f}" if scores.caught else "-", "1 is ideal"),
        }
    alarm_count = sum(incident["alarm_s"] is not None for incident in summary.incidents)
    unscored_metrics = {
        "Alarms": (str(alarm_count), f"of {len(summary.incidents)} incident(s); there is no truth to score them")
    }
    blind_notes = [f"of {format_duration(summary.duration_s)}"]
    for sensor in dict.fromkeys(name for input_summary in summary.inputs for name in input_summary.sensor_blind_s):
        sensor_blind_s = sum(input_summary.sensor_blind_s.get(sensor, 0) for input_summary in summary.inputs)
        if sensor_blind_s > summary.blind_s + _MIN_REPORTED_BLIND_S:
            blind_notes.append(f"{sensor} sensor {format_duration(sensor_blind_s)}")
    return (metrics or unscored_metrics) | {"Time blind": (format_duration(summary.blind_s), "; ".join(blind_notes))}


def format_outcome(input_summary: InputSummary) -> str:
    """Return a one-line description of an input's level, missed fires, false alarms and lost data."""
    if input_summary.error:
        return "failed"
    parts = [
        f"alarm at {format_duration(input_summary.first_alarm_s)}"
        if input_summary.first_alarm_s is not None
        else input_summary.level
    ]
    if input_summary.marks and (
        missed_count := sum(fire.time_to_alarm_s is None for fire in input_summary.marks.fires)
    ):
        parts.append(f"{missed_count} missed")
    if input_summary.marks and input_summary.marks.false_alarms:
        parts.append(f"{len(input_summary.marks.false_alarms)} false")
    if input_summary.is_incomplete:
        parts.append("truncated")
    parts += [
        f"{sensor} blind for {format_duration(blind_s)}"
        for sensor, blind_s in input_summary.sensor_blind_s.items()
        if blind_s > _MIN_REPORTED_BLIND_S
    ]
    return ", ".join(parts)
