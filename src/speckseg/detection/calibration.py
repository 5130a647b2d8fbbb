"""Fit each class's operating point, its calibration and its curve of sensitivity against false alarms."""

import itertools
from collections.abc import Sequence

import numpy as np

from speckseg.core.arrays import Array
from speckseg.detection.matching import Matches
from speckseg.detection.operating_point import OperatingPoint, confidence_features, logistic
from speckseg.detection.sweep import THRESHOLDS, Sweep, pooled_level

_FEWEST_CASES = 3
_USUAL = THRESHOLDS.index(0.5)
_DICE_THRESHOLDS = slice(THRESHOLDS.index(0.1), THRESHOLDS.index(0.95) + 1)
_MIN_SIZE_SHARES = (0, 1 / 64, 1 / 32, 1 / 16)
_MIN_CONFIDENCES = (0, 0.1, 0.25, 0.5)
_FEWEST_LESIONS_FOR_MIN_CONFIDENCE = 30  # Fewer do not show how faint a true lesion can be.
_FEWEST_LESIONS_WITHOUT_HEALTHY_CASES = 100
_UNCALIBRATED = np.array([0.0, 1.0, 0.0])
_CURVE_POINTS = 60


def fit_points(cases: Sequence[Sequence[Sweep]], tiniest_voxels: Sequence[float]) -> tuple[OperatingPoint, ...]:
    """One for each class, from each case's sweep of each class."""
    return tuple(fit_point([case[index] for case in cases], tiniest) for index, tiniest in enumerate(tiniest_voxels))


def fit_point(cases: Sequence[Sweep], tiniest_voxels: float) -> OperatingPoint:
    """`tiniest_voxels` is the size of the smallest training lesions, which the minimum size stays well below."""
    if sum(case.lesions > 0 for case in cases) < _FEWEST_CASES:
        return OperatingPoint()
    threshold = _Threshold(cases, _best_level(cases))
    confidences = _allowed_confidences([case.lesions for case in cases])
    limited = [
        threshold.point(min_voxels=share * tiniest_voxels, min_confidence=confidence)
        for share, confidence in itertools.product(_MIN_SIZE_SHARES, confidences)
    ]
    harmless = [point for point in limited if point.sensitivity == limited[0].sensitivity]
    return min(harmless, key=lambda point: point.false_alarms_per_case or 0)


def _allowed_confidences(lesion_counts: Sequence[int]) -> Sequence[float]:
    """Another camera lowers every confidence. Only healthy cases are worth the risk of a strict limit."""
    if 0 in lesion_counts and sum(lesion_counts) >= _FEWEST_LESIONS_FOR_MIN_CONFIDENCE:
        return _MIN_CONFIDENCES
    return _MIN_CONFIDENCES[:2] if sum(lesion_counts) >= _FEWEST_LESIONS_WITHOUT_HEALTHY_CASES else _MIN_CONFIDENCES[:1]


def fit_curve(cases: Sequence[Sweep], chosen: OperatingPoint) -> tuple[OperatingPoint, ...]:
    """The best trades at the chosen point's threshold and below. None, if that point could not be fitted."""
    if chosen.sensitivity is None:
        return ()
    # Stricter points drop doubtful lesions whole, as a higher threshold would spoil the outlines of the rest.
    numbers = range(THRESHOLDS.index(chosen.threshold), -1, -1)
    thresholds = (_Threshold(cases, number) for number in numbers if all(case.levels[number] for case in cases))
    return _best_trades([chosen, *(point for each in thresholds for point in each.points_by_confidence())])


def _best_level(cases: Sequence[Sweep]) -> int:
    """The threshold nearest 0.5 whose mean Dice is as good as the best, within the noise of these cases."""
    diseased = [case for case in cases if case.lesions]
    # Healthy cases have no Dice, so the others share the burden of what is marked in them.
    burden = sum(case.marked_voxels for case in cases if not case.lesions) / len(diseased)
    dice = np.array([2 * case.shared_voxels / (case.true_voxels + case.marked_voxels + burden) for case in diseased])
    levels = np.arange(len(THRESHOLDS))[_DICE_THRESHOLDS]
    best = levels[dice[:, levels].mean(axis=0).argmax()]
    losses = dice[:, [best]] - dice[:, levels]
    good = levels[losses.mean(axis=0) <= losses.std(axis=0, ddof=1) / np.sqrt(len(dice))]
    return int(good[np.abs(good - _USUAL).argmin()])


class _Threshold:
    """All cases at one threshold."""

    def __init__(self, cases: Sequence[Sweep], number: int) -> None:
        level = pooled_level(cases, number)
        self._case_count = len(cases)
        self._lesion_count = sum(case.lesions for case in cases)
        self._voxels = level.working_voxels
        self._matches = Matches(level.links, np.ones(self._lesion_count, bool), np.ones(len(self._voxels), bool))
        features = confidence_features(level.mean_probabilities, self._voxels)
        calibration = _calibration(features, is_true=~self._matches.false_alarms)
        self._base = OperatingPoint(threshold=THRESHOLDS[number], calibration=calibration)
        self._confidences = self._base.confidences(level.mean_probabilities, self._voxels)

    def point(self, **limits: float) -> OperatingPoint:
        point = self._base.model_copy(update=limits)
        hits, false_alarms = self._matches.curve_point(point.keeps(self._confidences, self._voxels))
        measured = {"sensitivity": hits / self._lesion_count, "false_alarms_per_case": false_alarms / self._case_count}
        return point.model_copy(update=measured)

    def points_by_confidence(self) -> list[OperatingPoint]:
        """With minimum confidences just above false alarms, closest together where few are left."""
        alarms = np.sort(self._confidences[self._matches.false_alarms])[::-1]
        limits = [0.0]
        if len(alarms):
            ranks = np.unique(np.geomspace(1, len(alarms), _CURVE_POINTS).round().astype(int)) - 1
            limits += np.minimum(alarms[ranks] + 1e-6, 1).tolist()
        return [self.point(min_confidence=limit) for limit in limits]


def _calibration(features: Array, is_true: Array) -> tuple[float, float, float]:
    """Logistic regression, drawn towards the mean probability itself where the lesions say little."""
    from scipy.optimize import minimize

    def cost(weights: Array) -> tuple[float, Array]:
        logits = features @ weights
        pull = (weights - _UNCALIBRATED) * (0.1, 1, 1)
        entropy = np.logaddexp(0, logits).sum() - logits[is_true].sum()
        return entropy + pull @ (weights - _UNCALIBRATED) / 2, features.T @ (logistic(logits) - is_true) + pull

    # A likelier lesion is never made less confident.
    bounds = [(None, None), (0, None), (None, None)]
    bias, by_probability, by_size = minimize(cost, _UNCALIBRATED, jac=True, bounds=bounds).x.round(4).tolist()
    return bias, by_probability, by_size


def _best_trades(points: Sequence[OperatingPoint]) -> tuple[OperatingPoint, ...]:
    """Those that find more than every point with as few false alarms. Of equals, the earlier stays."""
    best: list[OperatingPoint] = []
    for point in sorted(points, key=lambda point: (point.false_alarms_per_case, -(point.sensitivity or 0))):
        if not best or (point.sensitivity or 0) > (best[-1].sensitivity or 0):
            best.append(point)
    return tuple(best)
