"""CaraNet (Lou et al.): a partial decoder's coarse map, refined by context pyramids and axial reverse attention."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import background_probability, levels_of
from speckseg.networks.cascade import WIDTH, Cascade, PartialDecoder
from speckseg.networks.dimensions import BATCH_NORMS, CONVOLUTIONS, plain_conv
from speckseg.networks.encoder import Encoder, EncoderSource

type Axis = Literal["depth", "height", "width"]
AXES: tuple[Axis, ...] = ("depth", "height", "width")


def _norm_prelu(width: int, dims: int) -> nn.Sequential:
    return nn.Sequential(BATCH_NORMS[dims](width, eps=1e-3), nn.PReLU(width))


def _conv_norm_prelu(inputs: int, outputs: int, dims: int) -> nn.Sequential:
    return nn.Sequential(plain_conv(inputs, outputs, dims=dims), *_norm_prelu(outputs, dims))


def _pyramid_layer(inputs: int, outputs: int, dilation: int, asymmetric: bool, dims: int) -> nn.Sequential:
    strips = [tuple(3 if axis == long_axis else 1 for axis in range(dims)) for long_axis in range(dims)]
    kernels: list[Any] = strips if asymmetric else [(3,) * dims]
    layer = nn.Sequential()
    for kernel in kernels:
        padding: Any = tuple(dilation * (side // 2) for side in kernel)
        layer.append(CONVOLUTIONS[dims](inputs, outputs, kernel, 1, padding, dilation, groups=2, bias=False))
        inputs = outputs
        layer.extend(_norm_prelu(outputs, dims))
    return layer


class ChannelFeaturePyramid(nn.Module):
    """CFP: four narrow branches of growing dilation, fused by running sums."""

    def __init__(self, dilation: int, asymmetric: bool, dims: int) -> None:
        super().__init__()
        self.entry = nn.Sequential(_norm_prelu(WIDTH, dims), _conv_norm_prelu(WIDTH, 8, dims))
        width_pairs = list(itertools.pairwise((8, 2, 2, 4)))
        self.branches = nn.ModuleList(
            nn.Sequential(*(_pyramid_layer(inputs, outputs, rate, asymmetric, dims) for inputs, outputs in width_pairs))
            for rate in (1, dilation // 4 + 1, dilation // 2 + 1, dilation + 1)
        )
        self.exit = nn.Sequential(_norm_prelu(WIDTH, dims), plain_conv(WIDTH, WIDTH, 1, dims=dims))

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
    """Each line (in 3D, each plane) across an axis attends to every other, through one sigmoid matrix an image."""

    def __init__(self, axis: Axis, dims: int) -> None:
        super().__init__()
        self.axis = axis
        self.dims = dims
        self.query = plain_conv(WIDTH, 4, 1, dims=dims)
        self.key = plain_conv(WIDTH, 4, 1, dims=dims)
        self.value = plain_conv(WIDTH, WIDTH, 1, dims=dims)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        position = AXES.index(self.axis) - len(AXES)
        query, key, value = (part(features).transpose(position, -1) for part in (self.query, self.key, self.value))
        keys = key.flatten(1, -2)
        scores = query.flatten(1, -2).transpose(1, 2) @ keys
        if self.dims == 3:  # Without the paper's scale, sums over whole planes would saturate the sigmoid.
            scores = scores / int(keys.shape[1]) ** 0.5
        attended: Tensor = (value.flatten(1, -2) @ scores.sigmoid().transpose(1, 2)).reshape_as(value)
        return features + self.gain * attended.transpose(position, -1)


class Refinement(nn.Module):
    """Corrects a coarser map. With A-RA it attends along `axes`, and only to what that map does not yet cover."""

    def __init__(self, classes: int, pyramid: nn.Module, axes: Sequence[Axis], dims: int) -> None:
        super().__init__()
        self.pyramid = pyramid
        self.axial = nn.Sequential()
        if axes:
            attentions = [AxialAttention(axis, dims) for axis in axes]
            mixes = [plain_conv(WIDTH, WIDTH, kernel, dims=dims) for kernel in (1, 3)]
            self.axial = nn.Sequential(*mixes, *attentions)
        self.head = nn.Sequential(*(_conv_norm_prelu(WIDTH, outputs, dims) for outputs in (WIDTH, WIDTH, classes)))

    def forward(self, features: Tensor, prior: Tensor) -> Tensor:
        context = self.pyramid(features)
        if self.axial:
            context = background_probability(prior) * self.axial(context)
        correction: Tensor = self.head(context)
        return prior + correction


def reductions(level_widths: Sequence[int], dims: int) -> nn.ModuleList:
    """For each level of the encoder, a layer that brings it to the cascade's width."""
    return nn.ModuleList(_conv_norm_prelu(inputs, WIDTH, dims) for inputs in level_widths)


def refinements(
    classes: int, cfp: bool, axes: Sequence[Axis], dilation: int, asymmetric: bool, dims: int
) -> nn.ModuleList:
    """One for each of the three levels. Without `axes`, they have no A-RA."""
    return nn.ModuleList(
        Refinement(classes, ChannelFeaturePyramid(dilation, asymmetric, dims) if cfp else nn.Identity(), axes, dims)
        for _ in range(3)
    )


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
        axes: tuple[Axis, ...] = ("width" if width_twice else "height", "width")
        self.encoder = Encoder(source, (8, 16, 32))
        self.reductions = reductions(self.encoder.widths, dims=2)
        self.decoder = PartialDecoder(classes, functools.partial(plain_conv, dims=2))
        self.refinements = refinements(classes, cfp, axes if ara else (), dilation, asymmetric, dims=2)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        reduced = [reduce(level) for reduce, level in zip(self.reductions, self.encoder(image), strict=True)]
        return self.refine(self.decoder(*reduced), reduced)
