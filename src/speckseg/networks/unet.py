"""U-Net (Ronneberger et al., MICCAI 2015), in the form with batch normalisation and bilinear upsampling."""

import itertools
from collections.abc import Callable

from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, double_conv
from speckseg.networks.u_shape import Contraction, Expansion

WIDTHS = (64, 128, 256, 512, 512)
_DECODER_WIDTHS = ((1024, 256), (512, 128), (256, 64), (128, 64))


class UNet(AnySize):
    multiple = 16

    def __init__(
        self, in_channels: int, classes: int, block: Callable[[int, int, int], nn.Module] = double_conv
    ) -> None:
        super().__init__()
        self.down = Contraction(
            block(inputs, outputs, outputs) for inputs, outputs in itertools.pairwise((in_channels, *WIDTHS))
        )
        self.up = Expansion(block(inputs, outputs, inputs // 2) for inputs, outputs in _DECODER_WIDTHS)
        self.head = nn.Conv2d(WIDTHS[0], classes, 1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        return (self.head(self.up(self.down(image))),)
