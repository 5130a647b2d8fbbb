"""The learning rate over the course of a training."""

import math

from speckseg.config.training import TrainingConfig

_WARM_UP_SHARE = 0.04

_DECAY_AN_EPOCH = 0.95

_USUAL_EPOCHS = 150


def rate_factor(share_done: float, config: TrainingConfig) -> float:
    """A run that a budget cuts short still passes through the whole curve."""
    match config.schedule:
        case "linear":  # After a short warm-up.
            return min(0.05 + share_done / _WARM_UP_SHARE, (1 - share_done) / (1 - _WARM_UP_SHARE), 1)
        case "constant":
            return 1
        case "exponential":
            return _DECAY_AN_EPOCH ** int(share_done * (config.epochs or _USUAL_EPOCHS))
        case "polynomial":
            return math.pow(1 - share_done, 0.9)
        case "cosine":
            return (1 + math.cos(math.pi * share_done)) / 2
