"""The tables of whole cases, and of the agreement on their loads and counts."""

from collections.abc import Mapping
from typing import Any

from speckseg.evaluation.agreement import FEWEST_CASES, ICC_FORM
from speckseg.report.load_wording import SIZE_UNITS
from speckseg.report.page import Cell, Table
from speckseg.report.wording import counted, estimate_cell, interval, number_cell

_RANKINGS = {
    "confidence": "The AUC ranks cases by the model's confidence in their surest lesion.",
    "peak_probability": "The AUC ranks cases by the highest probability in their maps.",
    None: "",
}


def scopes(figures: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any]]]:
    """The one class with its figures or, of several, all together and then each."""
    classes = list(figures["by_class"].items())
    return [("All classes", figures), *classes] if len(classes) > 1 else classes


def whole_case_table(figures: Mapping[str, Any]) -> Table:
    rows = [
        [
            Cell(name),
            share_cell(found["sensitivity"], found["true_positives"]),
            share_cell(found["specificity"], found["true_negatives"]),
            estimate_cell(found["auc"]),
        ]
        for name, found in scopes(figures)
    ]
    caption = (
        "A case is positive if a lesion is marked anywhere in it. Small print gives 95% intervals over patients: "
        f"Wilson's, and for the AUC a bootstrap's. {_RANKINGS[figures['ranked_by']]}"
    )
    if figures["left_out"]:
        caption += f" Left out: {counted(figures['left_out'], 'case')} with only lesions below the minimum size."
    return Table("Whole cases", ["Class", "Sensitivity", "Specificity", "AUC"], rows, caption.strip())


def agreement_table(figures: Mapping[str, Any], difference: str) -> Table:
    """`difference` says which side is subtracted from which."""
    rows = []
    for name, found in scopes(figures):
        unit = found["load"]["unit"]
        marked = found["load_percent"]["mean_difference"]["n"]
        measures = {
            "load": Cell(f"Load ({SIZE_UNITS[unit]})" if unit else "Load"),
            "load_percent": Cell("Load (%)", f"n={marked}" if marked else ""),
            "count": Cell("Count", f"equal in {found['same_count']}"),
        }
        for key, measure in measures.items():
            rows.append([Cell(name), measure, *_icc_cells(found[key].get("icc")), *_limit_cells(found[key])])
    if figures["cases"] < FEWEST_CASES:  # Every row would give that reason.
        rows = rows[:1]
    caption = (
        f"{ICC_FORM}. It is low where the cases hardly differ. A difference is {difference}, and Bland and Altman's "
        "limits lie 1.96 standard deviations from their mean. Small print gives 95% bootstrap intervals over patients. "
        "The F interval is that of statistics packages. It needs one case a patient, and is too narrow where a few "
        "large loads dominate. Percentages are of the two loads' mean, in the cases that both sides marked."
    )
    if figures["both_empty"]:
        caption += f" Both are empty in {figures['both_empty']} of {figures['cases']} cases, which count as agreeing."
    columns = ["Class", "Measure", "ICC(A,1)", "F interval", "Mean difference", "Lower limit", "Upper limit"]
    return Table("Agreement of load and count", columns, rows, caption)


def share_cell(estimate: Mapping[str, Any], hits: int) -> Cell:
    cell = estimate_cell(estimate, with_n=False)
    if estimate["mean"] is None:
        return cell
    return number_cell(estimate["mean"], detail=f"{cell.detail}, {hits:,} of {estimate['n']:,}")


def _limit_cells(figures: Mapping[str, Any]) -> list[Cell]:
    """A reason stands once, or the table would be wider than a page."""
    limits = [figures[name] for name in ("lower_limit", "upper_limit")]
    mean = estimate_cell(figures["mean_difference"], with_n=False)
    return [mean, *(number_cell(limit["mean"], detail=interval(limit)) for limit in limits)]


def _icc_cells(icc: Mapping[str, Any] | None) -> tuple[Cell, Cell]:
    f_interval = interval({"mean": icc["mean"], "ci95": icc["f_ci95"]}) if icc else ""
    return estimate_cell(icc), number_cell(None, f_interval)
