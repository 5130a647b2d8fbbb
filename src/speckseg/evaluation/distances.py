"""Distances between the surfaces of two masks, measured between surface voxels only."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from speckseg.core.arrays import Array
from speckseg.core.chunks import chunks
from speckseg.core.components import surface
from speckseg.core.grid import Grid
from speckseg.core.sorted_indices import is_among

_HD_QUANTILE = 0.95


@dataclass(frozen=True)
class SurfaceScores:
    hd: float
    hd95: float
    nsd: float


@dataclass(frozen=True)
class _Directed:
    """Of the distances from one surface to the other."""

    largest: float
    percentile_95: float
    count_within_tolerance: int


def worst_distance(grid: Grid) -> float:
    """The image's diagonal, which no two masks in it can exceed."""
    return float(np.linalg.norm(grid.extent[-grid.dims :]))


def surface_scores(predicted: Array, truth: Array, grid: Grid, tolerance: float) -> SurfaceScores:
    """The masks come as ascending flat indices. If either is empty, the scores are the worst."""
    if not (len(predicted) and len(truth)):
        return SurfaceScores(worst_distance(grid), worst_distance(grid), 0.0)
    ours, theirs = [indices[surface(grid.shape, indices)] for indices in (predicted, truth)]
    directed = [
        _summarise(_distances(sources, targets, grid), len(sources), tolerance)
        for sources, targets in ((ours, theirs), (theirs, ours))
    ]
    return SurfaceScores(
        hd=max(each.largest for each in directed),
        hd95=max(each.percentile_95 for each in directed),
        nsd=sum(each.count_within_tolerance for each in directed) / (len(ours) + len(theirs)),
    )


def world_points(flat_indices: Array, grid: Grid) -> Array:
    return grid.world(np.stack(np.unravel_index(flat_indices, grid.shape), axis=1).astype(float))


def nearest_tree(points: Array) -> KDTree:
    return KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)


def rank_of_95(count: int) -> int:
    """The position, from 0 in ascending order, of the last value that is not above the 95th percentile."""
    return int(_HD_QUANTILE * (count - 1))


def percentile_95(values: Array, count: int, count_below: int = 0) -> float:
    """Of `count` numbers, from those around it. `count_below` of the others are smaller, and the rest are larger."""
    rank = rank_of_95(count)
    positions = [rank - count_below, min(rank + 1, count - 1) - count_below]
    lower, upper = np.partition(values, positions)[positions]
    return float(lower + (upper - lower) * (_HD_QUANTILE * (count - 1) - rank))


def _distances(sources: Array, targets: Array, grid: Grid) -> Iterator[Array]:
    """In parts of both surfaces, since that of a speckled mask has as many voxels as the scan."""
    target_parts = list(chunks(targets))

    @functools.lru_cache(maxsize=1)
    def tree(position: int) -> KDTree:
        return nearest_tree(world_points(target_parts[position], grid))

    for part in chunks(sources):
        distances = np.zeros(len(part))
        apart = ~is_among(part, targets)
        if apart.any():
            points = world_points(part[apart], grid)
            nearest = np.full(len(points), np.inf)
            for position in range(len(target_parts)):
                nearest = np.minimum(nearest, tree(position).query(points, distance_upper_bound=nearest.max())[0])
            distances[apart] = nearest
        yield distances


def _summarise(parts: Iterable[Array], count: int, tolerance: float) -> _Directed:
    """Only the largest twentieth of the distances is kept."""
    kept_count = count - rank_of_95(count)
    largest = np.empty(0)
    count_within = 0
    for distances in parts:
        # Headers hold spacings as float32, so a distance of exactly the tolerance may come out a hair above it.
        count_within += int(np.count_nonzero(distances <= tolerance * (1 + 1e-6)))
        largest = np.concatenate([largest, distances])
        if len(largest) > kept_count:
            largest = np.partition(largest, -kept_count)[-kept_count:]
    return _Directed(float(largest.max()), percentile_95(largest, count, count - len(largest)), count_within)
