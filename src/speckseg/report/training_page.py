"""What training adds to the report of its validation: its curves and its plan."""

from collections.abc import Sequence
from typing import Any

from speckseg.config.plan import Plan
from speckseg.report import charts
from speckseg.report.page import Page
from speckseg.report.tables import plan_table


def training_page(validation: Page | None, plan: Plan, history: Sequence[dict[str, Any]]) -> Page:
    page = validation or Page("", "no validation", "No case could be set aside to validate on.", [])
    page.title = "Training"
    if validation:
        page.subtitle = f"{plan.network.name}, {history[-1]['step']:,} steps; validated on {page.subtitle}"
    checks = [point for point in history if point["validation_dice"] is not None]
    caption = "The checks score a few whole validation cases, and choose nothing."
    with charts.chart(page.figures, "Training", caption, "Minutes", "") as axes:
        series = [(history, "loss", "-", "Loss"), (checks, "validation_dice", "o-", "Dice at checks")]
        for index, (points, key, style, label) in enumerate(series):
            minutes = [point["seconds"] / 60 for point in points]
            values = [point[key] for point in points]
            axes.plot(minutes, values, style, markersize=4, color=charts.colour(index), label=label)
        axes.set_ylim(0, None)
    page.tables.append(plan_table(plan))
    return page
