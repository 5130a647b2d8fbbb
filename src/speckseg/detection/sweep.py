"""What one class of a validation case comes to at each threshold. It is small, and all that fitting needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.data.labels.meaning import IGNORED
from speckseg.detection.candidates import find_candidates
from speckseg.detection.matching import is_flood, overlap_links
from speckseg.detection.probabilities import ProbabilityMaps

THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# Beyond these, following each component would take more memory than training does, and tell nothing.
MOST_MARKED_VOXELS = 4_000_000
MOST_COMPONENTS = 50_000
_MOST_TRUTH_RATIO = 4


@dataclass(frozen=True, eq=False)
class Level:
    """The candidates at one threshold, without their voxels."""

    mean_probabilities: Array
    working_voxels: Array
    links: Array
    """(pairs, 2): a true lesion, and a candidate that touches it."""


@dataclass(frozen=True, eq=False)
class Sweep:
    lesions: int
    true_voxels: float
    marked_voxels: Array
    """For each threshold, as are the next two."""
    shared_voxels: Array
    levels: Sequence[Level | None]
    """None where the case is swamped: marked too widely, or in too many places, to follow each component."""


def sweep_case(maps: ProbabilityMaps, true_classes: Array, lesions: Sequence[Components]) -> list[Sweep]:
    """One for each class, from the upright class map and each class's lesions in it."""
    return [_sweep(maps, true_classes, index, truth) for index, truth in enumerate(lesions)]


def _sweep(maps: ProbabilityMaps, true_classes: Array, index: int, truth: Components) -> Sweep:
    scale = maps.working.voxels_each
    most_voxels = max(MOST_MARKED_VOXELS, _MOST_TRUTH_RATIO * len(truth.flat_indices))
    marked = np.array([maps.marked_voxels(index, threshold) for threshold in THRESHOLDS])
    shared = np.zeros(len(THRESHOLDS))
    levels: list[Level | None] = [None] * len(THRESHOLDS)
    for number in np.flatnonzero(marked <= most_voxels).tolist():
        candidates = find_candidates(maps, index, THRESHOLDS[number])
        found = candidates.components
        if found.count > max(MOST_COMPONENTS, _MOST_TRUTH_RATIO * truth.count):
            continue
        under = true_classes.take(found.flat_indices)
        judged = found.means(under != IGNORED) > 0
        marked[number] = np.count_nonzero(under != IGNORED)
        shared[number] = np.count_nonzero(under == index + 1)
        links = np.empty((0, 2), int) if is_flood(truth, found) else overlap_links(truth, found.kept(judged))
        levels[number] = Level(candidates.mean_probabilities[judged], candidates.working_voxels[judged], links)
    return Sweep(truth.count, scale * len(truth.flat_indices), scale * marked, scale * shared, levels)


def pooled_level(cases: Sequence[Sweep], number: int) -> Level:
    """The candidates at one threshold, as if the cases were one. A swamped case finds nothing."""
    nothing = Level(np.empty(0), np.empty(0), np.empty((0, 2), int))
    levels = [case.levels[number] or nothing for case in cases]
    counts = np.array([(case.lesions, len(level.working_voxels)) for case, level in zip(cases, levels, strict=True)])
    offsets = counts.cumsum(axis=0) - counts
    return Level(
        np.concatenate([level.mean_probabilities for level in levels]),
        np.concatenate([level.working_voxels for level in levels]),
        np.concatenate([level.links + offset for level, offset in zip(levels, offsets, strict=True)]),
    )
