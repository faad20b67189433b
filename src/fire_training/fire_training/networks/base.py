"""The interface that the trainer and the exporter need from a network."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from fire_training.networks.layers import fold_batch_norms
from fire_training.networks.spec import NetworkSpec

PIXEL_OFFSET = 128  # centred pixels fit a signed byte exactly, so INT8 is lossless at the input
PIXEL_GAIN = 1 / 64


class Network(nn.Module, ABC):
    """A detection network built from `spec`."""

    stem: nn.Sequential
    strides: tuple[int, ...]

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        self._is_gain_folded = False

    @abstractmethod
    def compute_head_maps(self, x: Tensor) -> list[Tensor]:
        """Return the raw head output of each stride for the stem output `x`."""

    @abstractmethod
    def decode_head_maps(self, head_maps: list[Tensor]) -> Tensor:
        """Return the boxes and logits of `head_maps`, in float32."""

    def forward(self, images: Tensor) -> Tensor:
        """Return a box and a score logit, (batch, classes, points, 5), for BGR uint8 `images`, (batch, h, w, 3)."""
        return self.decode_head_maps(self.compute_head_maps(self.stem(self.normalize_images(images))))

    def normalize_images(self, images: Tensor) -> Tensor:
        """Return `images` as the stem's input: centred, scaled and channels first."""
        x = images.to(next(self.parameters()).dtype).permute(0, 3, 1, 2) - PIXEL_OFFSET
        return x if self._is_gain_folded else x * PIXEL_GAIN

    @torch.no_grad()
    def fold_layers(self) -> None:
        """Merge the batch norms and the input gain into the convolutions, for inference."""
        fold_batch_norms(self.eval())
        next(self.stem.parameters()).mul_(PIXEL_GAIN)
        self._is_gain_folded = True
