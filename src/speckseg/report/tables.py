"""The tables that both the report and the command line show."""

import json
from collections.abc import Mapping
from typing import Any

from speckseg.config.plan import SETTINGS, Plan
from speckseg.report.case_tables import agreement_table, whole_case_table
from speckseg.report.page import Cell, Table
from speckseg.report.wording import estimate_cell, metric_title, number_cell

PREDICTION_MINUS_TRUTH = "the prediction minus the truth"
_INTERVALS_CAPTION = "Small print gives the 95% bootstrap interval over patients, and n."


def summary_tables(summary: Mapping[str, Any]) -> list[Table]:
    unit = summary["unit"]
    by_class = summary["by_class"] if len(summary["by_class"]) > 1 else {}
    by_size = {"All cases": summary["metrics"]} | {entry["name"]: entry["metrics"] for entry in summary["by_size"]}

    def metrics_table(title: str, columns: Mapping[str, Mapping[str, Any]], caption: str) -> Table:
        rows = [
            [Cell(metric_title(name, unit)), *(estimate_cell(metrics.get(name)) for metrics in columns.values())]
            for name in next(iter(columns.values()), ())
        ]
        return Table(title, ["Metric", *columns], rows, f"{caption} {_INTERVALS_CAPTION}")

    diameter_rows = [
        [
            Cell(entry["name"]),
            *(number_cell(entry[key]) for key in ("n", "false_alarms")),
            *(estimate_cell(metric) for metric in entry["metrics"].values()),
        ]
        for entry in summary["by_diameter"]
    ]
    return [
        metrics_table("Metrics, overall and by the target's share of the image", by_size, "Classes weigh the same."),
        metrics_table("By class", by_class, "Means over cases."),
        Table(
            "By lesion diameter",
            ["Diameter", "Lesions", "False alarms", "Lesion recall", "Dice"],
            diameter_rows,
            "The diameter is that of a ball or disc of the lesion's size. A missed lesion has Dice 0.",
        ),
        whole_case_table(summary["whole_cases"]),
        agreement_table(summary["agreement"], PREDICTION_MINUS_TRUTH),
    ]


def plan_table(plan: Plan) -> Table:
    """Values are written as a --config file takes them."""
    values = plan.model_dump(mode="json")
    rows = [[Cell(name), Cell(_toml(values[name])), Cell(plan.reasons.get(name, ""))] for name in SETTINGS]
    return Table("Plan", ["Setting", "Value", "Reason"], rows, "A --config file can set any of these.")


def cost_table(costs: Mapping[str, Any]) -> Table:
    def cell(entry: Mapping[str, Any] | None, key: str, unit: float, form: str) -> Cell:
        return number_cell(entry[key], format(entry[key] / unit, form)) if entry else Cell("", sort_key=0)

    rows = [
        [
            Cell(entry["name"]),
            Cell(entry["encoder"] or ""),
            cell(entry, "parameters", 1, ",.0f"),
            cell(entry, "multiply_adds", 1e9, ".2f"),
            cell(entry["published"], "parameters", 1e6, "g"),
            cell(entry["published"], "multiply_adds", 1e9, ".2f"),
        ]
        for entry in costs["networks"]
    ]
    columns = ["Network", "Encoder", "Parameters", "Multiply-adds (G)", "CFANet's table 5: M", "G"]
    return Table(f"Networks, on one image of {costs['size']} px square", columns, rows)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {json.dumps(entry)}" for name, entry in value.items()) + "}"
    return json.dumps(value)
