"""From closed contours in the world to the voxels whose centres they enclose."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from speckseg.core.arrays import Array, expanded_ranges
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.io.segments import joined, to_indices

_OFF_SLICE_VOXELS = 0.2
_ON_LINE_VOXELS = 0.02  # Files round their coordinates, and many tools draw through the outer voxels' centres.


def contour_voxels(contours_mm: Iterable[Array], grid: Grid) -> Array:
    """Flat indices. Each contour is (points, 3) in RAS and lies in one slice; one inside another is a hole."""
    matrix = to_indices(grid)
    contours = [points @ matrix[:3, :3].T + matrix[:3, 3] for points in contours_mm]
    if not contours:
        return joined([])
    axis = int(np.max([np.ptp(points, axis=0) for points in contours], axis=0).argmin())
    across = [other for other in range(3) if other != axis]
    by_slice = defaultdict(list)
    for points in contours:
        number = round(float(points[:, axis].mean()))
        if np.abs(points[:, axis] - number).max() > _OFF_SLICE_VOXELS:
            raise InputError("one of its contours lies between the image's slices")
        is_beside_image = (points.max(axis=0) < -0.5).any() or (points.min(axis=0) + 0.5 > grid.shape).any()
        if is_beside_image or not 0 <= number < grid.shape[axis]:
            raise InputError("one of its contours lies outside the image")
        by_slice[number].append(points[:, across])
    parts = []
    for number, polygons in by_slice.items():
        pixels = _inside(polygons, np.take(grid.shape, across))
        voxels = np.insert(pixels, axis, number, axis=0)
        parts.append(np.ravel_multi_index(tuple(voxels), grid.shape))
    return joined(parts)


def _inside(polygons: Sequence[Array], shape: Array) -> Array:
    """(2, count): the pixels whose centres lie inside or on the line. No polygon is left without one."""
    starts = np.concatenate(polygons)
    ends = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    low = np.clip(np.floor(starts.min(axis=0)), 0, shape - 1).astype(int)
    size = np.clip(np.ceil(starts.max(axis=0)) + 1, low + 1, shape).astype(int) - low
    inside = np.zeros(size, bool)
    for nudge in itertools.product(
        (-_ON_LINE_VOXELS, _ON_LINE_VOXELS), (-0.7 * _ON_LINE_VOXELS, 0.7 * _ON_LINE_VOXELS)
    ):
        inside |= odd_crossings(starts - low + nudge, ends - low + nudge, size)
    is_on_centre = np.abs(starts - starts.round()).max(axis=1) <= _ON_LINE_VOXELS
    corners = starts[is_on_centre].round().astype(int) - low
    corners = corners[((corners >= 0) & (corners < size)).all(axis=1)]
    inside[tuple(corners.T)] = True
    for polygon in polygons:
        bounds = np.array([polygon.min(axis=0), polygon.max(axis=0)])
        first, last = np.clip(bounds.round() - low, 0, size - 1).astype(int)
        is_thin = np.ptp(polygon, axis=0).min() < 1.5
        if is_thin and not inside[first[0] : last[0] + 1, first[1] : last[1] + 1].any():
            inside[tuple((first + last) // 2)] = True
    return np.asarray(np.array(np.nonzero(inside)) + low[:, None])


def odd_crossings(starts: Array, ends: Array, size: Array) -> Array:
    """The pixels that have an odd number of edges to their left."""
    end_rows = np.sort([starts[:, 0], ends[:, 0]], axis=0)
    first_rows, past_rows = np.clip(np.ceil(end_rows), 0, size[0]).astype(int)
    edges, rows = expanded_ranges(first_rows, past_rows - first_rows)
    start = starts[edges]
    step = ends[edges] - start
    columns = start[:, 1] + (rows - start[:, 0]) * step[:, 1] / step[:, 0]
    crossings = np.zeros((size[0], size[1] + 1), np.uint8)
    np.bitwise_xor.at(crossings, (rows, np.clip(np.ceil(columns), 0, size[1]).astype(int)), 1)
    return np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1].view(bool)
