"""What a whole case holds on each of two sides: how many lesions, and how much."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from speckseg.core.components import Components
from speckseg.core.grid import Grid
from speckseg.core.lesion_tables import least_counted_size
from speckseg.evaluation.records import Subject

ALL_CLASSES = "all classes"


@dataclass(frozen=True, slots=True)
class Burden:
    """Of the lesions that reach the minimum size."""

    lesions: int
    load: float
    """Their volume, or their area in a 2D image."""
    smaller_lesions: int = 0

    @classmethod
    def of(cls, components: Components, grid: Grid, min_size: float) -> Self:
        counted = components.voxels[components.voxels * grid.voxel_size >= least_counted_size(min_size)]
        return cls(len(counted), int(counted.sum()) * grid.voxel_size, components.count - len(counted))

    def __add__(self, other: Burden) -> Burden:
        smaller_lesions = self.smaller_lesions + other.smaller_lesions
        return Burden(self.lesions + other.lesions, self.load + other.load, smaller_lesions)


@dataclass(frozen=True, slots=True)
class CaseTotals:
    """One class of one case. The sides are the prediction and the truth, or two readers."""

    subject: Subject
    first: Burden
    second: Burden
    size_unit: str
    confidence: float | None = None
    """The model's, that the case holds a lesion."""
    peak_probability: float | None = None


def across_classes(totals: Sequence[CaseTotals]) -> list[CaseTotals]:
    """One entry for each case."""
    by_case = defaultdict(list)
    for entry in totals:
        by_case[entry.subject.case].append(entry)
    return [entries[0] if len(entries) == 1 else _joined(entries) for entries in by_case.values()]


def by_class(totals: Sequence[CaseTotals]) -> dict[str, list[CaseTotals]]:
    classes = defaultdict(list)
    for entry in totals:
        classes[entry.subject.label].append(entry)
    return classes


def overall_and_by_class(
    totals: Sequence[CaseTotals], summarise: Callable[[Sequence[CaseTotals]], dict[str, Any]]
) -> dict[str, Any]:
    """The figures for all classes together, with those of each class under `by_class`."""
    overall = summarise(across_classes(totals))
    classes = by_class(totals)
    each = {label: summarise(entries) if len(classes) > 1 else overall for label, entries in classes.items()}
    return overall | {"by_class": each}


def _joined(entries: Sequence[CaseTotals]) -> CaseTotals:
    nothing = Burden(0, 0.0)
    return CaseTotals(
        subject=replace(entries[0].subject, label=ALL_CLASSES),
        first=sum((entry.first for entry in entries), nothing),
        second=sum((entry.second for entry in entries), nothing),
        size_unit=entries[0].size_unit,
        confidence=_highest(entry.confidence for entry in entries),
        peak_probability=_highest(entry.peak_probability for entry in entries),
    )


def _highest(scores: Iterable[float | None]) -> float | None:
    return max((score for score in scores if score is not None), default=None)
