"""Draw a diseased case, and then one of its lesions."""

from collections.abc import Iterator, Sequence

import numpy as np

from speckseg.config.plan import Plan
from speckseg.training.cache import CachedCase
from speckseg.training.samplers.interface import Place


class LesionSampler:
    def __init__(self, cases: Sequence[CachedCase], plan: Plan, seed: int) -> None:
        self._cases = cases
        self._diseased = [case for case in cases if len(case.lesion_points)]
        self._by_length = plan.close_up.enabled
        self._lesion_share = plan.training.lesion_share

    def places(self, step: int, count: int, random: np.random.Generator) -> Iterator[Place]:
        # Rounding at random, not drawing each patch at random, leaves no batch without a lesion.
        with_lesion = int(self._lesion_share * count + random.random()) if self._diseased else 0
        for _ in range(with_lesion):
            # By case first, so that the pieces of one ragged tumour do not crowd out the other cases.
            case = self._diseased[int(random.integers(len(self._diseased)))]
            # One patch shows only a part of a long lesion. Close-ups favour the small ones, and make up for this.
            points = random.choice(case.lesion_points, p=case.length_shares if self._by_length else None)
            yield case, points[random.integers(len(points))]
        for _ in range(count - with_lesion):
            case = self._cases[int(random.integers(len(self._cases)))]
            yield case, case.any_point(random)
