"""A lesion's probabilities in one part of the image, and how prompts overrule them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import Box, box_between, box_corners
from speckseg.core.components import find_components
from speckseg.preprocessing.prompts import Prompts


@dataclass(frozen=True, eq=False)
class Sketch:
    box: Box
    """Where the probabilities lie, on the prompts' grid."""
    probabilities: Array
    class_index: int = 0

    @property
    def corner(self) -> Array:
        return np.asarray(box_corners(self.box)[0])

    @property
    def points(self) -> Array:
        """(points, 3) of the lesion, on the prompts' grid."""
        return np.asarray(np.argwhere(self.probabilities >= 0.5) + self.corner)

    def obeying(self, prompts: Prompts) -> Self:
        """With the probabilities of the prompted lesion, and 0 elsewhere."""
        shown = prompts.within(self.box)
        probabilities = self.probabilities.copy()
        if shown.box:
            allowed = np.zeros(probabilities.shape, bool)
            allowed[box_between(*np.maximum(box_corners(shown.box), 0))] = True
            probabilities *= allowed
        inside = np.ravel_multi_index(tuple(shown.inside.T), probabilities.shape)
        probabilities.put(inside, 1)
        probabilities[tuple(shown.outside.T)] = 0
        parts = find_components(probabilities >= 0.5)
        if len(inside):
            meant = parts.owners[np.searchsorted(parts.flat_indices, inside)]
        elif shown.start is None:
            meant = np.argsort(parts.voxels)[-1:]
        else:
            meant = np.argsort(parts.means(shown.start.take(parts.flat_indices)) * parts.voxels)[-1:]
        kept = parts.flat_indices[np.isin(parts.owners, meant)]
        lesion = np.zeros_like(probabilities)
        lesion.put(kept, probabilities.take(kept))
        return replace(self, probabilities=lesion)
