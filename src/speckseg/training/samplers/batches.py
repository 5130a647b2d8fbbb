"""Make the batch of a step: draw places, cut patches there, and augment them."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core import distributed
from speckseg.core.arrays import Array
from speckseg.training.augmentation.samples import Stack
from speckseg.training.augmentation.transforms import PATCH_TRANSFORMS, STACK_TRANSFORMS
from speckseg.training.cache import CachedCase
from speckseg.training.losses.lesion_dice import lesion_regions
from speckseg.training.samplers.by_epochs import EpochSampler
from speckseg.training.samplers.by_lesions import LesionSampler
from speckseg.training.samplers.cutting import cut_patch
from speckseg.training.samplers.interface import Place, Sampler

_SAMPLERS: dict[str, Callable[[Sequence[CachedCase], Plan, int], Sampler]] = {
    "lesions": LesionSampler,
    "epochs": EpochSampler,
}
_OPEN_CASES = 80  # Each holds two files open, and macOS allows a process 256.


@dataclass(frozen=True, eq=False)
class Batch:
    images: Array
    """(batch, channels, *space)."""
    targets: Array
    """(batch, classes, *space): how much of each voxel the class covers."""
    weights: Array | None
    """(batch, 1, *space): 0 on ignored voxels. None if there are none."""
    regions: Array | None = None
    """Like the targets: the number of the nearest lesion, if the loss asks for it."""


class Batches:
    """A batch depends on the seed and the step alone, so batches can be made in any order and on any thread."""

    def __init__(self, cases: Sequence[CachedCase], plan: Plan, class_count: int, seed: int) -> None:
        self.batch_size = plan.training.batch_size
        """Of all processes together. Each draws its part."""
        self._plan = plan
        self._class_count = class_count
        self._seed = seed
        self._rank = distributed.rank()
        self._process_count = distributed.process_count()
        self._sampler = _SAMPLERS[plan.training.sampling](cases, plan, seed)
        self._open = functools.lru_cache(_OPEN_CASES)(CachedCase.open)

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self._seed, step, self._rank])
        count = math.ceil(self.batch_size / self._process_count)
        patches = [self._patch(place, random) for place in self._sampler.places(step, count, random)]
        shape = (count, -1, *self._plan.preprocessing.network_sides)
        images, covers = (np.stack(parts).reshape(shape) for parts in zip(*patches, strict=True))
        stack = Stack(images, covers)
        for transform in STACK_TRANSFORMS:
            transform(stack, self._plan, random)
        targets, ignored = np.split(covers, [-1], axis=1)
        weights = 1 - ignored if ignored.any() else None
        regions = lesion_regions(targets) if self._plan.training.lesion_dice_weight else None
        return Batch(images, targets, weights, regions)

    def close_cases(self) -> None:
        """Their mapped pages count as memory in use. They open again when needed."""
        self._open.cache_clear()

    def _patch(self, place: Place, random: np.random.Generator) -> tuple[Array, Array]:
        case, point = place
        patch = cut_patch(*self._open(case), point, self._plan, self._class_count, random)
        for transform in PATCH_TRANSFORMS:
            transform(patch, self._plan, random)
        return patch.oriented()
