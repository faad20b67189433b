"""The forward pass of training: from a batch to its loss."""

import copy
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from fire_training.losses.aligned import compute_aligned_loss
from fire_training.losses.anchored import compute_anchored_loss
from fire_training.losses.batch import TrainingBatch
from fire_training.losses.ranking import compute_ranking_loss, compute_tile_logits
from fire_training.networks.base import Network
from fire_training.networks.firenet import FireNet
from fire_training.networks.layers import fold_batch_norms
from fire_training.networks.yolov5 import YoloV5n
from fire_training.training.recipe import Recipe


class TrainingObjective(nn.Module):
    """Combines `network` with the losses of `recipe`, in bfloat16 if `device` supports it natively."""

    def __init__(self, network: Network, recipe: Recipe, device: torch.device) -> None:
        super().__init__()
        self.network = network
        self.recipe = recipe
        self.stem = network.stem
        if recipe.freeze_stem:
            self.stem = copy.deepcopy(network.stem.requires_grad_(False)).eval()
            fold_batch_norms(self.stem)
        is_gpu = device.type == "cuda"
        use_bf16 = torch.cuda.is_bf16_supported(False) if is_gpu else torch.cpu._is_avx512_bf16_supported()
        self.autocast = partial(torch.autocast, device.type, torch.bfloat16, enabled=use_bf16)
        if use_bf16 and not is_gpu:
            _keep_depthwise_in_fp32(network)

    def forward(self, batch: TrainingBatch) -> tuple[Tensor, Tensor]:
        """Return the loss on `batch`, and the highest score in each tile."""
        network, recipe = self.network, self.recipe
        with self.autocast():
            head_maps = network.compute_head_maps(self.stem(network.normalize_images(batch.images)))
        output = network.decode_head_maps(head_maps)
        if isinstance(network, YoloV5n):
            loss = compute_anchored_loss(network, head_maps, batch, recipe.box_loss)
        else:
            assert isinstance(network, FireNet)
            loss = compute_aligned_loss(output, batch, *network.compute_points(head_maps), recipe.box_loss)
        tile_logits = compute_tile_logits(output, batch)
        if recipe.ranking_gain:
            loss = loss + recipe.ranking_gain * compute_ranking_loss(output, batch, tile_logits)
        return loss, (tile_logits.detach().sigmoid() * batch.labeled_mask.transpose(1, 2)).amax(1)


def _keep_depthwise_in_fp32(network: Network) -> None:
    """Exclude the depthwise convolutions from autocast: on a CPU their bfloat16 gradient is several times slower."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.forward = partial(_run_in_fp32, layer.forward)  # type: ignore[method-assign]


def _run_in_fp32(forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return forward(x.float()).to(x.dtype)
