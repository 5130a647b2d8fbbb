"""An array with its grid."""

import hashlib
import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import FLAT_AFFINE, Grid


@dataclass(frozen=True, eq=False)
class Image:
    """A 2D image, or with an affine a volume.

    The pipeline works on the upright form, whose axes run superior, anterior and right, so that results do not depend
    on the order in which a file stores its voxels.

    Args:
        array: `(height, width[, channels])` for a 2D image, or `(i, j, k[, channels])` for a volume.
        affine: For a volume, the 4x4 matrix from an index to RAS millimetres, as in NIfTI.
        in_mm: False for a volume whose spacing is unknown.
        header: What the file's format needs to write a mask that viewers place exactly on this image.
        plane_affine: For a 2D image that knows its place, as a DICOM slice does: from an index to RAS millimetres.
        pixel_size_mm: A 2D image's spacing from row to row and from column to column, if it is known.
        uncalibrated_affine: For a volume whose calibration other tools ignore, the affine that they see.

    Raises:
        InputError: If the array's shape or type, the affine or the pixel size is impossible.
    """

    array: Array
    affine: Array | None = None
    in_mm: bool = field(default=True, kw_only=True)
    header: object = field(default=None, kw_only=True, repr=False)
    plane_affine: Array | None = field(default=None, kw_only=True, repr=False)
    pixel_size_mm: tuple[float, float] | None = field(default=None, kw_only=True)
    uncalibrated_affine: Array | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "array", np.asarray(self.array))
        if self.array.ndim - self._space_ndim not in (0, 1) or not self.array.size:
            raise InputError(
                f"An array of shape {self.array.shape} is no image. A 2D image is (height, width[, channels]); "
                "a volume is speckseg.Image(array, affine) with an array (i, j, k[, channels])."
            )
        if self.array.dtype.kind not in "buif":
            raise InputError(f"Voxels of type {self.array.dtype} are not supported: use real numbers.")
        if self.pixel_size_mm is not None and not all(0 < size < np.inf for size in self.pixel_size_mm):
            raise InputError(f"A pixel cannot measure {self.pixel_size_mm} mm. Give two positive numbers.")
        if self.affine is not None:
            affine = np.asarray(self.affine, dtype=float)
            if affine.shape != (4, 4) or not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
                raise InputError("The affine must be an invertible 4x4 matrix from voxel indices to millimetres.")
            object.__setattr__(self, "affine", affine)

    @property
    def channels(self) -> int:
        return self.array.shape[-1] if self.array.ndim > self._space_ndim else 1

    @cached_property
    def grid(self) -> Grid:
        """The grid of the upright form."""
        _, depth, height, width = self.upright().shape
        shape = depth, height, width
        if self.affine is not None:
            uncalibrated = None if self.uncalibrated_affine is None else self._upright_affine(self.uncalibrated_affine)
            return Grid(shape, self._upright_affine(self.affine), self.in_mm, uncalibrated_affine=uncalibrated)
        height_mm, width_mm = self.pixel_size_mm or (1, 1)
        affine = FLAT_AFFINE * [max(height_mm, width_mm), height_mm, width_mm, 1]
        return Grid(shape, affine, self.pixel_size_mm is not None, self.plane_affine, FLAT_AFFINE, is_planar=True)

    def uncalibrated(self) -> Image:
        """The same voxels on `grid.uncalibrated()`."""
        if self.affine is None:
            return replace(self, pixel_size_mm=None)
        if self.uncalibrated_affine is None:
            return self
        return replace(self, affine=self.uncalibrated_affine, in_mm=False)

    def upright(self) -> Array:
        """A view (channels, depth, height, width)."""
        array = self.array if self.array.ndim > self._space_ndim else self.array[..., None]
        if self.affine is None:
            return np.moveaxis(array, -1, 0)[:, None]
        order, flipped = self._orientation
        return np.flip(array.transpose(3, *order), tuple(axis + 1 for axis in flipped))

    def like(self, upright: Array) -> Image:
        """An image on this grid, in this voxel order, from an upright array (depth, height, width[, channels])."""
        if self.affine is None:
            return replace(self, array=upright[0])
        order, flipped = self._orientation
        return replace(self, array=np.flip(upright, flipped).transpose(*np.argsort(order), *range(3, upright.ndim)))

    @property
    def space_shape(self) -> tuple[int, ...]:
        """The array's shape without its channels."""
        return tuple(self.array.shape[: self._space_ndim])

    def upright_points(self, indices: Array) -> Array:
        """From (points, axes) indices of the array to (points, 3) of its upright form."""
        if self.affine is None:
            return np.insert(indices, 0, 0, axis=1)
        order, flipped = self._orientation
        points = indices[:, order]
        return np.where(np.isin(range(3), flipped), np.subtract(self.grid.shape, 1) - points, points)

    def stored_indices(self, upright_points: Array) -> tuple[Array, ...]:
        """The reverse of `upright_points`, as one array for each axis."""
        if self.affine is None:
            return tuple(upright_points[:, 1:].T)
        order, flipped = self._orientation
        points = np.where(np.isin(range(3), flipped), np.subtract(self.grid.shape, 1) - upright_points, upright_points)
        return tuple(points.T[np.argsort(order)])

    def content_hash(self) -> str:
        """A digest of the voxel values, whatever the file's name, format and orientation."""
        voxels = np.moveaxis(self.upright(), 0, -1)
        digest = hashlib.sha256(str(voxels.shape).encode())
        for plane in voxels:
            digest.update(np.ascontiguousarray(plane, dtype=plane.dtype.newbyteorder("<")).data)
        return digest.hexdigest()[:32]

    def _upright_affine(self, stored: Array) -> Array:
        order, flipped = self._orientation
        affine = stored[:, [*order, 3]]
        for axis in flipped:
            affine[:, 3] += affine[:, axis] * (self.array.shape[order[axis]] - 1)
            affine[:, axis] *= -1
        return affine

    @property
    def _space_ndim(self) -> int:
        return 2 if self.affine is None else 3

    @cached_property
    def _orientation(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The array axis behind each upright axis, and the upright axes that run backwards."""
        assert self.affine is not None
        cosines = (self.affine[:3, :3] / np.linalg.norm(self.affine[:3, :3], axis=0))[::-1]
        order = max(itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
        backwards = {order[axis] for axis in range(3) if cosines[axis, order[axis]] < 0}
        # A single slice is a 2D image, in whichever plane it lies.
        order = tuple(sorted(order, key=lambda axis: self.array.shape[axis] > 1))
        return order, tuple(axis for axis in range(3) if order[axis] in backwards)
