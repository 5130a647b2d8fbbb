"""SegResNet (Myronenko 2018, arXiv:1810.11654) without its autoencoder, in MONAI's default layout.

It is a rival on 3D patches, and is named as a custom network: speckseg.networks.segresnet:SegResNet.
"""

import itertools

from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, levels_of, start_as_background

_WIDTHS = (8, 16, 32, 64)
_ENCODER_BLOCKS = (1, 2, 2, 4)
_NORM_GROUPS = 8


class SegResNet(AnySize):
    multiple = 2 ** (len(_WIDTHS) - 1)

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        self.stem = _level(in_channels, _WIDTHS[0], _ENCODER_BLOCKS[0], stride=1)
        pairs = list(itertools.pairwise(_WIDTHS))
        self.downs = nn.ModuleList(
            _level(fine, coarse, blocks, stride=2)
            for (fine, coarse), blocks in zip(pairs, _ENCODER_BLOCKS[1:], strict=True)
        )
        self.merges = nn.ModuleList(_ResidualBlock(fine) for fine, _ in reversed(pairs))
        self.ups = nn.ModuleList(
            nn.Sequential(nn.Conv3d(coarse, fine, 1, bias=False), nn.Upsample(scale_factor=2, mode="trilinear"))
            for fine, coarse in reversed(pairs)
        )
        logits = nn.Conv3d(_WIDTHS[0], classes, 1)
        start_as_background(logits)  # As speck does. Otherwise a short budget goes on learning that lesions are rare.
        self.head = _after_norm_relu(logits)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        *skips, features = levels_of(self.stem(image), self.downs)
        for up, merge in zip(self.ups, self.merges, strict=True):
            features = merge(up(features) + skips.pop())
        return (self.head(features),)


class _ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _after_norm_relu(nn.Conv3d(width, width, 3, padding=1, bias=False))
        self.second = _after_norm_relu(nn.Conv3d(width, width, 3, padding=1, bias=False))

    def forward(self, features: Tensor) -> Tensor:
        residual: Tensor = self.second(self.first(features))
        return features + residual


def _level(inputs: int, outputs: int, blocks: int, stride: int) -> nn.Sequential:
    entry = nn.Conv3d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(entry, *(_ResidualBlock(outputs) for _ in range(blocks)))


def _after_norm_relu(conv: nn.Conv3d) -> nn.Sequential:
    return nn.Sequential(nn.GroupNorm(_NORM_GROUPS, conv.in_channels), nn.ReLU(True), conv)
