"""The report of `measure`, which sums up the cases and leads to their pages."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np

from speckseg.core.lesion_tables import DIAMETER_RANGES, LesionLoad
from speckseg.report import charts
from speckseg.report.load_wording import RESEARCH_USE, SIZE_UNITS, load_table, min_size_sentences, size_text
from speckseg.report.page import Page, Tile
from speckseg.report.wording import counted, joined

_MOST_SUMMARIES = 4


def measurement_page(loads: Sequence[LesionLoad], case_pages: Mapping[str, str], notes: Sequence[str]) -> Page:
    cases = len({load.case for load in loads})
    positive = len({load.case for load in loads if load.lesions})
    lesions = sum(load.lesions for load in loads)
    page = Page(
        title="Measurements",
        subtitle=counted(cases, "case"),
        headline=f"{counted(lesions, 'lesion')} in {positive:,} of {counted(cases, 'case')}.",
        sentences=[*min_size_sentences(loads), RESEARCH_USE],
        notes=list(notes),
        tiles=[Tile("Cases", f"{cases:,}"), Tile("With lesions", f"{positive:,}"), Tile("Lesions", f"{lesions:,}")],
        tables=[load_table(loads, "Cases", case_pages)],
    )
    # Sizes of different classes or units are never pooled.
    alike = defaultdict(list)
    for load in loads:
        if load.lesions:
            alike[load.label, load.size_unit].append(load)
    for (label, _), group in list(alike.items())[:_MOST_SUMMARIES]:
        _summarise(page, group, label if len(alike) > 1 else "")
    return page


def _summarise(page: Page, loads: Sequence[LesionLoad], label: str) -> None:
    unit, size_unit = loads[0].unit, loads[0].size_unit
    totals = [load.total_size for load in loads]
    scope = f"{counted(len(loads), 'case')} with lesions"
    page.tiles.append(Tile("Median total size", size_text(median(totals), size_unit), joined(label, scope)))
    ending = f": {label}" if label else ""
    with charts.chart(page.figures, f"Lesions by size{ending}", "", f"Longest diameter ({unit})", "Lesions") as axes:
        counts = np.sum([load.counts_by_diameter for load in loads], axis=0)
        axes.bar([name.replace(" ", "\n", 1) for name in DIAMETER_RANGES], counts, color=charts.colour(0))
        axes.locator_params(axis="y", integer=True)
    if len(loads) > 1:
        x_label = f"Total size ({SIZE_UNITS[size_unit]})"
        with charts.chart(page.figures, f"Lesion load{ending}", f"Of the {scope}.", x_label, "Cases") as axes:
            axes.hist(totals, bins=20, color=charts.colour(0), rwidth=0.9)
            axes.locator_params(axis="y", integer=True)
            axes.locator_params(axis="x", nbins=5)
