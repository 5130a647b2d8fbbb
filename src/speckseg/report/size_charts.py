"""The charts against size that the evaluation's and the comparison's pages share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from speckseg.report import charts
from speckseg.report.page import Figure


class SizeAxes(NamedTuple):
    heading: str
    x_label: str
    y_label: str
    scale: float


def size_axes(metric_title: str, unit: str) -> dict[str, SizeAxes]:
    """By their keys in a summary's size analysis."""
    return {
        "by_diameter": SizeAxes("Dice of each lesion", f"Diameter ({unit})", "Dice", 1),
        "by_ratio": SizeAxes(f"{metric_title} against size ratio", "Share of the image (%)", metric_title, 100),
    }


def add_recall_chart(
    figures: list[Figure], bins: Sequence[Mapping[str, Any]], series: Mapping[str, Sequence[Any]], unit: str
) -> None:
    caption = "The share of lesions found, with 95% intervals."
    with charts.chart(figures, "Lesions found, by size", caption, f"Diameter ({unit})", "Recall") as axes:
        charts.estimate_bars(axes, [entry["name"].removesuffix(f" {unit}") for entry in bins], series)
