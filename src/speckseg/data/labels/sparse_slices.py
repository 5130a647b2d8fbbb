"""Estimate the lesions of a scan in which only some slices are labelled."""

import numpy as np

from speckseg.core.arrays import Array
from speckseg.data.labels.meaning import IGNORED

_UNLABELLED_SHARE = 0.5
_REACH_SLICES = 5


def with_slices_filled(classes: Array) -> Array:
    """Each unlabelled slice takes the classes of the nearest labelled one. A whole mask itself comes back.

    It serves to judge sizes: the cross-sections of one large lesion would otherwise pass for many small ones.
    """
    if len(classes) == 1 or classes.max() != IGNORED:
        return classes
    is_ignored = classes == IGNORED
    shares = [is_ignored.mean(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    axis = int(np.argmin([along.min() for along in shares]))
    labelled = np.flatnonzero(shares[axis] < _UNLABELLED_SHARE)
    if not len(labelled):
        return classes
    numbers = np.arange(classes.shape[axis])
    nearest = labelled[np.abs(numbers[:, None] - labelled).argmin(axis=1)]
    sources = np.where(np.abs(nearest - numbers) <= _REACH_SLICES, nearest, numbers)
    return np.where(is_ignored, classes.take(sources, axis), classes)
