"""Which candidates touch which true lesions."""

import math

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.core.sorted_indices import is_among, positions_in

_FLOOD_SHARE, _FLOOD_RATIO = 0.1, 20


def is_flood(truth: Components, predicted: Components) -> bool:
    """A low threshold can mark much of the image. That touches every lesion with few components, and finds none."""
    marked = len(predicted.flat_indices)
    return marked > _FLOOD_SHARE * math.prod(truth.shape) and marked > _FLOOD_RATIO * len(truth.flat_indices)


def shared_voxels(truth: Components, predicted: Components) -> Array:
    """(voxels, 2): the two owners of each voxel that lies in both."""
    shared = is_among(truth.flat_indices, predicted.flat_indices)
    positions = positions_in(predicted.flat_indices, truth.flat_indices[shared])
    return np.stack([truth.owners[shared], predicted.owners[positions]], axis=1)


def overlap_links(truth: Components, predicted: Components) -> Array:
    """Pairs that share a voxel."""
    keys = shared_voxels(truth, predicted) @ np.array([predicted.count, 1])
    distinct = np.unique(keys[np.diff(keys, prepend=-1) != 0])
    return np.stack(np.divmod(distinct, max(1, predicted.count)), axis=1)
