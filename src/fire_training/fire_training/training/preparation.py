"""The samples and the initial network of a run."""

import logging

import torch

from fire_common.errors import FireError
from fire_training.datasets.dataset import open_dataset
from fire_training.datasets.sample import Sample, filter_by_box_area, filter_readable, hold_out_fire_free
from fire_training.networks.base import Network
from fire_training.networks.weights import build_network, load_weights
from fire_training.training.plan import TrainingPlan

logger = logging.getLogger(__name__)


def select_samples(plan: TrainingPlan) -> tuple[list[Sample], list[Sample], tuple[str, ...]]:
    """Return the train and val samples of `plan`, and those of its network's classes that have training boxes."""
    recipe, requested_classes = plan.recipe, plan.network.classes
    train_samples, val_samples = open_dataset(plan.dataset, plan.names).split_train_val()
    train_samples, held_out_samples = hold_out_fire_free(filter_readable(train_samples), recipe.hold_out)
    train_samples = filter_by_box_area(train_samples, requested_classes, recipe.max_box_area)
    classes = tuple(label for label in requested_classes if any(label in sample.labels for sample in train_samples))
    if not classes:
        limit = f" within max_box_area={recipe.max_box_area}" if recipe.max_box_area < 1 else ""
        raise FireError(f"no training image of {plan.dataset} has {' or '.join(requested_classes)} boxes{limit}.")
    for label in set(requested_classes) - set(classes):
        logger.warning("No training image has a %s box, so this model will not detect %s.", label, label)
    train_samples = [sample for sample in train_samples if set(classes) & set(sample.labeled_classes)]
    return train_samples, filter_readable(val_samples) + held_out_samples, classes


def build_initial_network(plan: TrainingPlan, classes: tuple[str, ...]) -> Network:
    """Return the network of `plan` for `classes`, with every tensor of its initial weights whose shape matches."""
    torch.manual_seed(plan.seed)
    network = build_network(plan.network.model_copy(update={"classes": classes}))
    if plan.start:
        pretrained_state = load_weights(plan.start)[0].state_dict()
        matching_state = {
            name: pretrained_state[name]
            for name, tensor in network.state_dict().items()
            if tensor.shape == pretrained_state[name].shape
        }
        network.load_state_dict(matching_state, strict=False)
    return network
