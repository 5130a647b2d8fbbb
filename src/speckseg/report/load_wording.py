"""Lesion loads as words and tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from speckseg.core.lesion_tables import DIAMETER_RANGES, LesionLoad
from speckseg.report.page import Cell, Table
from speckseg.report.wording import counted, number_cell

RESEARCH_USE = "These measurements inform research, and are not for diagnosis or treatment."
SIZE_UNITS = {"mm3": "mm³", "mm2": "mm²", "px": "px", "": ""}
"""As pages spell them."""


def rounded(value: float | None) -> str:
    """Three significant digits, or all of a larger number's whole ones."""
    if value is None:
        return "-"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def size_text(size: float, size_unit: str) -> str:
    if size_unit == "mm3" and size >= 1000:
        return f"{rounded(size / 1000)} ml"
    return f"{rounded(size)} {SIZE_UNITS[size_unit]}"


def min_size_sentences(loads: Sequence[LesionLoad]) -> list[str]:
    if not loads or not loads[0].min_size:
        return []
    units = " or ".join(sorted({SIZE_UNITS[load.size_unit] for load in loads if load.size_unit}))
    smaller = counted(sum(load.below_min_size for load in loads), "lesion")
    return [f"Not counted: {smaller} under {loads[0].min_size:g} {units}."]


def load_table(loads: Sequence[LesionLoad], title: str, links: Mapping[str, str] | None = None) -> Table:
    """With `links`, which may lead from cases to their pages, the cases are named."""
    used = [index for index in range(len(DIAMETER_RANGES)) if any(load.counts_by_diameter[index] for load in loads)]
    rows = [
        [
            Cell(load.case, link=(links or {}).get(load.case, "")),
            Cell(load.label),
            number_cell(load.lesions),
            number_cell(load.total_size, f"{rounded(load.total_size)} {SIZE_UNITS[load.size_unit]}"),
            number_cell(load.largest_diameter, f"{rounded(load.largest_diameter)} {load.unit}"),
            *(number_cell(load.counts_by_diameter[index]) for index in used),
        ]
        for load in loads
    ]
    columns = ["Case", "Class", "Lesions", "Total size", "Largest diameter"]
    columns += [DIAMETER_RANGES[index].capitalize() for index in used]
    units = " or ".join(sorted({load.unit for load in loads if load.lesions}))
    caption = f"The last columns count the lesions by their longest diameter, in {units}." if used else ""
    first = 1 if links is None else 0
    return Table(title, columns[first:], [row[first:] for row in rows], caption)
