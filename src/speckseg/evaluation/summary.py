"""From the rows of an evaluation to its summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from speckseg.evaluation.agreement import load_and_count_agreement
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.evaluation.records import CaseScore, LesionScore, Rules, case_count
from speckseg.evaluation.sizes import size_analysis, size_bins
from speckseg.evaluation.statistics import Estimate, estimate, mean_estimate
from speckseg.evaluation.sweeps import FROC_THRESHOLDS, REDUCERS, froc_points, precision_and_recall
from speckseg.evaluation.totals import CaseTotals, overall_and_by_class
from speckseg.evaluation.whole_cases import diagnostic_accuracy

FORMAT_VERSION = 1
_CURVE_POINTS = 100


@dataclass(frozen=True, eq=False)
class Evaluation:
    rules: Rules
    unit: str
    rows: list[CaseScore]
    lesions: list[LesionScore]
    trained_on: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)
    size_interval: float | None = None
    totals: Sequence[CaseTotals] = ()

    @property
    def main_metric(self) -> str:
        return PROTOCOLS[self.rules.protocol].metrics[0]

    @cached_property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(row.subject.label for row in self.rows))

    @cached_property
    def diseased_rows(self) -> list[CaseScore]:
        return [row for row in self.rows if row.size_ratio]

    @cached_property
    def true_lesions(self) -> list[LesionScore]:
        return [lesion for lesion in self.lesions if lesion.outcome in ("found", "missed")]

    @cached_property
    def summary(self) -> dict[str, Any]:
        metrics = self._metrics(self.rows)
        by_class = dict.fromkeys(self.labels, metrics)
        if len(self.labels) > 1:
            by_class = {label: self._metrics(self._rows_of(label)) for label in self.labels}
        outcomes = Counter(lesion.outcome for lesion in self.lesions)
        return {
            "format_version": FORMAT_VERSION,
            "cases": len({row.subject.case for row in self.rows}),
            "patients": len({row.subject.group for row in self.rows}),
            "trained_on": len(self.trained_on),
            "rules": asdict(self.rules),
            "unit": self.unit,
            "metrics": metrics,
            "by_class": by_class,
            "by_size": [
                span | {"n": case_count(rows), "metrics": self._metrics(rows, with_sweeps=False)}
                for span, rows in size_bins(self.rows, lambda row: row.size_ratio, None)
            ],
            "by_diameter": self._by_diameter(),
            "lesions": {
                "found": outcomes["found"],
                "missed": outcomes["missed"],
                "false_alarms": outcomes["false alarm"],
                "below_minimum_size": outcomes["below minimum size"],
            },
            "healthy": self._healthy(),
            "whole_cases": overall_and_by_class(self.totals, diagnostic_accuracy),
            "agreement": overall_and_by_class(self.totals, load_and_count_agreement),
            "size_analysis": self._size_analysis(),
            "curves": self._curves(),
            "notes": self.notes,
        }

    def _rows_of(self, label: str) -> list[CaseScore]:
        return [row for row in self.rows if row.subject.label == label]

    def _metrics(self, rows: Sequence[CaseScore], with_sweeps: bool = True) -> dict[str, Estimate]:
        """The protocol's metrics and, `with_sweeps`, any others that the rows have tallies for."""
        names = list(PROTOCOLS[self.rules.protocol].metrics)
        if with_sweeps:
            names += [name for name in REDUCERS if name not in names and any(name in row.tallies for row in rows)]
        return {name: _metric(name, rows) for name in names}

    def _by_diameter(self) -> list[dict[str, Any]]:
        bins = []
        for span, lesions in size_bins(self.lesions, lambda lesion: lesion.diameter, self.unit):
            true = [lesion for lesion in lesions if lesion.outcome in ("found", "missed")]
            subjects = [lesion.subject for lesion in true]
            metrics = {
                "lesion_recall": mean_estimate(subjects, [lesion.outcome == "found" for lesion in true]),
                "dice": mean_estimate(subjects, [lesion.dice or 0 for lesion in true]),
            }
            false_alarms = sum(lesion.outcome == "false alarm" for lesion in lesions)
            bins.append(span | {"n": len(true), "false_alarms": false_alarms, "metrics": metrics})
        return bins

    def _healthy(self) -> dict[str, Any]:
        diseased = {row.subject.case for row in self.diseased_rows}
        by_case = {row.subject.case: row.subject for row in self.rows}
        healthy = [subject for case, subject in by_case.items() if case not in diseased]
        alarms = Counter(lesion.subject.case for lesion in self.lesions if lesion.outcome == "false alarm")
        counts = [alarms[subject.case] for subject in healthy]
        return {
            "cases": len(healthy),
            "with_false_alarms": sum(map(bool, counts)),
            "false_positives_per_case": mean_estimate(healthy, counts),
        }

    def _size_analysis(self) -> dict[str, Any]:
        ratios = [row.size_ratio for row in self.diseased_rows]
        scores = [row.metrics[self.main_metric] for row in self.diseased_rows]
        diameters = [lesion.diameter for lesion in self.true_lesions]
        lesion_scores = [lesion.dice or 0 for lesion in self.true_lesions]
        return {
            "by_ratio": size_analysis(ratios, scores, self.size_interval),
            "by_diameter": size_analysis(diameters, lesion_scores),
        }

    def _curves(self) -> dict[str, Any]:
        curves = {}
        for label in self.labels:
            rows = [row for row in self._rows_of(label) if "froc" in row.tallies]
            if not rows:
                continue
            froc = np.sum([row.tallies["froc"] for row in rows], axis=0)
            lesion_count = froc[-2]
            if not lesion_count:
                continue
            rates, recalls = froc_points(froc)
            precision, recall = precision_and_recall(np.sum([row.tallies["aupr"] for row in rows], axis=0))
            shown = np.unique(np.searchsorted(recall, np.linspace(1e-9, 1, _CURVE_POINTS)))
            curves[label] = {
                "froc": {
                    "threshold": FROC_THRESHOLDS.tolist(),
                    "false_positives_per_case": rates.tolist(),
                    "lesion_recall": recalls.tolist(),
                },
                "pixels": {"recall": recall[shown].tolist(), "precision": precision[shown].tolist()},
            }
        return curves


def _metric(name: str, rows: Sequence[CaseScore]) -> Estimate:
    """Pooled from the rows' tallies if they have any, and otherwise the mean of their values."""
    if tallied := [row for row in rows if name in row.tallies]:
        tallies = np.stack([row.tallies[name] for row in tallied])
        return estimate([row.subject for row in tallied], tallies, REDUCERS[name], case_count(tallied))
    scored = [row for row in rows if name in row.metrics]
    return mean_estimate([row.subject for row in scored], [row.metrics[name] for row in scored], case_count(scored))
