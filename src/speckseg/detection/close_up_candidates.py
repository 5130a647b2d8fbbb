"""What the close-up stage takes from a candidate of the first pass, and how the two stages' answers are joined."""

import numpy as np

from speckseg.config.close_up import CloseUpConfig
from speckseg.core.arrays import Array
from speckseg.detection.operating_point import logistic, logit

CANDIDATE_THRESHOLD = 0.1
LEAST_PEAK = 0.25
"""Fainter candidates are many, and a look hardly ever confirms one."""
PEAK_SHARE = 0.9
CORE_SHARE = 0.5


def click_on(points: Array, probabilities: Array) -> Array:
    """Of a candidate's (points, 3), the most central one among its likeliest."""
    likeliest = points.compress(probabilities >= PEAK_SHARE * probabilities.max(), axis=0)
    offsets = likeliest - likeliest.mean(axis=0)
    return np.asarray(likeliest[np.einsum("ij,ij->i", offsets, offsets).argmin()])


def first_score(probabilities: Array) -> float:
    """How sure the first pass is of a candidate: the mean probability of its core."""
    return float(probabilities[probabilities >= CORE_SHARE * probabilities.max()].mean())


def joined(first: Array, outline: Array, verdict: float, config: CloseUpConfig, zoom: float) -> Array:
    """The probabilities of a candidate's voxels: its outline if it is a lesion, capped by the chance that it is.

    A threshold then keeps a doubtful lesion whole or drops it whole, where it would otherwise leave a speck of it.
    """
    score = logistic(logit(np.array([first_score(first), verdict])) @ [1 - config.weight, config.weight])
    outline_weight = config.edge_weight * min(1, zoom) ** 2  # A coarser view knows less of the edge.
    return np.asarray(np.minimum(score, (1 - outline_weight) * first / first.max() + outline_weight * outline))
