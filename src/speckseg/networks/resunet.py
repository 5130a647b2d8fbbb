"""ResUNet (Zhang et al., 2018): a U-Net of pre-activation residual units."""

import itertools

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, conv_norm, levels_of

_WIDTHS = (64, 128, 256, 512)


def norm_relu_conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(True), nn.Conv2d(inputs, outputs, 3, stride, 1))


class ResidualUnit(nn.Module):
    """As the stem, it takes the image, which is not normalised or rectified first."""

    def __init__(self, inputs: int, outputs: int, shortcut: nn.Module, stride: int = 1, stem: bool = False) -> None:
        super().__init__()
        first = nn.Conv2d(inputs, outputs, 3, stride, 1) if stem else norm_relu_conv(inputs, outputs, stride)
        self.body = nn.Sequential(first, norm_relu_conv(outputs, outputs))
        self.shortcut = shortcut

    def forward(self, features: Tensor) -> Tensor:
        total: Tensor = self.body(features) + self.shortcut(features)
        return total


def _unit(inputs: int, outputs: int, stride: int = 1) -> ResidualUnit:
    return ResidualUnit(inputs, outputs, conv_norm(inputs, outputs, 3, stride, bias=True), stride)


class ResUNet(AnySize):
    multiple = 8

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(_WIDTHS))
        self.stem = ResidualUnit(in_channels, _WIDTHS[0], nn.Conv2d(in_channels, _WIDTHS[0], 3, padding=1), stem=True)
        self.downs = nn.ModuleList(_unit(fine, coarse, 2) for fine, coarse in pairs)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, coarse, 2, 2) for _, coarse in reversed(pairs))
        self.merges = nn.ModuleList(_unit(coarse + fine, fine) for fine, coarse in reversed(pairs))
        self.head = nn.Conv2d(_WIDTHS[0], classes, 1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        *skips, features = levels_of(self.stem(image), self.downs)
        for up, merge in zip(self.ups, self.merges, strict=True):
            features = merge(torch.cat([up(features), skips.pop()], 1))
        return (self.head(features),)
