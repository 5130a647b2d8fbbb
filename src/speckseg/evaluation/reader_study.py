"""Two readers' agreement over many cases: its summary and its folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from speckseg.core.storage import write_csv, write_json
from speckseg.evaluation.agreement import load_and_count_agreement
from speckseg.evaluation.folder import (
    CASES_FILE,
    CENTRE_COLUMNS,
    LESIONS_FILE,
    SUBJECT_COLUMNS,
    SUMMARY_FILE,
    lesion_cells,
    totals_cells,
)
from speckseg.evaluation.readers import OUTLINE_METRICS, Both, Readings
from speckseg.evaluation.records import LesionScore, Rules
from speckseg.evaluation.sizes import size_bins
from speckseg.evaluation.statistics import mean_estimate, patient_count, share_estimate, unavailable
from speckseg.evaluation.summary import FORMAT_VERSION
from speckseg.evaluation.totals import CaseTotals, overall_and_by_class
from speckseg.evaluation.whole_cases import presence_agreement

SIDES = ("first", "second")
_MARKED_BY = {"found": "both", "missed": "this reader only", "below minimum size": "below minimum size"}

type _Marked = tuple[int, LesionScore]
"""A lesion, after the number of its reader."""


@dataclass(frozen=True, eq=False)
class ReaderStudy:
    names: Both[str]
    rules: Rules
    readings: Sequence[Readings]
    notes: list[str]

    @property
    def unit(self) -> str:
        return self.readings[0].unit

    @cached_property
    def totals(self) -> list[CaseTotals]:
        return [each.totals for each in self.readings]

    @cached_property
    def by_class(self) -> dict[str, list[Readings]]:
        classes = defaultdict(list)
        for each in self.readings:
            classes[each.totals.subject.label].append(each)
        return classes

    @cached_property
    def summary(self) -> dict[str, Any]:
        subjects = [entry.subject for entry in self.totals]
        overall = _outlines(self.readings)
        several = len(self.by_class) > 1
        return {
            "format_version": FORMAT_VERSION,
            "readers": list(self.names),
            "cases": len({subject.case for subject in subjects}),
            "patients": patient_count(subjects),
            "rules": asdict(self.rules),
            "unit": self.unit,
            "metrics": overall,
            "by_class": {label: _outlines(each) if several else overall for label, each in self.by_class.items()},
            "lesions": _lesion_agreement(_counted_lesions(self.readings)),
            "by_diameter": [
                span | _lesion_agreement(lesions)
                for span, lesions in size_bins(_counted_lesions(self.readings), lambda one: one[1].diameter, self.unit)
            ],
            "whole_cases": overall_and_by_class(self.totals, presence_agreement),
            "agreement": overall_and_by_class(self.totals, load_and_count_agreement),
            "notes": self.notes,
        }


def write_reader_study(folder: Path, study: ReaderStudy) -> None:
    case_rows = [totals_cells(each.totals, *SIDES) | each.metrics for each in study.readings]
    write_csv(folder / CASES_FILE, (*totals_cells(study.totals[0], *SIDES), *OUTLINE_METRICS), case_rows)
    lesion_rows = (
        lesion_cells(lesion, study.unit) | {"reader": study.names[side], "marked_by": _MARKED_BY[lesion.outcome]}
        for side, lesion in _all_lesions(study.readings)
    )
    columns = (*SUBJECT_COLUMNS, "reader", "marked_by", "voxels", "diameter", "unit", "dice", *CENTRE_COLUMNS)
    write_csv(folder / LESIONS_FILE, columns, lesion_rows)
    write_json(folder / SUMMARY_FILE, study.summary)


def _outlines(readings: Sequence[Readings]) -> dict[str, Any]:
    metrics = {}
    for name in OUTLINE_METRICS:
        scored = [each for each in readings if name in each.metrics]
        subjects = [each.totals.subject for each in scored]
        case_count = len({subject.case for subject in subjects})
        metrics[name] = mean_estimate(subjects, [each.metrics[name] for each in scored], case_count)
    return metrics


def _all_lesions(readings: Sequence[Readings]) -> Iterator[_Marked]:
    return ((side, lesion) for each in readings for side, lesions in enumerate(each.lesions) for lesion in lesions)


def _counted_lesions(readings: Sequence[Readings]) -> list[_Marked]:
    return [(side, lesion) for side, lesion in _all_lesions(readings) if lesion.outcome != "below minimum size"]


def _lesion_agreement(lesions: Sequence[_Marked]) -> dict[str, Any]:
    """Each reader's lesions, those that the other did not mark, and the share of all that both marked."""
    figures: dict[str, Any] = {}
    for number, name in enumerate(SIDES):
        own = [lesion for side, lesion in lesions if side == number]
        figures[name] = len(own)
        figures[f"{name}_only"] = sum(lesion.outcome != "found" for lesion in own)
    is_shared = [lesion.outcome == "found" for _, lesion in lesions]
    subjects = [lesion.subject for _, lesion in lesions]
    return figures | {"shared": share_estimate(subjects, is_shared) if lesions else unavailable("no lesions")}
