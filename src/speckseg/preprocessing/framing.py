"""Frame a lesion for a close-up: cut it out at its own scale, and bring what the network says of it back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import Box, box_between, box_shape
from speckseg.preprocessing.resampling import resize

ROOMY_FIELD = 2.5
"""A close-up is this many times as wide as its lesion."""
TIGHT_FIELD = 1.3
"""Or only this many, if it would otherwise be coarser than the working grid."""
_SPARE_SLICES = 1


@dataclass(frozen=True)
class Framing:
    """Boxes and points have the slice axis first."""

    source: Box
    """The part of the image that is shown."""
    target: Box
    """Where that lies in the close-up. The rest hangs over the image's edge."""
    shape: Shape
    """Of the close-up. A 2D network takes its slices one by one."""
    zoom: float
    """The close-up's resolution, as a multiple of the working grid's."""
    room: float
    """How many times the lesion would fit across the close-up, at a zoom of 1."""

    @classmethod
    def around(cls, centre: Array, extent: Array, shape: Shape, working_shape: Shape, plan: Plan) -> Self:
        """For a lesion's box in an image of `shape`. `centre` counts from the middle of the first voxel."""
        steps = np.divide(working_shape, shape)
        sides = np.array(plan.close_up.patch)
        is_zoomed = sides > 1
        room = float((sides / (extent * steps))[is_zoomed].min())
        whole_image_zoom = float((sides / working_shape)[is_zoomed].min())
        least_zoom = min(1, max(room / TIGHT_FIELD, whole_image_zoom))
        zoom = min(plan.close_up.max_zoom, max(room / ROOMY_FIELD, least_zoom))
        field = np.maximum(1, np.round(sides / (zoom * steps)))
        if not is_zoomed[0]:
            spare_slices = _SPARE_SLICES + max(map(abs, plan.preprocessing.slab_offsets))
            field[0] = np.ceil(extent[0] + 2 * spare_slices / steps[0])
        first = np.floor(centre + 1 - field / 2)
        low = np.clip(first, 0, np.subtract(shape, 1))
        high = np.clip(first + field, low + 1, shape)
        if not is_zoomed[0]:
            first[0] = low[0]
            field[0] = high[0] - low[0]
            sides[0] = max(1, round(field[0] * steps[0]))
        target_low = np.clip(np.round((low - first) * sides / field), 0, sides - 1)
        target_high = np.clip(np.round((high - first) * sides / field), target_low + 1, sides)
        depth, height, width = sides.tolist()
        return cls(box_between(low, high), box_between(target_low, target_high), (depth, height, width), zoom, room)

    @property
    def corner(self) -> Array:
        """The first voxel of `source`."""
        return np.array([side.start for side in self.source])

    def fill(self, part: Array) -> Array:
        """The close-up of `part`, which holds the voxels under `source`. Beyond the image it is 0."""
        close_up = np.zeros(self.shape, np.float32)
        resize(part, _shape(self.target), out=close_up[self.target])
        return close_up

    def restore(self, close_up: Array) -> Array:
        """The reverse of `fill`."""
        return resize(close_up[self.target], _shape(self.source))

    def place(self, points: Array) -> Array:
        """Where the image's (points, 3) lie in the close-up."""
        scales = np.divide(box_shape(self.target), box_shape(self.source))
        from_corner = points + 0.5 - self.corner
        return np.asarray(from_corner * scales - 0.5 + [side.start for side in self.target])


def _shape(box: Box) -> Shape:
    depth, height, width = box_shape(box)
    return depth, height, width


def centre_and_extent(points: Array) -> tuple[Array, Array]:
    """Of the box around (points, 3)."""
    low = np.array([along.min() for along in points.T])
    high = np.array([along.max() for along in points.T])
    return (low + high) / 2, high - low + 1


def slice_step(plan: Plan) -> float:
    """How many pixels of a close-up one of its slices counts for, in the distance from a click."""
    depth_step, _, width_step = plan.preprocessing.spacing
    return depth_step / width_step if plan.preprocessing.network_dims == 2 else 1
