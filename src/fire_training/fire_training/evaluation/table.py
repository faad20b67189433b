"""Evaluation metrics as a table."""

from collections.abc import Sequence

import rich
from rich.table import Column, Table

from fire_training.evaluation.metrics import ClassEvaluation

METRIC_FORMATS = {  # the title and format specification of each metric
    "images": ("Images with this class", "d"),
    "boxes": ("Boxes", "d"),
    "fire_free_images": ("Fire-free images", "d"),
    "ap50": ("AP50", ".1%"),
    "ap50_95": ("AP50-95", ".1%"),
    "small_ap50": ("AP50 on small boxes", ".1%"),
    "found_at_1_percent": ("Images found when 1% of fire-free images trigger", ".1%"),
    "score_at_1_percent": ("Score at which 1% trigger", ".2f"),
    "found_at_5_percent": ("Images found when 5% of fire-free images trigger", ".1%"),
    "score_at_5_percent": ("Score at which 5% trigger", ".2f"),
    "best_f2_score": ("Threshold with the best F2", ".2f"),
}


def format_metric_rows(evaluations: Sequence[ClassEvaluation]) -> list[list[str]]:
    """Return a row for each metric: its title, then its value in each of `evaluations`."""
    class_metrics = [evaluation.compute_metrics() for evaluation in evaluations]
    rows = []
    for key, (title, format_spec) in METRIC_FORMATS.items():
        cells = ["n/a" if metrics[key] is None else format(metrics[key], format_spec) for metrics in class_metrics]
        rows.append([title, *cells])
    return rows


def print_metrics_table(evaluations: Sequence[ClassEvaluation]) -> None:
    """Print the metrics with a column for each of `evaluations`."""
    table = Table("", *(Column(evaluation.label, justify="right") for evaluation in evaluations), box=None)
    for row in format_metric_rows(evaluations):
        table.add_row(*row)
    rich.print(table)
