"""A reduced copy of an image, which is all that registration needs of it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from speckseg.core.arrays import Array, Shape
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.io.border import border_values
from speckseg.preprocessing.regridding import edge_to_edge, interpolated, mapped, values_at
from speckseg.preprocessing.resampling import resize
from speckseg.preprocessing.tissue import finite

_MAX_VOXELS = 2**22
_PADDING_BORDER_SHARE = 0.1
_PADDING_TOLERANCE = 1e-4
_BLACK_BELOW = 0.08
_SHADING_SIDE_PX = 25
_RIM_SIDE_VOXELS = 5


@dataclass(frozen=True, eq=False)
class View:
    """An image on a lattice of about equal steps."""

    values: Array
    shown: Array
    """False where the image has nothing to compare."""
    affine: Array
    """From an index to the space in which moves are rigid."""

    @property
    def shape(self) -> Shape:
        depth, height, width = self.values.shape
        return depth, height, width

    @property
    def dims(self) -> int:
        return 2 if self.shape[0] == 1 else 3

    @property
    def step(self) -> float:
        return float(np.linalg.norm(self.affine[:3, 2]))

    @property
    def centre(self) -> Array:
        return mapped(self.affine, (np.array(self.shape) - 1) / 2)

    def on_lattice(self, affine: Array, shape: Shape) -> View:
        matrix = np.linalg.solve(self.affine, affine)
        shown = interpolated(self.shown.view(np.uint8), matrix, shape, 0, nearest=True).view(bool)
        return View(interpolated(self.values, matrix, shape, None), shown, affine)


@dataclass(frozen=True, eq=False)
class Sketch:
    grid: Grid
    """The whole image's."""
    values: Array
    """From 0 to 1."""
    content: Array
    """False in padding, and in the black frame of a camera."""
    hidden: Array | None = None
    """True in what is not to be compared."""
    _views: dict[float, View] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, image: Image) -> Sketch:
        """Of its first channel, or of a picture's brightness."""
        grid = image.grid
        channels = image.upright()[: 3 if grid.is_planar and image.channels == 3 else 1]
        shape = grid.shape
        if math.prod(shape) > _MAX_VOXELS:
            depth, height, width = np.minimum(shape, _shape_at(grid, step_for(grid, _MAX_VOXELS))).tolist()
            shape = depth, height, width
        values = np.sum([resize(finite(channel), shape) for channel in channels], axis=0)
        content = ~_padding(values)
        low, high = np.percentile(values[content][::7] if content.any() else 0, [0.1, 99.8]).tolist()
        if high == low:
            low, high = float(values.min()), float(values.max())
        return cls(grid, np.clip((values - low) / (high - low or 1), 0, 1), content)

    @property
    def affine(self) -> Array:
        """From an index of the whole image to the world or, for a 2D image, to lengths along its axes."""
        return self.grid.affine if self.grid.dims == 3 else np.diag([1, *self.grid.spacing[1:], 1])

    @property
    def field_size(self) -> float:
        return math.prod(self.grid.shape) * self.grid.voxel_size

    def shows(self, points: Array) -> Array:
        """Which indices of the whole image lie within it, and not in its padding."""
        return values_at(self.content, mapped(edge_to_edge(self.grid.shape, self._shape), points))

    def without(self, mask: Array) -> Sketch:
        """`mask` lies on the whole image's grid."""
        return replace(self, hidden=resize(mask, self._shape) > 0)

    def view(self, step: float) -> View:
        rounded = float(f"{step:.2g}")
        if rounded not in self._views:
            self._views[rounded] = self._view(_shape_at(self.grid, rounded))
        return self._views[rounded]

    @property
    def _shape(self) -> Shape:
        depth, height, width = self.values.shape
        return depth, height, width

    def _view(self, shape: Shape) -> View:
        values = resize(self.values, shape)
        content = resize(self.content, shape) > 0.5
        affine = self.affine @ edge_to_edge(shape, self.grid.shape)
        # The outline of a masked organ is anatomy. A picture's frame and shading are the camera's, and stay put.
        rim_filter = ndimage.maximum_filter if self.grid.dims == 3 else ndimage.minimum_filter
        shown = rim_filter(content, _RIM_SIDE_VOXELS)
        if self.hidden is not None:
            shown &= ~ndimage.maximum_filter(resize(self.hidden, shape) > 0, _RIM_SIDE_VOXELS)
        if self.grid.dims == 2:
            values = without_local_mean(values, shown, _SHADING_SIDE_PX)
        return View(values, shown, affine)


def step_for(grid: Grid, voxels: float) -> float:
    """The step at which the grid's field has that many voxels, but none finer than its own."""
    return float((max(1, math.prod(grid.shape) / voxels) * grid.voxel_size) ** (1 / grid.dims))


def without_local_mean(values: Array, shown: Array, side: int) -> Array:
    """0 where not shown. `values` may have further axes in front."""
    sides = [side if length > 1 else 1 for length in shown.shape]
    weights = np.maximum(ndimage.uniform_filter(shown.astype(np.float32), sides), np.float32(1e-3))
    means = ndimage.uniform_filter(values * shown, [1] * (values.ndim - 3) + sides) / weights
    return np.asarray((values - means) * shown)


def _shape_at(grid: Grid, step: float) -> Shape:
    depth, height, width = np.maximum(np.rint(grid.extent / step), 2).astype(int).tolist()
    return depth if grid.dims == 3 else 1, height, width


def _padding(values: Array) -> Array:
    """What reaches in from the border and has one value or, in a 2D image, is black."""
    low, high = np.percentile(values.ravel()[::7], [0.1, 99.9])
    usual, counts = np.unique(border_values(values), return_counts=True)
    blank = np.zeros(values.shape, bool)
    if counts.max() >= _PADDING_BORDER_SHARE * counts.sum():
        blank |= np.abs(values - usual[counts.argmax()]) <= _PADDING_TOLERANCE * (high - low)
    if len(values) == 1:
        blank |= values <= low + _BLACK_BELOW * (high - low)
    parts, count = ndimage.label(blank)
    reaches_border = np.zeros(count + 1, bool)
    reaches_border[border_values(parts)] = True
    reaches_border[0] = False
    return np.asarray(reaches_border[parts])
