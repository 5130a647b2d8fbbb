"""Whether a case holds any lesion: sensitivity, specificity and AUC against the truth, and kappa between readers."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from speckseg.core.arrays import Array
from speckseg.evaluation.records import Subject
from speckseg.evaluation.statistics import (
    FEWEST_RESAMPLED_PATIENTS,
    Estimate,
    patient_count,
    pooled_estimates,
    share_estimate,
    unavailable,
    weighted_interval,
    without_interval,
)
from speckseg.evaluation.totals import CaseTotals

_ROC_POINTS = 200
_NO_LESIONS = "no case with lesions"
_NO_HEALTHY = "no healthy case"


def diagnostic_accuracy(totals: Sequence[CaseTotals]) -> dict[str, Any]:
    """Of one entry for each case. A case whose true lesions are all below the minimum size is left out."""
    diseased = [entry for entry in totals if entry.second.lesions]
    healthy = [entry for entry in totals if not (entry.second.lesions or entry.second.smaller_lesions)]
    is_flagged = [entry.first.lesions > 0 for entry in diseased]
    is_cleared = [entry.first.lesions == 0 for entry in healthy]
    return {
        "true_positives": sum(is_flagged),
        "false_negatives": len(diseased) - sum(is_flagged),
        "true_negatives": sum(is_cleared),
        "false_positives": len(healthy) - sum(is_cleared),
        "left_out": len(totals) - len(diseased) - len(healthy),
        "sensitivity": share_estimate(_subjects(diseased), is_flagged) if diseased else unavailable(_NO_LESIONS),
        "specificity": share_estimate(_subjects(healthy), is_cleared) if healthy else unavailable(_NO_HEALTHY),
    } | _ranking(diseased, healthy)


def presence_agreement(totals: Sequence[CaseTotals]) -> dict[str, Any]:
    """How far two readers agree on which cases hold a lesion."""
    first = np.array([entry.first.lesions > 0 for entry in totals])
    second = np.array([entry.second.lesions > 0 for entry in totals])
    cells = {
        "both": first & second,
        "first_only": first & ~second,
        "second_only": ~first & second,
        "neither": ~first & ~second,
    }
    subjects = _subjects(totals)
    kappa = unavailable("one verdict for all cases")
    if not (cells["both"].all() or cells["neither"].all()):
        kappa = pooled_estimates(subjects, np.column_stack(list(cells.values())), {"kappa": _kappa})["kappa"]
        if not (_has_both_kinds(subjects, first) and _has_both_kinds(subjects, second)):
            kappa = without_interval(kappa)
    return {name: int(cases.sum()) for name, cases in cells.items()} | {
        "same_verdict": share_estimate(subjects, (first == second).tolist()),
        "kappa": kappa,
    }


def auc_estimate(subjects: Sequence[Subject], is_diseased: Array, scores: Array) -> Estimate:
    """The chance that a case with lesions scores above a healthy one. A tie counts half."""
    diseased = np.flatnonzero(is_diseased)
    healthy = np.flatnonzero(~is_diseased)
    healthy = healthy[np.argsort(scores[healthy])]
    below = np.searchsorted(scores[healthy], scores[diseased], "left")
    not_above = np.searchsorted(scores[healthy], scores[diseased], "right")

    def areas(weights: Array) -> Array:
        lowest = np.pad(weights[:, healthy].cumsum(axis=1), ((0, 0), (1, 0)))
        wins = weights[:, diseased] * (lowest[:, below] + lowest[:, not_above]) / 2
        return np.asarray(wins.sum(axis=1) / (weights[:, diseased].sum(axis=1) * lowest[:, -1]))

    area = Estimate(mean=float(areas(np.ones((1, len(scores))))[0]), ci95=None, n=len(scores))
    if not _has_both_kinds(subjects, is_diseased):
        return without_interval(area)
    return weighted_interval(area, subjects, areas)


def _has_both_kinds(subjects: Sequence[Subject], is_positive: Array) -> bool:
    """Whether enough patients have a positive case, and enough a negative one, for resampling to show the spread."""
    kinds = (list(itertools.compress(subjects, chosen)) for chosen in (is_positive, ~is_positive))
    return min(map(patient_count, kinds)) >= FEWEST_RESAMPLED_PATIENTS


def _ranking(diseased: Sequence[CaseTotals], healthy: Sequence[CaseTotals]) -> dict[str, Any]:
    entries = [*diseased, *healthy]
    offered = {
        "confidence": [entry.confidence for entry in entries],
        "peak_probability": [entry.peak_probability for entry in entries],
    }
    ranked_by = next((name for name, scores in offered.items() if None not in scores), None)
    if not (diseased and healthy and ranked_by):
        reason = _NO_LESIONS if not diseased else _NO_HEALTHY if not healthy else "needs probability maps"
        return {"auc": unavailable(reason), "ranked_by": None, "roc": None}
    scores = np.array(offered[ranked_by])
    is_diseased = np.arange(len(entries)) < len(diseased)
    area = auc_estimate(_subjects(entries), is_diseased, scores)
    return {"auc": area, "ranked_by": ranked_by, "roc": _roc(is_diseased, scores)}


def _roc(is_diseased: Array, scores: Array) -> dict[str, list[float]]:
    """For a threshold that falls from above every score to the lowest."""
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    thresholds = thresholds[np.unique(np.linspace(0, len(thresholds) - 1, _ROC_POINTS).round().astype(int))]

    def shares_below(side: Array) -> Array:
        return np.asarray(np.searchsorted(np.sort(side), thresholds) / len(side))

    return {
        "sensitivity": (1 - shares_below(scores[is_diseased])).tolist(),
        "specificity": shares_below(scores[~is_diseased]).tolist(),
    }


def _kappa(counts: Array) -> Array:
    """Cohen's, from the four cells of the table."""
    both, first_only, second_only, neither = np.moveaxis(counts, -1, 0)
    by_chance = (both + first_only) * (first_only + neither) + (both + second_only) * (second_only + neither)
    return np.asarray(2 * (both * neither - first_only * second_only) / by_chance)


def _subjects(totals: Sequence[CaseTotals]) -> list[Subject]:
    return [entry.subject for entry in totals]
