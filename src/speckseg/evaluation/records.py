"""What scoring takes and gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from speckseg.core.arrays import Array
from speckseg.core.components import foreground_indices
from speckseg.core.grid import Grid

Outcome = Literal["found", "missed", "false alarm", "below minimum size"]


@dataclass(frozen=True)
class Rules:
    """Sizes are in mm³ (mm² in 2D) and distances in mm where the spacing is known, and otherwise in pixels."""

    protocol: str = "default"
    min_size: float = 0.0
    merge_distance: float = 0.0
    nsd_tolerance: float | None = None
    """1 mm or 2 px, unless given."""


@dataclass(frozen=True, eq=False)
class Masks:
    """One class of one case, as upright (depth, height, width) arrays."""

    predicted: Array
    truth: Array
    grid: Grid
    probability: Array | None = None
    """Floats from 0 to 1, or uint8 levels."""
    ignored: Array | None = None

    @cached_property
    def predicted_indices(self) -> Array:
        return foreground_indices(self.predicted)

    @cached_property
    def truth_indices(self) -> Array:
        return foreground_indices(self.truth)


@dataclass(frozen=True)
class Subject:
    """What a row is about."""

    case: str
    group: str
    label: str


@dataclass(frozen=True, eq=False)
class CaseScore:
    """One row of cases.csv: a class in a case or, under the papers' protocols, in a slice."""

    subject: Subject
    size_ratio: float
    """The share of the image that the true mask covers. 0 marks a healthy case."""
    metrics: dict[str, float]
    """A metric that is undefined here is absent."""
    tallies: dict[str, Array] = field(default_factory=dict)
    """For the metrics that are no plain mean: counts that add up over cases."""
    slice: int | None = None


def case_count(rows: Iterable[CaseScore]) -> int:
    """The n of a mean: cases, or slices under the papers' protocols, however many classes each holds."""
    return len({(row.subject.case, row.slice) for row in rows})


@dataclass(frozen=True, slots=True)  # A speckled prediction has millions.
class LesionScore:
    """One row of lesions.csv: a true lesion, or a false alarm."""

    subject: Subject
    outcome: Outcome
    voxels: int
    diameter: float
    """Of the ball or disc of the same size."""
    dice: float | None
    centre: tuple[float, ...]
    """In the world."""
    peak_probability: float | None = None
