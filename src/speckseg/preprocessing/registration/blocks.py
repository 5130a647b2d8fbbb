"""Match small blocks of two aligned images. That checks the alignment, and shows where the tissue has moved."""

import itertools
from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import box_between
from speckseg.preprocessing.registration.structure import Structure, correlations

_SIDE_VOXELS = {2: 40, 3: 12}
_SMALLEST_SIDE_VOXELS = {2: 20, 3: 8}
_REACH_VOXELS = {2: 12, 3: 6}
_USUAL_BLOCKS = 450
_LEAST_STRIDE_SHARE = 0.75
_LEAST_SHOWN = 0.6
_LEAST_CONTRAST_SHARE = 0.3
_NEIGHBOURS = 6
_LEAST_CORRELATION = 0.3
_UNMISTAKABLE_CORRELATION = 0.75
_AS_GOOD_SHARE = 0.9
_SAME_SHIFT_VOXELS = 0.7
_NEAR_SHIFT_VOXELS = 3
_CHANCE_BLOCKS = 5
"""Counted as if they disagreed, since among a handful of blocks many agree by chance."""


@dataclass(frozen=True, eq=False)
class Blocks:
    centres: Array
    """Of the blocks that were found where they were expected."""
    shifts: Array
    """At which each fits best, in voxels."""
    agreement: float
    """The share of all blocks with detail that were found where they were expected."""


def match_blocks(fixed: Structure, moved: Structure) -> Blocks:
    """A block is expected in its place, or shifted as the blocks around it are."""
    shape = np.array(fixed.shown.shape)
    dims = 2 if shape[0] == 1 else 3
    side = int(np.clip(shape.max() // 4, _SMALLEST_SIDE_VOXELS[dims], _SIDE_VOXELS[dims]))
    sides = np.minimum(side, shape)
    reach = np.minimum(_REACH_VOXELS[dims], sides // 2)
    corners = _detailed_corners(fixed, moved, sides)
    if not len(corners):
        return Blocks(corners, corners, 0)

    field = moved.padded(reach)
    maps = []
    for corner in corners:
        template = fixed.part(box_between(corner, corner + sides))
        correlation, shared = correlations(template, field.part(box_between(corner, corner + sides + 2 * reach)))
        maps.append(np.where(shared >= _LEAST_SHOWN, correlation, 0))
    peaks = np.array([correlation.max() for correlation in maps])
    shifts = np.array([_peak(correlation) for correlation in maps]) - reach
    is_matched = peaks >= _LEAST_CORRELATION
    surprises = np.linalg.norm(shifts - _neighbours_shifts(corners, sides, shifts, is_matched), axis=1)

    is_expected = surprises <= _SAME_SHIFT_VOXELS
    # Along a straight edge, every shift fits about as well as the best.
    fits_in_place = np.array([correlation[*reach] for correlation in maps]) >= _AS_GOOD_SHARE * peaks
    # Breathing shifts each block differently, but leaves it far more alike than another patient's could be.
    is_unmistakable = (peaks >= _UNMISTAKABLE_CORRELATION) & (surprises <= _NEAR_SHIFT_VOXELS)
    agrees = is_matched & (is_expected | fits_in_place | is_unmistakable)
    shifts[fits_in_place & ~is_expected] = 0
    centres = corners + (sides - 1) / 2
    return Blocks(centres[agrees], shifts[agrees], int(agrees.sum()) / (len(agrees) + _CHANCE_BLOCKS))


def _detailed_corners(fixed: Structure, moved: Structure, sides: Array) -> Array:
    """Blocks that both images show, and that hold more than noise."""
    both = fixed.shown & moved.shown
    contrast = np.sqrt(fixed.contrast * moved.contrast)
    dims = np.count_nonzero(sides > 1)
    stride = max(_LEAST_STRIDE_SHARE * sides.max(), (both.sum() / _USUAL_BLOCKS) ** (1 / dims))
    starts = [np.linspace(0, room, 1 + round(room / stride)).astype(int) for room in np.subtract(both.shape, sides)]
    corners = np.array(list(itertools.product(*starts)))
    boxes = [box_between(corner, corner + sides) for corner in corners]
    contrasts = np.array([contrast[box].mean() * (both[box].mean() >= _LEAST_SHOWN) for box in boxes])
    if not contrasts.any():
        return corners[:0]
    detailed = corners[contrasts >= _LEAST_CONTRAST_SHARE * np.percentile(contrasts[contrasts > 0], 90)]
    return np.asarray(detailed)


def _peak(correlation: Array) -> Array:
    """To a fraction of a voxel, by a parabola along each axis."""
    index = np.array(np.unravel_index(correlation.argmax(), correlation.shape))
    peak = index.astype(float)
    for axis, step in enumerate(np.eye(3, dtype=int)):
        if 0 < index[axis] < correlation.shape[axis] - 1:
            before, top, after = (correlation[*place] for place in (index - step, index, index + step))
            peak[axis] += (after - before) / (2 * (2 * top - before - after) + 1e-9)
    return peak


def _neighbours_shifts(corners: Array, sides: Array, shifts: Array, is_matched: Array) -> Array:
    """The median shift of the nearest blocks. Those that overlap a block would agree with it by chance too."""
    expected = np.zeros_like(shifts)
    for index, corner in enumerate(corners):
        offsets = np.abs(corners - corner)
        others = np.flatnonzero(is_matched & (offsets >= _LEAST_STRIDE_SHARE * sides).any(axis=1))
        nearest = others[np.argsort(np.linalg.norm(offsets[others], axis=1), kind="stable")[:_NEIGHBOURS]]
        if len(nearest) == _NEIGHBOURS:
            expected[index] = np.median(shifts[nearest], axis=0)
    return expected
