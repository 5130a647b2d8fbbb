"""Draw the close-ups of a training step: the first pass's doubts, true lesions with prompts, and healthy tissue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array, Shape
from speckseg.core.components import find_components
from speckseg.preprocessing.framing import Framing, centre_and_extent, slice_step
from speckseg.preprocessing.prompts import Prompts
from speckseg.preprocessing.working_grid import slab_slices
from speckseg.training.augmentation.samples import Patch
from speckseg.training.cache import CachedCase
from speckseg.training.samplers.cutting import class_covers
from speckseg.training.samplers.simulated_prompts import corrections, loose_box, random_point
from speckseg.training.state import Doubt

_LESION_SHARE = 0.45
_DOUBT_SHARE = 0.45
_LEAST_COVER = 0.25
# A person's click says nothing of the lesion's size or middle, so lesions are framed more loosely than candidates.
_LESION_JITTER = 0.5
_CANDIDATE_JITTER = 0.2
_BOX_SHARE = 0.12
_CORRECTED_SHARE = 0.3
_OTHER_SLICE_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class CloseUp:
    patch: Patch
    """After the classes and the ignored voxels, its cover holds the prompted lesion and then the prompts."""
    is_lesion: bool
    is_judged: bool
    """Whether it is prompted as a candidate is, by one click, so that it can teach the verdict."""


class CloseUpSampler:
    def __init__(self, cases: Sequence[CachedCase], plan: Plan, class_count: int) -> None:
        self._cases = cases
        self._diseased = [number for number, case in enumerate(cases) if len(case.lesion_points)]
        self._plan = plan
        self._class_count = class_count

    def draw(self, doubts: Sequence[Doubt], random: np.random.Generator) -> CloseUp:
        chance = random.random()
        if chance < _LESION_SHARE:
            return self._cut(self._lesion(random), random, is_lesion=True)
        if doubts and chance < _LESION_SHARE + _DOUBT_SHARE:
            return self._cut(doubts[int(random.integers(len(doubts)))], random, is_lesion=False)
        # Anywhere, at the size of some lesion.
        number = int(random.integers(len(self._cases)))
        point = self._cases[number].any_point(random).tolist()
        return self._cut(Doubt(number, point, point, self._lesion(random).extent), random, is_lesion=False)

    def _lesion(self, random: np.random.Generator) -> Doubt:
        """The smaller of two, since small lesions gain most from a close-up."""
        return min(self._any_lesion(random), self._any_lesion(random), key=lambda lesion: max(lesion.extent))

    def _any_lesion(self, random: np.random.Generator) -> Doubt:
        number = self._diseased[int(random.integers(len(self._diseased)))]
        points = random.choice(self._cases[number].lesion_points)
        centre, extent = centre_and_extent(points)
        return Doubt(number, random.choice(points).tolist(), centre.tolist(), extent.tolist())

    def _cut(self, spot: Doubt, random: np.random.Generator, is_lesion: bool) -> CloseUp:
        case = self._cases[spot.case]
        voxels, classes = case.open_detail()
        framing, click = self._frame(spot, case, classes.shape, random, is_lesion)
        cover = class_covers(classes[framing.source], self._class_count, framing.shape, framing.fill)
        outline = _clicked_lesion(cover[:-1], click)
        lesion = outline >= _LEAST_COVER
        is_ignored = cover[-1][tuple(click)] > 0
        image = np.stack([framing.fill(channel[framing.source]) for channel in voxels])

        shown = slice(0, framing.shape[0])
        if self._plan.preprocessing.network_dims == 2:
            is_elsewhere = is_lesion and random.random() < _OTHER_SLICE_SHARE
            depth = int(random.integers(framing.shape[0]) if is_elsewhere else click[0])
            shown = slice(depth, depth + 1)
            image = image[:, slab_slices(depth, framing.shape[0], self._plan.preprocessing)]
        prompts = Prompts(inside=click[None] - [shown.start, 0, 0])
        chance = random.random() if is_lesion and lesion[shown].any() else 1
        if chance < _BOX_SHARE:
            prompts = Prompts(box=loose_box(lesion[shown], random))
        elif chance < _BOX_SHARE + _CORRECTED_SHARE:
            prompts = corrections(lesion[shown], random_point(lesion[shown], random), random)
        is_one_click = chance >= _BOX_SHARE + _CORRECTED_SHARE and shown.start <= click[0] < shown.stop
        maps = prompts.maps(outline[shown].shape, slice_step(self._plan))
        patch = Patch(image, np.concatenate([cover[:, shown], outline[None, shown], maps]), self._axes(random))
        return CloseUp(patch, bool(lesion.any()), bool(is_one_click and not is_ignored))

    def _frame(
        self, spot: Doubt, case: CachedCase, shape: Shape, random: np.random.Generator, is_lesion: bool
    ) -> tuple[Framing, Array]:
        """The framing in the case's detailed copy of that shape, and the clicked voxel of the close-up."""
        jitter = _LESION_JITTER if is_lesion else _CANDIDATE_JITTER
        scales = np.divide(shape, case.shape)
        click = (np.array(spot.click) + 0.5) * scales - 0.5
        extent = np.array(spot.extent) * scales
        centre = (np.array(spot.centre) + 0.5) * scales - 0.5
        centre += random.random() * jitter * 2 * (click - centre)
        extent *= np.exp(random.normal(0, jitter))
        framing = Framing.around(
            centre, np.maximum(extent, 2 * np.abs(click - centre) + 1), shape, case.shape, self._plan
        )
        return framing, np.clip(framing.place(click).round().astype(int), 0, np.subtract(framing.shape, 1))

    def _axes(self, random: np.random.Generator) -> tuple[int, ...]:
        """A close-up is cut upright. Where images may turn freely, it can still swap its rows and columns."""
        _, height, width = self._plan.close_up.patch
        may_swap = self._plan.augmentation.rotation_degrees == 180 and height == width
        return (0, 2, 1) if may_swap and random.random() < 0.5 else (0, 1, 2)


def _clicked_lesion(covers: Array, click: Array) -> Array:
    """From the classes' covers, that of the one lesion under the click. It is empty if there is none."""
    cover = covers[covers[:, *click].argmax()]
    outline = np.zeros(cover.shape, np.float32)
    if cover[tuple(click)] >= _LEAST_COVER:
        lesions = find_components(cover >= _LEAST_COVER)
        position = np.searchsorted(lesions.flat_indices, np.ravel_multi_index(tuple(click), cover.shape))
        indices = lesions.flat_indices[lesions.owners == lesions.owners[position]]
        outline.put(indices, cover.take(indices))
    return outline
