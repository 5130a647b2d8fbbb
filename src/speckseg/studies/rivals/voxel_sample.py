"""The voxels that a forest learns from: of the lesions, of their rims, and of the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from speckseg.core.arrays import Array
from speckseg.core.progress import track
from speckseg.data.audit.dataset import Audit
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.meaning import IGNORED
from speckseg.studies.rivals.filter_bank import FilterBank

_LESION_VOXELS = 10_000
_RIM_VOXELS = 15_000
_OTHER_VOXELS = 75_000
_RIM_WIDTH_VOXELS = 3
_MAX_CASES = 200
_MAX_FILTERED_VOXELS = 50_000_000


@dataclass(frozen=True, eq=False)
class VoxelSample:
    """Each array has a row for each voxel."""

    values: Array
    classes: Array
    weights: Array
    """How many of its case's voxels each stands for."""
    cases: Array
    halves: Array
    """0 or 1, and the same throughout a patient."""

    def mean_dice(self, is_marked: Array) -> float:
        """An estimate for the whole images, over the cases with lesions."""
        is_lesion = self.classes > 0
        true = np.bincount(self.cases, self.weights * is_lesion)
        marked = np.bincount(self.cases, self.weights * is_marked)
        overlap = np.bincount(self.cases, self.weights * (is_lesion & is_marked))
        has_lesions = true > 0
        return float(np.mean(2 * overlap[has_lesions] / (true + marked)[has_lesions])) if has_lesions.any() else 0.0


def sample_voxels(audit: Audit, filters: FilterBank, random: np.random.Generator) -> VoxelSample:
    cases = _affordable_cases(audit, filters, random)
    patients = list(dict.fromkeys(case.group for case in cases))
    parts = []
    for number, case in enumerate(track(cases, "Filtering")):
        image = read_case_image(case)
        responses = filters.respond(image)
        classes = responses.classes_here(read_case_classes(case, audit.labels, image.grid))
        half = patients.index(case.group) % 2
        for indices, quota in _strata(classes.reshape(responses.shape)):
            count = min(len(indices), quota // len(cases))
            drawn = random.choice(indices, count, replace=False)
            constants = (np.full(count, value) for value in (len(indices) / max(count, 1), number, half))
            parts.append((responses.values[:, drawn].T, classes[drawn], *constants))
    return VoxelSample(*map(np.concatenate, zip(*parts, strict=True)))


def _affordable_cases(audit: Audit, filters: FilterBank, random: np.random.Generator) -> list[Case]:
    """A random choice, whose first case has lesions."""
    training = audit.side("train")
    cases = [training[index] for index in random.permutation(len(training))]
    first = next(case for case in cases if audit.facts[case.name].has_lesions)
    cases.sort(key=lambda case: case is not first)
    voxels_a_case = np.median(np.prod(np.maximum(1, audit.fingerprint.extents / filters.spacing), axis=1))
    return cases[: int(np.clip(_MAX_FILTERED_VOXELS / voxels_a_case, 8, _MAX_CASES))]


def _strata(classes: Array) -> Iterator[tuple[Array, int]]:
    """The flat indices of each kind of voxel, and how many of that kind all cases give together."""
    is_lesion = (classes > 0) & (classes != IGNORED)
    is_near = ndimage.maximum_filter(is_lesion, 2 * _RIM_WIDTH_VOXELS + 1)
    yield np.flatnonzero(is_lesion), _LESION_VOXELS
    yield np.flatnonzero(is_near & (classes == 0)), _RIM_VOXELS
    yield np.flatnonzero(~is_near & (classes == 0)), _OTHER_VOXELS
