"""Start a network as the best single threshold, so that it only has to learn where that is wrong."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from speckseg.config.plan import Plan

_LOGIT_REACH = 4.0  # Beyond the level, this outweighs a head that starts as background.
_FLOOR_LOGIT = 0.2
_STEEPNESS = 6.0  # In a window of -2 to 2.


class ThresholdPrior(nn.Module):
    """Adds a soft step to each class's logits. Its level, steepness and height learn too.

    A network that has seen few cases learns to erase true spots with the false ones. So in prediction, all that the
    threshold marks keeps a probability just over a half. Only a stricter operating point, which needs evidence from
    validation, leaves the network to decide alone.
    """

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
        self.first_slopes = nn.Buffer(slopes.clone(), persistent=False)
        self.first_shifts = nn.Buffer(shifts.clone(), persistent=False)
        self.slopes = nn.Parameter(slopes)
        self.shifts = nn.Parameter(shifts)
        self.heights = nn.Parameter(torch.ones(classes))

    def forward(self, image: Tensor, logits: Tensor) -> Tensor:
        steps = (_STEEPNESS * _beyond_level(image, self.slopes, self.shifts)).tanh()
        logits = logits + _LOGIT_REACH * _by_voxel(self.heights, image) * steps
        if self.training:
            return logits
        is_marked = _beyond_level(image, self.first_slopes, self.first_shifts) > 0
        return torch.where(is_marked, logits.clamp_min(_FLOOR_LOGIT), logits)


def _beyond_level(image: Tensor, slopes: Tensor, shifts: Tensor) -> Tensor:
    # No matrix product, which autocast would round to bfloat16: the level would be too coarse.
    return (image.unsqueeze(1) * _by_voxel(slopes, image)).sum(2) + _by_voxel(shifts, image)


def _by_voxel(values: Tensor, image: Tensor) -> Tensor:
    return values.view(*values.shape, *[1] * (image.ndim - 2))
