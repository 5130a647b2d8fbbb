"""Boxes within arrays."""

import numpy as np

from speckseg.core.arrays import Array

type Box = tuple[slice, ...]


def whole_box(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, side) for side in shape)


def box_between(low: Array, high: Array) -> Box:
    """From whole numbers of any type. `high` lies just outside."""
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def box_corners(box: Box) -> Array:
    """The reverse of `box_between`: (2, axes)."""
    return np.array([(side.start, side.stop) for side in box]).T


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def bounding_box(mask: Array) -> Box:
    """The smallest box around the foreground, or the whole array if there is none."""
    profiles = [np.asarray(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return tuple(slice(int(line.argmax()), len(line) - int(line[::-1].argmax())) for line in profiles)
