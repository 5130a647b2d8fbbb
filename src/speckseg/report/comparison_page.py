"""The report of a comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

from speckseg.evaluation.comparison import Comparison
from speckseg.evaluation.folder import Sources
from speckseg.evaluation.records import LesionScore
from speckseg.report import charts
from speckseg.report.comparison_tables import comparison_table, evidence
from speckseg.report.evaluation_page import lesion_place
from speckseg.report.galleries import draw_places, evaluated_scenes, varied
from speckseg.report.page import Cell, Figure, Gallery, Page, Table, Tile
from speckseg.report.size_charts import add_recall_chart, size_axes
from speckseg.report.wording import counted, estimate_cell, metric_title, number, number_cell, percent_cell

_SIGNIFICANCE = 0.05


def comparison_page(comparison: Comparison, sources: Sequence[Sources]) -> Page:
    summary = comparison.summary
    main = comparison.first.main_metric
    title = metric_title(main, summary["unit"])
    scores = summary["metrics"].get(main, {})
    headline, *sentences = comparison_sentences(comparison)
    return Page(
        title="Comparison",
        subtitle=f"{counted(summary['cases'], 'case')}, {summary['protocol']} protocol",
        headline=headline,
        sentences=sentences,
        notes=comparison.notes,
        tiles=[
            Tile(f"{title}, {name}", number(entry["mean"]), estimate_cell(entry).detail)
            for name, entry in scores.items()
        ],
        figures=_figures(summary, title),
        galleries=[_gallery(comparison, sources)],
        tables=[comparison_table(summary), _case_table(comparison, title)],
    )


def comparison_sentences(comparison: Comparison) -> list[str]:
    summary = comparison.summary
    main = comparison.first.main_metric
    first, *others = comparison.names
    if main not in summary["metrics"]:
        return ["These cases hold no lesion to find."]
    title = metric_title(main, summary["unit"])
    scores = summary["metrics"][main]
    best = max(others, key=lambda name: scores[name]["mean"])
    gain = scores[best]["difference"]
    if gain["p"] >= _SIGNIFICANCE:
        sentences = [f"No clear difference in {title} between {best} and {first}."]
    else:
        winner, loser = (best, first) if gain["mean"] > 0 else (first, best)
        sentences = [f"{winner} beats {loser} by {number(abs(gain['mean']))} in {title}."]
    scopes = [("Overall", scores)]
    if len(summary["by_size"]) > 1:
        smallest = summary["by_size"][0]
        scopes.append((f"Where the target covers {smallest['name']} of the image", smallest["metrics"][main]))
    for scope, by_model in scopes:
        for name in others:
            difference = by_model[name]["difference"]
            mean = number(difference["mean"], signed=True)
            sentences.append(
                f"{scope}, {name} differs from {first} by {mean} ({evidence(difference)}, n={difference['n']})."
            )
    return sentences


def _figures(summary: Mapping[str, Any], title: str) -> list[Figure]:
    figures: list[Figure] = []
    unit = summary["unit"]
    first, *others = summary["models"]
    bins = summary["by_diameter"]
    if not bins:
        return figures
    series = {name: [entry["metrics"]["lesion_recall"][name] for entry in bins] for name in summary["models"]}
    add_recall_chart(figures, bins, series, unit)
    for key, (heading, x_label, y_label, scale) in size_axes(title, unit).items():
        curves = summary["size_analysis"][key]
        caption = "Averages in intervals of equal width. Dotted lines mark watersheds."
        with charts.chart(figures, heading, caption, x_label, y_label) as axes:
            for index, (name, curve) in enumerate(curves.items()):
                charts.size_line(axes, curve, scale, index, name)
        for index, name in enumerate(others, 1):
            difference = curves[name]["difference"]
            sizes = [scale * point["size"] for point in difference["points"]]
            gains = [point["mean"] for point in difference["points"]]
            caption = f"Gains sum to {difference['positive_sum']:+.3f}, losses to {difference['negative_sum']:+.3f}."
            with charts.chart(
                figures, f"{name} minus {first}, {key.replace('_', ' ')}", caption, x_label, f"Difference in {y_label}"
            ) as axes:
                colours = [charts.colour(index if gain > 0 else 0) for gain in gains]
                axes.bar(sizes, gains, 0.6 * scale * curves[name]["interval"], color=colours)
                axes.axhline(0, color="#17242f", linewidth=0.8)
    return figures


def _gallery(comparison: Comparison, sources: Sequence[Sources]) -> Gallery:
    def spread(lesions: Sequence[LesionScore]) -> float:
        return max(lesion.dice or 0 for lesion in lesions) - min(lesion.dice or 0 for lesion in lesions)

    differing = sorted((lesions for lesions in comparison.lesions if spread(lesions)), key=spread, reverse=True)
    places = [
        lesion_place(
            lesions[0],
            comparison.first.unit,
            len(comparison.first.labels) > 1,
            "Dice " + " / ".join(f"{lesion.dice:.2f}" for lesion in lesions),
        )
        for lesions in varied(differing, lambda lesions: lesions[0].subject.case)
    ]
    scenes, legend = evaluated_scenes(dict(zip(comparison.names, sources, strict=True)))
    return Gallery(
        "Where they differ most", "Lesions by the spread of their Dice.", draw_places([places], scenes)[0], legend
    )


def _case_table(comparison: Comparison, title: str) -> Table:
    rows = []
    for paired in comparison.rows:
        first = paired[0]
        if first.size_ratio:
            scores = [row.metrics[comparison.first.main_metric] for row in paired]
            rows.append(
                [
                    Cell(first.subject.case, "" if first.slice is None else f"slice {first.slice}"),
                    Cell(first.subject.label),
                    percent_cell(first.size_ratio),
                    *map(number_cell, scores),
                    number_cell(max(scores) - min(scores)),
                ]
            )
    rows.sort(key=lambda cells: -(cells[-1].sort_key or 0))
    return Table(
        f"{title} of each case",
        ["Case", "Class", "Size", *comparison.names, "Spread"],
        rows,
        "Click a heading to sort.",
    )
