"""Results on standard output."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from speckseg.config.plan import Plan
from speckseg.report.comparison_tables import comparison_table
from speckseg.report.page import REPORT_FILE, Table
from speckseg.report.reader_tables import reader_difference, reader_tables
from speckseg.report.study_page import score_tables
from speckseg.report.tables import cost_table, plan_table, summary_tables
from speckseg.report.wording import counted, finding_sentences, short


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def print_inspection(found: Mapping[str, Any]) -> None:
    def text(value: float | list[float]) -> str:
        if isinstance(value, list):
            return " x ".join(f"{side:g}" for side in value[-found["dims"] :])
        return short(value)

    def span(spread: Mapping[str, Any]) -> str:
        low, middle, high = map(text, spread.values())
        return middle if low == high else f"{middle} (from {low} to {high})"

    lesions = found["lesions"]
    unit = found["unit"]
    example = found["pairs"][0]
    split = ", ".join(f"{count} {name}" for name, count in found["split"].items())
    lines = {
        "Cases": f"{found['cases']} ({split}), in {counted(found['groups'], 'group')} of one patient or of near copies",
        "Patients": found["example_group"],
        "First pair": f"{', '.join(example['images'].values())} with {example['mask']}",
        "Channels": ", ".join(found["channels"]),
        "Labels": found["labels"]["meaning"],
        "Shape": span(found["shape"]),
        "Spacing": f"{span(found['spacing'])} mm" if unit == "mm" else "unknown: sizes are in pixels",
        "Intensities": "; ".join(f"{entry['low']:.4g} to {entry['high']:.4g}" for entry in found["intensities"]),
        "Lesions": f"{lesions['count']} in the training cases; {lesions['healthy_cases']} of those cases have none",
        "Diameter": f"{span(lesions['diameter'])} {unit}",
        "Resampling": f"erases {counted(lesions['erased_by_resampling'], 'lesion')}",
        "Findings": "\n             ".join(finding_sentences(found)),
        "Notes": "\n             ".join(found["notes"]),
        "Budget": f"{found['budget_s'] / 60:g} minutes" if found["budget_s"] else f"{found['plan']['epochs']} epochs",
    }
    print(*(f"{name:12} {line}" for name, line in lines.items() if line), sep="\n")
    _print_table(plan_table(Plan.model_validate(found["plan"])))


def print_evaluation(summary: Mapping[str, Any], folder: Path | None) -> None:
    healthy = summary["healthy"]
    print(
        f"{counted(summary['cases'], 'case')}, {healthy['cases']} of them healthy. "
        f"Healthy cases with a false alarm: {healthy['with_false_alarms']}."
    )
    for table in summary_tables(summary):
        _print_table(table)
    if folder:
        print(f"The report is {folder / REPORT_FILE}.")


def print_readers(summary: Mapping[str, Any], folder: Path | None) -> None:
    print(f"{counted(summary['cases'], 'case')} of both readers. Differences are {reader_difference(summary)}.")
    for table in reader_tables(summary):
        _print_table(table)
    if folder:
        print(f"The report is {folder / REPORT_FILE}.")


def print_comparison(summary: Mapping[str, Any], folder: Path) -> None:
    _print_table(comparison_table(summary))
    print(f"The report is {folder / REPORT_FILE}.")


def print_network_costs(costs: Mapping[str, Any]) -> None:
    _print_table(cost_table(costs))


def print_study(summary: Mapping[str, Any], folder: Path) -> None:
    for table in score_tables(summary):
        _print_table(table)
    print(f"The report is {folder / REPORT_FILE}.")


def _print_table(table: Table) -> None:
    if not table.rows:
        return
    shown = rich.table.Table(title=table.title, title_justify="left", box=rich.box.SIMPLE_HEAD)
    for title, cell in zip(table.columns, table.rows[0], strict=True):
        shown.add_column(title, justify="left" if cell.sort_key is None else "right", overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text.assemble(cell.text, (f"\n{cell.detail}" if cell.detail else "", "dim")) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(shown)
