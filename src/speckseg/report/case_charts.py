"""The charts of whole cases: the ROC curve, and Bland-Altman plots of load and count."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from speckseg.core.arrays import Array
from speckseg.evaluation.agreement import (
    LIMITS,
    differences,
    marked_by_both,
    paired_counts,
    paired_loads,
    percent_differences,
)
from speckseg.evaluation.totals import CaseTotals, across_classes, by_class
from speckseg.report import charts
from speckseg.report.load_wording import SIZE_UNITS
from speckseg.report.page import Figure
from speckseg.report.wording import number

_FEWEST_CASES = 5
_MAX_CLASSES = 3
"""With more, the plots are of all classes together."""


def roc_figures(whole_cases: Mapping[str, Any]) -> list[Figure]:
    figures: list[Figure] = []
    curves = {label: found for label, found in whole_cases["by_class"].items() if found["roc"]}
    if not curves:
        return figures
    caption = "As the threshold on each case's score falls. The dot is that of the masks."
    with charts.chart(figures, "ROC of whole cases", caption, "1 - specificity", "Sensitivity") as axes:
        axes.plot([0, 1], [0, 1], ":", color=charts.GREY, linewidth=1)
        for index, (label, found) in enumerate(curves.items()):
            curve = found["roc"]
            colour = charts.colour(index)
            axes.plot(1 - np.array(curve["specificity"]), curve["sensitivity"], color=colour, label=label)
            axes.plot(1 - found["specificity"]["mean"], found["sensitivity"]["mean"], "o", color=colour)
        axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.03))
    return figures


def bland_altman_figures(totals: Sequence[CaseTotals], agreement: Mapping[str, Any], difference: str) -> list[Figure]:
    """`difference` says which side is subtracted from which."""
    classes = by_class(totals)
    if not 1 < len(classes) <= _MAX_CLASSES:
        return _plots(across_classes(totals), agreement, "", difference)
    return [
        figure
        for label, entries in classes.items()
        for figure in _plots(entries, agreement["by_class"][label], f" (class {label})", difference)
    ]


def _plots(totals: Sequence[CaseTotals], agreement: Mapping[str, Any], scope: str, difference: str) -> list[Figure]:
    figures: list[Figure] = []

    def plot(title: str, key: str, means: Array, gaps: Array, x_label: str, y_label: str) -> None:
        if len(gaps) < _FEWEST_CASES or not gaps.any():
            return
        limits = agreement[key]
        lower, mean, upper = (number(limits[name]["mean"], signed=True) for name in LIMITS)
        caption = f"Bland-Altman plot of {difference}. The mean is {mean}, and the limits are {lower} and {upper}."
        with charts.chart(figures, title, caption, x_label, y_label) as axes:
            _draw(axes, means, gaps, limits)
            if key == "load_percent":
                charts.log_x(axes, means.tolist())
            charts.short_ticks(axes)

    if agreement["load"]["unit"]:
        unit = SIZE_UNITS[agreement["load"]["unit"]]
        loads = paired_loads(totals)
        marked = paired_loads(marked_by_both(totals))
        x_label = f"Mean load ({unit})"
        plot(
            f"Agreement of load{scope}", "load", loads.mean(axis=1), differences(loads), x_label, f"Difference ({unit})"
        )
        percents = percent_differences(marked)
        plot(
            f"Agreement of load{scope}, in percent",
            "load_percent",
            marked.mean(axis=1),
            percents,
            x_label,
            "Difference (%)",
        )
    counts = paired_counts(totals)
    plot(
        f"Agreement of count{scope}",
        "count",
        counts.mean(axis=1),
        differences(counts),
        "Mean count of lesions",
        "Difference",
    )
    return figures


def _draw(axes: Axes, means: Array, gaps: Array, limits: Mapping[str, Any]) -> None:
    axes.axhline(0, color=charts.GREY, linewidth=0.6)
    for name, deviations in LIMITS.items():
        colour = charts.colour(1 if deviations else 0)
        axes.axhline(limits[name]["mean"], color=colour, linestyle="--" if deviations else "-", linewidth=1.2)
        if limits[name]["ci95"]:
            axes.axhspan(*limits[name]["ci95"], color=colour, alpha=0.1, linewidth=0)
    charts.stacked_dots(axes, means, gaps)
