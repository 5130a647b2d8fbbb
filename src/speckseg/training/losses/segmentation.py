"""The losses. All take logits and soft targets (batch, classes, *space), and a weight (batch, 1, *space) or None."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from speckseg.config.training import LossName
from speckseg.training.losses.terms import (
    class_probabilities,
    cross_entropy,
    mean_over_samples,
    mean_over_voxels,
    weighted_sums,
)

# In 3D, a box of 31 would span a whole patch, and weigh a lesion's edge no more than its middle.
_BOX_SIDE_VOXELS = {2: 31, 3: 9}


def total_loss(
    name: LossName,
    outputs: Sequence[Tensor],
    targets: Tensor,
    weights: Tensor | None,
    pool: bool,
    output_weights: Sequence[float] = (),
    entropy_weight: float = 1,
) -> Tensor:
    """The loss summed over the prediction and its side outputs. With `pool`, Dice takes the batch as one sample."""
    if name == "area-boundary":
        losses = [_dice_ce(outputs[0], targets, weights, pool), *_boundary_losses(outputs[1:], targets, weights)]
    elif name in ("structure", "structure-plain-ce"):
        edges = edge_weights(targets) if weights is None else edge_weights(targets) * weights
        entropy_weights = edges if name == "structure" else weights
        losses = [_structure(logits, targets, edges, entropy_weights, pool) for logits in outputs]
    elif name == "dice-ce":
        losses = [_dice_ce(logits, targets, weights, pool, entropy_weight) for logits in outputs]
    else:
        losses = [_soft_dice(logits, targets, weights, pool) for logits in outputs]
    factors = itertools.chain(output_weights, itertools.repeat(1))
    return torch.stack([loss * factor for loss, factor in zip(losses, factors, strict=False)]).sum()


def edge_weights(targets: Tensor) -> Tensor:
    """CaraNet's voxel weight, 1 + 5 |box(G) - G|. Running sums along each axis make the box's mean cheap."""
    dims = targets.ndim - 2
    side = _BOX_SIDE_VOXELS[dims]
    box = targets
    for _ in range(dims):
        sums = functional.pad(box, (side // 2 + 1, side // 2)).cumsum(-1)
        means = (sums[..., side:] - sums[..., :-side]) / side
        box = means.movedim(-1, 2)  # Each axis comes last once, and the order ends as it began.
    return 1 + 5 * (box - targets).abs().amax(1, keepdim=True)


def _dice_ce(logits: Tensor, targets: Tensor, weights: Tensor | None, pool: bool, entropy_weight: float = 1) -> Tensor:
    probabilities = class_probabilities(logits)
    entropy = cross_entropy(logits, targets)
    overlap = weighted_sums(probabilities * targets, weights, pool)
    sizes = weighted_sums(probabilities + targets, weights, pool)
    dice = mean_over_samples((2 * overlap + 1) / (sizes + 1), weights, pool)
    return entropy_weight * mean_over_voxels(entropy, weights) + 1 - dice


def _soft_dice(logits: Tensor, targets: Tensor, weights: Tensor | None, pool: bool) -> Tensor:
    """CFANet's loss, with squares in the denominator."""
    probabilities = class_probabilities(logits)
    overlap = weighted_sums(probabilities * targets, weights, pool)
    sizes = weighted_sums(probabilities.square() + targets.square(), weights, pool)
    return 1 - mean_over_samples((2 * overlap + 1e-5) / (sizes + 1e-5), weights, pool)


def _structure(logits: Tensor, targets: Tensor, edges: Tensor, entropy_weights: Tensor | None, pool: bool) -> Tensor:
    """CaraNet's weighted IoU plus cross-entropy, which the paper weights and its code does not."""
    probabilities = class_probabilities(logits)
    entropy = cross_entropy(logits, targets)
    overlap = weighted_sums(probabilities * targets, edges, pool)
    union = weighted_sums(probabilities + targets, edges, pool) - overlap
    if entropy_weights is not None:
        by_sample = weighted_sums(entropy, entropy_weights) / weighted_sums(entropy_weights, None).clamp_min(1)
        entropy = mean_over_samples(by_sample, entropy_weights)
    return entropy.mean() + 1 - mean_over_samples((overlap + 1) / (union + 1), edges, pool)


def _boundary_losses(boundaries: Sequence[Tensor], targets: Tensor, weights: Tensor | None) -> list[Tensor]:
    """For SFA's boundary maps: each one's cross-entropy with the mask's outline, then how far neighbours disagree."""
    grow = functional.max_pool2d if targets.ndim == 4 else functional.max_pool3d
    outline = grow(targets, 3, 1, 1) + grow(-targets, 3, 1, 1)
    maps = [functional.binary_cross_entropy_with_logits(logits, outline, reduction="none") for logits in boundaries]
    maps += [(first.sigmoid() - second.sigmoid()).square() for first, second in itertools.pairwise(boundaries)]
    return [mean_over_voxels(values, weights) for values in maps]
