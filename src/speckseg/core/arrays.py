"""Names for arrays, and helpers for their axes and indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

type Shape = tuple[int, int, int]

type Spacing = tuple[float, float, float]


def axes_with_first(axis: int) -> tuple[int, ...]:
    """The three axes, with `axis` as the depth and the others in their order."""
    return (axis, *(other for other in range(3) if other != axis))


def expanded_ranges(firsts: Array, counts: Array) -> tuple[Array, Array]:
    """For all members of the ranges that start at `firsts`: the index of each one's range, and the member."""
    ranges = np.repeat(np.arange(len(firsts)), counts)
    earlier_members = np.cumsum(counts) - counts
    return ranges, np.arange(len(ranges)) + (firsts - earlier_members)[ranges]
