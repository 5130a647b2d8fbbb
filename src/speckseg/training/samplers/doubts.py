"""Collect the first pass's real errors and doubts from the training batches, for the close-up stage to learn from."""

from collections.abc import Iterator, Sequence

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import find_components
from speckseg.detection.close_up_candidates import CANDIDATE_THRESHOLD, LEAST_PEAK, click_on, first_score
from speckseg.preprocessing.framing import centre_and_extent
from speckseg.training.augmentation.samples import Placement
from speckseg.training.state import Doubt

_SURE_SCORE = 0.85
_MOST_IN_A_PATCH = 2


def find_doubts(foreground: Array, labelled: Array, placements: Sequence[tuple[int, Placement]]) -> Iterator[Doubt]:
    """The candidates that are false, or true but faint. Without the latter, a close-up would learn that faint is false.

    Args:
        foreground: (patches, *space), the probability of any lesion.
        labelled: Likewise, how much of each voxel is a lesion or ignored.
        placements: For each patch, the number of its case and where it lies there.
    """
    for probabilities, truth, (case, placement) in zip(foreground, labelled, placements, strict=False):
        candidates = find_components(probabilities.reshape(placement.shape) >= CANDIDATE_THRESHOLD)
        for number in np.argsort(-candidates.voxels)[:_MOST_IN_A_PATCH]:
            is_its = candidates.owners == number
            points = candidates.points[is_its]
            first = probabilities.take(candidates.flat_indices[is_its])
            on_lesion = truth.take(candidates.flat_indices[is_its]) > 0.5
            if first.max() < LEAST_PEAK or (on_lesion.any() and first_score(first) >= _SURE_SCORE):
                continue
            click = click_on(points, first * on_lesion if on_lesion.any() else first)
            centre, extent = centre_and_extent(placement.in_case(points))
            yield Doubt(case, placement.in_case(click[None])[0].tolist(), centre.tolist(), extent.tolist())
