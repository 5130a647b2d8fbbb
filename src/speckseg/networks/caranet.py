"""CaraNet (Lou et al.): a partial decoder's coarse map, refined by context pyramids and axial reverse attention."""

import itertools
from typing import Literal

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, rescale
from speckseg.networks.encoder import Encoder, EncoderSource

_WIDTH = 32
_DILATIONS = (1, 3, 5, 9)


def _plain(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, 1, dilation * (kernel // 2), dilation, groups, bias=False)


def _norm_prelu(width: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(width, eps=1e-3), nn.PReLU(width))


def _conv_norm_prelu(inputs: int, outputs: int, dilation: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(_plain(inputs, outputs, 3, dilation, groups), *_norm_prelu(outputs))


class PartialDecoder(nn.Module):
    """Joins the three deepest levels into one map of logits at /8."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.mixes = nn.ModuleList(_plain(n * _WIDTH, n * _WIDTH) for n in (1, 1, 1, 1, 2, 2, 3, 3))
        self.head = nn.Conv2d(3 * _WIDTH, classes, 1)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        def up(features: Tensor) -> Tensor:
            return rescale(features, 2, align_corners=True)

        mix, raised = self.mixes, up(coarse)
        gated_middle = middle * mix[0](raised)
        gated_fine = fine * mix[1](up(raised)) * mix[2](up(middle))
        joined = mix[4](torch.cat([gated_middle, mix[3](raised)], 1))
        joined = mix[6](torch.cat([gated_fine, mix[5](up(joined))], 1))
        logits: Tensor = self.head(mix[7](joined))
        return logits


class ChannelFeaturePyramid(nn.Module):
    """CFP: four narrow branches of growing dilation, fused by running sums."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = nn.Sequential(_norm_prelu(_WIDTH), _conv_norm_prelu(_WIDTH, 8))
        self.branches = nn.ModuleList(
            nn.Sequential(*(_conv_norm_prelu(a, b, dilation, groups=2) for a, b in itertools.pairwise((8, 2, 2, 4))))
            for dilation in _DILATIONS
        )
        self.exit = nn.Sequential(_norm_prelu(_WIDTH), _plain(_WIDTH, _WIDTH, 1))

    def forward(self, features: Tensor) -> Tensor:
        # In bfloat16, oneDNN's weight gradients for these narrow dilated layers are garbage on small maps.
        with torch.autocast(features.device.type, enabled=False):
            return self._context(features.float())

    def _context(self, features: Tensor) -> Tensor:
        entered, results = self.entry(features), []
        for branch in self.branches:
            layers = [entered]
            for layer in branch.children():
                layers.append(layer(layers[-1]))
            results.append(torch.cat(layers[1:], 1))
        context: Tensor = self.exit(torch.cat(list(itertools.accumulate(results)), 1))
        return features + context


class AxialAttention(nn.Module):
    """Each column (or row) attends to every other, through one sigmoid matrix an image."""

    def __init__(self, axis: Literal["height", "width"]) -> None:
        super().__init__()
        self.axis = axis
        self.query, self.key, self.value = _plain(_WIDTH, 4, 1), _plain(_WIDTH, 4, 1), _plain(_WIDTH, _WIDTH, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        query, key, value = self.query(features), self.key(features), self.value(features)
        if self.axis == "height":
            query, key, value = (part.transpose(2, 3) for part in (query, key, value))
        attention = torch.sigmoid(query.flatten(1, 2).transpose(1, 2) @ key.flatten(1, 2))
        attended: Tensor = (value.flatten(1, 2) @ attention.transpose(1, 2)).reshape_as(value)
        return features + self.gain * (attended.transpose(2, 3) if self.axis == "height" else attended)


class ReverseAttention(nn.Module):
    """A-RA: corrects a coarser map from the features that it does not yet cover."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.pyramid = ChannelFeaturePyramid()
        self.axial = nn.Sequential(
            _plain(_WIDTH, _WIDTH, 1), _plain(_WIDTH, _WIDTH), AxialAttention("height"), AxialAttention("width")
        )
        self.head = nn.Sequential(*(_conv_norm_prelu(_WIDTH, outputs) for outputs in (_WIDTH, _WIDTH, classes)))

    def forward(self, features: Tensor, prior: Tensor) -> Tensor:
        uncovered = torch.sigmoid(-prior.logsumexp(1, keepdim=True))  # The background's probability.
        correction: Tensor = self.head(uncovered * self.axial(self.pyramid(features)))
        return prior + correction


class CaraNet(AnySize):
    def __init__(self, source: EncoderSource, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(source, (8, 16, 32))
        self.reductions = nn.ModuleList(_conv_norm_prelu(inputs, _WIDTH) for inputs in self.encoder.widths)
        self.decoder = PartialDecoder(classes)
        self.refinements = nn.ModuleList(ReverseAttention(classes) for _ in range(3))

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        fine, middle, coarse = (reduce(f) for reduce, f in zip(self.reductions, self.encoder(image), strict=True))
        global_map = self.decoder(fine, middle, coarse).float()
        coarse_map = self.refinements[2](coarse, rescale(global_map, 0.25))
        middle_map = self.refinements[1](middle, rescale(coarse_map, 2))
        prediction = rescale(self.refinements[0](fine, rescale(middle_map, 2)), 8)
        if not self.training:
            return (prediction,)
        return prediction, rescale(middle_map, 16), rescale(coarse_map, 32), rescale(global_map, 8)
