"""Test-time augmentation. Look again at what a frame's first pass found: closer if small, and mirrored."""

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.core.boxes import bounding_box, box_corners
from speckseg.model.runtimes.interface import Runtime, probabilities_of
from speckseg.preprocessing.prepared_image import PreparedImage
from speckseg.preprocessing.resampling import resize

SUSPICIOUS = 0.3
FAINTEST = 0.05
WIDEST_SHARE = 0.28  # Of the closer view. Wider findings gain too little for the time of a second pass.


def second_look(first: Array, image: PreparedImage, plan: Plan, runtime: Runtime) -> Array:
    """From the first probabilities (classes, height, width), their mean with the second, on a finer grid."""
    foreground = first.sum(axis=0)
    sides = np.array(plan.preprocessing.patch[1:])
    box = bounding_box(foreground[None] >= min(SUSPICIOUS, foreground.max() / 2))[1:]
    low, high = box_corners(box) / sides
    zoom = plan.detection.second_look_zoom
    if (high - low).max() * zoom > WIDEST_SHARE:
        zoom = 1
    mirrored = tuple(axis for axis in plan.augmentation.flip_axes if axis)
    if zoom == 1 and not (mirrored and _doubt(foreground) > plan.detection.second_look_doubt):
        return first
    finer = np.round(sides * zoom).astype(int)
    corner = np.clip((low + high) / 2 * finer - sides / 2, 0, finer - sides).astype(int)
    window = (slice(None), *map(slice, corner, corner + sides, strict=True))
    closer = image.voxels((1, int(finer[0]), int(finer[1])))[:, 0][window]
    second = probabilities_of(runtime(np.ascontiguousarray(np.flip(closer, mirrored)[None])))[0]
    both = resize(first, (len(first), int(finer[0]), int(finer[1])))
    both[window] = (both[window] + np.flip(second, mirrored)) / 2
    return both


def _doubt(foreground: Array) -> float:
    """The mean of 1 - p, weighted by p."""
    marked = foreground[foreground >= FAINTEST]
    return float(np.average(1 - marked, weights=marked)) if len(marked) else 0
