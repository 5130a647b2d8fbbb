"""Intervals and tests. All take the patient as their unit, since the cases of one patient are not independent."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy as np
from scipy.special import ndtri, stdtrit

from speckseg.core.arrays import Array
from speckseg.evaluation.records import Subject

FEWEST_RESAMPLED_PATIENTS = 5
_RESAMPLES = 2000
_SIGN_FLIPS = 2**13
_VALUES_A_BLOCK = 2**22


class Estimate(TypedDict):
    mean: float | None
    ci95: list[float] | None
    """None with fewer than two patients."""
    n: int
    reason: NotRequired[str]
    """Why the figure, or its interval, cannot be computed."""


def unavailable(reason: str) -> Estimate:
    return {"mean": None, "ci95": None, "n": 0, "reason": reason}


def patient_count(subjects: Sequence[Subject]) -> int:
    return len({subject.group for subject in subjects})


def mean_estimate(subjects: Sequence[Subject], values: Sequence[float], n: int | None = None) -> Estimate:
    """The mean of each class, averaged over the classes. `n` is the count to report, if not that of the values."""
    tallies = np.column_stack([values, np.ones(len(values))])
    return estimate(subjects, tallies, lambda sums: sums[..., 0] / sums[..., 1], len(values) if n is None else n)


def estimate(subjects: Sequence[Subject], tallies: Array, reduce: Callable[[Array], Array], n: int) -> Estimate:
    """Sum the rows' tallies for each class, reduce the sums to a figure, and average over the classes."""
    if not subjects:
        return {"mean": None, "ci95": None, "n": 0}
    by_patient = _patient_sums(subjects, tallies)
    patients = len(by_patient)

    def figures(draws: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            sums = draws @ by_patient.reshape(patients, -1)
            by_class = reduce(sums.reshape(len(draws), *by_patient.shape[1:]))
            return np.asarray(np.nansum(by_class, axis=1) / np.isfinite(by_class).sum(axis=1))

    mean = float(figures(np.ones((1, patients)))[0])
    if not np.isfinite(mean):
        return {"mean": None, "ci95": None, "n": 0}
    if patients < 2:
        return {"mean": mean, "ci95": None, "n": n}
    resampled = np.concatenate([figures(draws) for draws in _bootstrap_draws(patients, by_patient[0].size)])
    return {"mean": mean, "ci95": np.nanpercentile(resampled, [2.5, 97.5]).tolist(), "n": n}


def pooled_estimates(
    subjects: Sequence[Subject], tallies: Array, reducers: Mapping[str, Callable[[Array], Array]]
) -> dict[str, Estimate]:
    """Figures of one class's summed tallies, from one bootstrap. Each has an interval, or the reason why not."""
    by_patient = _patient_sums(subjects, tallies).sum(axis=1)
    resampled = None
    if len(by_patient) >= FEWEST_RESAMPLED_PATIENTS:
        resampled = np.concatenate([draws @ by_patient for draws in _bootstrap_draws(*by_patient.shape)])
    found = {}
    for name, reduce in reducers.items():
        figure = Estimate(mean=float(reduce(by_patient.sum(axis=0))), ci95=None, n=len(subjects))
        with np.errstate(invalid="ignore", divide="ignore"):
            found[name] = without_interval(figure) if resampled is None else _with_interval(figure, reduce(resampled))
    return found


def without_interval(found: Estimate) -> Estimate:
    return found | {"ci95": None, "reason": "too few patients for an interval"}


def weighted_interval(found: Estimate, subjects: Sequence[Subject], figures: Callable[[Array], Array]) -> Estimate:
    """Add the interval of a figure that is no function of sums. `figures` takes weights (resamples, rows)."""
    patients = _patient_numbers(subjects)
    with np.errstate(invalid="ignore"):
        resampled = [figures(draws[:, patients]) for draws in _bootstrap_draws(patients.max() + 1, len(subjects))]
    return _with_interval(found, np.concatenate(resampled))


def share_estimate(subjects: Sequence[Subject], is_hit: Sequence[bool]) -> Estimate:
    """With Wilson's interval, since a bootstrap gives none at 0 and 1, and one too narrow near them."""
    sums = _patient_sums(subjects, np.column_stack([is_hit, np.ones(len(is_hit))])).sum(axis=1)
    share = sum(is_hit) / len(is_hit)
    if len(sums) < 2:
        return without_interval({"mean": share, "ci95": None, "n": len(is_hit)})
    pull = float(ndtri(0.975)) ** 2 / _effective_count(*sums.T)
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    ends = [0.0 if share == 0 else centre - reach, 1.0 if share == 1 else centre + reach]
    return {"mean": share, "ci95": ends, "n": len(is_hit)}


def sign_flip_p_value(subjects: Sequence[Subject], differences: Sequence[float]) -> float:
    """Two-sided: how often swapping the models for random patients gives a mean difference as large."""
    sums = _patient_sums(subjects, np.column_stack([differences, np.ones(len(differences))]))
    shares = (sums[..., 0] / sums[..., 1].sum(axis=0)).sum(axis=1)
    observed = abs(shares.sum()) - 1e-12
    if 2 ** len(shares) <= _SIGN_FLIPS:
        signs = np.array(list(itertools.product((1, -1), repeat=len(shares))))
        return float(np.mean(np.abs(signs @ shares) >= observed))
    random = np.random.default_rng(0)
    as_large = 0
    for rows in _blocks(_SIGN_FLIPS, len(shares)):
        unswapped = random.integers(2, size=(rows, len(shares)), dtype=bool)
        totals = 2 * (unswapped @ shares) - shares.sum()
        as_large += int(np.count_nonzero(np.abs(totals) >= observed))
    return float((as_large + 1) / (_SIGN_FLIPS + 1))


def _with_interval(found: Estimate, resampled: Array) -> Estimate:
    """Perfect agreement in a sample is perfect in every resample, which proves nothing of other patients."""
    low, high = map(float, np.nanpercentile(resampled, [2.5, 97.5]))
    if math.isclose(low, high, abs_tol=1e-9):
        return found | {"reason": "no spread for an interval"}
    return found | {"ci95": [low, high]}


def _effective_count(hits: Array, counts: Array) -> float:
    """How many independent rows would tell as much as these patients' rows, after Korn and Graubard.

    It is at least what they are worth if each patient's rows always agree, and at most their number.
    """
    patients = len(counts)
    total = float(counts.sum())
    least = total**2 / float((counts**2).sum())
    share = hits.sum() / total
    if patients == total or share in (0, 1):
        return least
    variance = patients / (patients - 1) * ((hits - share * counts) ** 2).sum() / total**2
    design_effect = max(1, variance / (share * (1 - share) / (total - 1)))
    for_few_patients = (stdtrit(total - 1, 0.975) / stdtrit(patients - 1, 0.975)) ** 2
    return max(least, float(total / design_effect * for_few_patients))


def _patient_numbers(subjects: Sequence[Subject]) -> Array:
    return np.unique([subject.group for subject in subjects], return_inverse=True)[1]


def _patient_sums(subjects: Sequence[Subject], tallies: Array) -> Array:
    """(patients, classes, counts)."""
    patients = _patient_numbers(subjects)
    classes = np.unique([subject.label for subject in subjects], return_inverse=True)[1]
    sums = np.zeros((patients.max() + 1, classes.max() + 1, tallies.shape[1]))
    np.add.at(sums, (patients, classes), tallies)
    return sums


def _bootstrap_draws(patients: int, counts: int) -> Iterator[Array]:
    """Blocks of (resamples, patients): how often each patient is drawn."""
    random = np.random.default_rng(0)
    for rows in _blocks(_RESAMPLES, max(patients, counts)):
        picks = random.integers(patients, size=(rows, patients))
        picks += patients * np.arange(rows)[:, None]  # Each resample gets separate bins, so one count serves all.
        yield np.bincount(picks.ravel(), minlength=rows * patients).reshape(rows, patients).astype(float)


def _blocks(rows: int, width: int) -> list[int]:
    step = max(1, _VALUES_A_BLOCK // width)
    return [min(step, rows - start) for start in range(0, rows, step)]
