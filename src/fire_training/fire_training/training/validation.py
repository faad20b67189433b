"""Validation during training, which also writes the run's model and weights."""

import logging
from collections.abc import Sequence

from fire_common.io.files import write_atomically
from fire_common.model_metadata import ModelMetadata
from fire_training.datasets.sample import Sample
from fire_training.evaluation.evaluate import choose_thresholds, evaluate_samples
from fire_training.export.onnx_file import serialize_model, trace_network
from fire_training.networks.base import Network
from fire_training.networks.weights import serialize_weights
from fire_training.training.recipe import Recipe
from fire_training.training.run_directory import RunDirectory

DEFAULT_THRESHOLD = 0.25
LOGGED_METRICS = ("ap50", "small_ap50", "found_at_1_percent")

logger = logging.getLogger(__name__)


def export_and_validate(
    network: Network, recipe: Recipe, samples: Sequence[Sample], run_directory: RunDirectory
) -> dict[str, dict[str, float | None]]:
    """Export `network` to `run_directory`, evaluate that file on `samples`, and return the metrics by class.

    The saved model and weights carry the thresholds chosen on `samples`.
    """
    default_thresholds = dict.fromkeys(network.spec.classes, DEFAULT_THRESHOLD)
    metadata = ModelMetadata.model_validate(
        {
            "name": run_directory.path.resolve().name,
            "classes": network.spec.classes,
            "long_side": recipe.long_side_px,
            "thresholds": default_thresholds,
            "nms": recipe.nms,
            "precision": "fp32",
        }
    )
    model = trace_network(network)
    write_atomically(run_directory.model_path, serialize_model(model, metadata))
    evaluations = evaluate_samples(samples, model=str(run_directory.model_path))
    metadata = metadata.model_copy(update={"thresholds": default_thresholds | choose_thresholds(evaluations)})
    write_atomically(run_directory.model_path, serialize_model(model, metadata))
    write_atomically(run_directory.weights_path, serialize_weights(network, metadata))
    metrics_by_class = {evaluation.label: evaluation.compute_metrics() for evaluation in evaluations}
    for label, metrics in metrics_by_class.items():
        summary = "  ".join(f"{name} {metrics[name]:.3f}" for name in LOGGED_METRICS if metrics[name])
        logger.info("      %s: %s", label, summary or "nothing found")
    return metrics_by_class
