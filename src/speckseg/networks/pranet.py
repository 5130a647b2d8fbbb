"""PraNet (Fan et al., MICCAI 2020): a partial decoder's coarse map, refined by reverse attention."""

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import background_probability, conv_norm, conv_norm_relu
from speckseg.networks.cascade import WIDTH, Cascade, PartialDecoder
from speckseg.networks.encoder import Encoder, EncoderSource


class _ReceptiveFieldBlock(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([conv_norm(inputs, WIDTH, 1)])
        for side in (3, 5, 7):
            strips = conv_norm(WIDTH, WIDTH, (1, side)), conv_norm(WIDTH, WIDTH, (side, 1))
            self.branches.append(
                nn.Sequential(conv_norm(inputs, WIDTH, 1), *strips, conv_norm(WIDTH, WIDTH, dilation=side))
            )
        self.fuse = conv_norm(4 * WIDTH, WIDTH)
        self.shortcut = conv_norm(inputs, WIDTH, 1)

    def forward(self, features: Tensor) -> Tensor:
        joined = torch.cat([branch(features) for branch in self.branches], 1)
        return torch.relu(self.fuse(joined) + self.shortcut(features))


class _ReverseAttention(nn.Module):
    def __init__(self, inputs: int, classes: int, deepest: bool) -> None:
        super().__init__()
        width, kernel, layers = (256, 5, 3) if deepest else (64, 3, 2)
        self.head = nn.Sequential(
            conv_norm(inputs, width, 1),
            *(conv_norm_relu(width, width, kernel) for _ in range(layers)),
            conv_norm(width, classes, 1 if deepest else 3),
        )

    def forward(self, features: Tensor, prior: Tensor) -> Tensor:
        correction: Tensor = self.head(background_probability(prior) * features)
        return prior + correction


class PraNet(Cascade):
    def __init__(self, source: EncoderSource, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(source, (8, 16, 32))
        self.reductions = nn.ModuleList(map(_ReceptiveFieldBlock, self.encoder.widths))
        self.decoder = PartialDecoder(classes, conv_norm)
        self.refinements = nn.ModuleList(
            _ReverseAttention(inputs, classes, deepest=level == 2) for level, inputs in enumerate(self.encoder.widths)
        )

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        levels = self.encoder(image)
        reduced = (reduce(level) for reduce, level in zip(self.reductions, levels, strict=True))
        return self.refine(self.decoder(*reduced), levels)
