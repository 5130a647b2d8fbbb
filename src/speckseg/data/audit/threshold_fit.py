"""The level at which one channel best tells a class from all else, found from the cases' sketches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.config.preprocessing import Surround
from speckseg.core.arrays import Array
from speckseg.data.audit.value_sketch import SHARES, ValueSketch

type Scaling = Callable[[ValueSketch, int], tuple[float, float]]
"""From a case and a channel to the origin and the unit in which a level is given."""

_MAX_CASES = 500
_LESION_SHARES = np.linspace(0, 1, 129)
_BODY = (SHARES > 0.005) & (SHARES < 0.995)


@dataclass(frozen=True, eq=False)
class LevelFit:
    level: float
    is_above: bool
    case_dice: Array
    """Of the cases that hold the class."""

    @property
    def dice(self) -> float:
        return float(self.case_dice.mean())


def raw(sketch: ValueSketch, channel: int) -> tuple[float, float]:
    return 0.0, 1.0


def standardised(surround: Surround) -> Scaling:
    return lambda sketch, channel: sketch.tissue_level(channel, surround)


def fit_level(sketches: Sequence[ValueSketch], number: int, channel: int, scaling: Scaling) -> LevelFit | None:
    """For the best mean Dice of the class of this number. None if no case holds it.

    Whatever is marked in healthy cases counts against the Dice of the others, as it does for the operating point.
    """
    # Sorted, so that thinning a large data set keeps a rare class.
    cases = sorted(sketches, key=lambda sketch: not sketch.class_voxels[number - 1])
    cases = cases[:: math.ceil(len(cases) / _MAX_CASES)]
    true_voxels = np.array([sketch.class_voxels[number - 1] for sketch in cases])
    is_diseased = true_voxels > 0
    if not is_diseased.any():
        return None
    scales = np.array([scaling(sketch, channel) for sketch in cases])
    quantiles = np.array([sketch.quantiles[[0, number], sketch.channel_index(channel)] for sketch in cases])
    scaled = (quantiles - scales[:, 0, None, None]) / scales[:, 1, None, None]
    levels = _candidate_levels(scaled[is_diseased, 1], scaled[:, 0])
    below = np.array(
        [
            _class_and_all(sketch.voxels_below(channel, origin + unit * levels), number)
            for sketch, (origin, unit) in zip(cases, scales, strict=True)
        ]
    )
    markable = np.array([_class_and_all(sketch.markable_voxels, number) for sketch in cases])
    fits = []
    for is_above, voxels in ((True, markable[..., None] - below), (False, below)):
        hits, marked = voxels[is_diseased, 0], voxels[is_diseased, 1]
        marked_in_healthy = voxels[~is_diseased, 1].sum(axis=0) / is_diseased.sum()
        dice = 2 * hits / (marked + marked_in_healthy + true_voxels[is_diseased, None])
        best = int(dice.mean(axis=0).argmax())
        fits.append(LevelFit(float(levels[best]), is_above, dice[:, best]))
    return max(fits, key=lambda fit: fit.dice)


def _class_and_all(by_part: Array, number: int) -> tuple[Array, Array]:
    return by_part[number], by_part.sum(axis=0)


def _candidate_levels(lesions: Array, healthy: Array) -> Array:
    """From (cases, SHARES) of each. They lie between the values that occur, so that ties do not matter."""
    within_lesions = np.quantile(lesions[:, _BODY], _LESION_SHARES, method="nearest")
    usual_healthy = np.quantile(healthy, 0.5, axis=0, method="nearest")
    values = np.unique(np.concatenate([within_lesions, usual_healthy]))
    margin = np.ptp(values) or 1.0
    values = np.concatenate([[values[0] - margin], values, [values[-1] + margin]])
    return np.asarray((values[1:] + values[:-1]) / 2)
