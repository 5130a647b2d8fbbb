"""The report of one evaluation."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from speckseg.evaluation.folder import Sources
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.evaluation.records import CaseScore, LesionScore, Subject
from speckseg.evaluation.summary import Evaluation
from speckseg.report import charts
from speckseg.report.case_charts import bland_altman_figures, roc_figures
from speckseg.report.crops import Place
from speckseg.report.galleries import draw_places, evaluated_scenes, varied
from speckseg.report.page import Cell, Figure, Gallery, Page, Table, Tile
from speckseg.report.size_charts import add_recall_chart, size_axes
from speckseg.report.tables import PREDICTION_MINUS_TRUTH, summary_tables
from speckseg.report.wording import (
    counted,
    estimate_cell,
    estimate_text,
    joined,
    metric_title,
    number,
    number_cell,
    percent_cell,
    recall_headline,
    short,
)

_TILE_METRICS = ("dice", "lesion_recall", "false_positives_per_case", "hd95", "lesion_dice", "aupr")


def evaluation_page(evaluation: Evaluation, sources: Sources) -> Page:
    summary = evaluation.summary
    unit = evaluation.unit
    shown = [name for name in _TILE_METRICS if name in summary["metrics"]]
    if len(shown) <= 2:
        shown = list(summary["metrics"])
    estimates = {name: summary["metrics"][name] for name in shown}
    return Page(
        title="Evaluation",
        subtitle=f"{counted(summary['cases'], 'case')}, {evaluation.rules.protocol} protocol",
        headline=recall_headline(evaluation.true_lesions, unit),
        sentences=summary_sentences(evaluation),
        notes=list(evaluation.notes),
        tiles=[
            Tile(metric_title(name, unit), number(entry["mean"]), estimate_cell(entry).detail)
            for name, entry in estimates.items()
        ],
        figures=[
            *_size_figures(evaluation),
            *_threshold_figures(summary["curves"]),
            *roc_figures(summary["whole_cases"]),
            *bland_altman_figures(evaluation.totals, summary["agreement"], PREDICTION_MINUS_TRUTH),
        ],
        galleries=_galleries(evaluation, sources),
        tables=[*summary_tables(summary), _case_table(evaluation)],
    )


def summary_sentences(evaluation: Evaluation) -> list[str]:
    summary = evaluation.summary
    title = metric_title(evaluation.main_metric, evaluation.unit)
    main = summary["metrics"][evaluation.main_metric]
    counts = summary["lesions"]
    healthy = summary["healthy"]
    sentences = [
        f"It misses {counts['missed']:,} of {counted(counts['found'] + counts['missed'], 'lesion')} and raises "
        f"{counted(counts['false_alarms'], 'false alarm')} in {counted(summary['cases'], 'case')}."
    ]
    if main["mean"] is not None:
        sentences.append(f"Mean {title} is {estimate_text(main)}.")
    if len(summary["by_size"]) > 1:
        smallest = summary["by_size"][0]
        mean = number(smallest["metrics"][evaluation.main_metric]["mean"])
        sentences.append(f"Where the target covers {smallest['name']} of the image, it is {mean} (n={smallest['n']}).")
    if knee := summary["size_analysis"]["by_diameter"]["watershed"]:
        sentences.append(f"Outlines get worse below about {short(knee)} {evaluation.unit}.")
    if healthy["cases"]:
        sentences.append(
            f"Of {counted(healthy['cases'], 'healthy case')}, {healthy['with_false_alarms']} drew a false alarm."
        )
    sensitivity, specificity = (summary["whole_cases"][name] for name in ("sensitivity", "specificity"))
    if sensitivity["n"] and specificity["n"]:
        figures = f"sensitivity is {estimate_text(sensitivity)} and specificity {estimate_text(specificity)}"
        sentences.append(f"For whole cases, {figures}.")
    if counts["below_minimum_size"]:
        sentences.append(f"Not counted: {counted(counts['below_minimum_size'], 'lesion')} below the minimum size.")
    return sentences


def lesion_place(lesion: LesionScore, unit: str, with_label: bool, remark: str = "") -> Place:
    caption = joined(lesion.subject.label if with_label else "", f"{short(lesion.diameter)} {unit} across", remark)
    return Place(lesion.subject.case, lesion.subject.label, lesion.centre, lesion.diameter, caption, unit)


def _size_figures(evaluation: Evaluation) -> list[Figure]:
    figures: list[Figure] = []
    summary = evaluation.summary
    unit = evaluation.unit
    title = metric_title(evaluation.main_metric, unit)
    bins = [entry for entry in summary["by_diameter"] if entry["n"]]
    if bins:
        add_recall_chart(figures, bins, {"recall": [entry["metrics"]["lesion_recall"] for entry in bins]}, unit)
    points = {
        "by_diameter": [(lesion.diameter, lesion.dice or 0) for lesion in evaluation.true_lesions],
        "by_ratio": [(100 * row.size_ratio, row.metrics[evaluation.main_metric]) for row in evaluation.diseased_rows],
    }
    for key, (heading, x_label, y_label, scale) in size_axes(title, unit).items():
        if points[key]:
            sizes, scores = zip(*points[key], strict=True)
            curve = summary["size_analysis"][key]
            caption = "The line averages intervals of equal width."
            if knee := curve["watershed"]:
                suffix = "%" if scale > 1 else f" {unit}"
                caption += f" Scores fall away below the dotted watershed, {short(scale * knee)}{suffix}."
            with charts.chart(figures, heading, caption, x_label, y_label) as axes:
                charts.dots(axes, sizes, scores)
                charts.size_line(axes, curve, scale, 0, "mean")
                charts.log_x(axes, sizes)
    return figures


def _threshold_figures(curves: Mapping[str, Any]) -> list[Figure]:
    figures: list[Figure] = []
    if not curves:
        return figures
    for key, title, style, x_key, y_key, x_label, y_label in (
        ("froc", "FROC", ".-", "false_positives_per_case", "lesion_recall", "False alarms a case", "Lesion recall"),
        ("pixels", "Precision and recall of pixels", "-", "recall", "precision", "Recall", "Precision"),
    ):
        with charts.chart(figures, title, "As the threshold on the probabilities falls.", x_label, y_label) as axes:
            for index, (label, curve) in enumerate(curves.items()):
                axes.plot(curve[key][x_key], curve[key][y_key], style, color=charts.colour(index), label=label)
            axes.set(xlim=(0, None), ylim=(0, 1.03))
    return figures


def _galleries(evaluation: Evaluation, sources: Sources) -> list[Gallery]:
    def places(outcome: str) -> list[Place]:
        lesions = [lesion for lesion in evaluation.lesions if lesion.outcome == outcome]
        lesions.sort(key=lambda lesion: (lesion.dice or 0) if outcome == "found" else -lesion.diameter)
        return [
            lesion_place(
                lesion, evaluation.unit, len(evaluation.labels) > 1, f"Dice {lesion.dice:.2f}" if lesion.dice else ""
            )
            for lesion in varied(lesions, lambda lesion: lesion.subject.case)
        ]

    scenes, legend = evaluated_scenes({"prediction": sources})
    headings = {
        "missed": ("Missed lesions", "The largest first."),
        "false alarm": ("False alarms", "The largest first."),
        "found": ("Worst outlines", "Lesions that were found, the lowest Dice first."),
    }
    drawn = draw_places([places(outcome) for outcome in headings], scenes)
    return [
        Gallery(title, caption, crops, legend) for (title, caption), crops in zip(headings.values(), drawn, strict=True)
    ]


def _case_table(evaluation: Evaluation) -> Table:
    protocol = PROTOCOLS[evaluation.rules.protocol]
    names = [name for name in protocol.metrics if not name.startswith(("lesion_", "false_")) or name == "lesion_dice"]
    outcomes = Counter((lesion.subject, lesion.outcome) for lesion in evaluation.lesions)
    by_subject: dict[Subject, list[CaseScore]] = defaultdict(list)
    for row in evaluation.rows:
        by_subject[row.subject].append(row)

    def mean(rows: list[CaseScore], name: str) -> float | None:
        return fmean(row.metrics[name] for row in rows) if name in rows[0].metrics else None

    def worst_first(subject: Subject) -> float:
        score = mean(by_subject[subject], evaluation.main_metric)
        return math.inf if score is None else score

    table_rows = []
    for subject in sorted(by_subject, key=worst_first):
        ratio = fmean(row.size_ratio for row in by_subject[subject])
        table_rows.append(
            [
                Cell(subject.case, "trained on" if subject.case in evaluation.trained_on else ""),
                Cell(subject.label),
                percent_cell(ratio),
                *(number_cell(mean(by_subject[subject], name)) for name in names),
                *(number_cell(outcomes[subject, outcome]) for outcome in ("found", "missed", "false alarm")),
            ]
        )
    columns = [
        "Case",
        "Class",
        "Size",
        *(metric_title(name, evaluation.unit) for name in names),
        "Found",
        "Missed",
        "False alarms",
    ]
    caption = "The worst first; click a heading to sort."
    if protocol.by_slice:
        caption += " A volume shows the mean of its slices."
    return Table("Cases", columns, table_rows, caption)
