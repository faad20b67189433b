"""YOLOv5n from its published description, with the changes of both papers as options."""

import math

import torch
from torch import Tensor, nn

from fire_training.networks.asff import Asff
from fire_training.networks.attention import Cbam, EscfmPlusPlus, EscfmRs
from fire_training.networks.base import Network
from fire_training.networks.layers import (
    ActivationFactory,
    build_conv,
    compute_cell_centers,
    pool_pyramid,
    upsample_map,
)
from fire_training.networks.spec import NetworkSpec

STEM_WIDTH = 16
STAGE_WIDTHS = (32, 64, 128, 256)  # at strides 4, 8, 16 and 32
STAGE_DEPTHS = (1, 2, 3, 1)
ANCHORS = {  # width and height in pixels, by stride; those of stride 4 are half of stride 8's
    4: ((5, 6), (8, 15), (16, 11)),
    8: ((10, 13), (16, 30), (33, 23)),
    16: ((30, 61), (62, 45), (59, 119)),
    32: ((116, 90), (156, 198), (373, 326)),
}
ANCHORS_PER_CELL = 3
ESCFM_BLOCKS = {"none": nn.Identity, "plus-plus": EscfmPlusPlus, "rs": EscfmRs}


class C3(nn.Module):
    """A cross-stage partial block: half of the channels pass through `depth` bottlenecks."""

    def __init__(
        self, in_channels: int, out_channels: int, depth: int, has_shortcut: bool, activation: ActivationFactory
    ) -> None:
        super().__init__()
        width = out_channels // 2
        self.has_shortcut = has_shortcut
        self.enter = build_conv(in_channels, width, activation=activation)
        self.bypass = build_conv(in_channels, width, activation=activation)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(build_conv(width, width, 1, 1, activation), build_conv(width, width, 3, 1, activation))
            for _ in range(depth)
        )
        self.merge = build_conv(out_channels, out_channels, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        """Return the merged bottleneck and bypass branches of `x`."""
        y = self.enter(x)
        for bottleneck in self.bottlenecks:
            y = y + bottleneck(y) if self.has_shortcut else bottleneck(y)
        return self.merge(torch.cat([y, self.bypass(x)], 1))


class Sppf(nn.Module):
    """Fast spatial pyramid pooling."""

    def __init__(self, width: int, activation: ActivationFactory) -> None:
        super().__init__()
        self.reduce = build_conv(width, width // 2, activation=activation)
        self.merge = build_conv(2 * width, width, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        """Return the merged pooling pyramid of `x`."""
        return self.merge(pool_pyramid(self.reduce(x)))


class YoloV5n(Network):
    """A head map holds, for each anchor: x, y, width, height, objectness, then a logit for each class."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        activation = getattr(nn, spec.activation)
        self.strides = (4, 8, 16, 32) if spec.small_head else (8, 16, 32)
        widths = STAGE_WIDTHS[-len(self.strides) :]

        def build_c3(in_channels: int, out_channels: int, depth: int = 1, in_backbone: bool = False) -> nn.Module:
            has_cbam = spec.cbam in ("c3", "c3-sppf") or (spec.cbam == "neck-sppf" and not in_backbone)
            block = C3(in_channels, out_channels, depth, in_backbone, activation)
            return nn.Sequential(block, Cbam(out_channels) if has_cbam else nn.Identity())

        self.stem = build_conv(3, STEM_WIDTH, 6, 2, activation)
        self.stages = nn.ModuleList(
            nn.Sequential(
                build_conv(width // 2, width, 3, 2, activation), build_c3(width, width, depth, in_backbone=True)
            )
            for width, depth in zip(STAGE_WIDTHS, STAGE_DEPTHS, strict=True)
        )
        self.sppf = nn.Sequential(
            Sppf(widths[-1], activation), Cbam(widths[-1]) if "sppf" in spec.cbam else nn.Identity()
        )
        self.reduce = nn.ModuleList(build_conv(2 * width, width, activation=activation) for width in widths[:-1])
        self.top_down = nn.ModuleList(build_c3(2 * width, width) for width in widths[:-1])
        self.down = nn.ModuleList(build_conv(width, width, 3, 2, activation) for width in widths[:-1])
        self.bottom_up = nn.ModuleList(build_c3(width, width) for width in widths[1:])
        self.asff = nn.ModuleList(Asff(widths, level, activation) for level in range(len(widths)) if spec.asff)
        self.attention = nn.ModuleList(ESCFM_BLOCKS[spec.escfm](width) for width in widths)
        self.heads = nn.ModuleList(
            self._build_head(width, stride) for width, stride in zip(widths, self.strides, strict=True)
        )

    def _build_head(self, width: int, stride: int) -> nn.Conv2d:
        bias = torch.zeros(ANCHORS_PER_CELL, 5 + len(self.spec.classes))
        bias[:, 4] = math.log(8 / (640 / stride) ** 2)  # a prior of eight objects in a 640x640 image
        head = nn.Conv2d(width, bias.numel(), 1)
        head.bias = nn.Parameter(bias.flatten())
        return head

    def compute_head_maps(self, x: Tensor) -> list[Tensor]:
        """Return the raw head output of each stride for the stem output `x`."""
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        features = features[-len(self.strides) :]
        x = self.sppf(x)
        lateral_maps: list[Tensor] = []
        for level in reversed(range(len(self.reduce))):
            lateral_maps.insert(0, self.reduce[level](x))
            x = self.top_down[level](torch.cat([upsample_map(lateral_maps[0]), features[level]], 1))
        neck_maps = [x]
        for downsample, merge, lateral_map in zip(self.down, self.bottom_up, lateral_maps, strict=True):
            neck_maps.append(merge(torch.cat([downsample(neck_maps[-1]), lateral_map], 1)))
        if self.spec.asff:
            neck_maps = [fuse(neck_maps) for fuse in self.asff]
        return [head(attend(x)) for x, attend, head in zip(neck_maps, self.attention, self.heads, strict=True)]

    def decode_level(self, head_map: Tensor, stride: int) -> tuple[Tensor, Tensor]:
        """Return the boxes of `head_map` at `stride`, (batch, anchors, cells, 4), and their logits."""
        shape = head_map.shape[0], ANCHORS_PER_CELL, 5 + len(self.spec.classes), -1
        raw_output = head_map.float().reshape(shape).transpose(2, 3)
        center = compute_cell_centers(head_map, stride) + (2 * raw_output[..., :2].sigmoid() - 1) * stride
        half_size = 2 * raw_output[..., 2:4].sigmoid().square() * raw_output.new_tensor(ANCHORS[stride])[:, None]
        return torch.cat([center - half_size, center + half_size], -1), raw_output[..., 4:]

    def compute_score_logits(self, logits: Tensor) -> Tensor:
        """Return the logit of objectness times class probability from `logits`; for one class, of objectness alone."""
        objectness, class_logits = logits[..., :1].clamp(-30, 30), logits[..., 1:].clamp(-30, 30)
        if len(self.spec.classes) == 1:
            return objectness
        return objectness + class_logits - (1 + objectness.exp() + class_logits.exp()).log()

    def decode_head_maps(self, head_maps: list[Tensor]) -> Tensor:
        """Return the boxes and logits of `head_maps`, in float32."""
        levels = [self.decode_level(head_map, stride) for head_map, stride in zip(head_maps, self.strides, strict=True)]
        boxes = torch.cat([level_boxes.flatten(1, 2) for level_boxes, _ in levels], 1)
        scores = self.compute_score_logits(torch.cat([level_logits.flatten(1, 2) for _, level_logits in levels], 1))
        class_indices = range(len(self.spec.classes))
        return torch.stack([torch.cat([boxes, scores[..., index : index + 1]], -1) for index in class_indices], 1)
