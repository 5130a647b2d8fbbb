"""Masks of 2D images that a tool for volumes has saved, as ITK, 3D Slicer and ITK-SNAP do."""

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.grid import GRID_TOLERANCE_VOXELS, Grid
from speckseg.core.image import Image
from speckseg.io.orientation import ORIENTATIONS, as_displayed, is_transposed

_SAME_STEP_SHARE = 1e-3


def as_planar_image_on(image: Image, grid: Grid) -> Image:
    """A volume of one slice that lies on a 2D image's grid, in that image's rows and columns. Any other as it is."""
    if not grid.is_planar or image.affine is None or image.grid.dims != 2:
        return image
    plane = np.moveaxis(image.upright()[:, 0], 0, -1)
    corners = _corners(image.grid.affine, image.grid)
    orientations = [each for each in ORIENTATIONS if _shape_when(plane, each) == grid.shape[1:]]
    fitting = [each for each in orientations if _lies_on(as_displayed(corners, each), grid)]
    fitting += [each for each in orientations if _lacks_place(as_displayed(corners, each), image.grid, grid)]
    if not fitting:
        return image
    pixels = as_displayed(plane, fitting[0])
    return Image(pixels[..., 0] if image.channels == 1 else pixels)


def _shape_when(plane: Array, orientation: int) -> tuple[int, ...]:
    return tuple(plane.shape[1::-1] if is_transposed(orientation) else plane.shape[:2])


def _corners(affine: Array, grid: Grid) -> Array:
    """(2, 2, 3): where the first and last rows meet the first and last columns, in the world."""
    _, height, width = grid.shape
    indices = np.array([[(0, row, column, 1) for column in (0, width - 1)] for row in (0, height - 1)])
    return np.asarray(indices @ affine[:3].T)


def _lies_on(corners: Array, grid: Grid) -> bool:
    if grid.plane_affine is None:
        return False
    offsets = (corners - _corners(grid.plane_affine, grid)) @ np.linalg.inv(grid.plane_affine[:3, :3]).T
    return bool(np.abs(offsets).max() <= GRID_TOLERANCE_VOXELS)


def _lacks_place(corners: Array, slice_grid: Grid, grid: Grid) -> bool:
    """Whether the slice lies as a file without a position does: columns along x, and rows along y from the origin."""
    _, height, width = grid.shape
    tolerance = GRID_TOLERANCE_VOXELS * slice_grid.finest_spacing
    first = corners[0, 0]
    across, down = corners[0, 1] - first, corners[1, 0] - first
    if np.abs([across[1], across[2], down[0], down[2], first[2]]).max() > tolerance:
        return False
    is_at_origin = bool(np.abs(first).max() <= tolerance)
    if grid.plane_affine is None:  # Tools differ in the spacing that they read from such a 2D image.
        return is_at_origin
    steps = np.abs([down[1] / (height - 1), across[0] / (width - 1)])
    has_its_spacing = np.allclose(steps, grid.spacing[1:], rtol=_SAME_STEP_SHARE)
    # A 2D file keeps the first two coordinates of the 2D image's place, and has no step between slices.
    is_2d_copy = slice_grid.spacing[0] == 1 and np.abs(first[:2] - grid.plane_affine[:2, 3]).max() <= tolerance
    if has_its_spacing:
        return is_at_origin or bool(is_2d_copy)
    return is_at_origin and np.allclose(steps, 1)
