"""The six metrics of the PraNet toolbox, on which CaraNet's tables rest.

An 8-bit map has 256 levels, so all but the weighted F-measure follow from histograms on and off the mask.
"""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from speckseg.core.arrays import Array

_EPS = 2.0**-52
_BLUR_REACH_PX = 3
_FULL_WEIGHT_PX = 120  # From this distance on, an error's weight is 2 to seven digits.
# Every pixel that the blur reaches has its nearest mask pixel at one of these offsets.
_OFFSET_REACH_PX = 4
_SQUARE = itertools.product(range(-_OFFSET_REACH_PX, _OFFSET_REACH_PX + 1), repeat=2)
_OFFSETS = np.array(sorted(_SQUARE, key=lambda offset: (math.hypot(*offset), offset[1], offset[0]))[1:61])


@dataclass(frozen=True, eq=False)
class PolypScores:
    mdice: float
    miou: float
    weighted_f: float
    s_measure: float
    e_curve: Array
    """E at each of 256 thresholds. The best threshold is picked after averaging over images."""
    mae: float


def polyp_scores(levels: Array, truth: Array) -> PolypScores:
    """`levels` is a 2D uint8 map, which is stretched to fill 0 to 1, and `truth` a boolean mask."""
    levels = np.ascontiguousarray(levels)
    mask = np.ascontiguousarray(truth).view(np.uint8)
    quadrants = _quadrant_histograms(levels, mask)
    off, on = quadrants.sum(axis=0)
    used = np.flatnonzero(off + on)
    low, span = (used[0], used[-1] - used[0]) if len(used) > 1 else (0, 255)
    shifted = np.clip(np.arange(256) - low, 0, span)
    values = shifted / span
    stretched = shifted * 255 // span
    false = _at_or_above(np.bincount(stretched, off, 256))
    true = _at_or_above(np.bincount(stretched, on, 256))
    size = on.sum()
    pixels = levels.size
    return PolypScores(
        mdice=float(np.mean(2 * true / np.maximum(true + false + size, 1))),
        miou=float(np.mean(true / np.maximum(false + size, 1))),
        weighted_f=_weighted_f(levels, mask, values, float(off @ values)) if size else 0.0,
        s_measure=_s_measure(quadrants, values),
        e_curve=_e_curve(true, false, size, pixels),
        mae=float((off @ values + on @ (1 - values)) / pixels),
    )


def _at_or_above(histogram: Array) -> Array:
    return histogram[::-1].cumsum()[::-1]


def _quadrant_histograms(levels: Array, mask: Array) -> Array:
    """(4, 2, 256): the levels off and on the mask, in the rectangles that meet at its centroid."""
    halves = []
    for axis in (1, 0):
        profile = cv2.reduce(mask, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel().astype(np.int64)
        mean_position = profile @ np.arange(1, len(profile) + 1) / max(1, int(profile.sum()))
        centroid = math.floor(mean_position + 0.5)
        halves.append((slice(centroid), slice(centroid, None)))
    histograms = np.zeros((4, 2, 256))
    for index, part in enumerate(itertools.product(*halves)):
        if levels[part].size:
            histograms[index] = cv2.calcHist([mask[part], levels[part]], [0, 1], None, [2, 256], [0, 2, 0, 256])
    return histograms


def _e_curve(true: Array, false: Array, size: float, pixels: int) -> Array:
    chosen = true + false
    if size in (0, pixels):
        return np.asarray((chosen if size else pixels - chosen) / (pixels - 1 + _EPS))
    counts = {(1, 1): true, (1, 0): false, (0, 1): size - true, (0, 0): pixels - size - false}
    total = np.zeros(256)
    for (predicted, actual), count in counts.items():
        predicted_bias = predicted - chosen / pixels
        true_bias = actual - size / pixels
        alignment = 2 * predicted_bias * true_bias / (predicted_bias**2 + true_bias**2 + _EPS)
        total += count * (1 + alignment) ** 2 / 4
    return total / (pixels - 1 + _EPS)


def _s_measure(quadrants: Array, values: Array) -> float:
    off, on = quadrants.sum(axis=0)
    pixels = quadrants.sum()
    share = on.sum() / pixels
    mean = (off + on) @ values / pixels
    if share in (0, 1):
        return float(mean if share else 1 - mean)
    by_object = share * _object_score(on, values) + (1 - share) * _object_score(off, 1 - values)
    by_region = sum(part.sum() / pixels * _region_score(part, values) for part in quadrants if part.any())
    return float(max(0, (by_object + by_region) / 2))


def _object_score(counts: Array, values: Array) -> float:
    mean = counts @ values / counts.sum()
    deviation = math.sqrt(counts @ (values - mean) ** 2 / max(1, counts.sum() - 1))
    return float(2 * mean / (mean**2 + 1 + deviation + _EPS))


def _region_score(counts: Array, values: Array) -> float:
    """The structural similarity of the map and the mask in one quadrant."""
    pixels = counts.sum()
    by_level = counts.sum(axis=0)
    off, on = counts
    map_mean = (by_level / pixels) @ values
    mask_mean = on.sum() / pixels
    spread = by_level @ (values - map_mean) ** 2 + pixels * mask_mean * (1 - mask_mean)
    covariance = ((1 - mask_mean) * on - mask_mean * off) @ (values - map_mean)
    numerator = 4 * map_mean * mask_mean * covariance / (pixels - 1 + _EPS)
    denominator = (map_mean**2 + mask_mean**2) * spread / (pixels - 1 + _EPS)
    return 1.0 if numerator == denominator == 0 else float(numerator / (denominator + _EPS))


def _around(mask: Array, margin: int) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask)
    return slice(max(0, top - margin), top + height + margin), slice(max(0, left - margin), left + width + margin)


def _weighted_f(levels: Array, mask: Array, values: Array, error_off_mask: float) -> float:
    table = values.astype(np.float32)
    near = _around(mask, _BLUR_REACH_PX)
    inside = _error_on_mask(cv2.LUT(levels[near], 1 - table), mask[near])

    # Errors off the mask weigh 2 - 2^(-distance / 5), so distances matter only where there are errors near it.
    near = _around(mask, _FULL_WEIGHT_PX)
    errors = cv2.LUT(levels[near], table)
    erring = _around((errors > 0).view(np.uint8) | mask[near], 0)
    errors = errors[erring]
    background = 1 - mask[near][erring]
    closeness = cv2.exp(cv2.distanceTransform(background, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * (-math.log(2) / 5))
    outside = 2 * error_off_mask - (errors * closeness * background).sum(dtype=np.float64)

    size = cv2.countNonZero(mask)
    recall = 1 - inside / size
    precision = (size - inside) / (size - inside + outside + _EPS)
    return float(2 * recall * precision / (recall + precision + _EPS))


def _error_on_mask(errors: Array, mask: Array) -> float:
    """The sum over the mask of each error or, where that is smaller, of its blurred surroundings."""
    side = 2 * _BLUR_REACH_PX + 1
    rows, columns = np.nonzero(cv2.dilate(mask, np.ones((side, side), np.uint8)) > mask)
    # Each pixel around the mask takes the error of its nearest mask pixel. Flat indices make the search fast.
    padded = np.pad(mask, _OFFSET_REACH_PX)
    starts = np.ravel_multi_index((rows + _OFFSET_REACH_PX, columns + _OFFSET_REACH_PX), padded.shape)
    steps = _OFFSETS @ np.array([padded.shape[1], 1])
    is_on_mask = padded.ravel()[starts[:, None] + steps]
    nearest = _OFFSETS[is_on_mask.argmax(axis=1)]
    errors[rows, columns] = errors[rows + nearest[:, 0], columns + nearest[:, 1]]
    blurred = cv2.GaussianBlur(errors, (side, side), 5, borderType=cv2.BORDER_CONSTANT)
    return float((np.minimum(errors, blurred) * mask).sum(dtype=np.float64))
