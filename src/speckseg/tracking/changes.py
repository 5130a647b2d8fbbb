"""changes.csv and loads.csv: what became of each lesion, and each visit's sums."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields

from speckseg.core.lesion_tables import size_unit_of
from speckseg.tracking.history import Event, Status
from speckseg.tracking.scans import Scan
from speckseg.tracking.series import Series

CHANGES_FILE, LOADS_FILE = "changes.csv", "loads.csv"
COUNTED_STATUSES: tuple[Status, ...] = ("new", "grown", "stable", "shrunk", "merged", "split", "gone", "unseen")


@dataclass(frozen=True, slots=True)
class Change:
    """A lesion at one visit. Sizes are measured on that visit's own grid."""

    group: str
    date: str
    lesion: int
    status: Status
    size: float | None
    """0 once it has gone or become part of another, and None while it is unseen."""
    previous_size: float | None
    unit: str
    size_unit: str
    label: str
    previous_date: str | None
    longest_diameter: float | None
    doubling_days: float | None
    related: str
    """The numbers of the lesions that it has merged with or split from."""
    centre_x: float
    centre_y: float
    centre_z: float
    note: str


@dataclass(frozen=True, slots=True)
class VisitLoad:
    """The lesions of one class at one visit that reach the minimum size."""

    group: str
    date: str
    label: str
    lesions: int
    total_size: float
    unit: str
    size_unit: str
    registration: str
    """'baseline', 'registered', 'assumed' or 'failed'."""
    registered_to: str | None
    agreement: float | None
    statuses: dict[Status, int]
    """How many lesions have each. Empty at a visit that is compared with no earlier one."""

    def cells(self) -> dict[str, object]:
        return asdict(self) | {str(status): count for status, count in self.statuses.items()}


CHANGE_COLUMNS = tuple(each.name for each in fields(Change))
LOAD_COLUMNS = (*(each.name for each in fields(VisitLoad) if each.name != "statuses"), *COUNTED_STATUSES)


def change_of(event: Event, labels: Sequence[str]) -> Change:
    assert event.lesion.number is not None
    grid, outline = event.scan.grid, event.outline
    centre = grid.position(outline.centre if outline else event.earlier[0].points.mean(axis=0)).tolist()
    return Change(
        group=event.scan.visit.group,
        date=event.scan.visit.date,
        lesion=event.lesion.number,
        status=event.status,
        size=outline.size if outline else None if event.status == "unseen" else 0.0,
        previous_size=event.previous_size,
        unit=grid.unit,
        size_unit=size_unit_of(grid),
        label=labels[event.lesion.class_index],
        previous_date=event.previous_scan.visit.date if event.previous_scan else None,
        longest_diameter=outline.longest_diameter if outline else None,
        doubling_days=event.growth.doubling_days if event.growth else None,
        related=" ".join(str(other.number) for other in event.related if other.number),
        centre_x=centre[0],
        centre_y=centre[1],
        centre_z=centre[2],
        note="; ".join(event.notes),
    )


def visit_loads(series: Series, events: Sequence[Event], labels: Sequence[str], min_size: float) -> Iterator[VisitLoad]:
    counts = Counter((event.scan, event.lesion.class_index, event.status) for event in events)
    for scan in series.scans:
        link = series.links.get(scan)
        registration = _registration_word(series, scan)
        for index, label in enumerate(labels):
            sizes = [outline.size for outline in scan.outlines(index) if outline.reaches(min_size)]
            yield VisitLoad(
                group=scan.visit.group,
                date=scan.visit.date,
                label=label,
                lesions=len(sizes),
                total_size=math.fsum(sizes),
                unit=scan.grid.unit,
                size_unit=size_unit_of(scan.grid),
                registration=registration,
                registered_to=link.earlier.visit.date if link else None,
                agreement=link.agreement if link else None,
                statuses={status: counts[scan, index, status] for status in COUNTED_STATUSES if link},
            )


def _registration_word(series: Series, scan: Scan) -> str:
    if link := series.links.get(scan):
        return "assumed" if link.agreement is None else "registered"
    return "failed" if scan in series.failures else "baseline"
