"""ResUNet++ (Jha et al., 2019): residual units with squeeze-excitation, atrous pyramids and decoder attention."""

import itertools

import torch
from torch import Tensor, nn

from speckseg.networks.attention import squeeze_excite
from speckseg.networks.blocks import AnySize, conv_norm, doubled, levels_of
from speckseg.networks.resunet import ResidualUnit, norm_relu_conv

_WIDTHS = (16, 32, 64, 128)


def _unit(inputs: int, outputs: int, stride: int = 1, stem: bool = False) -> nn.Sequential:
    shortcut = conv_norm(inputs, outputs, 1, stride, bias=True)
    return nn.Sequential(ResidualUnit(inputs, outputs, shortcut, stride, stem), squeeze_excite(outputs, 8))


class _AtrousPyramid(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv_norm(inputs, outputs, dilation=rate, bias=True) for rate in (1, 6, 12, 18))
        self.fuse = nn.Conv2d(outputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        fused: Tensor = self.fuse(sum(branch(features) for branch in self.branches))
        return fused


class _AttentionStep(nn.Module):
    def __init__(self, skip_width: int, inputs: int) -> None:
        super().__init__()
        self.from_skip = nn.Sequential(norm_relu_conv(skip_width, inputs), nn.MaxPool2d(2))
        self.from_decoder = norm_relu_conv(inputs, inputs)
        self.gate = norm_relu_conv(inputs, inputs)
        self.mix = _unit(inputs + skip_width, inputs // 2)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        gated = features * self.gate(self.from_skip(skip) + self.from_decoder(features))
        mixed: Tensor = self.mix(torch.cat([doubled(gated), skip], 1))
        return mixed


class ResUNetPlusPlus(AnySize):
    multiple = 8

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        self.stem = _unit(in_channels, _WIDTHS[0], stem=True)
        self.downs = nn.ModuleList(_unit(fine, coarse, 2) for fine, coarse in itertools.pairwise(_WIDTHS))
        self.bridge = _AtrousPyramid(_WIDTHS[-1], 2 * _WIDTHS[-1])
        self.steps = nn.ModuleList(_AttentionStep(width, 4 * width) for width in reversed(_WIDTHS[:-1]))
        self.head = nn.Sequential(_AtrousPyramid(2 * _WIDTHS[0], _WIDTHS[0]), nn.Conv2d(_WIDTHS[0], classes, 1))

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        *skips, features = levels_of(self.stem(image), self.downs)
        features = self.bridge(features)
        for step in self.steps:
            features = step(features, skips.pop())
        return (self.head(features),)
