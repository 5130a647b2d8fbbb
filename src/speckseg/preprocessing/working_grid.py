"""From an image's upright grid to the plan's working grid, and back."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.config.preprocessing import PreprocessingConfig
from speckseg.core.arrays import Array, Shape, axes_with_first
from speckseg.core.boxes import Box, box_shape
from speckseg.core.components import Components, coordinates
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.io.limits import MAX_VALUES
from speckseg.preprocessing.resampling import resize_classes, resize_slices


@dataclass(frozen=True)
class WorkingGrid:
    """The part of an image that the network sees, and the shape to which it is resampled."""

    box: Box
    """In the upright grid."""
    shape: Shape
    """With the slice axis first."""
    slice_axis: int

    @classmethod
    def of(cls, grid: Grid, box: Box, config: PreprocessingConfig) -> WorkingGrid:
        axes = list(axes_with_first(config.slice_axis))
        sides = np.take(box_shape(box), axes)
        if config.resizes_whole:
            shape = (int(sides[0]), *config.patch[1:])
        else:
            native = np.take(grid.spacing, axes)
            tolerance = np.array(config.spacing_tolerance)
            voxels = sides * native / native.clip(config.spacing / tolerance, config.spacing * tolerance)
            depth, height, width = (max(1, round(side)) for side in voxels.tolist())
            shape = (depth if grid.dims == 3 else 1, height, width)
        if math.prod(shape) > MAX_VALUES:
            raise InputError(f"At the plan's spacing, {grid} would be too large. Check the spacing in its header.")
        return cls(box, shape, config.slice_axis)

    @property
    def axes(self) -> tuple[int, ...]:
        return axes_with_first(self.slice_axis)

    @property
    def source_shape(self) -> Shape:
        """The box's, with the slice axis first."""
        depth, height, width = (box_shape(self.box)[axis] for axis in self.axes)
        return depth, height, width

    @property
    def voxels_each(self) -> float:
        """How many working voxels one of the image's comes to."""
        return math.prod(self.shape) / math.prod(self.source_shape)

    def finer(self, zoom: float) -> WorkingGrid:
        """With up to `zoom` times the resolution, as far as the image has it."""
        depth, height, width = (
            np.clip(self.source_shape, self.shape, np.multiply(self.shape, zoom)).astype(int).tolist()
        )
        return WorkingGrid(self.box, (depth, height, width), self.slice_axis)

    def widened(self, box: Box) -> WorkingGrid:
        """Over a larger box, at the same resolution."""
        sides = np.take(box_shape(box), self.axes) * self.shape / self.source_shape
        depth, height, width = sides.round().astype(int).tolist()
        return WorkingGrid(box, (depth, height, width), self.slice_axis)

    def in_box(self, upright_points: Array) -> Array:
        """The (points, 3) counted from the box's corner, with the slice axis first."""
        return np.asarray((upright_points - [side.start for side in self.box])[:, self.axes])

    def upright_points(self, points: Array) -> Array:
        """The reverse of `in_box`."""
        return np.asarray(points[:, np.argsort(self.axes)] + [side.start for side in self.box])

    def classes(self, upright: Array) -> Array:
        return resize_classes(upright[self.box].transpose(self.axes), self.shape)

    def lesion_points(self, lesions: Sequence[Components], classes: Array) -> list[Array]:
        """For each upright lesion of each class, its voxels that the working class map keeps. None may be left."""
        found = []
        for number, components in enumerate(lesions, 1):
            upright = coordinates(components.flat_indices, components.shape)
            is_kept = np.ones(len(components.flat_indices), bool)
            moved = []
            for axis, side, source_side in zip(self.axes, self.shape, self.source_shape, strict=True):
                centres_in_box = np.arange(components.shape[axis]) - self.box[axis].start + 0.5
                working_index = np.floor(centres_in_box * (side / source_side)).astype(np.int32)
                along = working_index[upright[axis]]
                is_kept &= (along >= 0) & (along < side)
                moved.append(along)
            is_kept &= classes.take(np.ravel_multi_index(moved, self.shape, mode="clip")) == number
            parts = zip(components.split(np.stack(moved, axis=1)), components.split(is_kept), strict=True)
            found += [points.compress(kept, axis=0) for points, kept in parts]
        return found

    def restore(self, working: Iterable[Array | None], floor: float = 0) -> Iterator[dict[int, Array]]:
        """Working slices (maps, height, width) as those of the box along the slice axis.

        A slice that is None, and a map that stays below `floor`, count as 0 and are left out.
        """

        def planes(maps: Array | None) -> dict[int, Array]:
            return {} if maps is None else {index: plane for index, plane in enumerate(maps) if plane.max() >= floor}

        return resize_slices(map(planes, working), self.shape[0], self.source_shape)


def slab_slices(centre: int, depth: int, config: PreprocessingConfig) -> Array:
    """The slices around `centre` that a 2D network sees. The end slices repeat."""
    return np.clip(np.add(centre, config.slab_offsets), 0, depth - 1)
