"""The terms that the losses are made of."""

from torch import Tensor
from torch.nn import functional


def _log_total(logits: Tensor) -> Tensor:
    """The softmax's denominator over the classes and a background whose logit is 0."""
    return functional.softplus(logits if logits.shape[1] == 1 else logits.logsumexp(1, keepdim=True))


def class_probabilities(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.shape[1] == 1 else (logits - _log_total(logits)).exp()


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return _log_total(logits) - (targets * logits).sum(1, keepdim=True)


def weighted_sums(values: Tensor, weights: Tensor | None, pool: bool = False) -> Tensor:
    sums = (values if weights is None else values * weights).flatten(2).sum(2)
    return sums.sum(0) if pool else sums


def mean_over_voxels(values: Tensor, weights: Tensor | None) -> Tensor:
    """Of the labelled voxels alone, so that ignoring most of an image does not weaken the loss."""
    if weights is None:
        return values.mean()
    return (values * weights).sum() / weights.expand_as(values).sum().clamp_min(1)


def mean_over_samples(values: Tensor, weights: Tensor | None, pool: bool = False) -> Tensor:
    """Of (batch, classes), leaving out the samples that are ignored whole. Pooled values have no batch axis."""
    if weights is None or pool:
        return values.mean()
    return mean_over_voxels(values, (weighted_sums(weights, None) >= 1).to(values.dtype))
