"""What training adds to the report of its validation: the floor, its curves, its plan and its methods."""

from collections.abc import Sequence
from typing import Any

from speckseg.config.plan import Plan
from speckseg.evaluation.floor import FEWEST_PATIENTS, Floor
from speckseg.report import charts
from speckseg.report.page import Cell, Page, Table
from speckseg.report.tables import plan_table
from speckseg.report.wording import counted, number, number_cell

_VERDICT_CELLS = {
    "wins": "The model wins",
    "loses": "The model loses",
    "within noise": "Within the noise",
    "too few": "Too few patients to tell",
}


def training_page(validation: Page | None, plan: Plan, history: Sequence[dict[str, Any]], methods: str) -> Page:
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
    page.closing.append(("Methods", methods))
    return page


def add_floors(page: Page, floors: Sequence[Floor], names_classes: bool) -> None:
    """The best single threshold beside the model. Anything but a clear win is a note, which is shown as a warning."""
    for floor in floors:
        scope = f" for {floor.label}" if names_classes else ""
        page.sentences.append(_floor_sentence(floor, scope))
        if floor.verdict != "wins":
            page.notes.append(_floor_note(floor, scope))
    rows = [
        [
            Cell(floor.label),
            Cell("; ".join(dict.fromkeys(floor.rules))),
            number_cell(floor.threshold_dice, number(floor.threshold_dice)),
            number_cell(floor.model_dice, number(floor.model_dice)),
            number_cell(floor.patients),
            Cell(_VERDICT_CELLS[floor.verdict]),
        ]
        for floor in floors
    ]
    columns = ["Class", "The threshold marks", "Threshold's Dice", "Model's Dice", "Patients", "Verdict"]
    caption = (
        "The threshold is fitted on the training cases, and both are scored on the same validation cases with lesions. "
        "The verdict is a paired test over patients, at the 5% level."
    )
    page.tables.insert(0, Table("The best single threshold", columns, rows, caption))


def _floor_sentence(floor: Floor, scope: str) -> str:
    rule = floor.rules[0] if len(set(floor.rules)) == 1 else f"fitted for each fold; in fold 0, {floor.rules[0]}"
    cases = f"the same {counted(len(floor.subjects), 'case')}"
    if len(floor.subjects) < floor.validated_cases:
        cases = f"the {len(floor.subjects)} of {floor.validated_cases} cases that there was time for"
    return (
        f"The best single threshold{scope} ({rule}) has a Dice of {number(floor.threshold_dice)}, "
        f"against the model's {number(floor.model_dice)} on {cases}."
    )


def _floor_note(floor: Floor, scope: str) -> str:
    advice = "Train for longer or with more cases, or use the threshold."
    if floor.verdict == "loses":
        return f"The model loses to a single threshold{scope}. {advice}"
    is_lower = floor.model_dice < floor.threshold_dice
    if floor.verdict == "within noise":
        side = "scores below" if is_lower else "is not clearly better than"
        return f"The model {side} a single threshold{scope}: the difference is within the noise. {advice}"
    lead = "The model scores below a single threshold. " if is_lower else ""
    return (
        f"{lead}There are too few validation cases to tell whether the model beats a threshold{scope}: "
        f"{counted(floor.patients, 'patient')} with lesions, where {FEWEST_PATIENTS} are needed. "
        "--folds validates on every patient."
    )
