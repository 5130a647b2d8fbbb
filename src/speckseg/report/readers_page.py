"""The report of two readers' agreement. It takes neither reader's side."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from speckseg.data.labels.meaning import Labels
from speckseg.evaluation.reader_study import ReaderStudy
from speckseg.evaluation.readers import Both, ReaderPair
from speckseg.evaluation.records import LesionScore
from speckseg.report import charts
from speckseg.report.case_charts import bland_altman_figures
from speckseg.report.crops import PREDICTION_COLOURS, Place
from speckseg.report.evaluation_page import lesion_place
from speckseg.report.galleries import Outline, Scene, draw_places, varied
from speckseg.report.load_wording import SIZE_UNITS
from speckseg.report.page import Cell, Figure, Gallery, Page, Table, Tile
from speckseg.report.reader_tables import reader_difference, reader_tables
from speckseg.report.wording import (
    counted,
    estimate_cell,
    estimate_text,
    metric_title,
    number,
    number_cell,
)


def readers_page(study: ReaderStudy, pairs: Sequence[ReaderPair], labels: Both[Labels]) -> Page:
    summary = study.summary
    estimates = {
        "Dice": summary["metrics"]["dice"],
        "Marked by both": summary["lesions"]["shared"],
        metric_title("hd95", study.unit): summary["metrics"]["hd95"],
        "ICC(A,1) of load": summary["agreement"]["load"]["icc"],
        "ICC(A,1) of count": summary["agreement"]["count"]["icc"],
        "Kappa of cases": summary["whole_cases"]["kappa"],
    }
    return Page(
        title="Agreement of two readers",
        subtitle=f"{' and '.join(study.names)}, {counted(summary['cases'], 'case')}",
        headline=_headline(summary),
        sentences=_sentences(summary),
        notes=list(study.notes),
        tiles=[Tile(title, number(entry["mean"]), estimate_cell(entry).detail) for title, entry in estimates.items()],
        figures=[
            *_size_figures(summary),
            *bland_altman_figures(study.totals, summary["agreement"], reader_difference(summary)),
        ],
        galleries=_galleries(study, pairs, labels),
        tables=[*reader_tables(summary), _case_table(study)],
    )


def _headline(summary: Mapping[str, Any]) -> str:
    dice = summary["metrics"]["dice"]["mean"]
    if dice is None:
        return "Neither reader marked a lesion."
    return f"The readers' outlines agree with a Dice of {number(dice)}."


def _sentences(summary: Mapping[str, Any]) -> list[str]:
    lesions = summary["lesions"]
    sentences = [
        f"{name} marked {counted(lesions[side], 'lesion')}, {lesions[f'{side}_only']:,} of them alone."
        for name, side in zip(summary["readers"], ("first", "second"), strict=True)
    ]
    if (icc := summary["agreement"]["load"]["icc"])["mean"] is not None:
        sentences.append(f"Their loads agree with an ICC of {estimate_text(icc)}.")
    return sentences


def _size_figures(summary: Mapping[str, Any]) -> list[Figure]:
    figures: list[Figure] = []
    unit = summary["unit"]
    if bins := summary["by_diameter"]:
        caption = "The share of each reader's lesions that the other marked too, with 95% intervals."
        with charts.chart(figures, "Lesions marked by both, by size", caption, f"Diameter ({unit})", "Share") as axes:
            names = [entry["name"].removesuffix(f" {unit}") for entry in bins]
            charts.estimate_bars(axes, names, {"shared": [entry["shared"] for entry in bins]})
    return figures


def _galleries(study: ReaderStudy, pairs: Sequence[ReaderPair], labels: Both[Labels]) -> list[Gallery]:
    def places(lesions: Sequence[LesionScore]) -> list[Place]:
        has_classes = len(study.by_class) > 1
        return [
            lesion_place(lesion, study.unit, has_classes, f"Dice {lesion.dice:.2f}" if lesion.dice else "")
            for lesion in varied(lesions, lambda lesion: lesion.subject.case)
        ]

    groups = {}
    for side, name in enumerate(study.names):
        alone = [lesion for each in study.readings for lesion in each.lesions[side] if lesion.outcome == "missed"]
        alone.sort(key=lambda lesion: -lesion.diameter)
        groups[f"Marked only by {name}", "The largest first."] = places(alone)
    groups["Least alike outlines", "Of each case, the lesion that differs most, by size and Dice."] = places(
        _least_alike(study)
    )
    colours = PREDICTION_COLOURS[:2]
    legend = list(zip(study.names, colours, strict=True))
    scenes = {
        pair.case: Scene(pair.image, list(map(Outline, pair.masks, labels, colours, strict=True))) for pair in pairs
    }
    drawn = draw_places(list(groups.values()), scenes)
    return [Gallery(title, caption, crops, legend) for (title, caption), crops in zip(groups, drawn, strict=True)]


def _least_alike(study: ReaderStudy) -> list[LesionScore]:
    """One for each case and class, since both readers' outlines of a lesion would show the same place."""

    def likeness(lesion: LesionScore) -> tuple[float, tuple[float, ...]]:
        return lesion.voxels * ((lesion.dice or 0) - 1), lesion.centre

    chosen = []
    for each in study.readings:
        differing = [one for side in each.lesions for one in side if one.outcome == "found" and one.dice != 1]
        chosen += sorted(differing, key=likeness)[:1]
    return sorted(chosen, key=likeness)


def _case_table(study: ReaderStudy) -> Table:
    shown = ("dice", "hd95")
    rows = [
        [
            Cell(each.totals.subject.case),
            Cell(each.totals.subject.label),
            *(number_cell(each.metrics.get(name)) for name in shown),
            *(number_cell(side.lesions) for side in (each.totals.first, each.totals.second)),
            *(number_cell(side.load, None if side.load else "0") for side in (each.totals.first, each.totals.second)),
        ]
        for each in sorted(study.readings, key=lambda each: each.metrics.get("dice", math.inf))
    ]
    unit = " or ".join(sorted({SIZE_UNITS[entry.size_unit] for entry in study.totals}))
    columns = [
        "Case",
        "Class",
        *(metric_title(name, study.unit) for name in shown),
        *(f"Lesions, {name}" for name in study.names),
        *(f"Load ({unit}), {name}" for name in study.names),
    ]
    return Table("Cases", columns, rows, "The least alike first; click a heading to sort.")
