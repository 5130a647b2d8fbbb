"""Intervals and tests. Both resample patients, since the cases of one patient are not independent."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypedDict

import numpy as np

from speckseg.core.arrays import Array
from speckseg.evaluation.records import Subject

_RESAMPLES = 2000
_SIGN_FLIPS = 2**13
_VALUES_A_BLOCK = 2**22


class Estimate(TypedDict):
    mean: float | None
    ci95: list[float] | None
    """None with fewer than two patients."""
    n: int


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


def _patient_sums(subjects: Sequence[Subject], tallies: Array) -> Array:
    """(patients, classes, counts)."""
    patients = np.unique([subject.group for subject in subjects], return_inverse=True)[1]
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
