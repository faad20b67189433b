"""Renders `tuning.html`."""

from collections.abc import Sequence

from natsort import natsorted, ns

from fire_perception.reports.chart import compute_ticks
from fire_perception.reports.pages import render_template
from fire_perception.scoring.summary import RunSummary
from fire_perception.scoring.tuning import TuningTrial


def render_tuning_report(summary: RunSummary, ranked_trials: Sequence[TuningTrial], params_text: str) -> str:
    """Return a page with the chosen settings, their `params_text`, and a plot of `ranked_trials`, best first."""
    base_values = dict(summary.options.fusion)
    setting_rows = [
        (
            name,
            base_value,
            ranked_trials[0].changes.get(name, base_value),
            natsorted({str(trial.changes.get(name, base_value)) for trial in ranked_trials}, alg=ns.FLOAT),
        )
        for name, base_value in base_values.items()
        if any(name in trial.changes for trial in ranked_trials)
    ]
    plotted_trials = [trial for trial in ranked_trials if trial.scores.caught]
    is_hourly = bool(ranked_trials[0].scores.fire_free_hours)
    points = [
        (trial, (trial.scores.false_alarms_per_hour if is_hourly else trial.scores.false_alarms) or 0)
        for trial in plotted_trials
    ]
    x_end = 1.1 * max([1, *(x for _, x in points)])
    y_end = 1.1 * max([1, *(trial.scores.median_time_to_alarm_s or 0 for trial in plotted_trials)])
    axes = {
        "x_end": x_end,
        "y_end": y_end,
        "x_ticks": compute_ticks(x_end, 5),
        "y_ticks": compute_ticks(y_end, 6),
        "is_hourly": is_hourly,
    }
    return render_template(
        "replay_tuning.html",
        trials=ranked_trials,
        points=points,
        setting_rows=setting_rows,
        params_text=params_text,
        defects=summary.list_defects(),
        **axes,
    )
