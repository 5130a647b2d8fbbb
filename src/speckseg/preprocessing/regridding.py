"""Bring upright arrays from one grid onto another.

A matrix here is 4x4, and leads from an index of the new grid to the index of the same place in the old one.
"""

import itertools
import math

import numpy as np

from speckseg.core.arrays import Array, Shape
from speckseg.core.components import find_components
from speckseg.core.grid import Grid
from speckseg.io.border import border_values
from speckseg.preprocessing.tissue import AIR_HU, finite

_PROBES_A_SIDE = 20
_NEGLIGIBLE_VOXELS = 0.2
_SAME_PROPORTIONS_PX = 1.0


def mapped(matrix: Array, points: Array) -> Array:
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])


def translation(offset: Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def edge_to_edge(new: Shape, old: Shape) -> Array:
    """The matrix between two grids that cover the same field."""
    scales = np.divide(old, new)
    return np.asarray(translation((scales - 1) / 2) @ np.diag([*scales, 1]))


def matrix_by_headers(new: Grid, old: Grid) -> Array | None:
    """None if the files do not say how the grids lie to each other."""
    if new.matches(old):
        return np.eye(4)
    new_place, old_place = _place(new), _place(old)
    if new_place is not None and old_place is not None:
        return np.asarray(np.linalg.solve(old_place, new_place))
    if new.dims == old.dims == 2:  # A picture has no place, but one of the same proportions is a resized copy.
        (_, height, width), (_, larger_height, larger_width) = sorted([new.shape, old.shape], key=math.prod)
        scale = math.sqrt(height * width / (larger_height * larger_width))
        if max(abs(larger_height * scale - height), abs(larger_width * scale - width)) <= _SAME_PROPORTIONS_PX:
            return edge_to_edge(new.shape, old.shape)
    return None


def is_identity(matrix: Array, shape: Shape) -> bool:
    """Whether it moves no voxel far enough to be worth the blur of resampling."""
    corners = corners_of(shape)
    return bool(np.abs(mapped(matrix, corners) - corners).max() <= _NEGLIGIBLE_VOXELS)


def corners_of(shape: Shape) -> Array:
    return np.array(list(itertools.product(*[(0, side - 1) for side in shape])))


def _place(grid: Grid) -> Array | None:
    if grid.is_planar:
        return grid.plane_affine
    return grid.affine if grid.in_mm else None


def are_inside(points: Array, shape: tuple[int, ...]) -> Array:
    return np.asarray(((points >= -0.5) & (points < np.subtract(shape, 0.5))).all(axis=-1))


def values_at(volume: Array, points: Array) -> Array:
    """Of the nearest voxels, and 0 outside."""
    places = flat_indices_at(points, volume.shape)
    return np.asarray(volume.take(places) * (places >= 0))


def flat_indices_at(points: Array, shape: tuple[int, ...]) -> Array:
    """Of the nearest voxels, and -1 outside."""
    places = np.ravel_multi_index(tuple(nearest_voxels(points).T), shape, mode="clip")
    return np.where(are_inside(points, shape), places, -1)


def covered_share(matrix: Array, new: Shape, old: Shape) -> float:
    """The share of the new grid that lies within the old one."""
    probes = np.indices((_PROBES_A_SIDE,) * 3).reshape(3, -1).T
    points = mapped(matrix @ edge_to_edge((_PROBES_A_SIDE,) * 3, new), probes)
    return float(are_inside(points, old).mean())


def interpolated(volume: Array, matrix: Array, shape: Shape, outside: float | None, nearest: bool = False) -> Array:
    """Linear and float32, unless `nearest`. Without a value for `outside`, the edge goes on."""
    import SimpleITK

    backwards = [2, 1, 0]  # ITK counts the axes from the last.
    resampler = SimpleITK.ResampleImageFilter()
    resampler.SetSize([int(side) for side in shape[::-1]])
    resampler.SetTransform(
        SimpleITK.AffineTransform(matrix[np.ix_(backwards, backwards)].ravel().tolist(), matrix[backwards, 3].tolist())
    )
    resampler.SetInterpolator(SimpleITK.sitkNearestNeighbor if nearest else SimpleITK.sitkLinear)
    resampler.SetDefaultPixelValue(float(outside or 0))
    resampler.SetUseNearestNeighborExtrapolator(outside is None)
    source = SimpleITK.GetImageFromArray(np.ascontiguousarray(volume, None if nearest else np.float32))
    return np.asarray(SimpleITK.GetArrayFromImage(resampler.Execute(source)))


def regridded_channel(channel: Array, matrix: Array, shape: Shape) -> Array:
    """In the channel's own type. Finer voxels are averaged first, so that no small lesion falls between the samples."""
    from scipy import ndimage

    old_voxels_a_step = np.linalg.norm(matrix[:3, :3] * (np.array(shape) > 1), axis=1)
    # The deviation of a box of one new voxel, less that which an old one has already.
    deviations = np.sqrt(np.maximum(old_voxels_a_step**2 - 1, 0) / 12)
    averaged = ndimage.gaussian_filter(channel.astype(np.float32), deviations.tolist(), mode="nearest")
    values = interpolated(averaged, matrix, shape, _nothing(channel))
    return values if channel.dtype.kind == "f" else np.rint(values).astype(channel.dtype)


def _nothing(channel: Array) -> float:
    """What stands for no signal: 0, or in signed data, such as CT, the usual value around the patient."""
    border = finite(border_values(channel))
    air = border[border < AIR_HU]
    return min(0.0, float(np.median(air if air.size else border)))


def regridded_classes(classes: Array, matrix: Array, shape: Shape) -> Array:
    """By nearest neighbour. A lesion that this would lose half of gets the free voxels into which most of it falls."""
    regridded = interpolated(classes, matrix, shape, 0, nearest=True)
    backwards = np.linalg.inv(matrix)
    new_voxels_each = abs(np.linalg.det(backwards))
    for number in np.unique(classes[classes > 0]):
        lesions = find_components(classes == number)
        for points in lesions.split(mapped(backwards, lesions.points)):
            voxels = flat_indices_at(points[are_inside(points, shape)], shape)
            places, counts = np.unique(voxels, return_counts=True)
            due = min(len(places), max(1, round(len(voxels) * new_voxels_each)))
            held = regridded.take(places)
            kept = np.count_nonzero(held == number)
            if 2 * kept < due:
                is_free = held == 0
                fullest = places[is_free][np.argsort(-counts[is_free], kind="stable")]
                regridded.put(fullest[: due - kept], number)
    return regridded


def nearest_voxels(points: Array) -> Array:
    return np.asarray(np.floor(points + 0.5).astype(np.intp))
