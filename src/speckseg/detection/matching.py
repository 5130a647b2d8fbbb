"""Which candidates touch which true lesions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.core.sorted_indices import is_among, positions_in

_FLOOD_SHARE = 0.1
_FLOOD_RATIO = 20


@dataclass(frozen=True, eq=False)
class Matches:
    """Validation and scoring both draw their curve of sensitivity against false alarms from this."""

    links: Array
    """(pairs, 2): a true lesion, and a candidate that counts as finding it."""
    counted: Array
    """Which true lesions reach the minimum size. The others are neither found nor missed."""
    large_enough: Array
    """Which candidates reach it. The others are no false alarms."""

    @cached_property
    def found(self) -> Array:
        return np.bincount(self.links[:, 0], minlength=len(self.counted)) > 0

    @cached_property
    def false_alarms(self) -> Array:
        is_linked = np.bincount(self.links[:, 1], minlength=len(self.large_enough)) > 0
        return np.asarray(~is_linked & self.large_enough)

    def curve_point(self, is_kept: Array | bool = True) -> tuple[int, int]:
        """How many lesions the kept candidates find, and how many of them are false alarms."""
        is_kept = np.broadcast_to(is_kept, self.large_enough.shape)
        lesions, candidates = self.links.T
        hits = self.counted[np.unique(lesions[is_kept[candidates]])].sum()
        return int(hits), int((self.false_alarms & is_kept).sum())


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
