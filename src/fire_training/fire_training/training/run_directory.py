"""The files of one training run."""

import io
import json
import pickle
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from fire_common.errors import FireError
from fire_common.io.files import read_bytes, write_atomically
from fire_training.evaluation.table import METRIC_FORMATS
from fire_training.outputs import check_empty_directory
from fire_training.pages import MetricChart, render_template
from fire_training.training.plan import TrainingPlan

HistoryRecord = dict[str, Any]  # `epoch`, `seconds` and `loss`; after a validation also `scores`, by class


class RunDirectory:
    """Reads and writes the files of the run at `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.plan_path = path / "plan.json"
        self.checkpoint_path = path / "checkpoint.pt"
        self.history_path = path / "history.json"
        self.weights_path = path / "weights.safetensors"
        self.model_path = path / "model.onnx"

    def require_empty(self) -> None:
        """Raise FireError unless the directory is absent or empty."""
        if self.plan_path.exists():
            raise FireError(f"{self.path} already contains a run. Continue it with --resume, or choose another --out.")
        check_empty_directory(self.path)

    def save_plan(self, plan: TrainingPlan) -> None:
        """Write `plan` to `plan.json`."""
        write_atomically(self.plan_path, plan.model_dump_json(indent=2).encode())

    def load_plan(self) -> TrainingPlan:
        """Return the plan in `plan.json`."""
        try:
            return TrainingPlan.model_validate_json(read_bytes(self.plan_path))
        except ValidationError as error:
            raise FireError(f"{self.plan_path} is not a plan from this version of `fire train`: {error}") from None

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        """Write `state` to `checkpoint.pt`."""
        buffer = io.BytesIO()
        torch.save(state, buffer)
        write_atomically(self.checkpoint_path, buffer.getvalue())

    def load_checkpoint(self) -> dict[str, Any] | None:
        """Return the state in `checkpoint.pt`, or None if the file does not exist."""
        if not self.checkpoint_path.exists():
            return None
        try:
            return torch.load(self.checkpoint_path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            raise FireError(f"{self.checkpoint_path} is corrupt. Delete it to restart this run.") from None

    def save_history(self, history: list[HistoryRecord]) -> None:
        """Write `history` to `history.json`, and plot it in `curves.html`."""
        write_atomically(self.history_path, json.dumps({"format_version": 1, "records": history}).encode())
        epochs = [record["epoch"] for record in history]
        losses = [record["loss"] for record in history]
        charts = [
            MetricChart("Training loss", "epoch", {"loss": (epochs, losses)}, epochs[-1], max(losses) or 1),
            _create_metric_chart(history, "ap50"),
            _create_metric_chart(history, "found_at_1_percent"),
        ]
        page = render_template("charts.html", title=f"Run {self.path.name}", charts=charts)
        write_atomically(self.path / "curves.html", page)


def _create_metric_chart(history: list[HistoryRecord], metric_name: str) -> MetricChart:
    lines: dict[str, tuple[list[float], list[float]]] = {}
    for record in history:
        for label, metrics in record.get("scores", {}).items():
            if metrics[metric_name] is not None:
                epochs, values = lines.setdefault(label, ([], []))
                epochs.append(record["epoch"])
                values.append(metrics[metric_name])
    title, _ = METRIC_FORMATS[metric_name]
    return MetricChart(title, "epoch", lines, history[-1]["epoch"])
