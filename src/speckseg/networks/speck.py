"""speck: a light decoder on a pretrained encoder, with its output at half the input's resolution."""

import itertools

from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, conv_norm_relu, rescale, start_as_background
from speckseg.networks.encoder import Encoder, EncoderSource

_STRIDES = (2, 4, 8, 16, 32)
_WIDTHS = (16, 32, 48, 64, 96)


class Speck(AnySize):
    def __init__(self, source: EncoderSource, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(source, _STRIDES)
        self.skips = nn.ModuleList(
            conv_norm_relu(inputs, width, 1) for inputs, width in zip(self.encoder.widths, _WIDTHS, strict=True)
        )
        self.steps = nn.ModuleList(conv_norm_relu(coarse, fine) for fine, coarse in itertools.pairwise(_WIDTHS))
        self.refine = conv_norm_relu(_WIDTHS[0], _WIDTHS[0])
        self.head = nn.Conv2d(_WIDTHS[0], classes, 1)
        start_as_background(self.head)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        *skips, features = (skip(level) for skip, level in zip(self.skips, self.encoder(image), strict=True))
        for step, skip in zip(reversed(self.steps), reversed(skips), strict=True):
            features = rescale(step(features), 2) + skip
        return (rescale(self.head(self.refine(features)).float(), 2),)
