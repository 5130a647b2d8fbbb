"""A case's class map and probabilities, gathered slice by slice without a float map of the whole scan."""

from collections.abc import Iterable, Sequence

import numpy as np

from speckseg.image import Array, Shape, axes_with_first
from speckseg.lesions import bounding_box

FLOOR = 2.0**-11
"""Lower probabilities may be kept as 0. No file of probabilities has steps this fine."""
_LEVELS = 65535


class Maps:
    """Each slice keeps, for each class, the box around what is above the floor, in 16 bits."""

    def __init__(
        self, slices: Iterable[dict[int, Array]], shape: Shape, slice_axis: int, thresholds: Sequence[float]
    ) -> None:
        """`slices` run along `slice_axis` of the upright `shape`, and hold a plane for each class that is not 0."""
        self._axes = axes_with_first(slice_axis)
        self._boxes: list[dict[int, tuple[tuple[slice, ...], Array]]] = [{} for _ in thresholds]
        self.classes = np.zeros(shape, np.uint8)
        """The likeliest class, wherever the classes together reach its threshold."""
        for depth, planes in enumerate(slices):
            if planes:
                self.classes.transpose(self._axes)[depth] = _classes(planes, np.array(thresholds, np.float32))
            for index, plane in planes.items():
                box = bounding_box(plane[None] >= FLOOR)[1:]
                self._boxes[index][depth] = box, (plane[box].clip(0, 1) * _LEVELS + 0.5).astype(np.uint16)

    def probability(self, index: int) -> Array:
        """One class's whole upright map."""
        whole = np.zeros(self.classes.shape, np.float32)
        for depth, (box, levels) in self._boxes[index].items():
            whole.transpose(self._axes)[depth][box] = levels / np.float32(_LEVELS)
        return whole

    def at(self, index: int, points: Array) -> Array:
        """The probability of a class at upright voxels (count, 3) that belong to it."""
        depths, rows, columns = points.T[list(self._axes)]
        order, values = np.argsort(depths, kind="stable"), np.zeros(len(points))
        for chosen in np.split(order, np.flatnonzero(np.diff(depths[order])) + 1) if len(points) else ():
            (down, across), levels = self._boxes[index][depths[chosen[0]]]
            values[chosen] = levels[rows[chosen] - down.start, columns[chosen] - across.start] / _LEVELS
        return values


def _classes(planes: dict[int, Array], thresholds: Array) -> Array:
    indices = np.array(list(planes))
    if len(planes) == 1:
        return np.asarray((planes[indices[0]] >= thresholds[indices[0]]) * np.uint8(indices[0] + 1))
    stack = np.stack(list(planes.values()))
    foreground = stack.sum(axis=0)
    candidates = foreground >= thresholds.min()
    likeliest = indices[stack[:, candidates].argmax(axis=0)]
    classes = np.zeros(foreground.shape, np.uint8)
    classes[candidates] = (likeliest + 1) * (foreground[candidates] >= thresholds[likeliest])
    return classes
