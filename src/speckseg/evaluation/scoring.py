"""Score many pairs of files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speckseg.core.errors import InputError
from speckseg.evaluation.pairs import Pair, PairLabels, read_pair
from speckseg.evaluation.protocols import PROTOCOLS, score_class
from speckseg.evaluation.records import CaseScore, LesionScore, Rules
from speckseg.evaluation.summary import Evaluation
from speckseg.evaluation.sweeps import max_e
from speckseg.evaluation.totals import CaseTotals

_SPECK_VOXELS = 10


@dataclass(frozen=True, eq=False)
class PairScores:
    unit: str
    rows: list[CaseScore]
    lesions: list[LesionScore]
    totals: Sequence[CaseTotals] = ()


def score_pair(pair: Pair, labels: PairLabels, rules: Rules) -> PairScores:
    rows = []
    lesions = []
    totals: list[CaseTotals] = []
    unit = ""
    for subject, masks in read_pair(pair, labels, resize=PROTOCOLS[rules.protocol].resizes):
        class_rows, class_lesions, class_totals = score_class(subject, masks, rules)
        rows += class_rows
        lesions += class_lesions
        totals.append(class_totals)
        unit = masks.grid.unit
        del masks  # Before the next class is read.
    if pair.confidences:
        totals = [replace(entry, confidence=value) for entry, value in zip(totals, pair.confidences, strict=True)]
    return PairScores(unit, rows, lesions, totals)


def gather(
    scored: Iterable[PairScores],
    rules: Rules,
    trained_on: frozenset[str] = frozenset(),
    size_interval: float | None = None,
) -> Evaluation:
    parts = list(scored)
    if len({part.unit for part in parts}) > 1:
        raise InputError("Some masks are measured in mm and others in pixels. Evaluate the two kinds apart.")
    rows = [row for part in parts for row in part.rows]
    _add_max_e(rows)
    lesions = [lesion for part in parts for lesion in part.lesions]
    totals = [entry for part in parts for entry in part.totals]
    evaluation = Evaluation(rules, parts[0].unit, rows, lesions, trained_on, size_interval=size_interval, totals=totals)
    evaluation.notes.extend(_caveats(evaluation))
    return evaluation


def _caveats(evaluation: Evaluation) -> Iterator[str]:
    rules = evaluation.rules
    if evaluation.trained_on:
        yield f"The model was trained on {len(evaluation.trained_on)} of these cases, so its scores flatter it."
    unmeasured = sum("hd95" not in row.metrics for row in evaluation.diseased_rows)
    if unmeasured and "hd95" in PROTOCOLS[rules.protocol].metrics:
        yield (
            f"HD95 leaves out {unmeasured} empty predictions, as the challenge's scorer does, which flatters its mean."
        )
    specks = sum(lesion.voxels <= _SPECK_VOXELS for lesion in evaluation.true_lesions)
    if 4 * specks > len(evaluation.true_lesions) and not (rules.merge_distance or rules.min_size):
        yield (
            f"{specks} of the {len(evaluation.true_lesions)} true lesions have {_SPECK_VOXELS} voxels or fewer. "
            "If they are fragments of larger ones, join them with evaluate's --merge-distance."
        )


def _add_max_e(rows: Sequence[CaseScore]) -> None:
    """Give each row its E at its class's best threshold, since cases.csv and paired comparisons have no tallies."""
    tallied = [row for row in rows if "max_e" in row.tallies]
    for label in {row.subject.label for row in tallied}:
        class_rows = [row for row in tallied if row.subject.label == label]
        pooled = np.sum([row.tallies["max_e"] for row in class_rows], axis=0)
        for row in class_rows:
            row.metrics["max_e"] = float(max_e(row.tallies["max_e"], pooled))
