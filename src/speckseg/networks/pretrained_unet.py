"""A plain U-Net on a pretrained encoder: the control that tells a module's gain from the encoder's."""

from collections.abc import Sequence

from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, double_conv
from speckseg.networks.encoder import Encoder, EncoderSource
from speckseg.networks.u_shape import Expansion

_WIDTHS = (256, 128, 64, 32, 16)


def plain_decoder(level_widths: Sequence[int], widths: Sequence[int], bias: bool = False) -> Expansion:
    """For levels that start at /2, finest first. The last step, to full size, has no skip."""
    *skip_widths, deepest = level_widths
    steps = zip((deepest, *widths[:-1]), (*reversed(skip_widths), 0), widths, strict=True)
    return Expansion(double_conv(inputs + skip, outputs, bias=bias) for inputs, skip, outputs in steps)


class PretrainedUNet(AnySize):
    def __init__(self, source: EncoderSource, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(source, (2, 4, 8, 16, 32))
        self.up = plain_decoder(self.encoder.widths, _WIDTHS)
        self.head = nn.Conv2d(_WIDTHS[-1], classes, 3, padding=1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        return (self.head(self.up(self.encoder(image))),)
