"""The prompts that a person might give for a lesion."""

import numpy as np

from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import Box, bounding_box, box_between, box_corners, box_shape
from speckseg.preprocessing.prompts import Prompts
from speckseg.preprocessing.resampling import resize

_BOX_ERROR_SHARE = 0.07
_FLAW_KNOTS = 6
_MOST_CORRECTIONS = 3


def random_point(mask: Array, random: np.random.Generator) -> Array:
    """(1, 3), or (0, 3) if the mask is empty."""
    indices = np.flatnonzero(mask)
    chosen = random.choice(indices, min(1, len(indices)))
    return np.stack(np.unravel_index(chosen, mask.shape), axis=1)


def loose_box(lesion: Array, random: np.random.Generator) -> Box:
    box = bounding_box(lesion)
    corners = box_corners(box)
    low, high = np.round(corners + random.normal(0, _BOX_ERROR_SHARE, (2, 3)) * box_shape(box))
    low = np.clip(low, 0, np.subtract(lesion.shape, 1))
    return box_between(low, np.maximum(high, low + 1))


def corrections(lesion: Array, click: Array, random: np.random.Generator) -> Prompts:
    """A first click, a flawed outline, and further clicks on its flaws."""
    start = _flawed(lesion, random)
    flaws = start != lesion
    points = np.concatenate([random_point(flaws, random) for _ in range(random.integers(_MOST_CORRECTIONS) + 1)])
    is_missed = lesion[tuple(points.T)]
    inside = np.concatenate([click, points[is_missed]])
    return Prompts(inside, points[~is_missed], start=start if random.random() < 0.6 else None)


def _flawed(lesion: Array, random: np.random.Generator) -> Array:
    """The lesion, blurred and cut at a level that wanders over the close-up."""
    depth, height, width = lesion.shape
    shape: Shape = depth, height, width
    blur_px = max(2, max(box_shape(bounding_box(lesion))) / 3)
    coarse_depth, coarse_height, coarse_width = (max(1, round(side / blur_px)) for side in shape)
    blurred = resize(resize(lesion, (coarse_depth, coarse_height, coarse_width)), shape)
    knots = random.uniform(-0.1, 1.1, np.minimum(shape, _FLAW_KNOTS))
    return np.asarray(blurred > resize(knots, shape).clip(0.03))
