"""Make the batch of a step: draw places, cut patches there, and augment them."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from speckseg.config.plan import Plan
from speckseg.core import distributed
from speckseg.core.arrays import Array
from speckseg.model.runtimes.torch_runtime import on_device
from speckseg.training.augmentation.flipping import flip
from speckseg.training.augmentation.pasting import paste_lesions
from speckseg.training.augmentation.samples import Patch, Placement, Stack
from speckseg.training.augmentation.transforms import augment_values
from speckseg.training.cache import CachedCase
from speckseg.training.losses.lesion_dice import lesion_regions
from speckseg.training.samplers.by_epochs import EpochSampler
from speckseg.training.samplers.by_lesions import LesionSampler
from speckseg.training.samplers.close_ups import CloseUpSampler
from speckseg.training.samplers.cutting import cut_patch
from speckseg.training.samplers.interface import Sampler
from speckseg.training.state import Doubt

_SAMPLERS: dict[str, Callable[[Sequence[CachedCase], Plan, int], Sampler]] = {
    "lesions": LesionSampler,
    "epochs": EpochSampler,
}
_OPEN_CASES = 80  # Each holds two files open, and macOS allows a process 256.


@dataclass(frozen=True, eq=False)
class Prompted:
    """What the prompt decoder is given and is to answer, for each close-up."""

    prompts: Array
    outlines: Array
    is_lesion: Array
    is_judged: Array


@dataclass(frozen=True, eq=False)
class Batch:
    images: torch.Tensor
    """(batch, channels, *space), on the training device."""
    targets: Array
    """(batch, classes, *space): how much of each voxel's labelled part the class covers."""
    weights: Array | None
    """(batch, 1, *space): 0 on ignored voxels. None if there are none."""
    regions: Array | None = None
    """Like the targets: the number of the nearest lesion, if the loss asks for it."""
    placements: Sequence[tuple[int, Placement]] = ()
    """For the first images, which are the first pass's: the number of the case, and the place in it."""
    prompted: Prompted | None = None
    """For the last images, which are close-ups."""
    close_ups: Batch | None = None
    """They come apart if they have another size."""


class Batches:
    """A batch depends on the seed, the step and the doubts alone, so any thread can make it."""

    def __init__(
        self, cases: Sequence[CachedCase], plan: Plan, class_count: int, seed: int, device: str = "cpu"
    ) -> None:
        self.batch_size = plan.training.batch_size
        """Of all processes together. Each draws its part."""
        self._case_numbers = {case: number for number, case in enumerate(cases)}
        self._close_ups = CloseUpSampler(cases, plan, class_count)
        self._plan = plan
        self._class_count = class_count
        self._seed = seed
        self._device = torch.device(device)
        self._rank = distributed.rank()
        self._process_count = distributed.process_count()
        self._sampler = _SAMPLERS[plan.training.sampling](cases, plan, seed)
        self._open = functools.lru_cache(_OPEN_CASES)(CachedCase.open)

    def batch(self, step: int, doubts: Sequence[Doubt] = ()) -> Batch:
        random = np.random.default_rng([self._seed, step, self._rank])
        count = math.ceil(self.batch_size / self._process_count)
        patches = []
        placements = []
        for case, point in self._sampler.places(step, count, random):
            patch = cut_patch(*self._open(case), point, self._plan, self._class_count, random)
            flip(patch, self._plan, random)
            patches.append(patch)
            placements.append((self._case_numbers[case], patch.placement()))
        stack = _stacked(patches, self._plan.preprocessing.network_sides)
        paste_lesions(stack, self._plan, random)
        if not self._plan.close_up.enabled:
            return self._batch_of(stack, random)
        close_ups, prompted = self._draw_close_ups(max(1, round(count * self._plan.close_up.share)), doubts, random)
        training = self._plan.training
        is_resized = training.first_scale < 1 or training.scales != (1,)
        if is_resized or close_ups.images.shape[2:] != stack.images.shape[2:]:
            apart = replace(self._batch_of(close_ups, random), prompted=prompted)
            return replace(self._batch_of(stack, random), placements=placements, close_ups=apart)
        both = Stack(np.concatenate([stack.images, close_ups.images]), np.concatenate([stack.covers, close_ups.covers]))
        return replace(self._batch_of(both, random), placements=placements, prompted=prompted)

    def close_cases(self) -> None:
        """Their mapped pages count as memory in use. They open again when needed."""
        self._open.cache_clear()

    def _draw_close_ups(
        self, count: int, doubts: Sequence[Doubt], random: np.random.Generator
    ) -> tuple[Stack, Prompted]:
        drawn = [self._close_ups.draw(doubts, random) for _ in range(count)]
        for each in drawn:
            flip(each.patch, self._plan, random)
        stack = _stacked([each.patch for each in drawn], self._plan.close_up_sides)
        covers, outlines, prompts = np.split(stack.covers, [self._class_count + 1, self._class_count + 2], axis=1)
        outlines = _share_of_labelled(outlines, 1 - covers[:, -1:])
        is_lesion, is_judged = np.array([(each.is_lesion, each.is_judged) for each in drawn], np.float32).T
        return Stack(stack.images, covers), Prompted(prompts, outlines, is_lesion, is_judged)

    def _batch_of(self, stack: Stack, random: np.random.Generator) -> Batch:
        images = on_device(stack.images, self._device)
        augment_values(images, self._plan, random)
        targets, ignored = np.split(stack.covers, [-1], axis=1)
        weights = 1 - ignored if ignored.any() else None
        targets = targets if weights is None else _share_of_labelled(targets, weights)
        regions = lesion_regions(targets) if self._plan.training.lesion_dice_weight else None
        return Batch(images, targets, weights, regions)


def _share_of_labelled(covers: Array, labelled: Array) -> Array:
    """A resampled voxel that is half lesion and half ignored is all lesion, as far as anyone has said."""
    return np.asarray(np.minimum(1, covers / np.maximum(labelled, 1e-3)))


def _stacked(patches: Sequence[Patch], sides: tuple[int, ...]) -> Stack:
    images, covers = zip(*(patch.oriented() for patch in patches), strict=True)
    shape = (len(patches), -1, *sides)
    return Stack(np.array(images).reshape(shape), np.array(covers).reshape(shape))
