"""What PraNet and CaraNet share: a coarse map from the three deepest levels, which each level then corrects."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, rescale
from speckseg.networks.dimensions import CONVOLUTIONS

WIDTH = 32


class PartialDecoder(nn.Module):
    """Joins the three deepest levels into one map of logits, at the size of the finest."""

    def __init__(self, classes: int, conv: Callable[[int, int], nn.Module], dims: int = 2) -> None:
        super().__init__()
        self.mixes = nn.ModuleList(conv(n * WIDTH, n * WIDTH) for n in (1, 1, 1, 1, 2, 2, 3, 3))
        self.head = CONVOLUTIONS[dims](3 * WIDTH, classes, 1)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        def up(features: Tensor) -> Tensor:
            return rescale(features, 2, align_corners=True)

        mix = self.mixes
        raised = up(coarse)
        gated_middle = middle * mix[0](raised)
        gated_fine = fine * mix[1](up(raised)) * mix[2](up(middle))
        joined = mix[4](torch.cat([gated_middle, mix[3](raised)], 1))
        joined = mix[6](torch.cat([gated_fine, mix[5](up(joined))], 1))
        logits: Tensor = self.head(mix[7](joined))
        return logits.float()


class Cascade(AnySize):
    finest_stride = 8
    """The other two levels have twice and four times this stride."""
    refinements: nn.ModuleList
    """For each level from the finest, a module from (features, prior logits) to better logits."""

    def refine(self, global_map: Tensor, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        stride = self.finest_stride
        coarse_map = self.refinements[2](levels[2], rescale(global_map, 0.25))
        middle_map = self.refinements[1](levels[1], rescale(coarse_map, 2))
        fine_map = self.refinements[0](levels[0], rescale(middle_map, 2))
        maps = [(fine_map, stride)]
        if self.training:
            maps += [(middle_map, 2 * stride), (coarse_map, 4 * stride), (global_map, stride)]
        return tuple(rescale(logits, factor) for logits, factor in maps)
