"""Attention blocks: ESCFM++ and ESCFM-RS from "ESCFM-YOLO", and CBAM."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def pool_channels(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the global mean and maximum of each channel of `x`."""
    return F.adaptive_avg_pool2d(x, 1), x.amax((2, 3), keepdim=True)


class EscfmPlusPlus(nn.Module):
    """Additive attention for flame, equations 1 to 3."""

    REDUCTION = 24

    def __init__(self, channels: int, hidden_channels: int | None = None) -> None:
        super().__init__()
        hidden_channels = hidden_channels or channels // self.REDUCTION
        self.w1 = nn.Conv2d(channels, hidden_channels, 1)
        self.w2 = nn.Conv2d(hidden_channels, hidden_channels, 1)
        self.w3 = nn.Conv2d(hidden_channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        """Return `x` + F_avg + F_max."""
        mean, maximum = pool_channels(x)
        f_avg = self.w3(self.w2(self.w1(mean)).relu()).sigmoid()
        f_max = self.w3(self.w2(self.w1(maximum).relu()).relu()).sigmoid()
        return x + (f_avg + f_max)


class EscfmRs(nn.Module):
    """Multiplicative attention for smoke, equations 4 to 6."""

    REDUCTION = 14

    def __init__(self, channels: int, hidden_channels: int | None = None) -> None:
        super().__init__()
        hidden_channels = hidden_channels or channels // self.REDUCTION
        self.gate = nn.Sequential(
            nn.Conv2d(channels, hidden_channels, 1),
            # The depthwise kernel is 1x1, because only its centre affects a pooled 1x1 map.
            nn.Conv2d(hidden_channels, hidden_channels, 1, groups=hidden_channels),
            nn.ReLU(),
            nn.Conv2d(hidden_channels, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return `x` + `x` * sigmoid(F_avg + F_max)."""
        mean, maximum = pool_channels(x)
        return x * (1 + (self.gate(mean) + self.gate(maximum)).sigmoid())


class Cbam(nn.Module):
    """The convolutional block attention module."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden_channels = channels // reduction
        self.channel = nn.Sequential(
            nn.Conv2d(channels, hidden_channels, 1, bias=False),
            nn.ReLU(),
            nn.Conv2d(hidden_channels, channels, 1, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Return `x` after channel attention and then spatial attention."""
        mean, maximum = pool_channels(x)
        x = x * (self.channel(mean) + self.channel(maximum)).sigmoid()
        return x * self.spatial(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()
