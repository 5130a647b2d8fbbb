"""Register two images: try starts from the cheapest on, refine the best, and check it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.preprocessing.registration.blocks import match_blocks
from speckseg.preprocessing.registration.refinement import refined
from speckseg.preprocessing.registration.sketch import Sketch, View, step_for
from speckseg.preprocessing.registration.starts import best_shifts, keypoint_starts, rotations
from speckseg.preprocessing.registration.structure import Structure, merit_in_place
from speckseg.preprocessing.regridding import mapped, translation

LEAST_AGREEMENT = 0.4
_CONVINCING_AGREEMENT = 0.55
_BEYOND_SYMMETRY_AGREEMENT = 0.8
_BETTER_START = 1.05
_BETTER_MIRRORED = 1.2
_TELLING_MERIT = 0.4
_MIRROR = np.diag([-1.0, 1, 1, 1])
_COARSE_VOXELS, _MIDDLE_VOXELS, _FINE_VOXELS = 2**14, 2**17, 2**20
_MAX_SEARCHED_VOXELS = 2**18
_MAX_MOVING_VOXELS = 2**22
_KEYPOINT_VOXELS = 2**19
_TURNED_STARTS = 4
_MAX_ZOOM = 8
_NEAREST_BLOCKS = 6


@dataclass(frozen=True, eq=False)
class Registration:
    """How the voxels of a fixed image lie in a moving one. All in indices of their upright grids."""

    matrix: Array
    """For the whole image: rigid, and for 2D images also zoomed."""
    agreement: float
    """The share of the images' detail that this brings together."""
    landmarks: Array
    """Places in the fixed image that were found again in the moving one."""
    shifts: Array
    """How far each lies from where the matrix puts it, as breathing or a lens moves it."""

    @classmethod
    def assumed(cls, matrix: Array) -> Registration:
        return cls(matrix, 1, np.empty((0, 3)), np.empty((0, 3)))

    def inverse(self) -> Registration:
        backwards = np.linalg.inv(self.matrix)
        landmarks = mapped(self.matrix, self.landmarks) + self.shifts
        return Registration(backwards, self.agreement, landmarks, -self.shifts @ backwards[:3, :3].T)

    def near(self, point: Array, spacing: Array) -> tuple[Array, Array]:
        """The matrix that holds around a point, and its doubt along each axis. `spacing` is the fixed image's."""
        if not len(self.landmarks):
            return self.matrix, np.zeros(3)
        distances = np.linalg.norm((self.landmarks - point) * spacing, axis=1)
        nearest = np.argsort(distances, kind="stable")[:_NEAREST_BLOCKS]
        weights = 1 / (distances[nearest] ** 2 + distances[nearest].mean() ** 2 / 4 + 1e-9)
        shift = np.average(self.shifts[nearest], axis=0, weights=weights)
        return translation(shift) @ self.matrix, self.shifts[nearest].std(axis=0)


def register(fixed: Sketch, moving: Sketch) -> Registration:
    """Raises an InputError, without the files' names, unless most of the detail that both show then coincides."""
    if fixed.grid.dims != moving.grid.dims:
        raise InputError("one is a volume and the other a 2D image")
    if fixed.grid.dims == 3 and fixed.grid.unit != moving.grid.unit:
        raise InputError("only one of them has a voxel size")
    if not (np.ptp(fixed.values) and np.ptp(moving.values)):
        raise InputError("one of them is blank")
    if fixed.field_size > 1.01 * moving.field_size:  # The work follows the fixed image's size.
        return register(moving, fixed).inverse()
    pair = _Pair(fixed, moving)
    tried: list[tuple[Array, Registration]] = []
    tried_merit = -1.0
    for starts in pair.rounds():
        merit, start = pair.best_of(starts)
        if merit > _BETTER_START * tried_merit:  # Otherwise it would end where the last one did.
            tried_merit = merit
            transform = pair.refined(pair.refined(start, _MIDDLE_VOXELS), _FINE_VOXELS)
            tried.append((transform, pair.checked(transform)))
        if tried[-1][1].agreement >= _CONVINCING_AGREEMENT:
            break
    transform, found = max(tried, key=lambda attempt: attempt[1].agreement)
    if found.agreement < _BEYOND_SYMMETRY_AGREEMENT and pair.fits_better_mirrored(transform):
        raise InputError("one is the mirror image of the other, so a header has left and right swapped")
    if found.agreement < LEAST_AGREEMENT:
        raise InputError(f"at best {found.agreement:.0%} of their detail coincides, and {LEAST_AGREEMENT:.0%} must")
    return found


@dataclass(frozen=True, eq=False)
class _Pair:
    fixed: Sketch
    moving: Sketch

    def rounds(self) -> Iterator[list[Array]]:
        """Starts, first those that are quick to find."""
        dims = self.fixed.grid.dims
        plain = self._plain_start()
        searched = self._views(plain, _COARSE_VOXELS, _MAX_SEARCHED_VOXELS)
        starts = [plain, *best_shifts(*searched, [plain], 1)]
        if dims == 2:
            views = (each.view(step_for(each.grid, _KEYPOINT_VOXELS)) for each in (self.fixed, self.moving))
            starts += [start for start in keypoint_starts(*views) if self._is_plausible(start)]
        yield starts
        yield best_shifts(*searched, [plain @ rotation for rotation in rotations(dims)], _TURNED_STARTS)

    def best_of(self, starts: list[Array]) -> tuple[float, Array]:
        """Each start competes with its refinement, which coarse images can lead astray."""
        candidates = [*starts, *(self.refined(start, _COARSE_VOXELS) for start in starts)]
        merits = list(map(self._merit, candidates))
        return max(merits), candidates[int(np.argmax(merits))]

    def refined(self, start: Array, voxels: int) -> Array:
        transform = refined(*self._views(start, voxels), start)
        return transform if self._is_plausible(transform) else start

    def checked(self, transform: Array) -> Registration:
        lattice, fixed, moved = self._structures(transform, _FINE_VOXELS)
        blocks = match_blocks(fixed, moved)
        to_moving = np.linalg.solve(self.moving.affine, transform)
        landmarks = mapped(np.linalg.solve(self.fixed.affine, lattice), blocks.centres)
        shifts = blocks.shifts @ (to_moving @ lattice)[:3, :3].T
        return Registration(to_moving @ self.fixed.affine, blocks.agreement, landmarks, shifts)

    def fits_better_mirrored(self, transform: Array) -> bool:
        """A body is so nearly symmetric that a scan whose sides are swapped could pass, with every lesion moved."""
        if self.fixed.grid.dims == 2:
            return False
        searched = self._views(transform, _COARSE_VOXELS, _MAX_SEARCHED_VOXELS)
        (start,) = best_shifts(*searched, [transform @ _MIRROR], 1)
        mirrored = self.refined(self.refined(start, _COARSE_VOXELS), _MIDDLE_VOXELS)
        return self._merit(mirrored) > max(_BETTER_MIRRORED * self._merit(transform), _TELLING_MERIT)

    def _merit(self, transform: Array) -> float:
        _, fixed, moved = self._structures(transform, _MIDDLE_VOXELS)
        return merit_in_place(fixed, moved)

    def _plain_start(self) -> Array:
        """Volumes lie as their headers say. 2D images share their centre and, unless calibrated, their size."""
        grids = self.fixed.grid, self.moving.grid
        if grids[0].dims == 3:
            return np.eye(4)
        zoom = 1 if grids[0].in_mm and grids[1].in_mm else grids[1].extent[1:].min() / grids[0].extent[1:].min()
        fixed_centre, moving_centre = ((np.array(grid.shape) - 1) / 2 * grid.spacing for grid in grids)
        return np.asarray(translation(moving_centre) @ np.diag([1, zoom, zoom, 1]) @ translation(-fixed_centre))

    def _zoom(self, transform: Array) -> float:
        return float(abs(np.linalg.det(transform)) ** (1 / self.fixed.grid.dims))

    def _is_plausible(self, transform: Array) -> bool:
        return 1 / _MAX_ZOOM < self._zoom(transform) / self._zoom(self._plain_start()) < _MAX_ZOOM

    def _views(self, transform: Array, voxels: int, most_moving_voxels: int = _MAX_MOVING_VOXELS) -> tuple[View, View]:
        """Both at one resolution, which is no finer than the coarser image's."""
        zoom = self._zoom(transform)
        step = max(step_for(self.fixed.grid, voxels), step_for(self.moving.grid, most_moving_voxels) / zoom)
        return self.fixed.view(step), self.moving.view(step * zoom)

    def _structures(self, transform: Array, voxels: int) -> tuple[Array, Structure, Structure]:
        """The fixed lattice's affine, and both images on it."""
        fixed, moving = self._views(transform, voxels)
        moved = moving.on_lattice(transform @ fixed.affine, fixed.shape)
        return fixed.affine, Structure.of(fixed), Structure.of(moved)
