"""A study's tables, as a page and as files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from speckseg.core.progress import clock_text
from speckseg.core.storage import write_csv
from speckseg.report.page import Cell, Page, Table, write_page
from speckseg.report.table_files import write_table_files
from speckseg.report.wording import counted, interval, metric_title, number, number_cell

RESULTS_FILES = ("results.csv", "results.md", "results.tex")

_CSV_COLUMNS = (
    "data",
    "test",
    "row",
    "encoder",
    "steps",
    "scope",
    "metric",
    "n",
    "mean",
    "low",
    "high",
    "sd",
    "published",
    "folds",
)


def write_study(folder: Path, summary: Mapping[str, Any]) -> None:
    write_csv(folder / RESULTS_FILES[0], _CSV_COLUMNS, _csv_rows(summary))
    tables = score_tables(summary)
    if summary["measures"]:
        small_print = "Folds are averaged. With several seeds, small print gives the figure of each."
    else:
        tables += map(_size_table, summary["tables"])
        small_print = (
            "Small print gives the 95% interval over patients or, with several seeds, their standard deviation."
        )
    write_table_files(folder, Path(RESULTS_FILES[1]).stem, tables, text_columns=2)
    sentences = [_length_sentence(summary), small_print]
    if any(row["published"] for table in summary["tables"] for row in table["rows"]):
        sentences.append("Published figures come from the authors' splits and trainings.")
    links = [
        (f"Paired comparison and size curves: {table['test']}, {Path(report).parent.name}", report)
        for table in summary["tables"]
        for report in table["comparisons"]
    ]
    notes = [*summary["notes"], *summary["failures"]]
    page = Page(
        "Study", f"{summary['protocol']} protocol", summary["title"], sentences, notes, tables=tables, links=links
    )
    write_page(folder, page)


def score_tables(summary: Mapping[str, Any]) -> list[Table]:
    if summary["measures"]:
        return [_measures_table(summary)]
    return list(map(_score_table, summary["tables"]))


def _measures_table(summary: Mapping[str, Any]) -> Table:
    names = list(dict.fromkeys(name for measure in summary["measures"] for name in measure["rows"]))
    lines = []
    for measure in summary["measures"]:
        folds = Cell(", ".join(map(str, measure["folds"])) or "-")
        length = Cell(_length_text(summary["lengths"][measure["data"]]))
        figures = [_seeds_cell(measure["rows"].get(name)) for name in names]
        lines.append([Cell(measure["name"]), folds, length, *figures])
    return Table("Measures", ["Measure", "Folds", "Training", *names], lines)


def _length_text(length: Mapping[str, Any]) -> str:
    if length["budget_s"]:
        return f"{length['budget_s'] / 60:.3g} min"
    return counted(length["steps"], "step") if length["steps"] else "default"


def _seeds_cell(figure: Mapping[str, Any] | None) -> Cell:
    if not figure:
        return number_cell(None)
    by_seed = [number(value, like=figure["mean"]) for value in figure["by_seed"].values()]
    return number_cell(figure["mean"], detail=", ".join(by_seed) if len(by_seed) > 1 else "")


def _length_sentence(summary: Mapping[str, Any]) -> str:
    if summary["budget_s"]:
        return f"Each training had {clock_text(summary['budget_s'])} minutes, so costlier networks took fewer steps."
    if summary["steps"]:
        return f"Each training took {counted(summary['steps'], 'step')}."
    if any(length["budget_s"] or length["steps"] for length in summary["lengths"].values()):
        by_data = (f"{name} {_length_text(length)}" for name, length in summary["lengths"].items())
        return f"The length of each training: {', '.join(by_data)}."
    return "Each training took its recipe's epochs or, without any, the default budget."


def _score_table(table: Mapping[str, Any]) -> Table:
    rows = table["rows"]
    columns = ["Row", "Encoder", "Steps"]
    lines = [[*_name_cells(row), number_cell(row["steps"])] for row in rows]
    for metric in rows[0]["metrics"]:
        columns.append(metric_title(metric, table["unit"]))
        is_published = any(metric in row["published"] for row in rows)
        if is_published:
            columns.append("published")
        for line, row in zip(lines, rows, strict=True):
            line.append(_estimate_cell(row["metrics"].get(metric)))
            if is_published:
                line.append(_published_cell(row["published"].get(metric)))
    return Table(table["test"], columns, lines, f"Scored on {table['scored_on']} ({table['cases']:,}).")


def _published_cell(figure: float | None) -> Cell:
    if figure is None:
        return number_cell(None)
    decimals = 3 if round(figure, 3) == figure else 4
    return number_cell(figure, f"{figure:.{decimals}f}")


def _size_table(table: Mapping[str, Any]) -> Table:
    first = table["rows"][0]
    title = metric_title(next(iter(first["metrics"])), table["unit"])
    columns = [f"{name} (n={estimate['n']})" for name, estimate in first["by_size"].items()]
    lines = [[*_name_cells(row), *map(_estimate_cell, row["by_size"].values())] for row in table["rows"]]
    return Table(f"{table['test']}: {title} by the target's share of the image", ["Row", "Encoder", *columns], lines)


def _name_cells(row: Mapping[str, Any]) -> tuple[Cell, Cell]:
    marks = []
    if row["encoder"] not in (None, row["default_encoder"]):
        marks.append(f"in place of {row['default_encoder']}")
    if row["encoder"] and not row["pretrained"]:
        marks.append("not pretrained")
    return Cell(row["name"]), Cell(row["encoder"] or "-", ", ".join(marks))


def _estimate_cell(estimate: Mapping[str, Any] | None) -> Cell:
    if not estimate:
        return number_cell(None)
    spread = interval(estimate) if estimate["sd"] is None else f"sd {number(estimate['sd'], like=estimate['mean'])}"
    return number_cell(estimate["mean"], detail=spread)


def _csv_rows(summary: Mapping[str, Any]) -> Iterator[dict[str, object]]:
    for table in summary["tables"]:
        for row in table["rows"]:
            entries = [("all", metric, estimate) for metric, estimate in row["metrics"].items()]
            main_metric = next(iter(row["metrics"]))
            entries += [(f"size {name}", main_metric, estimate) for name, estimate in row["by_size"].items()]
            for scope, metric, estimate in entries:
                cells = [table["data"], table["test"], row["name"], row["encoder"], row["steps"], scope, metric]
                cells += [estimate["n"], estimate["mean"], *(estimate["ci95"] or (None, None)), estimate["sd"]]
                cells += [row["published"].get(metric) if scope == "all" else None, " ".join(map(str, table["folds"]))]
                yield dict(zip(_CSV_COLUMNS, cells, strict=True))
