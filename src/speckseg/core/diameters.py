"""The diameters of lesions. All are measured at once, since a flooded scan has very many."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.chunks import CHUNK_VOXELS, chunk_ranges
from speckseg.core.components import Components, coordinates
from speckseg.core.grid import Grid

_HULL_FROM_POINTS = 16
_SOLID_HULL_FROM_POINTS = 2000
_TIE_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class Diameters:
    """One value for each lesion. A diameter is the distance between the centres of two voxels, plus one voxel."""

    longest: Array
    axial: Array
    """The longest within one slice of the upright grid."""
    perpendicular: Array
    """The longest at right angles to that, in the same slice."""
    depths: Array
    """That slice."""


def equivalent_diameters(voxels: Array, grid: Grid) -> Array:
    """The diameter of the ball, or in a 2D image the disc, of each size."""
    unit_ball = math.pi / 4 if grid.dims == 2 else math.pi / 6
    return np.asarray((voxels * grid.voxel_size / unit_ball) ** (1 / grid.dims))


def measure_diameters(lesions: Components, grid: Grid) -> Diameters:
    """There must be at least one lesion."""
    points, owners, sections = _section_corners(lesions)
    world = grid.world(points)
    outer = _thinned(world, owners, _SOLID_HULL_FROM_POINTS, _solid_hull)
    _, longest_chords = _longest_chords(world[outer], owners[outer])

    origins, chords = _longest_chords(world, sections)
    lengths = np.linalg.norm(chords, axis=1)
    firsts, _ = _ranges(sections)
    depths, section_owners = points[firsts, 0], owners[firsts]
    # Of slices that tie, the one nearest to the lesion's centre wins.
    off_centre = np.abs(depths - lesions.centres[section_owners, 0])
    ranked = np.lexsort((off_centre, -lengths.round(_TIE_DECIMALS), section_owners))
    best = ranked[_ranges(section_owners)[0]]
    widths = _widths(lesions, grid, depths[best], origins[best], chords[best])
    return Diameters(
        longest=np.linalg.norm(longest_chords, axis=1) + grid.finest_spacing,
        axial=lengths[best] + grid.finest_spacing,
        perpendicular=widths + grid.finest_spacing,
        depths=depths[best],
    )


def longest_diameter(points: Array, grid: Grid) -> float:
    """Of one lesion, from the upright indices of its voxels."""
    flat_indices = np.sort(np.ravel_multi_index(tuple(points.T), grid.shape))
    lesion = Components(grid.shape, flat_indices, np.zeros_like(flat_indices), 1)
    return float(measure_diameters(lesion, grid).longest[0])


def _section_corners(lesions: Components) -> tuple[Array, Array, Array]:
    """Points among which are all corners, with the lesion and the section of each. A section is a lesion's slice."""
    ends = lesions.row_ends()
    order = np.argsort(ends.owners, kind="stable")
    points, owners = ends.points[order], ends.owners[order]
    starts_section = (np.diff(owners, prepend=-1) != 0) | (np.diff(points[:, 0], prepend=-1) != 0)
    sections = np.cumsum(starts_section) - 1
    kept = _thinned(points[:, 1:].astype(np.int32), sections, _HULL_FROM_POINTS, _flat_hull)
    return points[kept], owners[kept], sections[kept]


def _ranges(groups: Array) -> tuple[Array, Array]:
    """Where each group starts among the ascending `groups`, and its count."""
    counts = np.bincount(groups)
    return np.cumsum(counts) - counts, counts


def _thinned(points: Array, groups: Array, most_points: int, hull: Callable[[Array], Array]) -> Array:
    """Which points remain if each large group keeps only the corners of its hull."""
    starts, counts = _ranges(groups)
    is_large = counts > most_points
    kept = ~is_large[groups]
    for start, count in zip(starts[is_large].tolist(), counts[is_large].tolist(), strict=True):
        kept[start + hull(points[start : start + count])] = True
    return np.asarray(kept)


def _flat_hull(points: Array) -> Array:
    return cv2.convexHull(points, returnPoints=False)


def _solid_hull(points: Array) -> Array:
    from scipy.spatial import ConvexHull

    return ConvexHull(points, qhull_options="QJ").vertices  # QJ accepts flat shapes.


def _longest_chords(world: Array, groups: Array) -> tuple[Array, Array]:
    """For each group, one of the two points that lie farthest apart, and the vector to the other."""
    starts, counts = _ranges(groups)
    firsts, seconds = starts.copy(), starts.copy()
    for count in np.unique(counts[counts > 1]).tolist():
        alike = np.flatnonzero(counts == count)
        groups_at_once = max(1, CHUNK_VOXELS // count**2)
        for batch in np.split(alike, range(groups_at_once, len(alike), groups_at_once)):
            points = world[starts[batch, None] + np.arange(count)] - world[starts[batch, None]]
            squares = np.square(points).sum(axis=2)
            squared_distances = squares[:, :, None] - 2 * points @ points.mT + squares[:, None]
            farthest = squared_distances.reshape(len(batch), -1).round(_TIE_DECIMALS).argmax(axis=1)
            firsts[batch] += farthest // count
            seconds[batch] += farthest % count
    return world[firsts], world[seconds] - world[firsts]


def _widths(lesions: Components, grid: Grid, depths: Array, origins: Array, chords: Array) -> Array:
    """Cut each lesion's slice into lines of voxels across its chord, and take the span of the longest."""
    steps = grid.affine[:3, 1:3]
    lengths = np.linalg.norm(chords, axis=1, keepdims=True)
    along = np.where(lengths > 0, chords, steps[:, 1])
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    normal = np.cross(steps[:, 0], steps[:, 1])
    across = np.cross(along, normal / np.linalg.norm(normal))
    along /= np.abs(along @ steps).max(axis=1, keepdims=True)  # It now counts lines, each one voxel thick.
    line_counts = np.ceil((along * chords).sum(axis=1)).astype(int) + 1
    first_lines = np.cumsum(line_counts) - line_counts
    corners = grid.world(depths[:, None] * np.array([1, 0, 0]))
    # A hair over a half, so that rounding noise cannot decide the line of a voxel between two.
    corner_lines = first_lines + (along * (corners - origins)).sum(axis=1) + 0.5001
    line_steps, across_steps = (along @ steps).T, (across @ steps).T

    lows = np.full(line_counts.sum(), np.inf)
    highs = -lows
    for chunk in chunk_ranges(len(lesions.owners)):
        flat_indices, owners = lesions.flat_indices[chunk], lesions.owners[chunk]
        in_slice = flat_indices // math.prod(lesions.shape[1:]) == depths[owners]
        _, rows, columns = coordinates(flat_indices[in_slice], lesions.shape)
        owners = owners[in_slice]
        lines = (corner_lines[owners] + rows * line_steps[0][owners] + columns * line_steps[1][owners]).astype(int)
        offsets = rows * across_steps[0][owners] + columns * across_steps[1][owners]
        np.minimum.at(lows, lines, offsets)
        np.maximum.at(highs, lines, offsets)
    return np.maximum.reduceat(highs - lows, first_lines)
