"""Names for arrays and their axes."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]

type Shape = tuple[int, int, int]

type Spacing = tuple[float, float, float]


def axes_with_first(axis: int) -> tuple[int, ...]:
    """The three axes, with `axis` as the depth and the others in their order."""
    return (axis, *(other for other in range(3) if other != axis))
