"""The losses. All take logits and soft targets (batch, classes, *space), and a weight (batch, 1, *space) or None."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from speckseg.catalogue import LossName
from speckseg.training.lesion_regions import MAX_REGIONS

_BOX_PX = 31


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


def lesion_dice(logits: Tensor, targets: Tensor, weights: Tensor | None, regions: Tensor) -> Tensor:
    """1 minus the mean Dice of the regions that hold a lesion. `regions` numbers them within each plane."""
    probabilities = _probabilities(logits)
    numbers, zeros = regions.flatten(2).long(), targets.new_zeros((*targets.shape[:2], MAX_REGIONS))
    overlap, marked, true = (
        zeros.scatter_add(2, numbers, (values if weights is None else values * weights).flatten(2))
        for values in (probabilities * targets, probabilities, targets)
    )
    holds_lesion = true > 0.5
    return ((1 - (2 * overlap + 1) / (marked + true + 1)) * holds_lesion).sum() / holds_lesion.sum().clamp_min(1)


def edge_weights(targets: Tensor) -> Tensor:
    """CaraNet's pixel weight, 1 + 5 |box(G) - G|. Running sums make the 31x31 mean cheap."""
    box = targets
    for _ in range(2):
        sums = functional.pad(box, (_BOX_PX // 2 + 1, _BOX_PX // 2)).cumsum(-1)
        box = ((sums[..., _BOX_PX:] - sums[..., :-_BOX_PX]) / _BOX_PX).transpose(-1, -2)
    return 1 + 5 * (box - targets).abs().amax(1, keepdim=True)


def _log_total(logits: Tensor) -> Tensor:
    """The softmax's denominator over the classes and a background whose logit is 0."""
    return functional.softplus(logits if logits.shape[1] == 1 else logits.logsumexp(1, keepdim=True))


def _probabilities(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.shape[1] == 1 else (logits - _log_total(logits)).exp()


def _entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return _log_total(logits) - (targets * logits).sum(1, keepdim=True)


def _sums(values: Tensor, weights: Tensor | None, pool: bool = False) -> Tensor:
    sums = (values if weights is None else values * weights).flatten(2).sum(2)
    return sums.sum(0) if pool else sums


def _mean_over_voxels(values: Tensor, weights: Tensor | None) -> Tensor:
    """Of the labelled voxels alone, so that ignoring most of an image does not weaken the loss."""
    if weights is None:
        return values.mean()
    return (values * weights).sum() / weights.expand_as(values).sum().clamp_min(1)


def _mean_over_samples(values: Tensor, weights: Tensor | None, pool: bool = False) -> Tensor:
    """Of (batch, classes), leaving out the samples that are ignored whole. Pooled values have no batch axis."""
    if weights is None or pool:
        return values.mean()
    return _mean_over_voxels(values, (_sums(weights, None) >= 1).to(values.dtype))


def _dice_ce(logits: Tensor, targets: Tensor, weights: Tensor | None, pool: bool, entropy_weight: float = 1) -> Tensor:
    probabilities, entropy = _probabilities(logits), _entropy(logits, targets)
    overlap, sizes = _sums(probabilities * targets, weights, pool), _sums(probabilities + targets, weights, pool)
    dice = _mean_over_samples((2 * overlap + 1) / (sizes + 1), weights, pool)
    return entropy_weight * _mean_over_voxels(entropy, weights) + 1 - dice


def _soft_dice(logits: Tensor, targets: Tensor, weights: Tensor | None, pool: bool) -> Tensor:
    """CFANet's loss, with squares in the denominator."""
    probabilities = _probabilities(logits)
    overlap = _sums(probabilities * targets, weights, pool)
    sizes = _sums(probabilities.square() + targets.square(), weights, pool)
    return 1 - _mean_over_samples((2 * overlap + 1e-5) / (sizes + 1e-5), weights, pool)


def _structure(logits: Tensor, targets: Tensor, edges: Tensor, entropy_weights: Tensor | None, pool: bool) -> Tensor:
    """CaraNet's weighted IoU plus cross-entropy, which the paper weights and its code does not."""
    probabilities, entropy = _probabilities(logits), _entropy(logits, targets)
    overlap = _sums(probabilities * targets, edges, pool)
    union = _sums(probabilities + targets, edges, pool) - overlap
    if entropy_weights is not None:
        by_sample = _sums(entropy, entropy_weights) / _sums(entropy_weights, None).clamp_min(1)
        entropy = _mean_over_samples(by_sample, entropy_weights)
    return entropy.mean() + 1 - _mean_over_samples((overlap + 1) / (union + 1), edges, pool)


def _boundary_losses(boundaries: Sequence[Tensor], targets: Tensor, weights: Tensor | None) -> list[Tensor]:
    """For SFA's boundary maps: each one's cross-entropy with the mask's outline, then how far neighbours disagree."""
    grow = functional.max_pool2d if targets.ndim == 4 else functional.max_pool3d
    outline = grow(targets, 3, 1, 1) + grow(-targets, 3, 1, 1)
    maps = [functional.binary_cross_entropy_with_logits(logits, outline, reduction="none") for logits in boundaries]
    maps += [(first.sigmoid() - second.sigmoid()).square() for first, second in itertools.pairwise(boundaries)]
    return [_mean_over_voxels(values, weights) for values in maps]
