"""As in the papers: draw every 2D image once an epoch, or every slice that holds the target."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core import distributed
from speckseg.core.arrays import Array
from speckseg.training.cache import CachedCase
from speckseg.training.samplers.interface import Place


class EpochSampler:
    def __init__(self, cases: Sequence[CachedCase], plan: Plan, seed: int) -> None:
        self._slices = epoch_slices(cases, plan)
        self._seed = seed
        self._rank = distributed.rank()
        self._process_count = distributed.process_count()
        self._epoch_order = functools.lru_cache(2)(self._shuffled_slices)

    def places(self, step: int, count: int, random: np.random.Generator) -> Iterator[Place]:
        first = (step * self._process_count + self._rank) * count
        for drawn in range(first, first + count):
            epoch, position = divmod(drawn, len(self._slices))
            case, depth = self._slices[self._epoch_order(epoch)[position]]
            yield case, np.array([depth, *random.integers(*case.content_box[:, 1:])])

    def _shuffled_slices(self, epoch: int) -> Array:
        return np.random.default_rng([self._seed, epoch, 0, 1]).permutation(len(self._slices))


def epoch_slices(cases: Sequence[CachedCase], plan: Plan) -> list[tuple[CachedCase, int]]:
    """Each case with the depth of each slice that an epoch shows."""
    if plan.preprocessing.image_dims == 2:
        return [(case, 0) for case in cases]
    return [(case, depth) for case in cases for depth in case.target_depths()]
