"""Connected components and their measurements."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.graph import linked_groups
from speckseg.core.grid import Grid

_VOXELS_A_CHUNK = 2**21  # A flooded scan is worked on in parts, so that no temporary array has its size.
_DENSE_FROM_VOXELS = 2**22
_POINTS_A_QUERY = 2048


@dataclass(frozen=True, eq=False)
class Components:
    """The parts of a boolean (depth, height, width) mask, joined across faces, edges and corners.

    Only the foreground is kept, so the work after labelling follows the lesions' size and not the image's.
    """

    shape: tuple[int, ...]
    flat_indices: Array
    """Of every foreground voxel, ascending."""
    owners: Array
    """The component of each of those voxels, from 0."""
    count: int

    @cached_property
    def points(self) -> Array:
        return np.stack(np.unravel_index(self.flat_indices, self.shape), axis=1)

    @cached_property
    def voxels(self) -> Array:
        return self._sums(lambda _: None).astype(np.int64)

    @cached_property
    def centres(self) -> Array:
        _, height, width = self.shape
        depths = self._sums(lambda chunk: self.flat_indices[chunk] // (height * width))
        rows = self._sums(lambda chunk: self.flat_indices[chunk] // width % height)
        columns = self._sums(lambda chunk: self.flat_indices[chunk] % width)
        return np.asarray(np.stack([depths, rows, columns], axis=1) / self.voxels[:, None])

    def means(self, per_voxel: Array) -> Array:
        return np.asarray(self._sums(lambda chunk: per_voxel[chunk]) / self.voxels)

    def row_ends(self) -> Components:
        """Only the first and last voxel that each component has in each row. They include its hull's corners."""
        kept = [np.empty(0, np.int64)]
        for chunk in _chunks(len(self.flat_indices)):
            keys = (self.flat_indices[chunk] // self.shape[2]).astype(np.int64) * self.count + self.owners[chunk]
            changes = np.diff(keys) != 0
            run_ends = np.flatnonzero(np.append(True, changes) | np.append(changes, True))
            firsts = np.unique(keys[run_ends], return_index=True)[1]
            lasts = len(run_ends) - 1 - np.unique(keys[run_ends][::-1], return_index=True)[1]
            kept.append(chunk.start + run_ends[np.union1d(firsts, lasts)])
        positions = np.concatenate(kept)
        return Components(self.shape, self.flat_indices[positions], self.owners[positions], self.count)

    def split(self, per_voxel: Array) -> list[Array]:
        """One array for each component."""
        by_owner = per_voxel[np.argsort(self.owners, kind="stable")]
        return np.split(by_owner, np.cumsum(self.voxels)[:-1]) if self.count else []

    def regrouped(self, groups: Array) -> Components:
        """Join the components that `groups` gives one number, and drop those that it gives -1."""
        numbers, renumbered = np.unique(np.append(-1, groups), return_inverse=True)
        owners = (renumbered[1:] - 1).astype(self.owners.dtype)[self.owners]
        return Components(self.shape, self.flat_indices[owners >= 0], owners[owners >= 0], len(numbers) - 1)

    def kept(self, chosen: Array) -> Components:
        return self if chosen.all() else self.regrouped(np.where(chosen, np.arange(self.count), -1))

    def _sums(self, weights: Callable[[slice], Array | None]) -> Array:
        sums = np.zeros(self.count)
        for chunk in _chunks(len(self.owners)):
            sums += np.bincount(self.owners[chunk], weights(chunk), minlength=self.count)
        return sums


def foreground_indices(mask: Array) -> Array:
    """Like `np.flatnonzero`, but in 32 bits where there are many. No image has more voxels than those can count."""
    count = np.count_nonzero(mask)
    if count < _DENSE_FROM_VOXELS:
        return np.flatnonzero(mask)
    flat, indices, filled = mask.ravel(), np.empty(count, np.int32), 0
    for chunk in _chunks(flat.size):
        found = np.flatnonzero(flat[chunk])
        indices[filled : filled + len(found)] = found + chunk.start
        filled += len(found)
    return indices


def find_components(mask: Array) -> Components:
    return label_voxels(mask.shape, foreground_indices(mask))


def label_voxels(shape: tuple[int, ...], flat_indices: Array) -> Components:
    """Label the runs of each row, and link those that touch. Empty space, which is most of a scan, costs nothing."""
    if not flat_indices.size:
        return Components(shape, flat_indices, flat_indices, 0)
    if len(flat_indices) >= _DENSE_FROM_VOXELS:
        return _label_densely(shape, flat_indices)
    flat_indices = flat_indices.astype(np.int64, copy=False)
    depth, height, width = shape
    rows = flat_indices // width
    firsts = np.flatnonzero(np.append(True, (np.diff(flat_indices) > 1) | (np.diff(rows) > 0)))
    lengths = np.diff(firsts, append=len(flat_indices))
    # Positions in a grid with a spare column and a spare row, where no neighbour wraps round an edge.
    starts = flat_indices[firsts] + rows[firsts] + rows[firsts] // height * (width + 1)
    ends = starts + lengths - 1
    pairs = []
    for rows_ahead in (1, height, height + 1, height + 2)[: 4 if depth > 1 else 1]:
        low = np.searchsorted(ends, starts + rows_ahead * (width + 1) - 1)
        touched = np.searchsorted(starts, ends + rows_ahead * (width + 1) + 1, side="right") - low
        runs = np.repeat(np.arange(len(starts)), touched)
        pairs.append(np.stack([runs, np.arange(len(runs)) + (low + touched - np.cumsum(touched))[runs]], axis=1))
    groups = linked_groups(len(starts), np.concatenate(pairs))
    return Components(shape, flat_indices, np.repeat(groups, lengths), int(groups.max()) + 1)


def _label_densely(shape: tuple[int, ...], flat_indices: Array) -> Components:
    """Five bytes for each voxel of the scan, where linking the runs of a speckled flood would take hundreds."""
    from scipy import ndimage

    numbers, count = ndimage.label(_mask_of(shape, flat_indices).reshape(shape), np.ones((3, 3, 3)))
    owners = numbers.ravel()
    for chunk in _chunks(len(flat_indices)):  # In place, as no voxel lies before its position in the list.
        owners[chunk] = owners[flat_indices[chunk]] - 1
    owners = owners[: len(flat_indices)]
    return Components(shape, flat_indices, owners.copy() if 2 * owners.size < numbers.size else owners, count)


def _chunks(length: int) -> Iterator[slice]:
    return (slice(start, min(length, start + _VOXELS_A_CHUNK)) for start in range(0, length, _VOXELS_A_CHUNK))


def _mask_of(shape: tuple[int, ...], flat_indices: Array) -> Array:
    mask = np.zeros(math.prod(shape), bool)
    mask[flat_indices] = True
    return mask


def surface(shape: tuple[int, ...], flat_indices: Array) -> Array:
    """Which of the voxels have a face on the background or on the image's edge."""
    mask = _mask_of(shape, flat_indices)
    inner = np.ones(len(flat_indices), bool)
    for chunk in _chunks(len(flat_indices)):
        indices = flat_indices[chunk].astype(np.int64, copy=False)
        for size, stride in zip(shape, (shape[1] * shape[2], shape[2], 1), strict=True):
            if size > 1:
                position = indices // stride % size
                inner[chunk] &= (position > 0) & (position < size - 1)
                inner[chunk] &= mask.take(indices - stride, mode="clip") & mask.take(indices + stride, mode="clip")
    return ~inner


def join_nearby(components: Components, grid: Grid, distance: float) -> Components:
    """Join the components that have voxels within `distance` of each other."""
    from scipy.spatial import KDTree

    if components.count < 2 or distance <= 0:
        return components
    outer = surface(components.shape, components.flat_indices)
    points, owners = grid.world(components.points[outer]), components.owners[outer].astype(np.int64)
    tree, links = KDTree(points), []
    for start in range(0, len(points), _POINTS_A_QUERY):  # In parts, since all pairs at once may not fit in memory.
        near = KDTree(points[start : start + _POINTS_A_QUERY]).sparse_distance_matrix(
            tree, distance * (1 + 1e-6), output_type="ndarray"
        )
        first, second = owners[near["i"] + start], owners[near["j"]]
        links.append(np.unique((first * components.count + second)[first < second]))
    pairs = np.stack(np.divmod(np.concatenate(links), components.count), axis=1)
    return components.regrouped(linked_groups(components.count, pairs))
