"""The lesions of a mask, measured and numbered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components, find_components
from speckseg.core.image import Image
from speckseg.core.lesion import LesionMeasures, measure_lesions
from speckseg.core.lesion_tables import LesionLoad, large_enough, lesion_loads, size_unit_of


@dataclass(frozen=True, eq=False)
class NumberedLesions:
    """Those that reach the minimum size, of all classes, from the largest down."""

    measures: list[LesionMeasures]
    components: Components
    """In the same order."""
    loads: list[LesionLoad]
    """One for each class."""


def number_lesions(
    case: str, classes: Array, labels: Sequence[str], image: Image, min_size: float, has_intensities: bool
) -> NumberedLesions:
    """`classes` is an upright class map on the image's grid, and `labels` names its classes."""
    parts = [find_components(classes == number) for number in range(1, len(labels) + 1)]
    measures: list[LesionMeasures] = []
    owners = []
    for label, part in zip(labels, parts, strict=True):
        owners.append(part.owners + len(measures))
        measures += measure_lesions(part, np.ones(part.count), image.grid, label, image)
    loads = list(lesion_loads(case, labels, measures, size_unit_of(image.grid), min_size))

    order = np.argsort([-lesion.voxels for lesion in measures], kind="stable")
    counted = large_enough((measures[index] for index in order), min_size)
    if not has_intensities:
        counted = [replace(lesion, mean_intensity=None, peak_intensity=None) for lesion in counted]
    flat_indices = np.concatenate([part.flat_indices for part in parts])
    ascending = np.argsort(flat_indices, kind="stable")
    everything = Components(classes.shape, flat_indices[ascending], np.concatenate(owners)[ascending], len(measures))
    ranks = np.argsort(order)
    return NumberedLesions(counted, everything.regrouped(np.where(ranks < len(counted), ranks, -1)), loads)
