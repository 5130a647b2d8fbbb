"""Masks to score, and short ways to score them."""

import numpy as np
from samples import ball, save
from scipy import ndimage

from speckseg import Image
from speckseg.evaluation.protocols import score_class
from speckseg.evaluation.records import Masks, Rules, Subject
from speckseg.evaluation.totals import Burden, CaseTotals


def score(predicted, truth, spacing=(1, 1, 1), probability=None, **rules):
    grid = Image(truth.T, np.diag([*spacing[::-1], 1])).grid
    return score_class(Subject("a", "a", "1"), Masks(predicted, truth, grid, probability), Rules(**rules))[:2]


def metrics(*arguments, **options):
    return score(*arguments, **options)[0][0].metrics


def boxes(*spans, shape=(8, 10, 80)):
    """Boxes of 4x4 voxels across, between the given columns."""
    mask = np.zeros(shape, bool)
    for start, stop in spans:
        mask[2:6, 2:6, start:stop] = True
    return mask


def blobs(seed, shape):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return field > np.percentile(field, 85)


MARKUP = "<img src=x onerror=alert(1)>&$x^$"


DISCS = [ball((64, 64), (30, 30), radius) for radius in range(2, 18)]


def write_masks(folder, masks, name="{}.png", value=255):
    for number, mask in enumerate(masks):
        save(folder / name.format(f"case{number}"), mask * np.uint8(value))
    return folder


def case_totals(first, second, scores=None, repeats=1, unit="mm3", label="lesion"):
    """One patient for each pair of loads, with `repeats` equal cases. A load above 0 is one lesion."""
    return [
        CaseTotals(
            Subject(f"{number}-{visit}", str(number), label),
            *(Burden(int(load > 0), float(load)) for load in loads),
            unit,
            None if scores is None else float(scores[number]),
        )
        for number, loads in enumerate(zip(first, second, strict=True))
        for visit in range(repeats)
    ]
