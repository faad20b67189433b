"""Building blocks common to all networks."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

ActivationFactory = Callable[[], nn.Module]


def build_conv(
    in_channels: int, out_channels: int, kernel_size: int = 1, stride: int = 1, activation: ActivationFactory = nn.ReLU
) -> nn.Sequential:
    """Return a padded convolution from `in_channels` to `out_channels`, a batch norm and `activation`."""
    activation_layer = activation()
    if isinstance(activation_layer, nn.ReLU):
        activation_layer.inplace = True
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, (kernel_size - 1) // 2, bias=False),
        nn.BatchNorm2d(out_channels, momentum=0.03),
        activation_layer,
    )


def pool_pyramid(x: Tensor) -> Tensor:
    """Return `x` concatenated with three successive 5x5 max pools of it, as in SPPF."""
    pooled_maps = [x]
    for _ in range(3):
        pooled_maps.append(F.max_pool2d(pooled_maps[-1], 5, 1, 2))
    return torch.cat(pooled_maps, 1)


def upsample_map(x: Tensor) -> Tensor:
    """Return `x` at twice its resolution, by nearest-neighbour interpolation."""
    return F.interpolate(x, scale_factor=2.0)


def compute_cell_centers(feature_map: Tensor, stride: int) -> Tensor:
    """Return the x, y in input pixels of each cell of `feature_map` at `stride`, in row-major order."""
    rows, columns = (torch.arange(size, device=feature_map.device).float() for size in feature_map.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([x, y], -1).reshape(-1, 2) + 0.5) * stride


def fold_batch_norms(module: nn.Module) -> None:
    """Merge each batch norm of `module`, which must be in eval mode, into the preceding convolution, in place."""
    for parent in list(module.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))  # timm's norms include the activation
