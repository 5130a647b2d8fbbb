"""The diameters of lesions."""

import math

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.grid import Grid

_HULL_FROM_POINTS = 60

_SOLID_HULL_FROM_POINTS = 2000


def equivalent_diameters(voxels: Array, grid: Grid) -> Array:
    """The diameter of the ball, or in a 2D image the disc, of each size."""
    unit_ball = math.pi / 4 if grid.dims == 2 else math.pi / 6
    return np.asarray((voxels * grid.voxel_size / unit_ball) ** (1 / grid.dims))


def longest_diameter(points: Array, grid: Grid) -> float:
    """The greatest distance between the centres of two voxels, plus one voxel. `points` come in array order."""
    # The corners of each slice's hull include every corner of the whole.
    if len(points) > _HULL_FROM_POINTS:
        planes = np.split(points, np.flatnonzero(np.diff(points[:, 0])) + 1)
        points = np.concatenate([_hull_corners(plane) for plane in planes])
    world = grid.world(points)
    if len(world) > _SOLID_HULL_FROM_POINTS:
        from scipy.spatial import ConvexHull

        world = world[ConvexHull(world, qhull_options="QJ").vertices]  # QJ accepts flat shapes.
    world -= world[0]
    squares = np.square(world).sum(axis=1)
    squared_distances = squares[:, None] - 2 * world @ world.T + squares
    return math.sqrt(max(0, squared_distances.max())) + grid.finest_spacing


def _hull_corners(plane: Array) -> Array:
    """Of points (depth, row, column) that share their depth."""
    corners = cv2.convexHull(plane[:, 1:].astype(np.int32))[:, 0]
    return np.insert(corners, 0, plane[0, 0], axis=1)
