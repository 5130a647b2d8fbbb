"""Look voxels up in sorted arrays of flat indices."""

import numpy as np

from speckseg.core.arrays import Array


def is_among(indices: Array, ascending: Array) -> Array:
    if not len(ascending):
        return np.zeros(len(indices), bool)
    return np.asarray(ascending.take(positions_in(ascending, indices), mode="clip") == indices)


def positions_in(ascending: Array, indices: Array) -> Array:
    # With indices of another type, numpy would first copy all of `ascending`.
    return np.asarray(np.searchsorted(ascending, indices.astype(ascending.dtype, copy=False)))
