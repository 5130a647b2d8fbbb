"""Divide a patch among its lesions, so that a loss can count each alike."""

import cv2
import numpy as np

from speckseg.image import Array

MAX_REGIONS = 32
_FRAGMENT_PX = 12


def lesion_regions(covers: Array) -> Array:
    """For (..., rows, columns), the number of the lesion nearest to each pixel. A fragment joins its neighbour."""
    regions = np.zeros(covers.shape, np.uint8)
    for index in np.ndindex(covers.shape[:-2]):
        _, parts, facts, _ = cv2.connectedComponentsWithStats((covers[index] > 0.5).view(np.uint8))
        areas_px = np.append(0, facts[1:, cv2.CC_STAT_AREA])
        largest = np.argsort(-areas_px, kind="stable")[:MAX_REGIONS]
        if len(lesions := largest[areas_px[largest] >= _FRAGMENT_PX]) > 1:
            outside = np.isin(np.arange(len(areas_px)), lesions, invert=True)[np.asarray(parts, np.int32)]
            regions[index] = cv2.distanceTransformWithLabels(outside.view(np.uint8), cv2.DIST_L2, 3)[1] - 1
    return regions
