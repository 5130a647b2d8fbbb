"""What one class of a validation case comes to at each threshold. It is small, and all that fitting needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.data.labels.meaning import IGNORED
from speckseg.detection.matching import is_flood, overlap_links
from speckseg.detection.probabilities import ProbabilityMaps

THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# Beyond these, following each component would take more memory than training does, and tell nothing.
MOST_MARKED_VOXELS = 4_000_000
MOST_COMPONENTS = 50_000
_MOST_TRUTH_RATIO = 4


@dataclass(frozen=True, eq=False)
class Parts:
    """The predicted components at one threshold."""

    mean_probabilities: Array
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
    parts: Sequence[Parts | None]
    """None where the case is swamped: marked too widely, or in too many places, to follow each component."""


def sweep_case(maps: ProbabilityMaps, true_classes: Array, lesions: Sequence[Components]) -> list[Sweep]:
    """One for each class, from the upright class map and each class's lesions in it."""
    return [_sweep(maps, true_classes, index, truth) for index, truth in enumerate(lesions)]


def _sweep(maps: ProbabilityMaps, true_classes: Array, index: int, truth: Components) -> Sweep:
    scale = maps.working.voxels_each
    most_voxels = max(MOST_MARKED_VOXELS, _MOST_TRUTH_RATIO * len(truth.flat_indices))
    marked = np.array([maps.marked_voxels(index, threshold) for threshold in THRESHOLDS])
    shared = np.zeros(len(THRESHOLDS))
    parts: list[Parts | None] = [None] * len(THRESHOLDS)
    for level in np.flatnonzero(marked <= most_voxels).tolist():
        found, means = maps.components(index, THRESHOLDS[level])
        if found.count > max(MOST_COMPONENTS, _MOST_TRUTH_RATIO * truth.count):
            continue
        under = true_classes.take(found.flat_indices)
        judged = found.means(under != IGNORED) > 0
        marked[level] = np.count_nonzero(under != IGNORED)
        shared[level] = np.count_nonzero(under == index + 1)
        links = np.empty((0, 2), int) if is_flood(truth, found) else overlap_links(truth, found.kept(judged))
        parts[level] = Parts(means[judged], scale * found.voxels[judged], links)
    return Sweep(truth.count, scale * len(truth.flat_indices), scale * marked, scale * shared, parts)


def joined_parts(cases: Sequence[Sweep], level: int) -> Parts:
    """The parts at one threshold, as if the cases were one. A swamped case finds nothing."""
    nothing = Parts(np.empty(0), np.empty(0), np.empty((0, 2), int))
    own = [case.parts[level] or nothing for case in cases]
    counts = np.array([(case.lesions, len(parts.voxels)) for case, parts in zip(cases, own, strict=True)])
    return Parts(
        np.concatenate([parts.mean_probabilities for parts in own]),
        np.concatenate([parts.voxels for parts in own]),
        np.concatenate([parts.links + first for parts, first in zip(own, counts.cumsum(axis=0) - counts, strict=True)]),
    )
