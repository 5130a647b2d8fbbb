"""CaraNet's 3D form: its modules on a compact encoder, four times as fine as in 2D because patches are small."""

import itertools

import torch
from torch import Tensor, nn

from speckseg.core.errors import InputError
from speckseg.networks.blocks import conv_norm_relu, levels_of, start_as_background
from speckseg.networks.caranet import AXES, reductions, refinements
from speckseg.networks.cascade import Cascade, PartialDecoder

_STEM_WIDTH = 16
_LEVEL_WIDTHS = (32, 48, 64)


def _pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return conv_norm_relu(inputs, outputs, 1, dims=3)


class CaraNet3d(Cascade):
    finest_stride = 2
    multiple = 4 * finest_stride

    def __init__(
        self, in_channels: int, classes: int, cfp: bool, ara: bool, dilation: int, asymmetric: bool, width_twice: bool
    ) -> None:
        super().__init__()
        if width_twice:
            raise InputError("caranet in 3D attends along each of its three axes. Remove 'width_twice'.")
        self.stem = conv_norm_relu(in_channels, _STEM_WIDTH, dims=3)
        self.encoder = nn.ModuleList(
            nn.Sequential(conv_norm_relu(fine, coarse, stride=2, dims=3), conv_norm_relu(coarse, coarse, dims=3))
            for fine, coarse in itertools.pairwise((_STEM_WIDTH, *_LEVEL_WIDTHS))
        )
        self.reductions = reductions(_LEVEL_WIDTHS, dims=3)
        # With 3x3x3 kernels, the decoder would cost several times as much as all the rest.
        self.decoder = PartialDecoder(classes, _pointwise, dims=3)
        self.refinements = refinements(classes, cfp, AXES if ara else (), dilation, asymmetric, dims=3)
        self.detail = nn.Sequential(_pointwise(_STEM_WIDTH + classes, _STEM_WIDTH), nn.Conv3d(_STEM_WIDTH, classes, 1))
        start_as_background(self.decoder.head)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        full_size, *levels = levels_of(self.stem(image), self.encoder)
        reduced = [reduce(level) for reduce, level in zip(self.reductions, levels, strict=True)]
        prior, *side_outputs = self.refine(self.decoder(*reduced), reduced)
        # A map made at half size cannot outline a lesion of a few voxels.
        correction = self.detail(torch.cat([full_size, prior.to(full_size.dtype)], 1))
        return prior + correction, *side_outputs
