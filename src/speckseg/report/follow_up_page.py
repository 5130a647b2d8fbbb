"""The pages of a follow-up: one for each patient, and one that lists them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from speckseg.report import charts
from speckseg.report.before_after import AFTER_COLOUR, BEFORE_COLOUR, ImageReader, before_and_after
from speckseg.report.load_wording import RESEARCH_USE, SIZE_UNITS, rounded, size_text
from speckseg.report.page import Cell, Crop, Gallery, Page, Table, Tile
from speckseg.report.wording import counted, number_cell
from speckseg.tracking.changes import Change, VisitLoad
from speckseg.tracking.growth import RULE, Growth
from speckseg.tracking.history import Event, Status
from speckseg.tracking.scans import Scan
from speckseg.tracking.series import Series

_CHANGES: tuple[Status, ...] = ("new", "grown", "merged", "split", "shrunk", "gone")
_CROPS_A_VISIT = 120
_VISITS_SHOWN = 8
_FAILURES_SHOWN = 20
_DAYS_A_MONTH = 365.25 / 12


@dataclass(frozen=True, eq=False)
class Patient:
    group: str
    series: Series
    events: Sequence[Event]
    changes: Sequence[Change]
    """One for each event."""
    loads: Sequence[VisitLoad]
    failures: Sequence[str]
    min_size: float


def patient_page(patient: Patient, read: ImageReader) -> Page:
    series = patient.series
    page = Page(
        title="Follow-up",
        subtitle=f"{patient.group}, {counted(len(series.scans), 'visit')}",
        headline=_headline(patient),
        sentences=[RESEARCH_USE],
        notes=list(patient.failures),
    )
    if not series.scans:
        return page
    if any(link.agreement is None for link in series.links.values()):
        page.notes.append("The visits were taken to be aligned already, and that was not checked.")
    if patient.min_size:
        unit = SIZE_UNITS[patient.loads[0].size_unit]
        page.sentences.insert(0, f"A lesion counts from the visit at which it reaches {patient.min_size:g} {unit}.")
    page.tiles = [*_load_tiles(patient), *_doubling_tiles(patient)]
    if len(series.scans) > 1:
        _add_charts(page, patient)
    page.galleries = [_gallery(patient, scan, read) for scan in series.links]
    page.tables = [_visit_table(patient.loads), _lesion_table(patient.changes)]
    page.closing = [("What counts as growth", RULE)]
    return page


def cohort_page(
    loads: Sequence[VisitLoad], pages: Mapping[str, str], failures: Sequence[str], notes: list[str]
) -> Page:
    """`pages` has the path of each patient's."""
    compared = {load.group for load in loads if load.statuses}
    having = {status: len({load.group for load in loads if load.statuses.get(status)}) for status in ("new", "grown")}
    failed = [f"{counted(len(failures), 'visit')} could not be compared."] if failures else []
    return Page(
        title="Follow-up",
        subtitle=counted(len(pages), "patient"),
        headline=f"New lesions in {having['new']:,} of {counted(len(compared), 'patient')} whose visits were compared.",
        sentences=[*failed, RESEARCH_USE],
        notes=[*failures[:_FAILURES_SHOWN], *notes[:_FAILURES_SHOWN]],
        tiles=[
            Tile("Patients", f"{len(pages):,}"),
            *(Tile(f"With {status} lesions", f"{count:,}") for status, count in having.items()),
            Tile("Visits not compared", f"{len(failures):,}"),
        ],
        tables=[_visit_table(loads, pages)],
        closing=[("What counts as growth", RULE)],
    )


def _headline(patient: Patient) -> str:
    """Of the last visit."""
    if not patient.series.links:
        if patient.series.failures:
            return "Registration failed, so the visits are not compared."
        return "There are no two visits to compare."
    scan = list(patient.series.links)[-1]
    counts = Counter(event.status for event in patient.events if event.scan is scan)
    found = ", ".join(f"{counts[status]:,} {status}" for status in (*_CHANGES, "unseen") if counts[status])
    uncovered = f" {counts['baseline']:,} where no earlier scan reaches." if counts["baseline"] else ""
    failed = f" {counted(len(patient.failures), 'visit')} could not be compared." if patient.failures else ""
    return f"Lesions on {scan.visit.date}: {found or 'no change'}.{uncovered}{failed}"


def _load_tiles(patient: Patient) -> list[Tile]:
    first, last = (scan.visit.date for scan in (patient.series.scans[0], patient.series.scans[-1]))
    before, after = ([load for load in patient.loads if load.date == date] for date in (first, last))
    tiles = []
    for earlier, load in zip(before, after, strict=True):
        of_class = f" of {load.label}" if len(after) > 1 else ""
        details = [f"{earlier.lesions:,}", size_text(earlier.total_size, earlier.size_unit)]
        count_before, size_before = (f"{text} on {first}" if first != last else "" for text in details)
        tiles.append(Tile(f"Lesions{of_class} on {last}", f"{load.lesions:,}", count_before))
        tiles.append(Tile(f"Load{of_class} on {last}", size_text(load.total_size, load.size_unit), size_before))
    return tiles


def _is_single_target(patient: Patient) -> bool:
    return len({event.lesion for event in patient.events}) == 1


def _doubling_tiles(patient: Patient) -> list[Tile]:
    """From the first to the last visit at which a single target was outlined."""
    outlines = [event.outline for event in patient.events if event.outline]
    if not _is_single_target(patient) or len(outlines) < 2:
        return []
    first, last = outlines[0], outlines[-1]
    growth = Growth.between(patient.series, [patient.series.carry(first, last.scan)], [last])
    span = f"{first.scan.visit.date} to {last.scan.visit.date}"
    if growth.doubling_days is None:
        return [Tile("Doubling time", "None", f"{growth.trend} from {span}")]
    measure = "volume" if last.scan.grid.dims == 3 else "area"
    return [Tile("Doubling time", f"{rounded(growth.doubling_days)} days", f"of its {measure}, {span}")]


def _add_charts(page: Page, patient: Patient) -> None:
    visits = [scan.visit for scan in patient.series.scans]
    months = [(visit.time - visits[0].time).total_seconds() / 86400 / _DAYS_A_MONTH for visit in visits]
    by_label: dict[str, list[VisitLoad]] = defaultdict(list)
    for load in patient.loads:
        by_label[load.label].append(load)
    caption = "Each visit counts what its own scan shows."
    x_label = f"Months since {visits[0].date}"
    unit, step = SIZE_UNITS[patient.loads[0].size_unit], 1
    if max(load.total_size for load in patient.loads) >= 1000:
        unit, step = "ml" if unit == "mm³" else f"1,000 {unit}", 1000
    for title, y_label, measure, scale in (
        ("Load over time", f"Total size ({unit})", "total_size", step),
        ("Lesions over time", "Lesions", "lesions", 1),
    ):
        highest = max(getattr(load, measure) for load in patient.loads) / scale
        with charts.chart(page.figures, title, caption, x_label, y_label) as axes:
            for index, (label, loads) in enumerate(by_label.items()):
                values = [getattr(load, measure) / scale for load in loads]
                axes.plot(months, values, "o-", markersize=4, color=charts.colour(index), label=label)
            axes.set_ylim(0, 1.1 * highest or 1)
            axes.locator_params("y", integer=measure == "lesions")


def _gallery(patient: Patient, scan: Scan, read: ImageReader) -> Gallery:
    """One pair of views for each change. The parts of a merge or a split share one."""
    statuses = (*_CHANGES, "stable") if _is_single_target(patient) else _CHANGES
    rows = [
        (event, change)
        for event, change in zip(patient.events, patient.changes, strict=True)
        if event.scan is scan and event.status in statuses and (event.outline or event.status == "gone")
    ]
    rows.sort(key=lambda row: (statuses.index(row[0].status), -max(row[1].size or 0, row[1].previous_size or 0)))
    grouped: dict[object, list[tuple[Event, Change]]] = defaultdict(list)
    for event, change in rows:
        grouped[event.earlier[0] if event.status == "split" else event].append((event, change))
    shown = list(grouped.values())[:_CROPS_A_VISIT]
    crops: dict[int, Crop] = {}
    # By the earlier visit, so that each image is read once.
    for position, parts in sorted(enumerate(shown), key=lambda pair: pair[1][0][1].previous_date or ""):
        events, changes = zip(*parts, strict=True)
        title = f"Lesion {_listed(change.lesion for change in changes)}: {changes[0].status}"
        crops[position] = before_and_after(events, patient.series, read, title, _caption(events[0], changes))
    caption = "Left, the earlier visit, cut along the same plane. Right, this visit."
    if len(grouped) > len(shown):
        caption += f" Of {len(grouped):,} changes, {len(shown)} are shown; the table holds all."
    legend = [("before", BEFORE_COLOUR), ("after", AFTER_COLOUR)]
    return Gallery(f"Changes on {scan.visit.date}", caption, [crops[key] for key in sorted(crops)], legend)


def _caption(event: Event, changes: Sequence[Change]) -> str:
    change = changes[0]
    sizes = [each.outline.size for each in event.earlier] or [change.previous_size or 0]
    before = " + ".join(size_text(size, change.size_unit) for size in sizes) if any(sizes) else "No outline"
    after = " + ".join(size_text(each.size, each.size_unit) for each in changes if each.size) or "no outline"
    sentences = [f"{before} on {change.previous_date}, {after} now"]
    if change.status == "merged" and change.related:
        sentences.append(f"with lesion {_listed(change.related.split())}")
    if change.status == "split" and len(changes) == 1:
        sentences.append(f"the rest is lesion {_listed(change.related.split())}")
    if change.doubling_days:
        sentences.append(f"doubling in {rounded(change.doubling_days)} days")
    return "; ".join(filter(None, [*sentences, change.note])) + "."


def _listed(numbers: Iterable[object]) -> str:
    return ", ".join(map(str, numbers))


def _visit_table(loads: Sequence[VisitLoad], pages: Mapping[str, str] | None = None) -> Table:
    """With `pages`, the patients are named."""
    statuses: tuple[Status, ...] = (*_CHANGES, "stable", "unseen")
    has_classes = len({load.label for load in loads}) > 1
    rows = [
        [
            *([Cell(load.group, link=pages[load.group])] if pages else []),
            Cell(load.date, load.label if has_classes else "", datetime.fromisoformat(load.date).toordinal()),
            Cell(load.registration, f"{load.agreement:.0%}" if load.agreement else ""),
            number_cell(load.lesions),
            number_cell(load.total_size, size_text(load.total_size, load.size_unit)),
            *(number_cell(load.statuses.get(status)) for status in statuses),
        ]
        for load in loads
    ]
    columns = [
        *(["Patient"] if pages else []),
        "Date",
        "Registration",
        "Lesions",
        "Load",
        *map(str.capitalize, statuses),
    ]
    caption = "The percentage is the share of two scans' detail that coincides. Unseen lesions lie outside that scan."
    return Table("Visits", columns, rows, caption)


def _lesion_table(changes: Sequence[Change]) -> Table:
    dates = list(dict.fromkeys(change.date for change in changes))[-_VISITS_SHOWN:]
    has_classes = len({change.label for change in changes}) > 1
    by_lesion: dict[int, dict[str, Change]] = defaultdict(dict)
    for change in changes:
        by_lesion[change.lesion][change.date] = change
    rows = [
        [
            number_cell(number, detail=next(iter(by_date.values())).label if has_classes else ""),
            *(_size_cell(by_date.get(date)) for date in dates),
        ]
        for number, by_date in sorted(by_lesion.items())
    ]
    unit = SIZE_UNITS[changes[0].size_unit] if changes else ""
    return Table("Lesions", ["Lesion", *dates], rows, f"Sizes in {unit}, each measured on that visit's own grid.")


def _size_cell(change: Change | None) -> Cell:
    if change is None:
        return number_cell(None)
    related = f" ({_listed(change.related.split())})" if change.related else ""
    return number_cell(change.size, rounded(change.size), f"{change.status}{related}")
