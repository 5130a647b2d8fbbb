"""Bend a network's logits towards the prompts. One that doubts a lesion often still knows where its edge is."""

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import Box, box_between, box_corners
from speckseg.preprocessing.prompts import Prompts

_FIRST_CLICK_LOGIT = 2.0
_LIFT_REACH_SHARE = 0.25
"""Of the view's sides."""
_MOST_LIFT_DECAY = 2.0
_CORRECTION_LOGIT = 1.5
_CORRECTION_REACH_SHARE = 0.33
"""Of the lesion's sides."""
_SPANNED_SHARE = 0.9
_ROUNDNESS_WEIGHTS = (2.0, 6.0)
"""Where the network's outline fills the box by itself, and where it is far from that."""
_FAR_LEVEL = -2.0
_MOST_FILLED_SHARES = {2: 0.78, 3: 0.5}
"""About that of an ellipse in its box, and that of an ellipsoid."""


def lifted_to_click(logits: Array, click: Array) -> Array:
    """Raised until the click, an index of the logits, is well inside the lesion.

    The more that takes, the more the rise keeps to the click's neighbourhood. Faint logits would flood the view.
    """
    lack = _FIRST_CLICK_LOGIT - float(logits[tuple(click)])
    if lack <= 0:
        return logits
    reaches = np.maximum(_LIFT_REACH_SHARE * np.array(logits.shape), 1)
    distances = ellipse_radii(logits.shape, click + 0.5 - reaches, click + 0.5 + reaches)
    return np.asarray(logits + lack - min(lack / 2, _MOST_LIFT_DECAY) * np.square(distances))


def fitted_to_box(logits: Array, box: Box) -> Array:
    """Raised until the lesion spans the box, and drawn towards the box's ellipse as far as that was needed."""
    roundness = 1 - ellipse_radii(logits.shape, *box_corners(box))
    within = (logits + _ROUNDNESS_WEIGHTS[0] * roundness)[box_between(*np.maximum(box_corners(box), 0))]
    profiles = [within.max(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    spanning = min(np.quantile(profile, 1 - _SPANNED_SHARE, method="lower") for profile in profiles)
    filling = np.quantile(within, 1 - _MOST_FILLED_SHARES[2 if len(within) == 1 else 3])
    level = min(0, float(max(spanning, filling)) - 1e-3)
    weight = float(np.interp(level, (_FAR_LEVEL, 0), _ROUNDNESS_WEIGHTS[::-1]))
    return np.asarray(logits + weight * roundness - level)


def corrected(logits: Array, prompts: Prompts, lesion_sides: Array) -> Array:
    """Raised or lowered around each click that they contradict. The clicks are indices of the logits."""
    reaches = _CORRECTION_REACH_SHARE * np.maximum(lesion_sides, 2)
    for sign, clicks in ((1, prompts.inside), (-1, prompts.outside)):
        for click in clicks:
            if (lack := _CORRECTION_LOGIT - sign * float(logits[tuple(click)])) > 0:
                distances = ellipse_radii(logits.shape, click + 0.5 - reaches, click + 0.5 + reaches)
                logits = logits + sign * lack * np.exp(-np.square(distances) / 2)
    return logits


def ellipse_radii(shape: tuple[int, ...], low: Array, high: Array) -> Array:
    """Each voxel's distance from the middle of the box between these edges: 1 on the ellipse that the box holds."""
    depths, rows, columns = (
        np.square((2 * np.arange(side) + 1 - first - last) / (last - first), dtype=np.float32)
        for side, first, last in zip(shape, low, high, strict=True)
    )
    return np.asarray(np.sqrt(depths[:, None, None] + rows[:, None] + columns))
