"""Masks made of named segments, which may overlap and need not cover their image's whole grid."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid

_TOLERANCE_VOXELS = 0.1


@dataclass(frozen=True, eq=False)
class Segment:
    name: str
    number: int
    voxels: Callable[[Grid], Array]
    """Its flat indices on a grid. Segments that nobody asks for are never decoded."""


@dataclass(frozen=True, eq=False)
class Segmentation:
    path: Path
    segments: tuple[Segment, ...]
    grid: Grid | None
    """Contours have none."""


def painted(grid: Grid, layers: Iterable[tuple[int, Array]], dtype: type = np.uint8) -> Array:
    """From (value, flat indices). The largest goes first, so that a lesion shows inside its organ."""
    values: Array = np.zeros(grid.shape, dtype)
    for value, indices in sorted(layers, key=lambda layer: -len(layer[1])):
        values.ravel()[indices] = value
    return values


def to_indices(grid: Grid) -> Array:
    """The matrix from RAS millimetres to the grid's indices."""
    affine = grid.affine if grid.plane_affine is None else grid.plane_affine
    return np.asarray(np.linalg.inv(affine))


def plane_voxels(plane: Array, affine: Array, grid: Grid, axes: int = 2) -> Array:
    """The flat indices of a plane's pixels. `affine` takes (i, j, 0) to the world, and `axes` of its steps must fit."""
    exact = (to_indices(grid) @ affine)[:3]
    whole = exact.round().astype(np.int64)
    drift = np.abs(exact - whole) @ [*plane.shape, axes == 3, 1]
    if drift.max() > _TOLERANCE_VOXELS or (np.abs(whole[:, :axes]).sum(axis=0) != 1).any():
        raise InputError("its voxels are not the image's")
    points = whole[:, :2] @ np.array(np.nonzero(plane)) + whole[:, 3:]
    if points.size and (points.min() < 0 or (points.max(axis=1) >= grid.shape).any()):
        raise InputError("it reaches outside the image")
    return np.asarray(np.ravel_multi_index(tuple(points), grid.shape))


def joined(parts: Iterable[Array]) -> Array:
    return np.concatenate([np.empty(0, np.int64), *parts])
