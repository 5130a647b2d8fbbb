"""What one class of a validation case comes to at each threshold. It is small, and all that fitting needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.datasets.labels import IGNORED
from speckseg.evaluation.matching import is_flood, overlap_links
from speckseg.image import Array
from speckseg.inference.operating_point import lags_of
from speckseg.inference.result import Result
from speckseg.lesions import Components
from speckseg.planning.fingerprint import whole_lesions

THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True, eq=False)
class Parts:
    """The predicted components at one threshold."""

    mean_probabilities: Array
    lags: Array
    voxels: Array
    """Of the working grid."""
    links: Array
    """(pairs, 2): a true lesion, and a part that touches it."""


@dataclass(frozen=True, eq=False)
class Sweep:
    lesions: int
    true_voxels: float
    marked_voxels: Array
    """For each threshold, as are the next two."""
    shared_voxels: Array
    parts: Sequence[Parts]


def sweep_case(result: Result, true_classes: Array) -> list[Sweep]:
    """One for each class. The result's maps must reach down to the lowest threshold."""
    lesions = whole_lesions(true_classes, len(result.card.labels.classes))
    return [_sweep(result, true_classes, index, truth) for index, truth in enumerate(lesions)]


def _sweep(result: Result, true_classes: Array, index: int, truth: Components) -> Sweep:
    scale, marked, shared, parts = result.working_voxels_each, [], [], []
    for threshold in THRESHOLDS:
        found, means = result.maps.components(index, threshold)
        under = true_classes.take(found.flat_indices)
        judged = found.means(under != IGNORED) > 0
        marked.append(np.count_nonzero(under != IGNORED))
        shared.append(np.count_nonzero(under == index + 1))
        links = np.empty((0, 2), int) if is_flood(truth, found) else overlap_links(truth, found.kept(judged))
        parts.append(Parts(means[judged], lags_of(means)[judged], scale * found.voxels[judged], links))
    return Sweep(
        truth.count, scale * len(truth.flat_indices), scale * np.array(marked), scale * np.array(shared), parts
    )


def joined_parts(cases: Sequence[Sweep], level: int) -> Parts:
    """The parts at one threshold, as if the cases were one."""
    own = [case.parts[level] for case in cases]
    counts = np.array([(case.lesions, len(parts.voxels)) for case, parts in zip(cases, own, strict=True)])
    return Parts(
        np.concatenate([parts.mean_probabilities for parts in own]),
        np.concatenate([parts.lags for parts in own]),
        np.concatenate([parts.voxels for parts in own]),
        np.concatenate([parts.links + first for parts, first in zip(own, counts.cumsum(axis=0) - counts, strict=True)]),
    )
