"""The two halves of a U-Net, from any blocks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from speckseg.networks.blocks import rescale


class Contraction(nn.ModuleList):
    """Each block's output, finest first, with max-pooling between the blocks."""

    def forward(self, image: Tensor) -> list[Tensor]:
        levels: list[Tensor] = []
        for block in self:
            levels.append(block(functional.max_pool2d(levels[-1], 2) if levels else image))
        return levels


class Expansion(nn.ModuleList):
    """From the deepest level up: double the size, join the next finer level while one is left, and apply a block."""

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        *skips, features = levels
        for block in self:
            features = rescale(features, 2, align_corners=True)
            features = block(torch.cat([skips.pop(), features], 1) if skips else features)
        return features
