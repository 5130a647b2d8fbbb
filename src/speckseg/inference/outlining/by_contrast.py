"""Outline a lesion without a model: as the patch around the click whose edge is sharpest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import Box, box_between, box_corners, box_shape
from speckseg.core.image import Image
from speckseg.detection.operating_point import logistic
from speckseg.inference.outlining.sketch import Sketch
from speckseg.inference.outlining.steering import ellipse_radii
from speckseg.preprocessing.framing import centre_and_extent
from speckseg.preprocessing.prompts import Prompts
from speckseg.preprocessing.resampling import resize
from speckseg.preprocessing.tissue import finite

_VIEW_SIDES = {2: 48, 3: 24}
_REACHES_VOXELS = {2: (8, 16, 32, 64, 128, 256), 3: (6, 12, 24, 48)}
_LEVELS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
"""Between the surroundings' colour, 0, and the click's, 1."""
_LEAST_SHARE = 0.015
"""Of a view. A smaller patch is judged in the next finer view."""
_MOST_OUTERMOST_SHARE = 0.05
_SMOOTHING_VOXELS = 0.6
_BOX_MARGIN_SHARE = 0.3
_ROUNDNESS_WEIGHT = 3.0
_MOST_CONTRAST_WEIGHT = 4.0


@dataclass(frozen=True, eq=False)
class Scene:
    """A whole image, with its axes in the prompts' order."""

    channels: Array
    """(channels, depth, height, width)."""
    spacing: Array

    @classmethod
    def of(cls, image: Image, axes: tuple[int, ...]) -> Scene:
        return cls(image.upright().transpose(0, *np.add(axes, 1)), np.take(image.grid.spacing, axes))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.channels.shape[1:])

    @property
    def dims(self) -> int:
        return 2 if self.shape[0] == 1 else 3


@dataclass(frozen=True, eq=False)
class _View:
    """A part of the image, shrunk to a few voxels a side."""

    box: Box
    colours: Array
    """(depth, height, width, channels)."""
    rim: Array
    """The outermost voxels, except where the image ends."""

    @classmethod
    def around(cls, scene: Scene, centre: Array, reach: Array) -> _View:
        low = np.maximum(np.floor(centre - reach), 0)
        high = np.minimum(np.ceil(centre + reach) + 1, scene.shape)
        box = box_between(low, high)
        depth, height, width = np.minimum(box_shape(box), _VIEW_SIDES[scene.dims]).tolist()
        shape = depth, height, width
        colours = np.stack([resize(finite(channel[box]), shape) for channel in scene.channels], axis=-1)
        rim = np.zeros(shape, bool)
        for axis, side in enumerate(scene.shape):
            faces = np.moveaxis(rim, axis, 0)
            faces[0] |= low[axis] > 0
            faces[-1] |= high[axis] < side
        return cls(box, colours, rim)

    def holds(self, patch: Array) -> bool:
        """Whether the patch ends within the view. It may touch the image's end, but not run along it."""
        core = tuple(slice(1, -1) if side > 1 else slice(None) for side in self.shape)
        outermost_share = (patch.sum() - patch[core].sum()) / (patch.size - patch[core].size or 1)
        return not patch[self.rim].any() and outermost_share <= _MOST_OUTERMOST_SHARE

    @property
    def shape(self) -> Shape:
        depth, height, width = self.rim.shape
        return depth, height, width

    def place(self, points: Array) -> Array:
        return np.asarray((points + 0.5 - box_corners(self.box)[0]) * self.shape / box_shape(self.box))

    def sketch(self, probabilities: Array) -> Sketch:
        depth, height, width = box_shape(self.box)
        return Sketch(self.box, resize(probabilities, (depth, height, width)))


def outline_by_contrast(scene: Scene, prompts: Prompts) -> Sketch:
    if prompts.box:
        sketch = _within_box(scene, prompts.box)
    elif prompts.start is None:
        sketch = _around_clicks(scene, prompts.inside)
    else:
        sketch = _corrected(scene, prompts.start, prompts)
    return _without_outside(sketch, prompts, scene.spacing).obeying(prompts)


def _around_clicks(scene: Scene, clicks: Array) -> Sketch:
    centre, extent = centre_and_extent(clicks)
    steps = scene.spacing.min() / scene.spacing
    views = [
        _View.around(scene, centre, extent / 2 + np.maximum(reach * steps, 2)) for reach in _REACHES_VOXELS[scene.dims]
    ]
    patches = [
        (sharpness, view, patch)
        for view in views
        for sharpness, patch in _patches(view, clicks, 0 if view is views[0] else _LEAST_SHARE)
    ]
    _, view, patch = max(patches, key=lambda found: found[0], default=(0, views[0], np.zeros(views[0].shape)))
    return view.sketch(patch)


def _patches(view: _View, clicks: Array, least_share: float) -> Iterator[tuple[float, Array]]:
    """Those that hold the clicks and end within the view, each after the sharpness of its edge."""
    from scipy import ndimage  # Prediction need not wait for it.

    seeds = tuple(view.place(clicks).astype(int).T)
    colours = ndimage.gaussian_filter(view.colours, _SMOOTHING_VOXELS, axes=(0, 1, 2))
    surroundings = np.median(colours[view.rim] if view.rim.any() else colours.reshape(-1, colours.shape[-1]), axis=0)
    direction = colours[seeds].mean(axis=0) - surroundings
    contrast = float(np.linalg.norm(direction))
    if not contrast:
        return
    likeness = (colours - surroundings) @ direction / contrast**2
    neighbours = _neighbourhood(view.shape)
    for level in _LEVELS:
        above = likeness > level
        # The opening cuts off the vessels that touch a lesion.
        for mask in (above, ndimage.binary_opening(above, neighbours)):
            parts, _ = ndimage.label(mask)
            patch = np.isin(parts, parts[seeds])
            if not (parts[seeds].all() and patch.mean() >= least_share and view.holds(patch)) or patch.all():
                continue
            edge = patch & ~ndimage.binary_erosion(patch, neighbours)
            ring = ndimage.binary_dilation(patch, neighbours) & ~patch
            step = contrast * (likeness[edge].mean() - likeness[ring].mean())
            yield float(step * _compactness(patch, ring) ** 3), ndimage.binary_fill_holes(patch, neighbours)


def _neighbourhood(shape: Shape) -> Array:
    cross = np.abs(np.indices((3, 3, 3)) - 1).sum(axis=0) <= 1
    return np.asarray(cross[tuple(slice(None) if side > 1 else slice(1, 2) for side in shape)])


def _compactness(patch: Array, ring: Array) -> float:
    """Highest for a disc or a ball."""
    dims = max(2, sum(side > 1 for side in patch.shape))
    return float(patch.sum() ** (1 - 1 / dims) / ring.sum())


def _within_box(scene: Scene, box: Box) -> Sketch:
    """The ellipse that the box holds, bent by the colours as far as those tell it from its surroundings."""
    low, high = box_corners(box)
    view = _View.around(scene, (low + high - 1) / 2, (high - low) * (0.5 + _BOX_MARGIN_SHARE) + 1)
    first, last = view.place(np.array([low, high]) - 0.5)
    radii = ellipse_radii(view.shape, first, last)
    is_around = np.ones(view.shape, bool)
    is_around[box_between(np.floor(first + 0.01), np.ceil(last - 0.01))] = False
    logits = _ROUNDNESS_WEIGHT * (1 - radii)
    core = view.colours[radii <= max(0.7, radii.min())]
    around = view.colours[is_around]
    if len(around) and (direction := np.median(core, axis=0) - np.median(around, axis=0)).any():
        inner, outer = core @ direction, around @ direction
        gap = np.median(inner) - np.median(outer)
        spread = math.sqrt((inner.var() + outer.var()) / 2)
        likeness = (view.colours @ direction - np.median(outer)) / (direction @ direction)
        logits += min(_MOST_CONTRAST_WEIGHT, (gap / max(spread, 1e-6)) ** 2 / 2) * (likeness.clip(-0.5, 1.5) - 0.5)
    return view.sketch(logistic(logits))


def _corrected(scene: Scene, start: Array, prompts: Prompts) -> Sketch:
    """The earlier mask, and the patches of the clicks that it lacks."""
    added = [_around_clicks(scene, click[None]).points for click in prompts.inside if not start[tuple(click)]]
    reached = np.concatenate([prompts.anchors, *added])
    box = box_between(reached.min(axis=0), reached.max(axis=0) + 1)
    sketch = Sketch(box, start[box].astype(np.float32))
    for points in added:
        sketch.probabilities[tuple((points - sketch.corner).T)] = 1
    return sketch


def _without_outside(sketch: Sketch, prompts: Prompts, spacing: Array) -> Sketch:
    """A point outside takes with it all that is nearer to it than to the lesion's middle or a point inside."""
    points = sketch.points
    if not len(prompts.outside) or not len(points):
        return sketch

    def nearest(targets: Array) -> Array:
        return np.asarray(np.min([np.linalg.norm((points - each) * spacing, axis=1) for each in targets], axis=0))

    is_lost = nearest(prompts.outside) < nearest(np.concatenate([prompts.inside, points.mean(axis=0)[None]]))
    probabilities = sketch.probabilities.copy()
    probabilities[tuple((points[is_lost] - sketch.corner).T)] = 0
    return Sketch(sketch.box, probabilities)
