"""The shipped network: a MobileNetV4 trunk, then a neck, an ESCFM block and an anchor-free head for each class."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from fire_training.networks.attention import EscfmPlusPlus, EscfmRs
from fire_training.networks.base import Network
from fire_training.networks.layers import build_conv, compute_cell_centers, pool_pyramid, upsample_map
from fire_training.networks.spec import NetworkSpec

TRUNK_NAME = "mobilenetv4_conv_small"
TRUNK_WIDTHS = (64, 96, 128)
NECK_WIDTH = 64
HEAD_WIDTHS = (32, 64, 64)
ATTENTION_BY_CLASS = {"flame": EscfmPlusPlus, "smoke": EscfmRs}


class ResidualBlock(nn.Module):
    """A 3x3 bottleneck at half of `width`, with a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(build_conv(width, width // 2, 3), build_conv(width // 2, width, 3))

    def forward(self, x: Tensor) -> Tensor:
        """Return `x` plus its residual."""
        return x + self.body(x)


class ClassStream(nn.Module):
    """The neck, attention blocks and heads of the class `label`."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(build_conv(width, NECK_WIDTH) for width in TRUNK_WIDTHS)
        self.pyramid = build_conv(4 * NECK_WIDTH, NECK_WIDTH)
        self.up4, self.up3, self.out4, self.out5 = (ResidualBlock(NECK_WIDTH) for _ in range(4))
        self.down3, self.down4 = (build_conv(NECK_WIDTH, NECK_WIDTH, 3, 2) for _ in range(2))
        self.attention = nn.ModuleList(ATTENTION_BY_CLASS[label](NECK_WIDTH, hidden_channels=8) for _ in HEAD_WIDTHS)
        self.heads = nn.ModuleList(_build_head(width) for width in HEAD_WIDTHS)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        """Return a map per level of `features`. A cell holds four distances to box sides in strides, and a logit."""
        p3, p4, p5 = (lateral(x) for lateral, x in zip(self.lateral, features, strict=True))
        p5 = self.pyramid(pool_pyramid(p5))
        p4 = self.up4(p4 + upsample_map(p5))
        p3 = self.up3(p3 + upsample_map(p4))
        p4 = self.out4(p4 + self.down3(p3))
        p5 = self.out5(p5 + self.down4(p4))
        return [head(attend(x)) for x, attend, head in zip((p3, p4, p5), self.attention, self.heads, strict=True)]


def _build_head(width: int) -> nn.Sequential:
    output_layer = nn.Conv2d(width, 5, 1)
    output_layer.bias = nn.Parameter(torch.tensor([2.0, 2.0, 2.0, 2.0, -5.0]))
    return nn.Sequential(build_conv(NECK_WIDTH, width, 3), build_conv(width, width, 3), output_layer)


class FireNet(Network):
    """A shared trunk with one `ClassStream` per class."""

    strides = (8, 16, 32)

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        trunk: Any = timm.create_model(TRUNK_NAME)
        self.stem = nn.Sequential(trunk.conv_stem, trunk.bn1, trunk.blocks[0])
        self.stages = nn.ModuleList(trunk.blocks[1:4])
        self.streams = nn.ModuleDict({label: ClassStream(label) for label in spec.classes})

    def compute_head_maps(self, x: Tensor) -> list[Tensor]:
        """Return a map per stride for the stem output `x`, with five channels per class."""
        return [torch.cat(class_maps, 1) for class_maps in zip(*self._run_streams(x), strict=True)]

    def forward(self, images: Tensor) -> Tensor:
        """Decode `images` per class and concatenate last, so that a stream can be pruned from the exported graph."""
        maps_by_class = self._run_streams(self.stem(self.normalize_images(images)))
        return torch.cat([self.decode_head_maps(head_maps) for head_maps in maps_by_class], 1)

    def _run_streams(self, x: Tensor) -> list[list[Tensor]]:
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return [stream(features) for stream in self.streams.values()]

    def compute_points(self, head_maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the centre, (points, 2), and the stride, (points, 1), of each cell of `head_maps`."""
        centers, strides = [], []
        for head_map, stride in zip(head_maps, self.strides, strict=True):
            centers.append(compute_cell_centers(head_map, stride))
            strides.append(torch.full_like(centers[-1][:, :1], stride))
        return torch.cat(centers), torch.cat(strides)

    def decode_head_maps(self, head_maps: list[Tensor]) -> Tensor:
        """Return the boxes and logits of `head_maps`, in float32."""
        raw_output = torch.cat([head_map.float().flatten(2) for head_map in head_maps], 2)
        raw_output = raw_output.reshape(raw_output.shape[0], int(raw_output.shape[1]) // 5, 5, -1).transpose(2, 3)
        centers, strides = self.compute_points(head_maps)
        # One multiply-add, whose operands a runtime folds into constants once it knows the input size.
        gain = torch.cat([-strides, -strides, strides, strides, torch.ones_like(strides)], 1)
        return raw_output * gain + torch.cat([centers, centers, torch.zeros_like(strides)], 1)
