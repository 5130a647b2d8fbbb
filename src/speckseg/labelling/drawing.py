"""From a stroke or a polygon on one slice to voxels. Voxel i reaches from i to i + 1, as on the screen."""

import itertools

import numpy as np

from speckseg.core.arrays import Array, axes_with_first
from speckseg.core.grid import FLAT_AFFINE, Grid
from speckseg.io.contours import contour_voxels
from speckseg.labelling.marks import flat_indices


def stroke_voxels(grid: Grid, axis: int, index: int, points: Array, radius: float) -> Array:
    """The flat indices within `radius` of a line, in the grid's unit. The thinnest brush still marks its path."""
    across = list(axes_with_first(axis)[1:])
    shape = np.take(grid.shape, across)
    spacing = np.take(grid.spacing, across)
    reach = radius / spacing
    low, high = _bounds(points, reach, shape)
    covered = np.zeros(high - low, bool)
    for start, end in itertools.pairwise([points[0], *points]):
        first, past = _bounds(np.array([start, end]), reach, shape)
        centres = np.moveaxis(np.indices((past - first).tolist()), 0, -1) + first + 0.5
        is_near = _distances((centres - start) * spacing, (end - start) * spacing) <= radius
        covered[tuple(map(slice, first - low, past - low, strict=True))] |= is_near
        path = np.floor(np.linspace(start, end, int(2 * np.abs(end - start).max()) + 2)).astype(int)
        path = path[((path >= 0) & (path < shape)).all(axis=1)]
        covered[tuple((path - low).T)] = True
    return _in_slice(np.argwhere(covered) + low, grid, axis, index)


def polygon_voxels(grid: Grid, axis: int, index: int, points: Array) -> Array:
    height, width = np.take(grid.shape, axes_with_first(axis)[1:]).tolist()
    corners = np.insert(points[:, ::-1] - 0.5, 2, 0, axis=1)
    flat = contour_voxels([corners], Grid((1, height, width), FLAT_AFFINE, in_mm=False))
    return _in_slice(np.stack(np.divmod(flat, width), axis=1), grid, axis, index)


def with_neighbours(voxels: Array, grid: Grid) -> Array:
    """The flat indices, and those that share a face with them."""
    points = np.array(np.unravel_index(voxels, grid.shape))
    steps = [np.zeros(3, int), *np.eye(3, dtype=int), *-np.eye(3, dtype=int)]
    return np.unique([np.ravel_multi_index(tuple(points + step[:, None]), grid.shape, mode="clip") for step in steps])


def _bounds(points: Array, reach: Array, shape: Array) -> tuple[Array, Array]:
    low, past = np.clip([np.floor(points.min(axis=0) - reach), np.floor(points.max(axis=0) + reach) + 1], 0, shape)
    return low.astype(int), past.astype(int)


def _distances(offsets: Array, segment: Array) -> Array:
    """To the segment, which starts where the offsets do."""
    along = np.clip(offsets @ segment / (segment @ segment or 1), 0, 1)
    return np.asarray(np.linalg.norm(offsets - along[..., None] * segment, axis=-1))


def _in_slice(pixels: Array, grid: Grid, axis: int, index: int) -> Array:
    return flat_indices(np.insert(pixels, axis, index, axis=1), grid.shape)
