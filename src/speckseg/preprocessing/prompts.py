"""What points at one lesion, and the maps by which a network is told."""

from dataclasses import dataclass, field

import numpy as np

from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import Box, bounding_box, box_between, box_corners

PROMPT_CHANNELS = 4
CLICK_RADIUS_SHARE = 1 / 20
"""Of the close-up's width. That far from a click, its map has fallen to a half."""


def _no_points() -> Array:
    return np.empty((0, 3))


@dataclass(frozen=True, eq=False)
class Prompts:
    """On one (depth, height, width) grid."""

    inside: Array = field(default_factory=_no_points)
    """(points, 3), as is the next."""
    outside: Array = field(default_factory=_no_points)
    box: Box | None = None
    start: Array | None = None
    """An earlier mask."""

    @property
    def anchors(self) -> Array:
        """(points, 3) that any view of the lesion must show."""
        if self.box:
            return np.concatenate([self.inside, box_corners(self.box) - [[0], [1]]])
        if self.start is not None:
            return np.concatenate([self.inside, box_corners(bounding_box(self.start)) - [[0], [1]]])
        return self.inside

    def within(self, part: Box) -> Prompts:
        """Those that concern this part of the grid, counted from its corner."""
        low, high = box_corners(part)
        inside, outside = (
            (points[((points >= low) & (points < high)).all(axis=1)] - low).astype(int)
            for points in (self.inside, self.outside)
        )
        box = box_between(*(box_corners(self.box) - low)) if self.box else None
        return Prompts(inside, outside, box, None if self.start is None else self.start[part])

    def maps(self, shape: Shape, slice_step: float = 1) -> Array:
        """(4, *shape): the nearness to the two kinds of points, the box and the earlier mask.

        `slice_step` is how many pixels one slice counts for.
        """
        maps = np.zeros((PROMPT_CHANNELS, *shape), np.float32)
        scales = np.array([slice_step, 1, 1]) / (CLICK_RADIUS_SHARE * shape[2])
        for nearness, points in zip(maps, (self.inside, self.outside), strict=False):
            for point in points:
                depths, rows, columns = (
                    np.square((np.arange(side) - along) * scale, dtype=np.float32)
                    for side, along, scale in zip(shape, point, scales, strict=True)
                )
                np.maximum(nearness, 1 / (1 + depths[:, None, None] + rows[:, None] + columns), out=nearness)
        if self.box:
            maps[2][self.box] = 1
        if self.start is not None:
            maps[3] = self.start
        return maps
