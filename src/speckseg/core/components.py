"""Connected components and their measurements."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speckseg.core.arrays import Array, expanded_ranges
from speckseg.core.chunks import chunk_ranges
from speckseg.core.graph import linked_groups
from speckseg.core.grid import Grid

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
        return np.stack(coordinates(self.flat_indices, self.shape), axis=1, dtype=np.intp)

    @cached_property
    def voxels(self) -> Array:
        if self.count == 1:
            return np.array([len(self.owners)], np.int64)
        return self._sums(lambda _: None).astype(np.int64)

    @cached_property
    def centres(self) -> Array:
        sums = np.zeros((self.count, 3))
        for chunk in chunk_ranges(len(self.owners)):
            for axis, along in enumerate(coordinates(self.flat_indices[chunk], self.shape)):
                sums[:, axis] += self._chunk_sums(chunk, along)
        return np.asarray(sums / self.voxels[:, None])

    def means(self, per_voxel: Array) -> Array:
        return np.asarray(self._sums(lambda chunk: per_voxel[chunk]) / self.voxels)

    def row_ends(self) -> Components:
        """Only the first and last voxel that each component has in each row. They include its hull's corners."""
        kept = [np.empty(0, np.int64)]
        for chunk in chunk_ranges(len(self.flat_indices)):
            rows = self.flat_indices[chunk] // self.shape[2]
            keys = rows.astype(np.int64) * self.count + self.owners[chunk]  # One for each component in each row.
            changes = np.diff(keys) != 0
            run_ends = np.flatnonzero(np.append(True, changes) | np.append(changes, True))
            firsts = np.unique(keys[run_ends], return_index=True)[1]
            lasts = len(run_ends) - 1 - np.unique(keys[run_ends][::-1], return_index=True)[1]
            kept.append(chunk.start + run_ends[np.union1d(firsts, lasts)])
        positions = np.concatenate(kept)
        return Components(self.shape, self.flat_indices[positions], self.owners[positions], self.count)

    def split(self, per_voxel: Array) -> list[Array]:
        """One array for each component."""
        if self.count == 1:
            return [per_voxel.copy()]
        by_owner = per_voxel.take(np.argsort(self.owners, kind="stable"), axis=0)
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
        for chunk in chunk_ranges(len(self.owners)):
            sums += self._chunk_sums(chunk, weights(chunk))
        return sums

    def _chunk_sums(self, chunk: slice, weights: Array | None) -> Array:
        if self.count == 1 and weights is not None and weights.dtype.kind != "f":
            return np.array([weights.sum()])  # As exact, and far faster than filling one bin.
        return np.bincount(self.owners[chunk], weights, minlength=self.count)


def foreground_indices(mask: Array) -> Array:
    """Like `np.flatnonzero`, but in 32 bits where there are many. No image has more voxels than those can count."""
    count = np.count_nonzero(mask)
    if count < _DENSE_FROM_VOXELS:
        return np.flatnonzero(mask)
    flat = mask.ravel()
    indices = np.empty(count, np.int32)
    filled = 0
    for chunk in chunk_ranges(flat.size):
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
    padded_width = width + 1
    spare_rows = rows[firsts] // height
    starts = flat_indices[firsts] + rows[firsts] + spare_rows * padded_width
    ends = starts + lengths - 1
    # The next row, and the three rows that touch in the next slice.
    rows_ahead = (1, height, height + 1, height + 2) if depth > 1 else (1,)
    pairs = [_touching_runs(starts, ends, step * padded_width) for step in rows_ahead]
    groups = linked_groups(len(starts), np.concatenate(pairs))
    return Components(shape, flat_indices, np.repeat(groups, lengths), int(groups.max()) + 1)


def _touching_runs(starts: Array, ends: Array, shift: int) -> Array:
    """(pairs, 2): each run, with each one that it overlaps or meets at a corner when moved by `shift`."""
    first_touched = np.searchsorted(ends, starts + shift - 1)
    counts = np.searchsorted(starts, ends + shift + 1, side="right") - first_touched
    return np.stack(expanded_ranges(first_touched, counts), axis=1)


def _label_densely(shape: tuple[int, ...], flat_indices: Array) -> Components:
    """Five bytes for each voxel of the scan, where linking the runs of a speckled flood would take hundreds."""
    from scipy import ndimage

    numbers, count = ndimage.label(_mask_of(shape, flat_indices).reshape(shape), np.ones((3, 3, 3)))
    owners = numbers.ravel()
    for chunk in chunk_ranges(len(flat_indices)):  # In place, as no voxel lies before its position in the list.
        owners[chunk] = owners[flat_indices[chunk]] - 1
    owners = owners[: len(flat_indices)]
    return Components(shape, flat_indices, owners.copy() if 2 * owners.size < numbers.size else owners, count)


def coordinates(flat_indices: Array, shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Like `np.unravel_index`, which takes several times as long."""
    _, height, width = shape
    lines = flat_indices // width
    depths = lines // height
    return depths, lines - depths * height, flat_indices - lines * width


def _mask_of(shape: tuple[int, ...], flat_indices: Array) -> Array:
    mask = np.zeros(math.prod(shape), bool)
    mask[flat_indices] = True
    return mask


def surface(shape: tuple[int, ...], flat_indices: Array) -> Array:
    """Which of the voxels have a face on the background or on the image's edge."""
    mask = _mask_of(shape, flat_indices)
    inner = np.ones(len(flat_indices), bool)
    for chunk in chunk_ranges(len(flat_indices)):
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
    points = grid.world(components.points[outer])
    owners = components.owners[outer].astype(np.int64)
    tree = KDTree(points)
    links = []
    for start in range(0, len(points), _POINTS_A_QUERY):  # In parts, since all pairs at once may not fit in memory.
        near = KDTree(points[start : start + _POINTS_A_QUERY]).sparse_distance_matrix(
            tree, distance * (1 + 1e-6), output_type="ndarray"
        )
        first, second = owners[near["i"] + start], owners[near["j"]]
        links.append(np.unique((first * components.count + second)[first < second]))
    pairs = np.stack(np.divmod(np.concatenate(links), components.count), axis=1)
    return components.regrouped(linked_groups(components.count, pairs))
