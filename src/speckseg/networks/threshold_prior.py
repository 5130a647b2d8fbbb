"""Start a network as the best single threshold, so that it only has to learn where that is wrong."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from speckseg.config.plan import Plan

_LOGIT_REACH = 4.0  # Beyond the level, this outweighs a head that starts as background.
_STEEPNESS = 6.0  # In a window of -2 to 2.


class ThresholdPrior(nn.Module):
    """A soft step for each class, to be added to its logits. Its level, steepness and height learn too."""

    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        config = plan.preprocessing
        offsets: Sequence[int] = config.slab_offsets
        own_slice = min(range(len(offsets)), key=lambda number: abs(offsets[number]))
        slopes = torch.zeros(classes, config.network_channels)
        shifts = torch.zeros(classes)
        for index, step in enumerate(plan.network.threshold_prior[:classes]):
            if not step:
                continue
            channel, level, direction = step
            low, high = config.windows[channel] or (-2, 2)
            slopes[index, channel * len(offsets) + own_slice] = direction
            shifts[index] = -direction * (level - (low + high) / 2) / ((high - low) / 4)
        self.slopes = nn.Parameter(slopes)
        self.shifts = nn.Parameter(shifts)
        self.heights = nn.Parameter(torch.ones(classes))

    def forward(self, image: Tensor) -> Tensor:
        by_voxel = [1] * (image.ndim - 2)
        # No matrix product, which autocast would round to bfloat16: the level would be too coarse.
        beyond = (image.unsqueeze(1) * self.slopes.view(*self.slopes.shape, *by_voxel)).sum(2)
        steps = (_STEEPNESS * (beyond + self.shifts.view(-1, *by_voxel))).tanh()
        return _LOGIT_REACH * self.heights.view(-1, *by_voxel) * steps
