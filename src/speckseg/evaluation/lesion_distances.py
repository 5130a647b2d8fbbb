"""The HD95 of each true lesion against the predicted components that are linked with it.

One large component may touch every lesion. Measuring all its surface against each would take quadratic time, so the
surface is sorted into nested cells, and only the cells that may hold the percentile are opened.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from speckseg.core.arrays import Array
from speckseg.core.components import Components, surface
from speckseg.core.grid import Grid
from speckseg.evaluation.distances import nearest_tree, percentile_95, rank_of_95, world_points
from speckseg.evaluation.matching import Matching

_MIN_NESTED_VOXELS = 2000
_ROUNDING_MARGIN = 1e-6


@dataclass(frozen=True, eq=False)
class _Level:
    """Cells of one size. The voxels of each follow one another in the surface's order."""

    starts: Array
    """Where each cell's voxels start, and where the last one's end."""
    centres: Array
    radii: Array


@dataclass(frozen=True, eq=False)
class _NestedSurface:
    tree: KDTree
    levels: Sequence[_Level]
    """From the largest cells to single voxels."""

    @classmethod
    def of(cls, flat_indices: Array, grid: Grid) -> Self:
        voxels = np.unravel_index(flat_indices, grid.shape)
        depth = max(grid.shape).bit_length()
        keys = np.zeros(len(flat_indices), np.int64)
        for bit in reversed(range(depth)):
            for axis, size in zip(voxels, grid.shape, strict=True):
                if size >> bit:  # The bits of the three axes take turns, which keeps each cell's voxels together.
                    keys = 2 * keys + (axis >> bit) % 2
        order = np.argsort(keys)
        points = world_points(flat_indices[order], grid)
        sorted_voxels = np.stack(voxels, axis=1)[order]
        changed_bits = np.bitwise_or.reduce(sorted_voxels[1:] ^ sorted_voxels[:-1], axis=1)
        levels = [_level(points, np.flatnonzero(changed_bits >> bit) + 1) for bit in reversed(range(depth))]
        return cls(nearest_tree(points), levels)

    def children(self, depth: int, cells: Array) -> Array:
        """The cells at `depth + 1` that make up these."""
        starts = self.levels[depth].starts
        finer_starts = self.levels[depth + 1].starts
        firsts = np.searchsorted(finer_starts, starts[cells])
        counts = np.searchsorted(finer_starts, starts[cells + 1]) - firsts
        # Each cell gives the range of `counts` numbers from its first child.
        range_starts = np.cumsum(counts) - counts
        return np.asarray(np.arange(counts.sum()) + np.repeat(firsts - range_starts, counts))


def lesion_hd95(matching: Matching, grid: Grid) -> dict[int, float]:
    """By the number of each counted lesion that was found."""
    links = matching.links[matching.counted[matching.links[:, 0]]]
    if not len(links):
        return {}
    true_surfaces = _surfaces(matching.truth)
    predicted_surfaces = _surfaces(matching.predicted)
    nested = {
        component: _NestedSurface.of(predicted_surfaces[component], grid)
        for component in np.flatnonzero(np.bincount(links[:, 1]) > 1).tolist()
        if len(predicted_surfaces[component]) >= _MIN_NESTED_VOXELS
    }
    claims: dict[int, list[int]] = {}
    for lesion, component in links.tolist():
        claims.setdefault(lesion, []).append(component)
    distances = {}
    for lesion, components in claims.items():
        plain = [predicted_surfaces[component] for component in components if component not in nested]
        distances[lesion] = _hd95(
            world_points(true_surfaces[lesion], grid),
            world_points(np.concatenate([np.empty(0, int), *plain]), grid),
            [nested[component] for component in components if component in nested],
        )
    return distances


def _surfaces(components: Components) -> list[Array]:
    """Components share no face, so the surface of several together is that of each."""
    outer = surface(components.shape, components.flat_indices)
    shells = Components(components.shape, components.flat_indices[outer], components.owners[outer], components.count)
    return shells.split(shells.flat_indices)


def _level(points: Array, later_starts: Array) -> _Level:
    starts = np.append(0, later_starts)
    counts = np.diff(starts, append=len(points))
    centres = np.add.reduceat(points, starts) / counts[:, None]
    reaches = np.linalg.norm(points - np.repeat(centres, counts, axis=0), axis=1)
    return _Level(np.append(starts, len(points)), centres, np.maximum.reduceat(reaches, starts) + _ROUNDING_MARGIN)


def _hd95(lesion: Array, plain: Array, nested: Sequence[_NestedSurface]) -> float:
    """The lesion's surface and the plain part of the predicted one come as points."""
    trees = [part.tree for part in nested]
    if len(plain):
        trees.append(nearest_tree(plain))
    from_lesion = np.min([np.asarray(tree.query(lesion)[0]) for tree in trees], axis=0)
    to_lesion = _percentile_towards(nearest_tree(lesion), plain, nested)
    return max(percentile_95(from_lesion, len(lesion)), to_lesion)


def _percentile_towards(lesion: KDTree, plain: Array, nested: Sequence[_NestedSurface]) -> float:
    """A cell's voxels are as far from the lesion as its centre, give or take its radius."""
    known = np.asarray(lesion.query(plain)[0])
    if not nested:
        return percentile_95(known, len(known))
    count = len(known) + sum(part.tree.n for part in nested)
    count_below = 0
    open_cells = [np.arange(len(part.levels[0].radii)) for part in nested]
    for depth in range(len(nested[0].levels) - 1):
        opened = [(part.levels[depth], cells) for part, cells in zip(nested, open_cells, strict=True)]
        middles = np.concatenate([*(lesion.query(level.centres[cells])[0] for level, cells in opened), known])
        radii = np.concatenate([*(level.radii[cells] for level, cells in opened), np.zeros(len(known))])
        sizes = [level.starts[cells + 1] - level.starts[cells] for level, cells in opened]
        weights = np.concatenate([*sizes, np.ones(len(known), int)])
        rank = rank_of_95(count) - count_below
        nearer = middles + radii < _weighted_rank(middles - radii, weights, rank)
        farther = middles - radii > _weighted_rank(middles + radii, weights, rank + 1)
        count_below += int(weights[nearer].sum())
        *kept_cells, kept_known = np.split(~nearer & ~farther, np.cumsum([len(cells) for cells in open_cells]))
        known = known[kept_known]
        open_cells = [
            part.children(depth, cells[kept]) for part, cells, kept in zip(nested, open_cells, kept_cells, strict=True)
        ]
    voxels = np.concatenate([part.levels[-1].centres[cells] for part, cells in zip(nested, open_cells, strict=True)])
    return percentile_95(np.concatenate([lesion.query(voxels)[0], known]), count, count_below)


def _weighted_rank(values: Array, weights: Array, rank: int) -> float:
    """The value at this position, if each were repeated by its weight and all were sorted."""
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(weights[order]), rank, side="right")]])
