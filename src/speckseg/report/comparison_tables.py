"""A comparison's tables, as CSV, Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from speckseg.report.page import Cell, Table
from speckseg.report.wording import estimate_cell, interval, metric_title, number, number_cell
from speckseg.storage import write_csv, write_text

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
_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def p_text(p_value: float) -> str:
    return "p<0.001" if p_value < 0.001 else f"p={p_value:.3f}"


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
            cells = [scope, metric, model, entry["n"], entry["mean"], *(entry["ci95"] or [None] * 2)]
            if difference := entry.get("difference"):
                cells += [difference["mean"], *(difference["ci95"] or [None] * 2), difference["p"]]
            rows.append(dict(zip(_CSV_COLUMNS, cells, strict=False)))
    write_csv(folder / "comparison.csv", _CSV_COLUMNS, rows)

    table = comparison_table(summary)
    lines = [
        list(table.columns),
        *([f"{cell.text} ({cell.detail})" if cell.detail else cell.text for cell in row] for row in table.rows),
    ]
    numbers = len(table.columns) - 2
    markdown = [
        "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split())) for text in line) + " |"
        for line in lines
    ]
    write_text(folder / "comparison.md", "\n".join([markdown[0], "|---|---|" + "---:|" * numbers, *markdown[1:], ""]))
    latex = [" & ".join(map(_latex, line)) + r" \\" for line in lines]
    frame = [
        rf"\begin{{tabular}}{{ll{'r' * numbers}}}",
        r"\hline",
        latex[0],
        r"\hline",
        *latex[1:],
        r"\hline",
        r"\end{tabular}",
        "",
    ]
    write_text(folder / "comparison.tex", "\n".join(frame))


def _entries(summary: Mapping[str, Any]) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    scopes = [("all", summary["metrics"])]
    scopes += [(f"size {entry['name']}", entry["metrics"]) for entry in summary["by_size"]]
    scopes += [(f"lesions {entry['name']}", entry["metrics"]) for entry in summary["by_diameter"]]
    return ((scope, metric, by_model) for scope, metrics in scopes for metric, by_model in metrics.items())


def _difference_cell(difference: Mapping[str, Any]) -> Cell:
    detail = f"{interval(difference, signed=True)}, {p_text(difference['p'])}".removeprefix(", ")
    return number_cell(difference["mean"], number(difference["mean"], signed=True), detail)


def _latex(text: str) -> str:
    return "".join(
        rf"\{_LATEX_WORDS[sign]}{{}}" if sign in _LATEX_WORDS else "\\" + sign if sign in "&%$#_{}" else sign
        for sign in text
    )
