"""A comparison's tables, as CSV, Markdown and LaTeX."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from speckseg.core.storage import write_csv
from speckseg.report.page import Cell, Table
from speckseg.report.table_files import write_table_files
from speckseg.report.wording import estimate_cell, interval, joined, metric_title, number, number_cell

_CSV_COLUMNS = (
    "scope",
    "metric",
    "model",
    "n",
    "mean",
    "low",
    "high",
    "difference",
    "difference_low",
    "difference_high",
    "p",
)


def evidence(difference: Mapping[str, Any]) -> str:
    """A paired difference's interval, if it has one, and its p-value."""
    p_text = "p<0.001" if difference["p"] < 0.001 else f"p={difference['p']:.3f}"
    return joined(interval(difference, signed=True), p_text)


def comparison_table(summary: Mapping[str, Any]) -> Table:
    """Every metric overall, and the chief ones in each size bin."""
    first, *others = summary["models"]
    rows = [
        [
            Cell(scope),
            Cell(metric_title(metric, summary["unit"])),
            *map(estimate_cell, by_model.values()),
            *(_difference_cell(by_model[name]["difference"]) for name in others),
        ]
        for scope, metric, by_model in _entries(summary)
        if not scope.startswith("size") or metric == next(iter(summary["metrics"]))
    ]
    caption = (
        "Small print gives 95% bootstrap intervals over patients. p comes from a paired sign-flip test, unadjusted."
    )
    return Table(
        "Differences", ["Scope", "Metric", first, *others, *(f"{name} - {first}" for name in others)], rows, caption
    )


def write_comparison_tables(folder: Path, summary: Mapping[str, Any]) -> None:
    rows = []
    for scope, metric, by_model in _entries(summary):
        for model, entry in by_model.items():
            cells = [scope, metric, model, entry["n"], entry["mean"], *(entry["ci95"] or (None, None))]
            if difference := entry.get("difference"):
                cells += [difference["mean"], *(difference["ci95"] or (None, None)), difference["p"]]
            rows.append(dict(zip(_CSV_COLUMNS, cells, strict=False)))
    write_csv(folder / "comparison.csv", _CSV_COLUMNS, rows)
    write_table_files(folder, "comparison", [comparison_table(summary)], text_columns=2)


def _entries(summary: Mapping[str, Any]) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    scopes = [("all", summary["metrics"])]
    scopes += [(f"size {entry['name']}", entry["metrics"]) for entry in summary["by_size"]]
    scopes += [(f"lesions {entry['name']}", entry["metrics"]) for entry in summary["by_diameter"]]
    return ((scope, metric, by_model) for scope, metrics in scopes for metric, by_model in metrics.items())


def _difference_cell(difference: Mapping[str, Any]) -> Cell:
    return number_cell(difference["mean"], number(difference["mean"], signed=True), evidence(difference))
