"""Train every network from scratch with the same data, recipe and number of images, and print a Markdown table.

Usage: python benchmarks/ablation.py DATASET OUT [--epochs E] [--side PIXELS]. Run it again to resume.
"""

import json
import time
from pathlib import Path

import numpy as np
import typer

from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from fire_training.augment.image_cache import ImageCache
from fire_training.training.plan import TrainingPlan, resolve_presets
from fire_training.training.processes import join_process_group
from fire_training.training.run_directory import RunDirectory
from fire_training.training.trainer import Trainer

VARIANTS = [  # network and IoU loss
    ("yolov5n", "ciou"),
    ("escfm-flame", "giou"),
    ("escfm-smoke", "giou"),
    ("escfm-joint-plus-plus", "giou"),
    ("escfm-joint-rs", "giou"),
    ("cbam1", "ciou"),
    ("cbam2", "ciou"),
    ("cbam3", "ciou"),
    ("yolov5n", "eiou"),
    ("asff", "ciou"),
    ("small-head", "ciou"),
    ("cbam3-asff-small-head", "eiou"),
    ("firenet", "ciou"),
]
METRIC_COLUMNS = [("flame", "ap50"), ("flame", "small_ap50"), ("smoke", "ap50")]
TIMED_RUN_COUNT = 100


def measure_inference_ms(model_path: Path) -> float:
    """Return the median CPU time of the network in `model_path`, in FP32 at 256x416 on one OpenVINO thread."""
    backend = Detector(DetectorSettings(model=str(model_path), backend="openvino", threads=1)).backend
    frame = np.random.default_rng(0).integers(0, 256, (1, 256, 416, 3), np.uint8)
    durations_s = []
    for _ in range(TIMED_RUN_COUNT):
        start_s = time.process_time()
        backend.run(frame)
        durations_s.append(time.process_time() - start_s)
    return 1000 * float(np.median(durations_s))


def format_result_cells(trainer: Trainer) -> list[str]:
    """Return the parameter count, metrics and inference time of the finished `trainer` as table cells."""
    parameter_count = sum(parameter.numel() for parameter in trainer.step_runner.network.parameters())
    metrics_by_class = json.loads(trainer.run_directory.history_path.read_text())["records"][-1]["scores"]
    values = [metrics_by_class.get(label, {}).get(metric_name) for label, metric_name in METRIC_COLUMNS]
    metric_cells = ["" if value is None else f"{100 * value:.1f}" for value in values]
    inference_ms = measure_inference_ms(trainer.run_directory.model_path)
    return [f"{parameter_count / 1e6:.2f} M", *metric_cells, f"{inference_ms:.1f}"]


def main(dataset: Path, out: Path, epochs: float = 0.4, side: int = 160, cache_gb: float = 4.0) -> None:
    """Train each variant on DATASET in a subdirectory of OUT, on as many images as the first uses in --epochs."""
    print("| Network | Loss | Parameters | Flame AP50 | Small flames AP50 | Smoke AP50 | ms per frame |")
    print("|---" * 7 + "|")
    image_count = None
    cache = ImageCache(side * 4 // 3, cache_gb)
    with join_process_group() as process_group:
        for network_name, box_loss in VARIANTS:
            overrides = {"box_loss": box_loss, "long_side_px": side, "finish": 0}
            spec, recipe = resolve_presets(network_name, "scratch", overrides)
            plan = TrainingPlan(dataset=dataset.absolute(), network=spec, recipe=recipe, epochs=epochs, validations=1)
            trainer = Trainer(plan, RunDirectory(out / f"{network_name}-{box_loss}"), process_group, cache)
            image_count = image_count or epochs * trainer.sample_count
            trainer.plan = plan.model_copy(update={"epochs": image_count / trainer.sample_count})
            trainer.run()
            print(f"| `{network_name}` | {box_loss} | {' | '.join(format_result_cells(trainer))} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
