"""Fit each class's operating point, its calibration and its curve of sensitivity against false alarms."""

import itertools
from collections.abc import Sequence

import numpy as np

from speckseg.core.arrays import Array
from speckseg.detection.operating_point import OperatingPoint, confidence_features, logistic
from speckseg.detection.sweep import THRESHOLDS, Sweep, joined_parts

_FEWEST_CASES = 3
_USUAL = THRESHOLDS.index(0.5)
_DICE_THRESHOLDS = slice(THRESHOLDS.index(0.1), THRESHOLDS.index(0.95) + 1)
_MIN_SIZE_SHARES = (0, 1 / 64, 1 / 32, 1 / 16)
_MIN_CONFIDENCES = (0, 0.1, 0.25, 0.5)
_FEWEST_LESIONS_TO_CUT_BY_CONFIDENCE = 30  # Fewer do not show how faint a true lesion can be.
_UNCALIBRATED = np.array([0.0, 1.0, 0.0])
_CURVE_POINTS = 60


def fit_points(cases: Sequence[Sequence[Sweep]], tiniest_voxels: Sequence[float]) -> tuple[OperatingPoint, ...]:
    """One for each class, from each case's sweep of each class."""
    return tuple(fit_point([case[index] for case in cases], tiniest) for index, tiniest in enumerate(tiniest_voxels))


def fit_point(cases: Sequence[Sweep], tiniest_voxels: float) -> OperatingPoint:
    """`tiniest_voxels` is the size of the smallest training lesions, which the minimum size stays well below."""
    if sum(case.lesions > 0 for case in cases) < _FEWEST_CASES:
        return OperatingPoint()
    level = _Level(cases, _best_level(cases))
    # Another camera lowers every confidence. Only healthy cases are worth that risk.
    counts = [case.lesions for case in cases]
    by_confidence = 0 in counts and sum(counts) >= _FEWEST_LESIONS_TO_CUT_BY_CONFIDENCE
    confidences = _MIN_CONFIDENCES if by_confidence else _MIN_CONFIDENCES[:1]
    limited = [
        level.point(min_voxels=share * tiniest_voxels, min_confidence=confidence)
        for share, confidence in itertools.product(_MIN_SIZE_SHARES, confidences)
    ]
    harmless = [point for point in limited if point.sensitivity == limited[0].sensitivity]
    return min(harmless, key=lambda point: point.false_alarms_per_case or 0)


def fit_curve(cases: Sequence[Sweep], chosen: OperatingPoint) -> tuple[OperatingPoint, ...]:
    """The best trades at the chosen point's threshold and below. None, if that point could not be fitted."""
    if chosen.sensitivity is None:
        return ()
    # Stricter points drop doubtful lesions whole, as a higher threshold would spoil the outlines of the rest.
    numbers = range(THRESHOLDS.index(chosen.threshold), -1, -1)
    levels = (_Level(cases, number) for number in numbers if all(case.parts[number] for case in cases))
    return _best_trades([chosen, *(point for level in levels for point in level.points_by_confidence())])


def _best_level(cases: Sequence[Sweep]) -> int:
    """The threshold nearest 0.5 whose mean Dice is as good as the best, within the noise of these cases."""
    diseased = [case for case in cases if case.lesions]
    # Healthy cases have no Dice, so the others share the burden of what is marked in them.
    burden = sum(case.marked_voxels for case in cases if not case.lesions) / len(diseased)
    dice = np.array([2 * case.shared_voxels / (case.true_voxels + case.marked_voxels + burden) for case in diseased])
    levels = np.arange(len(THRESHOLDS))[_DICE_THRESHOLDS]
    losses = dice[:, [levels[dice[:, levels].mean(axis=0).argmax()]]] - dice[:, levels]
    good = levels[losses.mean(axis=0) <= losses.std(axis=0, ddof=1) / np.sqrt(len(dice))]
    return int(good[np.abs(good - _USUAL).argmin()])


class _Level:
    """All cases at one threshold."""

    def __init__(self, cases: Sequence[Sweep], number: int) -> None:
        self._parts, self._cases = joined_parts(cases, number), len(cases)
        self._lesions = sum(case.lesions for case in cases)
        self._is_true = np.bincount(self._parts.links[:, 1], minlength=len(self._parts.voxels)) > 0
        features = confidence_features(self._parts.mean_probabilities, self._parts.voxels)
        self._base = OperatingPoint(threshold=THRESHOLDS[number], calibration=_calibration(features, self._is_true))
        self._confidences = self._base.confidences(self._parts.mean_probabilities, self._parts.voxels)

    def point(self, **limits: float) -> OperatingPoint:
        point = self._base.model_copy(update=limits)
        kept = point.keeps(self._confidences, self._parts.voxels)
        lesions, parts = self._parts.links.T
        measured = {
            "sensitivity": len(np.unique(lesions[kept[parts]])) / self._lesions,
            "false_alarms_per_case": int((kept & ~self._is_true).sum()) / self._cases,
        }
        return point.model_copy(update=measured)

    def points_by_confidence(self) -> list[OperatingPoint]:
        """Cuts just above false alarms, closest together where few are left."""
        alarms = np.sort(self._confidences[~self._is_true])[::-1]
        ranks = np.unique(np.geomspace(1, len(alarms), _CURVE_POINTS).round().astype(int)) - 1 if len(alarms) else []
        return [self.point(min_confidence=cut) for cut in [0, *np.minimum(alarms[ranks] + 1e-6, 1).tolist()]]


def _calibration(features: Array, is_true: Array) -> tuple[float, float, float]:
    """Logistic regression, drawn towards the mean probability itself where the lesions say little."""
    from scipy.optimize import minimize

    def cost(weights: Array) -> tuple[float, Array]:
        logits, pull = features @ weights, (weights - _UNCALIBRATED) * (0.1, 1, 1)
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
