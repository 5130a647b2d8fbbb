"""speck: a light decoder on a pretrained encoder."""

import itertools

from torch import Tensor, nn

from speckseg.networks.blocks import conv_norm_relu, doubled, rescale, start_as_background
from speckseg.networks.close_up import Promptable
from speckseg.networks.encoder import Encoder, EncoderSource

_STRIDES = (2, 4, 8, 16, 32)
_WIDTHS = (16, 32, 48, 64, 96)
_COARSE_LEVEL = _STRIDES.index(8)


class Speck(Promptable):
    dims = 2
    level_widths = _WIDTHS[:-1]

    def __init__(self, source: EncoderSource, classes: int, coarse_head: bool, detail_head: bool) -> None:
        """The output has half the input's resolution, unless a `detail_head` corrects it pixel by pixel.

        With `coarse_head`, it corrects a map at an eighth of the resolution, which has a separate loss.
        """
        super().__init__()
        self.encoder = Encoder(source, _STRIDES)
        self.skips = nn.ModuleList(
            conv_norm_relu(inputs, width, 1) for inputs, width in zip(self.encoder.widths, _WIDTHS, strict=True)
        )
        self.steps = nn.ModuleList(conv_norm_relu(coarse, fine) for fine, coarse in itertools.pairwise(_WIDTHS))
        self.refine = conv_norm_relu(_WIDTHS[0], _WIDTHS[0])
        self.head = nn.Conv2d(_WIDTHS[0], classes, 1)
        self.coarse_head = nn.Conv2d(_WIDTHS[_COARSE_LEVEL], classes, 3, padding=1) if coarse_head else None
        self.detail_head = _DetailHead(source.in_channels, classes) if detail_head else None
        start_as_background(self.coarse_head or self.head)

    def decode(self, image: Tensor) -> tuple[tuple[Tensor, ...], list[Tensor]]:
        levels = [skip(level) for skip, level in zip(self.skips, self.encoder(image), strict=True)]
        for number in reversed(range(len(self.steps))):
            levels[number] = rescale(self.steps[number](levels[number + 1]), 2) + levels[number]
        refined = self.refine(levels[0])
        logits = self.head(refined).float()
        side_outputs = []
        if self.coarse_head is not None:
            coarse = rescale(self.coarse_head(levels[_COARSE_LEVEL]).float(), _STRIDES[_COARSE_LEVEL] // _STRIDES[0])
            logits = coarse + logits
            side_outputs.append(rescale(coarse, 2))
        logits = rescale(logits, 2)
        if self.detail_head is not None:
            logits = logits + self.detail_head(image, refined).float()
        return (logits, *side_outputs), levels[:-1]


class _DetailHead(nn.Module):
    """Sets each pixel against what the decoder expects there, as a threshold does."""

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        self.pixels = nn.Conv2d(in_channels, _WIDTHS[0], 3, padding=1)
        self.context = nn.Conv2d(_WIDTHS[0], _WIDTHS[0], 1, bias=False)
        self.head = nn.Conv2d(_WIDTHS[0], classes, 1, bias=False)

    def forward(self, image: Tensor, features: Tensor) -> Tensor:
        correction: Tensor = self.head((self.pixels(image) + doubled(self.context(features))).relu_())
        return correction
