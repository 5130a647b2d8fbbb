"""UNet++ (Zhou et al., 2018): nested, densely joined skip paths, without deep supervision."""

import itertools

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, double_conv, rescale
from speckseg.networks.u_shape import Contraction

_WIDTHS = (32, 64, 128, 256, 512)
_NODES = [(row, column) for column in range(1, len(_WIDTHS)) for row in range(len(_WIDTHS) - column)]


class UNetPlusPlus(AnySize):
    multiple = 16

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        self.down = Contraction(itertools.starmap(double_conv, itertools.pairwise((in_channels, *_WIDTHS))))
        self.nodes = nn.ModuleList(
            double_conv(column * _WIDTHS[row] + _WIDTHS[row + 1], _WIDTHS[row]) for row, column in _NODES
        )
        self.head = nn.Conv2d(_WIDTHS[0], classes, 1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        rows = [[level] for level in self.down(image)]
        for (row, column), node in zip(_NODES, self.nodes, strict=True):
            from_below = rescale(rows[row + 1][column - 1], 2, align_corners=True)
            rows[row].append(node(torch.cat([*rows[row], from_below], 1)))
        return (self.head(rows[0][-1]),)
