"""What every runtime does, and what its output means."""

from typing import Protocol

import numpy as np

from speckseg.core.arrays import Array


class Runtime(Protocol):
    batch_size: int

    def __call__(self, patches: Array) -> Array:
        """From at most `batch_size` of the network's inputs to their logits. Any thread may call it."""


def probabilities_of(logits: Array) -> Array:
    """A softmax over (batch, classes, ...) and a background whose logit is 0."""
    shift = np.maximum(logits.max(axis=1, keepdims=True), 0)
    odds = np.exp(logits - shift)
    return np.asarray(odds / (odds.sum(axis=1, keepdims=True) + np.exp(-shift)))
