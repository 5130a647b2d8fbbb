"""An array with its grid."""

import hashlib
import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from speckseg.errors import InputError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, int, int]
Spacing: TypeAlias = tuple[float, float, float]

_GRID_TOLERANCE_VOXELS = 0.05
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
    """From an index to the world: RAS millimetres, or a picture's (column, row, 0)."""
    in_mm: bool
    plane_affine: Array | None = None
    """For a picture that knows its place, as a DICOM slice does: from an index to RAS millimetres."""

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

    def matches(self, other: "Grid") -> bool:
        """Whether the grids agree, but for the rounding that file headers bring."""
        if self.shape != other.shape:
            return False
        corners = np.array(list(itertools.product(*[(0, size - 1) for size in self.shape])))
        offsets = np.linalg.solve(self.affine[:3, :3], (self.world(corners) - other.world(corners)).T)
        return bool(np.abs(offsets).max() <= _GRID_TOLERANCE_VOXELS)

    def __str__(self) -> str:
        size = "x".join(map(str, self.shape[::-1][: self.dims]))
        if not self.in_mm:
            return f"{size} px"
        spacing = "x".join(f"{step:.4g}" for step in self.spacing[::-1])
        ends = self.world(np.array([(0, 0, 0), np.subtract(self.shape, 1)])).round(2).tolist()
        return f"{size} voxels of {spacing} mm from {ends[0]} to {ends[1]}"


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "array", np.asarray(self.array))
        if self.array.ndim - self._space_ndim not in (0, 1) or not self.array.size:
            raise InputError(
                f"An array of shape {self.array.shape} is no image. A picture is (height, width[, channels]); "
                "a volume is speckseg.Image(array, affine) with an array (i, j, k[, channels])."
            )
        if self.array.dtype.kind not in "buif":
            raise InputError(f"Voxels of type {self.array.dtype} are not supported: use real numbers.")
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
        if self.affine is None:
            return Grid((depth, height, width), _FLAT_AFFINE, False, self.plane_affine)
        order, flipped = self._orientation
        affine = self.affine[:, [*order, 3]]
        for axis in flipped:
            affine[:, 3] += affine[:, axis] * (self.array.shape[order[axis]] - 1)
            affine[:, axis] *= -1
        return Grid((depth, height, width), affine, self.in_mm)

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
