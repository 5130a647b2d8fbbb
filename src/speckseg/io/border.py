"""What lies along the edge of a mask, which is where its background shows."""

import numpy as np

from speckseg.core.arrays import Array


def border_values(array: Array) -> Array:
    """The voxels on the outer faces. A single slice counts as a 2D image."""
    array = np.atleast_1d(array.squeeze())
    faces = [np.moveaxis(array, axis, 0)[end] for axis in range(array.ndim) for end in (0, -1)]
    return np.concatenate([np.ravel(face) for face in faces])


def corner_values(array: Array) -> Array:
    return array[np.ix_(*[[0, -1]] * array.ndim)].ravel()


def surrounding_value(array: Array) -> float | None:
    """The value that fills most corners and most of the border, if one does."""
    corners = corner_values(array)
    value = np.sort(corners)[len(corners) // 2]
    if np.mean(corners == value) > 0.5 and np.mean(border_values(array) == value) > 0.5:
        return float(value)
    return None
