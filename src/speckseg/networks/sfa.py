"""Our reading of SFA (Fang et al., MICCAI 2019), of which only a summary is public. The widths are ours.

In training it returns the area, the boundary decoder's boundary, and the boundary derived from the area.
"""

import itertools
from collections.abc import Sequence

import torch
from timm.layers.selective_kernel import SelectiveKernel
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, conv_norm_relu, double_conv, rescale
from speckseg.networks.u_shape import Contraction, Expansion

_WIDTHS = (32, 64, 128, 256, 512)
_UP_CONCATENATIONS = 3


def _module(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_norm_relu(inputs, outputs), SelectiveKernel(outputs), conv_norm_relu(outputs, outputs))


def _decoder(skip_widths: Sequence[int], classes: int) -> nn.Sequential:
    steps = (_module(skip_widths[level] + _WIDTHS[level + 1], _WIDTHS[level]) for level in (3, 2, 1, 0))
    return nn.Sequential(Expansion(steps), nn.Conv2d(_WIDTHS[0], classes, 1))


class SFA(AnySize):
    multiple = 16

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        self.down = Contraction(itertools.starmap(_module, itertools.pairwise((in_channels, *_WIDTHS))))
        skip_widths = list(_WIDTHS)
        for level in range(_UP_CONCATENATIONS):
            skip_widths[level] += _WIDTHS[level + 1]
        self.area = _decoder(skip_widths, classes)
        self.boundary = _decoder(skip_widths, classes)
        self.outline = nn.Sequential(
            Contraction([double_conv(classes, 16), double_conv(16, 32)]),
            Expansion([double_conv(16 + 32, 16)]),
            nn.Conv2d(16, classes, 1),
        )

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        levels = self.down(image)
        for level in range(_UP_CONCATENATIONS):
            levels[level] = torch.cat([levels[level], rescale(levels[level + 1], 2, align_corners=True)], 1)
        area = self.area(levels)
        return (area, self.boundary(levels), self.outline(area.sigmoid())) if self.training else (area,)
