"""Paired comparison of evaluations of the same cases. Each is set against the first."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from speckseg.core.errors import InputError
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.evaluation.records import CaseScore, LesionScore, case_count
from speckseg.evaluation.sizes import size_analysis, size_bins, size_curve
from speckseg.evaluation.statistics import mean_estimate, sign_flip_p_value
from speckseg.evaluation.summary import FORMAT_VERSION, Evaluation


@dataclass(frozen=True, eq=False)
class Comparison:
    names: list[str]
    first: Evaluation
    rows: list[tuple[CaseScore, ...]]
    """Each case as every model scored it."""
    lesions: list[tuple[LesionScore, ...]]
    notes: list[str]
    size_interval: float | None

    @cached_property
    def summary(self) -> dict[str, Any]:
        diseased = [rows for rows in self.rows if rows[0].size_ratio]
        main = self.first.main_metric
        return {
            "format_version": FORMAT_VERSION,
            "models": self.names,
            "cases": len({rows[0].subject.case for rows in self.rows}),
            "protocol": self.first.rules.protocol,
            "unit": self.first.unit,
            "metrics": self._case_metrics(self.rows),
            "by_size": [
                span | {"n": case_count(paired[0] for paired in rows), "metrics": self._case_metrics(rows)}
                for span, rows in size_bins(self.rows, lambda rows: rows[0].size_ratio, None)
            ],
            "by_diameter": [
                span | {"n": len(lesions), "metrics": self._lesion_metrics(lesions)}
                for span, lesions in size_bins(self.lesions, lambda rows: rows[0].diameter, self.first.unit)
            ],
            "size_analysis": {
                "by_ratio": self._curves(
                    diseased, lambda row: row.size_ratio, lambda row: row.metrics[main], self.size_interval
                ),
                "by_diameter": self._curves(self.lesions, lambda row: row.diameter, lambda row: row.dice or 0, None),
            },
            "notes": self.notes,
        }

    def _case_metrics(self, rows: Sequence[tuple[CaseScore, ...]]) -> dict[str, Any]:
        metrics = {}
        for name in PROTOCOLS[self.first.rules.protocol].metrics:
            if scored := [paired for paired in rows if all(name in row.metrics for row in paired)]:
                values = [[row.metrics[name] for row in paired] for paired in scored]
                metrics[name] = self._paired(scored, values, case_count(paired[0] for paired in scored))
        return metrics

    def _lesion_metrics(self, rows: Sequence[tuple[LesionScore, ...]]) -> dict[str, Any]:
        found = [[float(row.outcome == "found") for row in paired] for paired in rows]
        dice = [[row.dice or 0 for row in paired] for paired in rows]
        return {"lesion_recall": self._paired(rows, found, len(rows)), "dice": self._paired(rows, dice, len(rows))}

    def _paired[Row: (CaseScore, LesionScore)](
        self, rows: Sequence[tuple[Row, ...]], values: list[list[float]], n: int
    ) -> dict[str, Any]:
        subjects = [paired[0].subject for paired in rows]
        by_model = {}
        for index, name in enumerate(self.names):
            entry: dict[str, Any] = dict(mean_estimate(subjects, [scores[index] for scores in values], n))
            if index:
                differences = [scores[index] - scores[0] for scores in values]
                entry["difference"] = {
                    **mean_estimate(subjects, differences, n),
                    "p": sign_flip_p_value(subjects, differences),
                }
            by_model[name] = entry
        return by_model

    def _curves[Row: (CaseScore, LesionScore)](
        self,
        rows: Sequence[tuple[Row, ...]],
        size: Callable[[Row], float],
        score: Callable[[Row], float],
        width: float | None,
    ) -> dict[str, Any]:
        sizes = [size(paired[0]) for paired in rows]
        by_model = {}
        for index, name in enumerate(self.names):
            scores = [score(paired[index]) for paired in rows]
            by_model[name] = size_analysis(sizes, scores, width)
            if index:
                differences = [score(paired[index]) - score(paired[0]) for paired in rows]
                points = size_curve(sizes, differences, width)["points"]
                by_model[name]["difference"] = {
                    "points": points,
                    "positive_sum": sum(max(0.0, point["mean"]) for point in points),
                    "negative_sum": sum(min(0.0, point["mean"]) for point in points),
                }
        return by_model


def compare_evaluations(evaluations: Mapping[str, Evaluation], size_interval: float | None = None) -> Comparison:
    (first_name, first), *others = evaluations.items()
    tables = [_keyed(evaluation) for evaluation in evaluations.values()]
    for (name, other), table in zip(others, tables[1:], strict=True):
        if other.rules != first.rules:
            raise InputError(
                f"'{name}' was scored by {other.rules}, and '{first_name}' by {first.rules}. Use one rule."
            )
        if unshared := sorted({row.subject.case for row in other.rows} ^ {row.subject.case for row in first.rows}):
            raise InputError(
                f"'{first_name}' and '{name}' do not score the same cases: {len(unshared)} stand in one only, "
                f"such as {', '.join(unshared[:5])}. Evaluate both against the same truth."
            )
        same_sizes = table.keys() == tables[0].keys() and all(
            math.isclose(row.size_ratio, tables[0][key].size_ratio) for key, row in table.items()
        )
        if not same_sizes or len(other.true_lesions) != len(first.true_lesions):
            raise InputError(f"'{first_name}' and '{name}' have different true masks. Use one truth and one --label.")
    lesions = [
        sorted(found.true_lesions, key=lambda lesion: (lesion.subject.case, lesion.centre, lesion.voxels))
        for found in evaluations.values()
    ]
    notes = [
        f"'{name}' was trained on {len(found.trained_on)} of these cases, which flatters it."
        for name, found in evaluations.items()
        if found.trained_on
    ]
    rows = [tuple(table[key] for table in tables) for key in tables[0]]
    return Comparison(list(evaluations), first, rows, list(zip(*lesions, strict=True)), notes, size_interval)


def _keyed(evaluation: Evaluation) -> dict[tuple[str, int, int | None], CaseScore]:
    """Classes pair by position, since their names are the user's to choose."""
    positions = {label: position for position, label in enumerate(evaluation.labels)}
    return {(row.subject.case, positions[row.subject.label], row.slice): row for row in evaluation.rows}
