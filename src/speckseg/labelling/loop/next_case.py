"""Which case will teach the model most: the one whose draft it is least sure of."""

from collections.abc import Mapping, Sequence

from speckseg.inference.result import Result

_UNSURE, _SURE = 0.2, 0.8
_DOUBT_OF_NOTHING_FOUND = 0.5


def doubt_of(result: Result) -> float:
    """The share of the voxels that may be lesion which are not surely so."""
    indices = range(len(result.card.labels.classes))
    possible, sure = (sum(result.maps.marked_voxels(index, level) for index in indices) for level in (_UNSURE, _SURE))
    return 1 - sure / possible if possible else _DOUBT_OF_NOTHING_FOUND


def most_instructive(waiting: Sequence[int], doubts: Mapping[int, float]) -> int:
    """Of cases in random order, of which some have a draft of the latest model."""
    return max(waiting, key=lambda number: doubts.get(number, -1))
