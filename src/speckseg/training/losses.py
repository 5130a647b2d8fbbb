"""The losses. All take logits and soft targets (batch, classes, *space), and a weight (batch, 1, *space) or None."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from speckseg.catalogue import LossName

_BOX_PX = 31


def total_loss(
    name: LossName, outputs: Sequence[Tensor], targets: Tensor, weights: Tensor | None, pool: bool
) -> Tensor:
    """The loss summed over the prediction and its side outputs. With `pool`, Dice takes the batch as one sample."""
    if name == "structure":
        edges = edge_weights(targets)
        weights = edges if weights is None else edges * weights
    return torch.stack([_LOSSES[name](logits, targets, weights, pool) for logits in outputs]).sum()


def edge_weights(targets: Tensor) -> Tensor:
    """CaraNet's pixel weight, 1 + 5 |box(G) - G|. Running sums make the 31x31 mean cheap."""
    box = targets
    for _ in range(2):
        sums = functional.pad(box, (_BOX_PX // 2 + 1, _BOX_PX // 2)).cumsum(-1)
        box = ((sums[..., _BOX_PX:] - sums[..., :-_BOX_PX]) / _BOX_PX).transpose(-1, -2)
    return 1 + 5 * (box - targets).abs().amax(1, keepdim=True)


def _probabilities_and_entropy(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Against a background logit of 0. With one class these are the sigmoid and the binary cross-entropy."""
    if logits.shape[1] == 1:
        return logits.sigmoid(), functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    log_total = functional.softplus(logits.logsumexp(1, keepdim=True))
    return (logits - log_total).exp(), log_total - (targets * logits).sum(1, keepdim=True)


def _sums(values: Tensor, weights: Tensor | None, pool: bool = False) -> Tensor:
    sums = (values if weights is None else values * weights).flatten(2).sum(2)
    return sums.sum(0) if pool else sums


def _dice_ce(logits: Tensor, targets: Tensor, weights: Tensor | None, pool: bool) -> Tensor:
    probabilities, entropy = _probabilities_and_entropy(logits, targets)
    overlap, sizes = _sums(probabilities * targets, weights, pool), _sums(probabilities + targets, weights, pool)
    return (entropy if weights is None else entropy * weights).mean() + 1 - ((2 * overlap + 1) / (sizes + 1)).mean()


def _soft_dice(logits: Tensor, targets: Tensor, weights: Tensor | None, pool: bool) -> Tensor:
    """CFANet's loss, with squares in the denominator."""
    probabilities, _ = _probabilities_and_entropy(logits, targets)
    overlap = _sums(probabilities * targets, weights, pool)
    sizes = _sums(probabilities.square() + targets.square(), weights, pool)
    return 1 - ((2 * overlap + 1e-5) / (sizes + 1e-5)).mean()


def _structure(logits: Tensor, targets: Tensor, weights: Tensor | None, pool: bool) -> Tensor:
    """CaraNet's weighted IoU plus weighted cross-entropy."""
    assert weights is not None
    probabilities, entropy = _probabilities_and_entropy(logits, targets)
    overlap = _sums(probabilities * targets, weights, pool)
    union = _sums(probabilities + targets, weights, pool) - overlap
    weighted_entropy = _sums(entropy, weights) / _sums(weights, None).clamp_min(1)
    return weighted_entropy.mean() + 1 - ((overlap + 1) / (union + 1)).mean()


_LOSSES: dict[LossName, Callable[[Tensor, Tensor, Tensor | None, bool], Tensor]] = {
    "dice-ce": _dice_ce,
    "soft-dice": _soft_dice,
    "structure": _structure,
}
