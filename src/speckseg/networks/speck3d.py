"""speck's 3D form: a compact U-Net with one convolution at full size, where the arithmetic is dearest."""

import itertools

from torch import Tensor, nn

from speckseg.networks.blocks import conv_norm_relu, levels_of, start_as_background
from speckseg.networks.close_up import Promptable

_WIDTHS = (16, 32, 64, 96)


class Speck3d(Promptable):
    dims = 3
    level_widths = _WIDTHS[1:]
    multiple = 2 ** (len(_WIDTHS) - 1)

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(_WIDTHS))
        self.stem = conv_norm_relu(in_channels, _WIDTHS[0], dims=3)
        self.downs = nn.ModuleList(
            nn.Sequential(conv_norm_relu(fine, coarse, stride=2, dims=3), conv_norm_relu(coarse, coarse, dims=3))
            for fine, coarse in pairs
        )
        self.ups = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, 2, bias=False) for fine, coarse in pairs)
        self.merges = nn.ModuleList(conv_norm_relu(fine, fine, dims=3) for fine, _ in pairs)
        self.head = nn.Conv3d(_WIDTHS[0], classes, 1)
        start_as_background(self.head)

    def decode(self, image: Tensor) -> tuple[tuple[Tensor, ...], list[Tensor]]:
        levels = levels_of(self.stem(image), self.downs)
        for number in reversed(range(len(self.ups))):
            levels[number] = self.merges[number](self.ups[number](levels[number + 1]) + levels[number])
        return (self.head(levels[0]),), levels[1:]
