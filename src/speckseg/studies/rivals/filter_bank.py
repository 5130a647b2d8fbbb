"""Each voxel's responses to Gaussian filters and their derivatives, as in ilastik (Berg et al. 2019)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import Box, bounding_box, box_shape
from speckseg.core.image import Image
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.preprocessing.resampling import resize, resize_classes
from speckseg.preprocessing.tissue import finite

_SIGMAS_VOXELS = (0.7, 1.6, 3.5, 10.0)
_SMALL_LESION_VOXELS = 5
_MAX_COARSENING = {2: 4, 3: 2}
_MAX_PIXELS = 4_000_000
_IDENTITY = np.ones(1)


@dataclass(frozen=True, eq=False)
class Responses:
    values: Array
    """(features, voxels of `shape`). The first are the channels' stored values, and no others depend on their scale."""
    shape: Shape
    box: Box
    """The part of the upright image that they cover."""
    image_shape: Shape

    def classes_here(self, classes: Array) -> Array:
        return resize_classes(classes[self.box], self.shape).ravel()

    def on_image(self, voxel_values: Array) -> Array:
        whole = np.zeros(self.image_shape, np.float32)
        inside = whole[self.box]
        resize(voxel_values.reshape(self.shape), inside.shape, out=inside)
        return whole


@dataclass(frozen=True, eq=False)
class FilterBank:
    spacing: Array
    channels: int

    @classmethod
    def for_data(cls, data: Fingerprint) -> FilterBank:
        """On the coarsest grid that still shows the small lesions, unless memory needs a coarser one."""
        finest = data.spacing[-data.dims :].min()
        coarsening = np.clip(data.small_diameter // (_SMALL_LESION_VOXELS * finest), 1, _MAX_COARSENING[data.dims])
        spacing = np.maximum(data.spacing, coarsening * finest)
        pixels = np.median(np.prod((data.extents / spacing)[:, 1:], axis=1))
        return cls(spacing * max(1, np.sqrt(pixels / _MAX_PIXELS)), data.channels)

    def respond(self, image: Image) -> Responses:
        upright = [finite(channel) for channel in image.upright()]
        if len(upright) == 1:  # Grey and colour images mix.
            upright *= self.channels
        is_content = upright[0] != upright[0][0, 0, 0]  # What equals the corner is taken for padding.
        box = bounding_box(is_content)
        sides = np.multiply(box_shape(box), image.grid.spacing) / self.spacing
        depth, height, width = np.maximum(1, sides.round()).astype(int).tolist()
        shape = (depth if image.grid.dims == 3 else 1, height, width)
        stored = [resize(channel[box], shape) for channel in upright]
        is_inside = resize(is_content[box].view(np.uint8), shape) > 0.5
        standardised = [_standardised(channel, is_inside) for channel in stored]
        maps = itertools.chain(stored, self._features(standardised, image.grid.dims), _positions(shape))
        values = np.fromiter(map(np.ravel, maps), np.dtype((np.float32, (int(np.prod(shape)),))))
        return Responses(values, shape, box, image.grid.shape)

    def _features(self, channels: list[Array], dims: int) -> Iterator[Array]:
        voxel_sides = self.spacing / self.spacing[-dims:].min()
        yield from channels
        for sigma in _SIGMAS_VOXELS:
            smoothed = [_gaussian(channel, sigma / voxel_sides) for channel in channels]
            # Trees split on one feature at a time, so they cannot form a hue themselves.
            yield from (first - second for first, second in itertools.pairwise(smoothed))
            for channel, smooth in zip(channels, smoothed, strict=True):
                yield smooth
                yield channel - smooth
                yield from _derivative_features(smooth, voxel_sides, dims)


def _standardised(channel: Array, is_inside: Array) -> Array:
    values = channel[is_inside] if is_inside.any() else channel
    return np.asarray((channel - np.median(values)) / (values.std() or 1), np.float32)


def _positions(shape: Shape) -> Iterator[Array]:
    for indices, side in zip(np.indices(shape, np.float32, sparse=True), shape, strict=True):
        yield np.broadcast_to((indices + 0.5) / side, shape)


def _gaussian(volume: Array, sigmas_voxels: Array) -> Array:
    for axis, sigma in enumerate(sigmas_voxels):
        if volume.shape[axis] > 1:
            volume = _filtered(volume, cv2.getGaussianKernel(2 * round(3 * sigma) + 1, sigma), axis)
    return volume


def _derivative_features(smooth: Array, voxel_sides: Array, dims: int) -> Iterator[Array]:
    """The gradient's magnitude, and the Hessian's invariants, which fix its eigenvalues and cost less."""

    def derivative(volume: Array, axis: int) -> Array:
        return _filtered(volume, np.array([[-0.5], [0], [0.5]]) / voxel_sides[axis], axis)

    gradient = {axis: derivative(smooth, axis) for axis in range(3 - dims, 3)}
    yield np.sqrt(sum(part * part for part in gradient.values()))
    hessian = [derivative(gradient[one], other) for one, other in itertools.combinations_with_replacement(gradient, 2)]
    if dims == 2:
        yy, yx, xx = hessian
        yield yy + xx
        yield yy * xx - yx * yx
        return
    zz, zy, zx, yy, yx, xx = hessian
    in_plane = yy * xx - yx * yx
    yield zz + yy + xx
    yield in_plane + zz * (yy + xx) - zy * zy - zx * zx
    yield zz * in_plane - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)


def _filtered(volume: Array, kernel: Array, axis: int) -> Array:
    """Along one axis. OpenCV is several times as fast as SciPy, but takes only planes."""

    def filter_plane(plane: Array) -> Array:
        across, down = (kernel, _IDENTITY) if axis == 2 else (_IDENTITY, kernel)
        return cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REFLECT)

    if axis == 0:
        return filter_plane(volume.reshape(len(volume), -1)).reshape(volume.shape)
    return np.stack([filter_plane(plane) for plane in volume])
