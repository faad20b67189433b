"""Adaptive spatial feature fusion."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fire_training.networks.layers import ActivationFactory, build_conv

WEIGHT_CHANNELS = 8


class Asff(nn.Module):
    """Resizes every level to `target_level`, and blends them with weights that sum to one at each position."""

    def __init__(self, widths: Sequence[int], target_level: int, activation: ActivationFactory) -> None:
        super().__init__()
        target_width = widths[target_level]
        self.resize = nn.ModuleList(
            _build_resizer(width, target_width, target_level - level, activation) for level, width in enumerate(widths)
        )
        self.describe = nn.ModuleList(build_conv(target_width, WEIGHT_CHANNELS, activation=activation) for _ in widths)
        self.weigh = nn.Conv2d(WEIGHT_CHANNELS * len(widths), len(widths), 1)

    def forward(self, feature_maps: Sequence[Tensor]) -> Tensor:
        """Return the weighted sum of the resized `feature_maps`."""
        resized_maps = [resize(x) for resize, x in zip(self.resize, feature_maps, strict=True)]
        descriptors = [describe(x) for describe, x in zip(self.describe, resized_maps, strict=True)]
        weights = self.weigh(torch.cat(descriptors, 1)).softmax(1)
        fused_map = resized_maps[0] * weights[:, :1]
        for level in range(1, len(resized_maps)):
            fused_map = fused_map + resized_maps[level] * weights[:, level : level + 1]
        return fused_map


def _build_resizer(in_channels: int, out_channels: int, level_offset: int, activation: ActivationFactory) -> nn.Module:
    """Return a module that halves the resolution `level_offset` times, or doubles it if that is negative."""
    if level_offset < 0:
        projection = build_conv(in_channels, out_channels, activation=activation)
        return nn.Sequential(projection, nn.Upsample(scale_factor=2.0**-level_offset))
    if level_offset > 0:
        pools = [nn.MaxPool2d(3, 2, 1) for _ in range(level_offset - 1)]
        return nn.Sequential(*pools, build_conv(in_channels, out_channels, 3, 2, activation))
    return nn.Identity()
