"""Metrics that sweep a threshold over probabilities and pool all cases: pixel AUPR, FROC and max E."""

from collections.abc import Callable

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.chunks import chunks
from speckseg.evaluation.records import Masks

_TOP_LEVEL = 4 * 255  # Every 8-bit level is one of these.
FROC_THRESHOLDS = np.array([0.02, *np.arange(1, 20) / 20, 0.98, 0.99, 0.996])
FROC_RATES = (0.125, 0.25, 0.5, 1, 2, 4, 8)


def as_probability(values: Array) -> Array:
    return values / np.float32(255) if values.dtype == np.uint8 else values


def pixel_tally(masks: Masks) -> Array:
    """Histograms of the probability on the lesions, then off them."""
    assert masks.probability is not None

    def histogram(values: Array) -> Array:
        counts = np.zeros(_TOP_LEVEL + 1, int)
        for chunk in chunks(values.ravel()):
            levels = np.rint(as_probability(chunk[chunk > 0]) * _TOP_LEVEL).astype(np.intp)
            counts += np.bincount(levels, minlength=len(counts))
        counts[0] += values.size - counts.sum()
        return counts

    on_lesions = histogram(masks.probability[masks.truth])
    everywhere = histogram(masks.probability)
    if masks.ignored is not None:
        everywhere[0] -= np.count_nonzero(masks.ignored)
    return np.concatenate([on_lesions, everywhere - on_lesions])


def precision_and_recall(tally: Array) -> tuple[Array, Array]:
    """From the highest threshold to the lowest."""
    true, false = (counts[..., ::-1].cumsum(axis=-1) for counts in np.split(tally, 2, axis=-1))
    return true / np.maximum(true + false, 1), true / true[..., -1:]


def froc_points(tally: Array) -> tuple[Array, Array]:
    """False alarms a case, and lesion recall. A tally is hits and false alarms by threshold, lesions and cases."""
    by_threshold, lesions, cases = np.split(tally, [-2, -1], axis=-1)
    hits, false_alarms = np.split(by_threshold, 2, axis=-1)
    return false_alarms / cases, hits / lesions


def recall_at(tally: Array, false_alarms_a_case: float) -> Array:
    """The best recall of any threshold that keeps within the rate."""
    rates, recalls = froc_points(tally)
    return np.asarray((recalls * (rates <= false_alarms_a_case)).max(axis=-1))


def max_e(tally: Array, pooled: Array | None = None) -> Array:
    """The mean E of a tally's images, at the threshold that is best for them or for a larger `pooled` tally.

    A tally is the sum of E at each threshold, then the count of images.
    """
    pooled = tally if pooled is None else pooled
    best = pooled[..., :-1].argmax(axis=-1, keepdims=True)
    return np.asarray(np.take_along_axis(tally, best, axis=-1)[..., 0] / tally[..., -1])


def _average_precision(tally: Array) -> Array:
    precision, recall = precision_and_recall(tally)
    return np.asarray((precision * np.diff(recall, axis=-1, prepend=0)).sum(axis=-1))


REDUCERS: dict[str, Callable[[Array], Array]] = {
    "aupr": _average_precision,
    "froc": lambda tally: np.mean([recall_at(tally, rate) for rate in FROC_RATES], axis=0),
    "max_e": max_e,
}
"""From summed tallies (..., counts) to the metric. NaN where it is undefined."""
