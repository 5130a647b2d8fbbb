"""What every sampler does."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from speckseg.core.arrays import Array
from speckseg.training.cache import CachedCase

Place = tuple[CachedCase, Array]
"""A case, and the voxel of its working grid that a patch is to hold."""


class Sampler(Protocol):
    def places(self, step: int, count: int, random: np.random.Generator) -> Iterator[Place]:
        """Where this process's `count` patches of a step lie."""
