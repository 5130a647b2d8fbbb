"""Attention U-Net (Oktay et al., 2018): the decoder gates each skip, position by position."""

import itertools

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, conv_norm, conv_norm_relu, double_conv, doubled
from speckseg.networks.u_shape import Contraction

_WIDTHS = (64, 128, 256, 512, 1024)


class _GatedStep(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = conv_norm_relu(2 * width, width, bias=True)
        self.from_decoder = conv_norm(width, width // 2, 1, bias=True)
        self.from_skip = conv_norm(width, width // 2, 1, bias=True)
        self.gate = nn.Sequential(nn.ReLU(), conv_norm(width // 2, 1, 1, bias=True), nn.Sigmoid())
        self.mix = double_conv(2 * width, width)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        raised = self.reduce(doubled(features))
        gated = skip * self.gate(self.from_decoder(raised) + self.from_skip(skip))
        mixed: Tensor = self.mix(torch.cat([gated, raised], 1))
        return mixed


class AttentionUNet(AnySize):
    multiple = 16

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        self.down = Contraction(itertools.starmap(double_conv, itertools.pairwise((in_channels, *_WIDTHS))))
        self.steps = nn.ModuleList(map(_GatedStep, reversed(_WIDTHS[:-1])))
        self.head = nn.Conv2d(_WIDTHS[0], classes, 1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        *skips, features = self.down(image)
        for step in self.steps:
            features = step(features, skips.pop())
        return (self.head(features),)
