"""Draw training patches.

By lesions, a diseased case is drawn and then one of its lesions, whatever its size, which lies anywhere in its patch.
By epochs, as in the papers, every picture is drawn once an epoch, or every slice that holds the target.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg import ranks
from speckseg.datasets.labels import IGNORED
from speckseg.image import Array, axes_with_first
from speckseg.inference.tiling import slab_slices
from speckseg.planning.plan import Plan
from speckseg.training.augmentation import jitter_intensities, random_plane_map, warp_planes
from speckseg.training.cache import CachedCase
from speckseg.training.degrading import degrade_frames
from speckseg.training.lesion_regions import lesion_regions
from speckseg.training.pasting import paste_lesions

_OFFSET_SHARE = 0.45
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


class Sampler:
    """A batch depends on the seed and the step alone, so batches can be made in any order and on any thread."""

    def __init__(self, cases: Sequence[CachedCase], plan: Plan, classes: int, seed: int) -> None:
        self._cases, self._plan, self._classes, self._seed = cases, plan, classes, seed
        self.batch_size, self._rank, self._ranks = plan.batch_size, ranks.rank(), ranks.count()
        """Of all processes together. Each draws its own part."""
        self._open = functools.lru_cache(_OPEN_CASES)(CachedCase.open)
        self._diseased = [case for case in cases if len(case.lesion_points)]
        self._epoch_order = functools.lru_cache(2)(self._shuffled_slices)

    @functools.cached_property
    def _slices(self) -> list[tuple[CachedCase, int]]:
        if self._plan.image_dims == 2:
            return [(case, 0) for case in self._cases]
        return [(case, depth) for case in self._cases for depth in case.target_depths()]

    def epoch_steps(self) -> int:
        return math.ceil(len(self._slices) / self.batch_size)

    def batch(self, step: int) -> Batch:
        random, plan = np.random.default_rng([self._seed, step, self._rank]), self._plan
        size = math.ceil(self.batch_size / self._ranks)
        places = self._by_lesions(size, random) if plan.sampling == "lesions" else self._by_epochs(step, size, random)
        samples = [self._sample(case, point, random) for case, point in places]
        space = plan.patch[-plan.network_dims :]
        images = np.stack([image for image, _ in samples]).reshape(size, -1, *space)
        covers = np.stack([cover for _, cover in samples]).reshape(size, -1, *space)
        if plan.paste_share:
            paste_lesions(images, covers, plan.paste_share, random)
        if plan.degraded_share:
            degrade_frames(images, plan.degraded_share, random)
        targets, ignored = covers[:, :-1], covers[:, -1:]
        regions = lesion_regions(targets) if plan.lesion_dice_weight else None
        return Batch(images, targets, 1 - ignored if ignored.any() else None, regions)

    def _by_lesions(self, size: int, random: np.random.Generator) -> Iterator[tuple[CachedCase, Array]]:
        # Rounding at random, not drawing each patch at random, leaves no batch without a lesion.
        with_lesion = int(self._plan.lesion_share * size + random.random()) if self._diseased else 0
        for _ in range(with_lesion):
            # By case first, so that the pieces of one ragged tumour do not crowd out the other cases.
            case = self._diseased[int(random.integers(len(self._diseased)))]
            points = case.lesion_points[random.integers(len(case.lesion_points))]
            yield case, points[random.integers(len(points))]
        for _ in range(size - with_lesion):
            case = self._cases[int(random.integers(len(self._cases)))]
            yield case, random.integers(case.content_box[0], case.content_box[1])

    def _by_epochs(self, step: int, size: int, random: np.random.Generator) -> Iterator[tuple[CachedCase, Array]]:
        first = (step * self._ranks + self._rank) * size
        for drawn in range(first, first + size):
            epoch, position = divmod(drawn, len(self._slices))
            case, depth = self._slices[self._epoch_order(epoch)[position]]
            yield case, np.array([depth, *random.integers(*case.content_box[:, 1:])])

    def _shuffled_slices(self, epoch: int) -> Array:
        return np.random.default_rng([self._seed, epoch, 0, 1]).permutation(len(self._slices))

    def _sample(self, case: CachedCase, point: Array, random: np.random.Generator) -> tuple[Array, Array]:
        plan = self._plan
        # 3D patches are warped in a plane of their own choice, so that over time they turn about every axis.
        axes = list(axes_with_first(int(random.integers(3)) if plan.network_dims == 3 else 0))
        voxels, classes = self._open(case)
        voxels, classes = voxels.transpose(0, *np.add(axes, 1)), classes.transpose(axes)
        image, cover = self._cut(voxels, classes, point[axes], np.take(plan.patch, axes), random)
        back = (0, *(np.argsort(axes) + 1))
        flips = tuple(axis + 1 for axis in plan.flip_axes if random.random() < 0.5)
        jitter_intensities(image, plan, random)
        return np.flip(image.transpose(back), flips), np.flip(cover.transpose(back), flips)

    def _cut(
        self, voxels: Array, classes: Array, point: Array, patch: Array, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """The warped image and the cover of each class, then of the ignored voxels, around `point`."""
        matrix, size = random_plane_map(self._plan, random), np.array(classes.shape)
        reach = patch * np.append(1, np.linalg.norm(matrix, axis=0).min().repeat(2))
        centre = point + random.uniform(-_OFFSET_SHARE, _OFFSET_SHARE, 3) * reach
        # Keep the patch on the image, but for a small overhang.
        slack = np.abs(size - reach) / 2 + self._plan.shift * reach * (patch > 1)
        middle = (size - 1) / 2
        centre = np.where(
            size > reach,
            np.clip(centre, middle - slack, middle + slack),
            random.uniform(middle - slack, middle + slack),
        )

        origin = np.round(centre[1:] - matrix @ (patch[1:] - 1) / 2)
        corners = np.array(list(itertools.product((0, patch[1] - 1), (0, patch[2] - 1)))) @ matrix.T + origin
        low = np.clip(np.floor(corners.min(axis=0)), 0, size[1:] - 1).astype(int)
        high = np.clip(np.ceil(corners.max(axis=0)) + 1, low + 1, size[1:]).astype(int)
        rows, columns = map(slice, low, high)
        depths = round(centre[0] - (patch[0] - 1) / 2) + np.arange(patch[0])
        outside, depths = (depths < 0) | (depths >= size[0]), np.clip(depths, 0, size[0] - 1)
        seen = depths if self._plan.network_dims == 3 else slab_slices(int(depths[0]), size[0], self._plan)

        shape = tuple(patch[1:].tolist())
        image = warp_planes(voxels[:, seen, rows, columns], matrix, origin - low, shape)
        labelled = classes[depths, rows, columns]
        cover = np.zeros((self._classes + 1, *patch), np.float32)
        for index, number in enumerate([*range(1, self._classes + 1), IGNORED]):
            if (inside := labelled == number).any():
                cover[index] = warp_planes(inside, matrix, origin - low, shape)
        if outside.any():
            image[:, outside], cover[:, outside] = 0, 0
        return image, cover
