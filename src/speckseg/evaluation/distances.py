"""Distances between the surfaces of two masks, measured between surface voxels only."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from speckseg.image import Array, Grid
from speckseg.lesions import surface


@dataclass(frozen=True)
class SurfaceScores:
    hd: float
    hd95: float
    nsd: float


def worst_distance(grid: Grid) -> float:
    """The image's diagonal, which no two masks in it can exceed."""
    return float(np.linalg.norm(grid.extent[-grid.dims :]))


def surface_scores(predicted: Array, truth: Array, grid: Grid, tolerance: float) -> SurfaceScores:
    """The masks come as ascending flat indices. If either is empty, the scores are the worst."""
    if not (len(predicted) and len(truth)):
        return SurfaceScores(worst_distance(grid), worst_distance(grid), 0.0)
    ours, theirs = [indices[surface(grid.shape, indices)] for indices in (predicted, truth)]
    directed = [_distances(ours, theirs, grid), _distances(theirs, ours, grid)]
    return SurfaceScores(
        hd=float(max(distances.max() for distances in directed)),
        hd95=float(max(np.percentile(distances, 95) for distances in directed)),
        # Headers hold spacings as float32, so a distance of exactly the tolerance may come out a hair above it.
        nsd=float(np.mean(np.concatenate(directed) <= tolerance * (1 + 1e-6))),
    )


def is_among(indices: Array, ascending: Array) -> Array:
    if not len(ascending):
        return np.zeros(len(indices), bool)
    return np.asarray(ascending.take(np.searchsorted(ascending, indices), mode="clip") == indices)


def _distances(sources: Array, targets: Array, grid: Grid) -> Array:
    def points(indices: Array) -> Array:
        return grid.world(np.stack(np.unravel_index(indices, grid.shape), axis=1).astype(float))

    distances, apart = np.zeros(len(sources)), ~is_among(sources, targets)
    if apart.any():
        tree = KDTree(points(targets), leafsize=24, balanced_tree=False, compact_nodes=False)
        distances[apart] = tree.query(points(sources[apart]))[0]
    return distances
