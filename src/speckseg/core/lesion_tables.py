"""cases.csv and lesions.csv, as both `measure` and `predict` write them."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.lesion import LesionMeasures

CASES_FILE, LESIONS_FILE = "cases.csv", "lesions.csv"

DIAMETER_EDGES = (3, 5, 10, 20, 50, 100)
DIAMETER_RANGES = (
    f"under {DIAMETER_EDGES[0]}",
    *(f"{low} to {high}" for low, high in itertools.pairwise(DIAMETER_EDGES)),
    f"from {DIAMETER_EDGES[-1]}",
)
_COUNT_COLUMNS = tuple(f"lesions {name}".replace(" ", "_") for name in DIAMETER_RANGES)
_CENTRE_COLUMNS = ("centre_x", "centre_y", "centre_z")
CASE_COLUMNS = (
    *("case", "label", "lesions", "total_size", "largest_diameter", "unit", "size_unit"),
    *(*_COUNT_COLUMNS, "min_size", "below_min_size"),
)
LESION_COLUMNS = ("label", *_CENTRE_COLUMNS, "voxels", "size", "longest_diameter", "unit")
DETAIL_COLUMNS = ("axial_diameter", "perpendicular_diameter", "slice", "mean_intensity", "peak_intensity")

_HEADER_ROUNDING = 1 + 1e-6
"""Files hold their spacing in 32 bits, which must not put a lesion of exactly some size below that size."""


@dataclass(frozen=True, slots=True)
class LesionLoad:
    """The lesions of one class in one case that reach `min_size`."""

    case: str
    label: str
    lesions: int
    total_size: float
    largest_diameter: float
    unit: str
    size_unit: str
    counts_by_diameter: tuple[int, ...]
    """By the longest diameter, in `DIAMETER_RANGES`."""
    min_size: float
    below_min_size: int
    """How many smaller lesions there are."""

    def cells(self) -> dict[str, object]:
        counts = dict(zip(_COUNT_COLUMNS, self.counts_by_diameter, strict=True))
        return {column: counts[column] if column in counts else getattr(self, column) for column in CASE_COLUMNS}


def size_unit_of(grid: Grid) -> str:
    return f"mm{grid.dims}" if grid.in_mm else "px"


def require_min_size(min_size: float) -> None:
    if not 0 <= min_size < math.inf:
        raise InputError(f"--min-size is {min_size}, and must be a number from 0 up.")


def least_counted_size(min_size: float) -> float:
    """A lesion of exactly `min_size` counts, however its header has rounded the spacing."""
    return min_size / _HEADER_ROUNDING


def reaches(lesion: LesionMeasures, min_size: float) -> bool:
    return lesion.size >= least_counted_size(min_size)


def large_enough(lesions: Iterable[LesionMeasures], min_size: float) -> list[LesionMeasures]:
    return [lesion for lesion in lesions if reaches(lesion, min_size)]


def lesion_loads(
    case: str, labels: Iterable[str], lesions: Sequence[LesionMeasures], size_unit: str, min_size: float
) -> Iterator[LesionLoad]:
    """One for each class, even if it has no lesion. `size_unit` is empty where it is unknown."""
    unit = lesions[0].unit if lesions else size_unit.rstrip("23")
    for label in labels:
        of_class = [lesion for lesion in lesions if lesion.label == label]
        counted = large_enough(of_class, min_size)
        counts = [0] * len(DIAMETER_RANGES)
        for lesion in counted:
            counts[bisect.bisect(DIAMETER_EDGES, lesion.longest_diameter * _HEADER_ROUNDING)] += 1
        yield LesionLoad(
            case=case,
            label=label,
            lesions=len(counted),
            total_size=math.fsum(lesion.size for lesion in counted),
            largest_diameter=max((lesion.longest_diameter for lesion in counted), default=0.0),
            unit=unit,
            size_unit=size_unit,
            counts_by_diameter=tuple(counts),
            min_size=float(min_size),
            below_min_size=len(of_class) - len(counted),
        )


def highest_confidence(lesions: Iterable[LesionMeasures], label: str) -> float:
    """That a case holds any lesion of the class. Many doubtful findings do not add up to a sure one."""
    return max((lesion.confidence for lesion in lesions if lesion.label == label), default=0.0)


def lesion_cells(lesion: LesionMeasures) -> dict[str, object]:
    return vars(lesion) | dict(zip(_CENTRE_COLUMNS, lesion.centre, strict=True))
