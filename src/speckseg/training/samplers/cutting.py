"""Cut a rotated and zoomed patch out of a case, so that a given voxel lies anywhere within it."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array, axes_with_first
from speckseg.data.labels.meaning import IGNORED
from speckseg.preprocessing.working_grid import slab_slices
from speckseg.training.augmentation.samples import Patch
from speckseg.training.augmentation.warp import random_plane_map, warp_planes

_OFFSET_SHARE = 0.45


def cut_patch(
    voxels: Array, classes: Array, point: Array, plan: Plan, class_count: int, random: np.random.Generator
) -> Patch:
    """From a case's (channels, depth, height, width) and its class map, of which only the part under it is read."""
    is_3d = plan.preprocessing.network_dims == 3
    # 3D patches are warped in a random plane, so that over time they turn about every axis.
    axes = axes_with_first(int(random.integers(3)) if is_3d else 0)
    voxels = voxels.transpose(0, *np.add(axes, 1))
    classes = classes.transpose(axes)
    patch_sides = np.take(plan.preprocessing.patch, axes)
    case_sides = np.array(classes.shape)

    matrix = random_plane_map(plan.augmentation, random)
    centre = _random_centre(point.take(axes), patch_sides, case_sides, matrix, plan.augmentation.shift, random)
    (rows, columns), origin = _source_window(centre[1:], patch_sides[1:], case_sides[1:], matrix)
    depths = round(centre[0] - (patch_sides[0] - 1) / 2) + np.arange(patch_sides[0])
    to_case = np.zeros((3, 4))
    to_case[0] = 1, 0, 0, depths[0]
    to_case[1:, 1:] = np.column_stack([matrix, origin + np.array([rows.start, columns.start])])
    is_outside = (depths < 0) | (depths >= case_sides[0])
    depths = np.clip(depths, 0, case_sides[0] - 1)
    image_depths = depths if is_3d else slab_slices(int(depths[0]), case_sides[0], plan.preprocessing)

    plane_shape = tuple(patch_sides[1:].tolist())
    warp = partial(
        warp_planes, matrix=matrix, origin=origin, shape=plane_shape, interpolation=plan.augmentation.interpolation
    )
    image = warp(voxels[:, image_depths, rows, columns])
    cover = class_covers(classes[depths, rows, columns], class_count, tuple(patch_sides), warp)
    if is_outside.any():
        image[:, is_outside] = 0
        cover[:, is_outside] = 0
    return Patch(image, cover, axes, to_case=to_case)


def class_covers(classes: Array, class_count: int, shape: tuple[int, ...], resample: Callable[[Array], Array]) -> Array:
    """(classes + 1, *shape): how much of each resampled voxel each class covers, and last how much is ignored."""
    covers = np.zeros((class_count + 1, *shape), np.float32)
    for index, number in enumerate([*range(1, class_count + 1), IGNORED]):
        if (inside := classes == number).any():
            covers[index] = resample(inside)
    return covers


def _random_centre(
    point: Array, patch_sides: Array, case_sides: Array, matrix: Array, overhang: float, random: np.random.Generator
) -> Array:
    """Near `point`, and such that the patch stays on the case but for a share of its side."""
    finest_step = np.linalg.norm(matrix, axis=0).min()
    reach = patch_sides * np.array([1, finest_step, finest_step])
    near_point = point + random.uniform(-_OFFSET_SHARE, _OFFSET_SHARE, 3) * reach
    middle = (case_sides - 1) / 2
    slack = np.abs(case_sides - reach) / 2 + overhang * reach * (patch_sides > 1)
    # Along an axis where the patch holds the whole case, it holds the point wherever it lies.
    anywhere = random.uniform(middle - slack, middle + slack)
    return np.asarray(np.where(case_sides > reach, np.clip(near_point, middle - slack, middle + slack), anywhere))


def _source_window(centre: Array, patch_sides: Array, case_sides: Array, matrix: Array) -> tuple[list[slice], Array]:
    """The rows and columns under the warped patch, and where its first pixel lies within them."""
    origin = np.round(centre - matrix @ (patch_sides - 1) / 2)
    patch_corners = np.array(list(itertools.product((0, patch_sides[0] - 1), (0, patch_sides[1] - 1))))
    corners = patch_corners @ matrix.T + origin
    low = np.clip(np.floor(corners.min(axis=0)), 0, case_sides - 1).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0)) + 1, low + 1, case_sides).astype(int)
    return list(map(slice, low, high, strict=True)), origin - low
