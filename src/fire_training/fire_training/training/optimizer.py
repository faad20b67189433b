"""The optimiser's parameter groups and learning rate schedule."""

import numpy as np
import timm.optim
import torch
from torch import nn

from fire_training.networks.base import Network
from fire_training.training.recipe import Recipe

FINAL_RATE_FRACTION = 0.01
SGD_MOMENTUM = 0.937
SGD_WARMUP_MOMENTUM = 0.8
SGD_WARMUP_BIAS_RATE = 0.1
MIN_MUON_DIMENSION = 16  # narrower kernels, such as depthwise ones and the heads' outputs, use AdamW


def build_optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    """Return the optimiser of `recipe` for the trainable parameters of `network`.

    Checkpoints store the order and the keys of the parameter groups.
    """
    parameters_by_kind: dict[tuple[bool, bool, bool, bool], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            is_narrow = min(len(parameter), parameter[0].numel()) < MIN_MUON_DIMENSION or parameter.shape[1] == 1
            kind = name.startswith(("stem", "stages")), parameter.ndim > 1, name.endswith("bias"), is_narrow
            parameters_by_kind.setdefault(kind, []).append(parameter)
    parameter_groups = [
        {
            "params": parameters,
            "peak_rate": recipe.learning_rate * (recipe.trunk_rate if is_trunk else 1),
            "weight_decay": recipe.weight_decay if is_kernel else 0.0,
            "bias": is_bias,
            "use_fallback": is_narrow,
        }
        for (is_trunk, is_kernel, is_bias, is_narrow), parameters in parameters_by_kind.items()
    ]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(parameter_groups, momentum=SGD_MOMENTUM, nesterov=True)
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(parameter_groups, fused=True)
    return timm.optim.Muon(parameter_groups, nesterov=True, betas=(0.9, 0.99))


def apply_schedule(optimizer: torch.optim.Optimizer, progress: float, warmup_progress: float) -> None:
    """Set the learning rates and momentum of `optimizer` for the fractions `progress` and `warmup_progress`."""
    is_sgd = isinstance(optimizer, torch.optim.SGD)
    for group in optimizer.param_groups:
        initial_rate = SGD_WARMUP_BIAS_RATE if is_sgd and group["bias"] else 0
        decayed_rate = group["peak_rate"] * (1 - (1 - FINAL_RATE_FRACTION) * progress)
        group["lr"] = float(np.interp(warmup_progress, (0, 1), (initial_rate, decayed_rate)))
        if is_sgd:
            group["momentum"] = float(np.interp(warmup_progress, (0, 1), (SGD_WARMUP_MOMENTUM, SGD_MOMENTUM)))
