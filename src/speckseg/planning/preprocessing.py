"""From an image's upright grid to the plan's working grid, and back."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.errors import InputError
from speckseg.image import Array, Grid, Image, Shape, axes_with_first
from speckseg.io.limits import MAX_VALUES
from speckseg.lesions import Box, Components, box_shape
from speckseg.planning.fingerprint import CaseFacts, Fingerprint
from speckseg.planning.normalisation import apply_window, standardise, whole_image_levels, without_strays
from speckseg.planning.plan import Plan
from speckseg.planning.resampling import resize, resize_classes, resize_slices
from speckseg.planning.tissue import find_tissue, finite

_TINIEST_PERCENTILE = 2


@dataclass(frozen=True)
class WorkingGrid:
    """The part of an image that the network sees, and the shape to which it is resampled."""

    box: Box
    """In the upright grid."""
    shape: Shape
    """With the slice axis first."""
    slice_axis: int

    @classmethod
    def of(cls, grid: Grid, box: Box, plan: Plan) -> "WorkingGrid":
        axes = list(axes_with_first(plan.slice_axis))
        sides = np.take(box_shape(box), axes)
        if plan.resizes_whole:
            shape = (int(sides[0]), *plan.patch[1:])
        else:
            voxels = sides * np.take(grid.spacing, axes) / plan.spacing
            depth, height, width = (max(1, round(side)) for side in voxels.tolist())
            shape = (depth if grid.dims == 3 else 1, height, width)
        if math.prod(shape) > MAX_VALUES:
            raise InputError(f"At the plan's spacing, {grid} would be too large. Check the spacing in its header.")
        return cls(box, shape, plan.slice_axis)

    @classmethod
    def of_case(cls, facts: CaseFacts, plan: Plan) -> "WorkingGrid":
        return cls.of(facts.grid, facts.box(plan.surround, plan.crop), plan)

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

    def classes(self, upright: Array) -> Array:
        return resize_classes(upright[self.box].transpose(self.axes), self.shape)

    def lesion_points(self, lesions: Sequence[Components], classes: Array) -> list[Array]:
        """For each upright lesion of each class, its voxels that the working class map keeps. None may be left."""
        found = []
        for number, components in enumerate(lesions, 1):
            in_box = (components.points - [side.start for side in self.box])[:, self.axes]
            moved = np.floor((in_box + 0.5) * np.divide(self.shape, self.source_shape)).astype(np.int32)
            for points in components.split(moved):
                points = points[((points >= 0) & (points < self.shape)).all(axis=1)]
                found.append(points[classes[tuple(points.T)] == number])
        return found

    def restore(self, working: Iterable[Array | None], floor: float = 0) -> Iterator[dict[int, Array]]:
        """Working slices (maps, height, width) as those of the box along the slice axis.

        A slice that is None, and a map that stays below `floor`, count as 0 and are left out.
        """

        def planes(maps: Array | None) -> dict[int, Array]:
            return {} if maps is None else {index: plane for index, plane in enumerate(maps) if plane.max() >= floor}

        return resize_slices(map(planes, working), self.shape[0], self.source_shape)


class PreparedImage:
    """An image that is cropped to its tissue and rid of stray voxels, ready to be resampled and normalised."""

    def __init__(self, image: Image, plan: Plan) -> None:
        channels = _conformed_channels(image, plan)
        tissue = find_tissue(channels, plan.surround, plan.crop)
        self.grid = WorkingGrid.of(image.grid, tissue.box, plan)
        self._plan = plan
        self._levels = tissue.levels
        self._channels = [
            without_strays(channel[tissue.box], centre, plan.stray_deviations * deviation)
            for channel, (centre, deviation) in zip(channels, tissue.levels, strict=True)
        ]

    def voxels(self, shape: Shape | None = None) -> Array:
        """The normalised float32 array (channels, depth, height, width), on the working grid or in another shape."""
        shape = shape or self.grid.shape
        prepared = np.empty((len(self._channels), *shape), np.float32)
        for index, target in enumerate(prepared):
            resize(self._channels[index].transpose(self.grid.axes), shape, out=target)
            if window := self._plan.windows[index]:
                apply_window(target, *window)
            elif self._plan.normalisation == "tissue":
                standardise(target, *self._levels[index])
            else:
                standardise(target, *whole_image_levels(target))
        return prepared


def tiniest_working_voxels(data: Fingerprint, plan: Plan, classes: int) -> list[float]:
    """For each class, the size that all but the smallest 2% of its lesions reach. Every case weighs the same."""
    sizes = np.concatenate([case.lesion_voxels * WorkingGrid.of_case(case, plan).voxels_each for case in data.cases])
    indices = np.concatenate([case.lesion_places[:, 0] for case in data.cases])
    return [data.low_percentile(sizes, _TINIEST_PERCENTILE, indices == index) for index in range(classes)]


def _conformed_channels(image: Image, plan: Plan) -> list[Array]:
    if image.grid.dims != plan.image_dims:
        hint = " A volume needs speckseg.Image(array, affine)." if image.affine is None else ""
        raise InputError(f"The image is {image.grid.dims}D ({image.grid}), and the model is {plan.image_dims}D.{hint}")
    voxels = image.upright()
    if image.channels == plan.channels:
        return [finite(channel) for channel in voxels]
    if image.affine is None and {image.channels, plan.channels} == {1, 3}:  # Grey and colour pictures mix.
        return [finite(voxels[0] if image.channels == 1 else voxels.mean(axis=0, dtype=np.float32))] * plan.channels
    raise InputError(f"The image has {image.channels} channel(s), and the model takes {plan.channels}.")
