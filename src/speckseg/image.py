"""An array with its grid."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from speckseg.errors import InputError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, int, int]
Spacing: TypeAlias = tuple[float, float, float]

GRID_TOLERANCE_VOXELS = 0.05
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_FLAT_AFFINE = np.eye(4)[[2, 1, 0, 3]]


def axes_with_first(axis: int) -> tuple[int, ...]:
    """The three axes, with `axis` as the depth and the others in their order."""
    return (axis, *(other for other in range(3) if other != axis))


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the voxels of a (depth, height, width) array lie. A picture has depth one."""

    shape: Shape
    affine: Array
    """From an index to the world: RAS millimetres or, for a picture, (rightwards, downwards, 0) in `unit`."""
    in_mm: bool
    plane_affine: Array | None = None
    """For a picture that knows its place, as a DICOM slice does: from an index to RAS millimetres."""
    uncalibrated_affine: Array | None = None
    """For a file whose calibration other tools ignore: the affine that they see, and save their masks with."""
    is_picture: bool = False
    """False for a volume, even if it has one slice."""

    @property
    def dims(self) -> int:
        return 2 if self.shape[0] == 1 else 3

    @cached_property
    def spacing(self) -> Spacing:
        depth, height, width = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return depth, height, width

    @property
    def extent(self) -> Array:
        """The length of each side, in `unit`."""
        return np.asarray(np.multiply(self.shape, self.spacing))

    @property
    def finest_spacing(self) -> float:
        return min(self.spacing[-self.dims :])

    @property
    def unit(self) -> str:
        return "mm" if self.in_mm else "px"

    @property
    def voxel_size(self) -> float:
        """The volume of a voxel, or the area of a pixel."""
        steps = self.affine[:3, 3 - self.dims : 3]  # Under a tilted gantry, they are not at right angles.
        return float(np.sqrt(np.linalg.det(steps.T @ steps)))

    def world(self, indices: Array) -> Array:
        return np.asarray(indices @ self.affine[:3, :3].T + self.affine[:3, 3])

    def position(self, indices: Array) -> Array:
        """As tables report it: RAS millimetres, or a picture's (column, row, 0) even where its spacing is known."""
        return (self.uncalibrated() if self.is_picture else self).world(indices)

    def indices_at(self, position: Sequence[float]) -> Array:
        """The inverse of `position`."""
        return np.linalg.solve(_FLAT_AFFINE if self.is_picture else self.affine, [*position, 1])[:3]

    def uncalibrated(self) -> "Grid":
        """In pixels, if it is a picture's, a TIFF stack's or an NRRD's with units of its own. Any other as it is."""
        if self.uncalibrated_affine is None:
            return self
        return replace(self, affine=self.uncalibrated_affine, in_mm=False)

    def matches(self, other: "Grid") -> bool:
        """Whether the grids agree, but for the rounding that file headers bring and a calibration that one lacks."""
        if self.shape != other.shape:
            return False
        if self.is_picture and other.is_picture:
            return True
        pairs = (self, other), (self.uncalibrated(), other), (self, other.uncalibrated())
        return any(first._has_corners_of(second) for first, second in pairs)

    def _has_corners_of(self, other: "Grid") -> bool:
        corners = np.array(list(itertools.product(*[(0, size - 1) for size in self.shape])))
        offsets = np.linalg.solve(self.affine[:3, :3], (self.world(corners) - other.world(corners)).T)
        return bool(np.abs(offsets).max() <= GRID_TOLERANCE_VOXELS)

    def __str__(self) -> str:
        size = "x".join(map(str, self.shape[::-1][: self.dims]))
        if not self.in_mm:
            return f"{size} px"
        steps = self.spacing[:0:-1] if self.is_picture else self.spacing[::-1]
        spacing = "x".join(f"{step:.4g}" for step in steps)
        text = f"{size} {'pixels' if self.is_picture else 'voxels'} of {spacing} mm"
        place = self.plane_affine if self.is_picture else self.affine
        if place is None:
            return text
        ends = np.array([(0, 0, 0, 1), (*np.subtract(self.shape, 1), 1)]) @ place[:3].T
        first, last = ends.round(2).tolist()
        return f"{text} from {first} to {last}"


@dataclass(frozen=True, eq=False)
class Image:
    """A picture `(height, width[, channels])`, or with an affine a volume `(i, j, k[, channels])`.

    The affine maps an index to RAS millimetres, as in NIfTI. The pipeline works on the upright form, whose axes run
    superior, anterior and right, so that results do not depend on the order in which a file stores its voxels.
    """

    array: Array
    affine: Array | None = None
    in_mm: bool = field(default=True, kw_only=True)
    """False for a volume whose spacing is unknown."""
    header: object = field(default=None, kw_only=True, repr=False)
    """What the file's format needs to write a mask that viewers place exactly on this image."""
    plane_affine: Array | None = field(default=None, kw_only=True, repr=False)
    """As in `Grid`."""
    pixel_size_mm: tuple[float, float] | None = field(default=None, kw_only=True)
    """A picture's spacing from row to row and from column to column, if it is known."""
    uncalibrated_affine: Array | None = field(default=None, kw_only=True, repr=False)
    """For a volume, as in `Grid`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "array", np.asarray(self.array))
        if self.array.ndim - self._space_ndim not in (0, 1) or not self.array.size:
            raise InputError(
                f"An array of shape {self.array.shape} is no image. A picture is (height, width[, channels]); "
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
        affine = _FLAT_AFFINE * [max(height_mm, width_mm), height_mm, width_mm, 1]
        return Grid(shape, affine, self.pixel_size_mm is not None, self.plane_affine, _FLAT_AFFINE, is_picture=True)

    def uncalibrated(self) -> "Image":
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

    def like(self, upright: Array) -> "Image":
        """An image on this grid, in this voxel order, from an upright array (depth, height, width[, channels])."""
        if self.affine is None:
            return replace(self, array=upright[0])
        order, flipped = self._orientation
        return replace(self, array=np.flip(upright, flipped).transpose(*np.argsort(order), *range(3, upright.ndim)))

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
        # A single slice is a picture, in whichever plane it lies.
        order = tuple(sorted(order, key=lambda axis: self.array.shape[axis] > 1))
        return order, tuple(axis for axis in range(3) if order[axis] in backwards)
