"""A case's probabilities, gathered slice by slice without a float map of the whole scan."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from speckseg.image import Array, Shape, axes_with_first
from speckseg.lesions import Components, bounding_box, label_voxels

FLOOR = 2.0**-11
"""Lower probabilities may be kept as 0. No file of probabilities has steps this fine."""
_LEVELS = 65535
_CANDIDATE = np.dtype([("flat_index", np.int64), ("class_index", np.uint8), ("foreground", "f4"), ("own", "f4")])

_Boxes = dict[int, tuple[tuple[slice, ...], Array]]


@dataclass(frozen=True, eq=False)
class Maps:
    shape: Shape
    slice_axis: int
    candidates: Array
    """In upright order, the voxels where the classes together reach the lowest threshold, with the likeliest class."""
    boxes: dict[int, _Boxes]
    """For each class and slice, the box around what is above the floor, in 16 bits."""

    @classmethod
    def gather(cls, slices: Iterable[dict[int, Array]], shape: Shape, slice_axis: int, lowest: float) -> Self:
        """`slices` run along `slice_axis` of the upright `shape`, and hold a plane for each class that is not 0."""
        strides = np.take([shape[1] * shape[2], shape[2], 1], axes_with_first(slice_axis))
        parts, boxes = [np.empty(0, _CANDIDATE)], dict[int, _Boxes]()
        for depth, planes in enumerate(slices):
            if planes:
                parts.append(_candidates(planes, lowest, depth, strides))
            for index, plane in planes.items():
                box = bounding_box(plane[None] >= FLOOR)[1:]
                boxes.setdefault(index, {})[depth] = box, (plane[box].clip(0, 1) * _LEVELS + 0.5).astype(np.uint16)
        found = np.concatenate(parts)
        return cls(shape, slice_axis, found[found["flat_index"].argsort()] if slice_axis else found, boxes)

    def probability(self, index: int) -> Array:
        """One class's whole upright map."""
        whole = np.zeros(self.shape, np.float32)
        for depth, (box, levels) in self.boxes.get(index, {}).items():
            whole.transpose(axes_with_first(self.slice_axis))[depth][box] = levels / np.float32(_LEVELS)
        return whole

    def components(self, index: int, threshold: float) -> tuple[Components, Array]:
        """The parts of a class at a threshold, and the mean probability of each."""
        found = self.candidates
        chosen = (found["class_index"] == index) & (found["foreground"] >= np.float32(threshold))
        components = label_voxels(self.shape, found["flat_index"][chosen])
        return components, components.means(found["own"][chosen]).clip(0, 1)


def _candidates(planes: dict[int, Array], lowest: float, depth: int, strides: Array) -> Array:
    first, *others = planes.values()
    foreground = sum(others, first)
    places = np.flatnonzero(foreground >= np.float32(lowest))
    rows, columns = np.divmod(places, first.shape[1])
    own = np.stack([plane.take(places) for plane in planes.values()])
    found = np.empty(len(places), _CANDIDATE)
    found["flat_index"] = depth * strides[0] + rows * strides[1] + columns * strides[2]
    found["class_index"] = np.take(list(planes), own.argmax(axis=0) if others else 0)
    found["foreground"], found["own"] = foreground.take(places), own.max(axis=0)
    return found
