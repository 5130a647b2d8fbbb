"""The stage itself: probabilities, candidates, scored candidates, kept lesions. No candidate affects another."""

from collections.abc import Sequence
from dataclasses import dataclass

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.detection.operating_point import OperatingPoint
from speckseg.detection.probabilities import ProbabilityMaps


@dataclass(frozen=True, eq=False)
class Candidates:
    """The connected components of one class at a threshold, on the upright grid."""

    components: Components
    mean_probabilities: Array
    working_voxels: Array


@dataclass(frozen=True, eq=False)
class ScoredCandidates:
    components: Components
    confidences: Array


def find_candidates(maps: ProbabilityMaps, class_index: int, threshold: float) -> Candidates:
    components, mean_probabilities = maps.components(class_index, threshold)
    return Candidates(components, mean_probabilities, components.voxels * maps.working.voxels_each)


def keep_lesions(candidates: Candidates, point: OperatingPoint) -> ScoredCandidates:
    """Score the candidates, and keep those that reach the point's limits."""
    confidences = point.confidences(candidates.mean_probabilities, candidates.working_voxels)
    is_kept = point.keeps(confidences, candidates.working_voxels)
    return ScoredCandidates(candidates.components.kept(is_kept), confidences[is_kept])


def detect(maps: ProbabilityMaps, points: Sequence[OperatingPoint]) -> list[ScoredCandidates]:
    """For each class, the lesions that its operating point keeps."""
    return [keep_lesions(find_candidates(maps, index, point.threshold), point) for index, point in enumerate(points)]
