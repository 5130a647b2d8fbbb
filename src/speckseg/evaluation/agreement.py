"""How well two sides agree on each case's load and count: the ICC, and Bland and Altman's limits of agreement.

A difference is the first side's value minus the second's.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import fdtri

from speckseg.core.arrays import Array
from speckseg.evaluation.records import Subject
from speckseg.evaluation.statistics import patient_count, pooled_estimates, unavailable
from speckseg.evaluation.totals import CaseTotals

ICC_FORM = "ICC(A,1): two-way random effects, absolute agreement, single measurement"
LIMITS = {"lower_limit": -1.96, "mean_difference": 0.0, "upper_limit": 1.96}
"""In standard deviations from the mean difference."""
FEWEST_CASES = 3
_TOO_FEW = f"under {FEWEST_CASES} cases"


def load_and_count_agreement(totals: Sequence[CaseTotals]) -> dict[str, Any]:
    """Of one entry for each case."""
    subjects = [entry.subject for entry in totals]
    loads = paired_loads(totals)
    counts = paired_counts(totals)
    marked = marked_by_both(totals)
    units = {entry.size_unit for entry in totals}
    load: dict[str, Any] = {"unit": None} | {name: unavailable("areas among volumes") for name in ("icc", *LIMITS)}
    if len(units) == 1:
        load = {"unit": min(units)} | _agreement(subjects, loads)
    return {
        "cases": len(totals),
        "both_empty": int(np.count_nonzero(~counts.any(axis=1))),
        "same_count": int(np.count_nonzero(counts[:, 0] == counts[:, 1])),
        "icc_form": ICC_FORM,
        "load": load,
        "load_percent": bland_altman([entry.subject for entry in marked], percent_differences(paired_loads(marked))),
        "count": _agreement(subjects, counts),
    }


def marked_by_both(totals: Sequence[CaseTotals]) -> list[CaseTotals]:
    """Only these have a difference in percent. Against an empty side it would be 200, whatever the load."""
    return [entry for entry in totals if entry.first.lesions and entry.second.lesions]


def paired_loads(totals: Sequence[CaseTotals]) -> Array:
    return np.array([(entry.first.load, entry.second.load) for entry in totals], float).reshape(-1, 2)


def paired_counts(totals: Sequence[CaseTotals]) -> Array:
    return np.array([(entry.first.lesions, entry.second.lesions) for entry in totals], float).reshape(-1, 2)


def differences(pairs: Array) -> Array:
    return np.asarray(pairs[:, 0] - pairs[:, 1])


def percent_differences(pairs: Array) -> Array:
    """Of each pair's mean."""
    return np.asarray(100 * differences(pairs) / pairs.mean(axis=1))


def bland_altman(subjects: Sequence[Subject], gaps: Array) -> dict[str, Any]:
    """The mean of the differences `gaps`, and the limits within which 95% of them are expected."""
    if len(gaps) < FEWEST_CASES:
        return {name: unavailable(_TOO_FEW) for name in LIMITS}
    centre = float(np.median(gaps))

    def limit(deviations: float, sums: Array) -> Array:
        mean, variance = _mean_and_variance(sums)
        return np.asarray(centre + mean + deviations * np.sqrt(variance))

    reducers = {name: partial(limit, deviations) for name, deviations in LIMITS.items()}
    return pooled_estimates(subjects, _powers(gaps - centre), reducers)


def intraclass_correlation(subjects: Sequence[Subject], pairs: Array) -> dict[str, Any]:
    """`ICC_FORM` of (cases, 2) values, which Shrout and Fleiss call ICC(2,1).

    Beside the bootstrap's interval stands that of the F distribution, which takes every case for a patient.
    """
    if len(pairs) < FEWEST_CASES or not np.ptp(pairs):
        return {**unavailable(_TOO_FEW if len(pairs) < FEWEST_CASES else "all values are equal"), "f_ci95": None}
    sums = pairs.sum(axis=1)
    tallies = np.hstack([_powers(sums - np.median(sums)), _powers(differences(pairs))])
    is_independent = patient_count(subjects) == len(subjects)
    f_interval = _f_interval(tallies.sum(axis=0)) if is_independent else None
    return {**pooled_estimates(subjects, tallies, {"icc": _icc})["icc"], "f_ci95": f_interval}


def _agreement(subjects: Sequence[Subject], pairs: Array) -> dict[str, Any]:
    return {"icc": intraclass_correlation(subjects, pairs)} | bland_altman(subjects, differences(pairs))


def _powers(values: Array) -> Array:
    """1, the value and its square. Their sums give a mean and a variance, which is exact for values around 0."""
    return np.vander(values, 3, increasing=True)


def _mean_and_variance(sums: Array) -> tuple[Array, Array]:
    count, total, squares = np.moveaxis(sums, -1, 0)
    return total / count, np.maximum(squares - total**2 / count, 0) / (count - 1)


def _mean_squares(sums: Array) -> tuple[Array, Array, Array, Array]:
    """The count of cases, and the mean squares of a two-way analysis of variance: cases, sides and error."""
    count = sums[..., 0]
    _, variance_of_sums = _mean_and_variance(sums[..., :3])
    mean_difference, variance_of_differences = _mean_and_variance(sums[..., 3:])
    return count, variance_of_sums / 2, count * mean_difference**2 / 2, variance_of_differences / 2


def _icc(sums: Array) -> Array:
    count, cases, sides, error = _mean_squares(sums)
    return np.asarray((cases - error) / (cases + error + 2 * (sides - error) / count))


def _f_interval(sums: Array) -> list[float] | None:
    """McGraw and Wong's, with Satterthwaite's degrees of freedom. None where the sides never differ."""
    count, cases, sides, error = _mean_squares(sums)
    with np.errstate(invalid="ignore", divide="ignore"):
        icc = _icc(sums)
        odds = 2 * icc / (count * (1 - icc))
        from_sides = odds * sides
        from_error = (1 + odds * (count - 1)) * error
        freedom = (from_sides + from_error) ** 2 / (from_sides**2 + from_error**2 / (count - 1))
        scaled = cases / fdtri(count - 1, freedom, [0.975, 0.025])
        ends = (scaled - error) / (scaled + error + 2 * (sides - error) / count)
    return ends.tolist() if np.isfinite(ends).all() else None
