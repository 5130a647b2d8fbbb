"""What PraNet and CaraNet share: a coarse map from the three deepest levels, which each level then corrects."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, rescale

WIDTH = 32


class PartialDecoder(nn.Module):
    """Joins the three deepest levels into one map of logits at /8."""

    def __init__(self, classes: int, conv: Callable[[int, int], nn.Module]) -> None:
        super().__init__()
        self.mixes = nn.ModuleList(conv(n * WIDTH, n * WIDTH) for n in (1, 1, 1, 1, 2, 2, 3, 3))
        self.head = nn.Conv2d(3 * WIDTH, classes, 1)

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
    refinements: nn.ModuleList
    """For /8, /16 and /32, a module from (features, prior logits) to better logits."""

    def refine(self, global_map: Tensor, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        coarse_map = self.refinements[2](levels[2], rescale(global_map, 0.25))
        middle_map = self.refinements[1](levels[1], rescale(coarse_map, 2))
        prediction = rescale(self.refinements[0](levels[0], rescale(middle_map, 2)), 8)
        if not self.training:
            return (prediction,)
        return prediction, rescale(middle_map, 16), rescale(coarse_map, 32), rescale(global_map, 8)
