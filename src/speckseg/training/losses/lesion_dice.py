"""A Dice term for each lesion. A patch is divided among its lesions, so that each counts alike."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor

from speckseg.core.arrays import Array
from speckseg.training.losses.terms import class_probabilities

MAX_REGIONS = 32
_FRAGMENT_PX = 12


def lesion_contours(cover: Array) -> Sequence[Array]:
    """One for each lesion of a plane, and for each hole. They are found far faster than its components."""
    return cv2.findContours((cover > 0.5).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]


def lesion_regions(covers: Array) -> Array:
    """For (..., rows, columns), the number of the lesion nearest to each pixel. A fragment joins its neighbour."""
    regions = np.zeros(covers.shape, np.uint8)
    for index in np.ndindex(covers.shape[:-2]):
        if len(lesion_contours(covers[index])) < 2:
            continue
        _, parts, facts, _ = cv2.connectedComponentsWithStats((covers[index] > 0.5).view(np.uint8))
        areas_px = np.append(0, facts[1:, cv2.CC_STAT_AREA])
        largest = np.argsort(-areas_px, kind="stable")[:MAX_REGIONS]
        lesions = largest[areas_px[largest] >= _FRAGMENT_PX]
        if len(lesions) > 1:
            outside = np.isin(np.arange(len(areas_px)), lesions, invert=True)[np.asarray(parts, np.int32)]
            regions[index] = cv2.distanceTransformWithLabels(outside.view(np.uint8), cv2.DIST_L2, 3)[1] - 1
    return regions


def lesion_dice(logits: Tensor, targets: Tensor, weights: Tensor | None, regions: Tensor) -> Tensor:
    """1 minus the mean Dice of the regions that hold a lesion. `regions` numbers them within each plane."""
    probabilities = class_probabilities(logits)
    numbers = regions.flatten(2).long()
    zeros = targets.new_zeros((*targets.shape[:2], MAX_REGIONS))
    overlap, marked, true = (
        zeros.scatter_add(2, numbers, (values if weights is None else values * weights).flatten(2))
        for values in (probabilities * targets, probabilities, targets)
    )
    holds_lesion = true > 0.5
    return ((1 - (2 * overlap + 1) / (marked + true + 1)) * holds_lesion).sum() / holds_lesion.sum().clamp_min(1)
