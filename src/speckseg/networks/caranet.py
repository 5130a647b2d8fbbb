"""CaraNet (Lou et al.): a partial decoder's coarse map, refined by context pyramids and axial reverse attention."""

import itertools
from typing import Literal

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import background_probability, levels_of
from speckseg.networks.cascade import WIDTH, Cascade, PartialDecoder
from speckseg.networks.encoder import Encoder, EncoderSource


def _plain(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)


def _norm_prelu(width: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(width, eps=1e-3), nn.PReLU(width))


def _conv_norm_prelu(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_plain(inputs, outputs), *_norm_prelu(outputs))


def _pyramid_layer(inputs: int, outputs: int, dilation: int, asymmetric: bool) -> nn.Sequential:
    layer = nn.Sequential()
    kernels = [(3, 1), (1, 3)] if asymmetric else [(3, 3)]
    for height, width in kernels:
        padding = (dilation * (height // 2), dilation * (width // 2))
        layer.append(nn.Conv2d(inputs, outputs, (height, width), 1, padding, dilation, groups=2, bias=False))
        inputs = outputs
        layer.extend(_norm_prelu(outputs))
    return layer


class ChannelFeaturePyramid(nn.Module):
    """CFP: four narrow branches of growing dilation, fused by running sums."""

    def __init__(self, dilation: int, asymmetric: bool) -> None:
        super().__init__()
        self.entry = nn.Sequential(_norm_prelu(WIDTH), _conv_norm_prelu(WIDTH, 8))
        self.branches = nn.ModuleList(
            nn.Sequential(*(_pyramid_layer(a, b, rate, asymmetric) for a, b in itertools.pairwise((8, 2, 2, 4))))
            for rate in (1, dilation // 4 + 1, dilation // 2 + 1, dilation + 1)
        )
        self.exit = nn.Sequential(_norm_prelu(WIDTH), _plain(WIDTH, WIDTH, 1))

    def forward(self, features: Tensor) -> Tensor:
        # In bfloat16, oneDNN's weight gradients for these narrow dilated layers are garbage on small maps.
        with torch.autocast("cpu", enabled=False):
            return self._context(features.float())

    def _context(self, features: Tensor) -> Tensor:
        entered = self.entry(features)
        results = [torch.cat(levels_of(entered, branch.children())[1:], 1) for branch in self.branches]
        context: Tensor = self.exit(torch.cat(list(itertools.accumulate(results)), 1))
        return features + context


class AxialAttention(nn.Module):
    """Each column (or row) attends to every other, through one sigmoid matrix an image."""

    def __init__(self, axis: Literal["height", "width"]) -> None:
        super().__init__()
        self.axis = axis
        self.query = _plain(WIDTH, 4, 1)
        self.key = _plain(WIDTH, 4, 1)
        self.value = _plain(WIDTH, WIDTH, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        query, key, value = self.query(features), self.key(features), self.value(features)
        if self.axis == "height":
            query, key, value = (part.transpose(2, 3) for part in (query, key, value))
        attention = torch.sigmoid(query.flatten(1, 2).transpose(1, 2) @ key.flatten(1, 2))
        attended: Tensor = (value.flatten(1, 2) @ attention.transpose(1, 2)).reshape_as(value)
        return features + self.gain * (attended.transpose(2, 3) if self.axis == "height" else attended)


class Refinement(nn.Module):
    """Corrects a coarser map. With A-RA it attends along each axis, and only to what that map does not yet cover."""

    def __init__(self, classes: int, pyramid: nn.Module, ara: bool, width_twice: bool) -> None:
        super().__init__()
        self.pyramid = pyramid
        self.axial = nn.Sequential()
        if ara:
            attentions = AxialAttention("width" if width_twice else "height"), AxialAttention("width")
            self.axial = nn.Sequential(_plain(WIDTH, WIDTH, 1), _plain(WIDTH, WIDTH), *attentions)
        self.head = nn.Sequential(*(_conv_norm_prelu(WIDTH, outputs) for outputs in (WIDTH, WIDTH, classes)))

    def forward(self, features: Tensor, prior: Tensor) -> Tensor:
        context = self.pyramid(features)
        if self.axial:
            context = background_probability(prior) * self.axial(context)
        correction: Tensor = self.head(context)
        return prior + correction


class CaraNet(Cascade):
    def __init__(
        self,
        source: EncoderSource,
        classes: int,
        cfp: bool,
        ara: bool,
        dilation: int,
        asymmetric: bool,
        width_twice: bool,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(source, (8, 16, 32))
        self.reductions = nn.ModuleList(_conv_norm_prelu(inputs, WIDTH) for inputs in self.encoder.widths)
        self.decoder = PartialDecoder(classes, _plain)
        self.refinements = nn.ModuleList(
            Refinement(classes, ChannelFeaturePyramid(dilation, asymmetric) if cfp else nn.Identity(), ara, width_twice)
            for _ in range(3)
        )

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        reduced = [reduce(level) for reduce, level in zip(self.reductions, self.encoder(image), strict=True)]
        return self.refine(self.decoder(*reduced), reduced)
