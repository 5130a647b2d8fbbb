"""The tables of two readers' agreement, which both the report and the command line show."""

from collections.abc import Mapping
from typing import Any

from speckseg.report.case_tables import agreement_table, scopes, share_cell
from speckseg.report.page import Cell, Table
from speckseg.report.wording import estimate_cell, metric_title, number_cell


def reader_tables(summary: Mapping[str, Any]) -> list[Table]:
    return [
        _outline_table(summary),
        _lesion_table(summary),
        _presence_table(summary),
        agreement_table(summary["agreement"], reader_difference(summary)),
    ]


def reader_difference(summary: Mapping[str, Any]) -> str:
    return " minus ".join(summary["readers"])


def _outline_table(summary: Mapping[str, Any]) -> Table:
    figures = scopes(summary["metrics"] | {"by_class": summary["by_class"]})
    rows = [[Cell(label), *(estimate_cell(found[name]) for name in summary["metrics"])] for label, found in figures]
    caption = (
        "Means over the cases that either reader marked, and for distances over those that both did. Classes weigh "
        "the same. Small print gives the 95% bootstrap interval over patients, and n."
    )
    titles = [metric_title(name, summary["unit"]) for name in summary["metrics"]]
    return Table("Outlines", ["Class", *titles], rows, caption)


def _lesion_table(summary: Mapping[str, Any]) -> Table:
    first, second = summary["readers"]
    rows = []
    for entry in [summary["lesions"] | {"name": "All"}, *summary["by_diameter"]]:
        counts = [number_cell(entry[key]) for key in ("first", "second", "first_only", "second_only")]
        shared = entry["shared"]["n"] - entry["first_only"] - entry["second_only"]
        rows.append([Cell(entry["name"]), *counts, share_cell(entry["shared"], shared)])
    caption = (
        "A lesion is marked by both if the other reader's outline touches it, and each reader's outline of it counts "
        "once. The diameter is that of a ball or disc of its size."
    )
    columns = ["Diameter", f"By {first}", f"By {second}", f"Only {first}", f"Only {second}", "Marked by both"]
    return Table("Lesions", columns, rows, caption)


def _presence_table(summary: Mapping[str, Any]) -> Table:
    first, second = summary["readers"]
    rows = [
        [
            Cell(label),
            *(number_cell(found[key]) for key in ("both", "first_only", "second_only", "neither")),
            share_cell(found["same_verdict"], found["both"] + found["neither"]),
            estimate_cell(found["kappa"]),
        ]
        for label, found in scopes(summary["whole_cases"])
    ]
    columns = ["Class", "Both", f"Only {first}", f"Only {second}", "Neither", "Same verdict", "Cohen's kappa"]
    return Table("Whole cases", columns, rows, "The cases in which each reader marked any lesion.")
