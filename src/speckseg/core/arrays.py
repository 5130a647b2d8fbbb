"""Names for arrays and their axes."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Shape: TypeAlias = tuple[int, int, int]

Spacing: TypeAlias = tuple[float, float, float]


def axes_with_first(axis: int) -> tuple[int, ...]:
    """The three axes, with `axis` as the depth and the others in their order."""
    return (axis, *(other for other in range(3) if other != axis))
