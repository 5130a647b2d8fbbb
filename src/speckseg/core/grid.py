"""Where the voxels of an image lie."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from speckseg.core.arrays import Array, Shape, Spacing

GRID_TOLERANCE_VOXELS = 0.05

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

FLAT_AFFINE = np.eye(4)[[2, 1, 0, 3]]


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the voxels of a (depth, height, width) array lie. A 2D image has depth one."""

    shape: Shape
    affine: Array
    """From an index to the world: RAS millimetres or, for a 2D image, (rightwards, downwards, 0) in `unit`."""
    in_mm: bool
    plane_affine: Array | None = None
    """For a 2D image that knows its place, as a DICOM slice does: from an index to RAS millimetres."""
    uncalibrated_affine: Array | None = None
    """For a file whose calibration other tools ignore: the affine that they see, and save their masks with."""
    is_planar: bool = False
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
        """As tables report it: RAS millimetres, or a 2D image's (column, row, 0) even if its spacing is known."""
        return (self.uncalibrated() if self.is_planar else self).world(indices)

    def indices_at(self, position: Sequence[float]) -> Array:
        """The inverse of `position`."""
        return np.linalg.solve(FLAT_AFFINE if self.is_planar else self.affine, [*position, 1])[:3]

    def uncalibrated(self) -> Grid:
        """In pixels, for a 2D image, a TIFF stack or an NRRD in a unit other than mm. Any other as it is."""
        if self.uncalibrated_affine is None:
            return self
        return replace(self, affine=self.uncalibrated_affine, in_mm=False)

    def matches(self, other: Grid) -> bool:
        """Whether the grids agree, but for the rounding that file headers bring and a calibration that one lacks."""
        if self.shape != other.shape:
            return False
        if self.is_planar and other.is_planar:
            return True
        pairs = (self, other), (self.uncalibrated(), other), (self, other.uncalibrated())
        return any(first._has_corners_of(second) for first, second in pairs)

    def _has_corners_of(self, other: Grid) -> bool:
        corners = np.array(list(itertools.product(*[(0, size - 1) for size in self.shape])))
        offsets = np.linalg.solve(self.affine[:3, :3], (self.world(corners) - other.world(corners)).T)
        return bool(np.abs(offsets).max() <= GRID_TOLERANCE_VOXELS)

    def __str__(self) -> str:
        size = "x".join(map(str, self.shape[::-1][: self.dims]))
        if not self.in_mm:
            return f"{size} px"
        steps = self.spacing[:0:-1] if self.is_planar else self.spacing[::-1]
        spacing = "x".join(f"{step:.4g}" for step in steps)
        text = f"{size} {'pixels' if self.is_planar else 'voxels'} of {spacing} mm"
        place = self.plane_affine if self.is_planar else self.affine
        if place is None:
            return text
        ends = np.array([(0, 0, 0, 1), (*np.subtract(self.shape, 1), 1)]) @ place[:3].T
        first, last = ends.round(2).tolist()
        return f"{text} from {first} to {last}"
