"""The optimisation step, and the moving average of the weights."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fire_common.errors import FireError
from fire_training.losses.batch import TrainingBatch
from fire_training.networks.base import Network
from fire_training.training.objective import TrainingObjective
from fire_training.training.optimizer import apply_schedule, build_optimizer
from fire_training.training.recipe import Recipe

MAX_GRADIENT_NORM = 10.0
AVERAGING_FRACTION = 0.05  # the moving average spans about this fraction of the steps so far


class TrainingStepRunner:
    """Updates `network` one batch at a time, and maintains `averaged_network`."""

    def __init__(self, network: Network, recipe: Recipe, device: torch.device) -> None:
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.averaged_network = copy.deepcopy(network).eval()
        self._step_count = 0
        self._objective: nn.Module = TrainingObjective(network, recipe, device)
        if torch.distributed.is_initialized():
            self._objective = nn.parallel.DistributedDataParallel(self._objective)
        self._optimizer = build_optimizer(network, recipe)
        self._current_tensors = _get_float_tensors(network)
        self._averaged_tensors = _get_float_tensors(self.averaged_network)

    def run_step(self, batch: TrainingBatch, progress: float, warmup_progress: float) -> tuple[float, np.ndarray]:
        """Train on `batch` at `progress` and `warmup_progress`. Return the loss and the top score of each tile."""
        apply_schedule(self._optimizer, progress, warmup_progress)
        self._optimizer.zero_grad()
        loss, tile_scores = self._objective(batch)
        loss.backward()
        if not math.isfinite(nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)):
            raise FireError(f"training diverged at step {self._step_count}. Start again with a lower learning_rate.")
        self._optimizer.step()
        averaging_weight = 1 / (1 + AVERAGING_FRACTION * self._step_count)
        torch._foreach_lerp_(self._averaged_tensors, self._current_tensors, averaging_weight)
        self._step_count += 1
        return loss.item(), tile_scores.cpu().numpy()

    def state_dict(self) -> dict[str, Any]:
        """Return the state for a checkpoint."""
        return {
            "steps": self._step_count,
            "network": self.network.state_dict(),
            "average": self.averaged_network.state_dict(),
            "optimizer": self._optimizer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `state_dict` returned."""
        self._step_count = state["steps"]
        self.network.load_state_dict(state["network"])
        self.averaged_network.load_state_dict(state["average"])
        self._optimizer.load_state_dict(state["optimizer"])


def _get_float_tensors(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
