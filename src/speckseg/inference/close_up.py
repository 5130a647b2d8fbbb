"""Run the close-up stage: one look at one lesion, and a look at every candidate of a first pass."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.core.components import Components, coordinates
from speckseg.detection.close_up_candidates import CANDIDATE_THRESHOLD, LEAST_PEAK, click_on, first_score, joined
from speckseg.detection.operating_point import logistic
from speckseg.detection.probabilities import ProbabilityMaps
from speckseg.model.runtimes.interface import Runtime, probabilities_of
from speckseg.preprocessing.framing import ROOMY_FIELD, Framing, centre_and_extent, slice_step
from speckseg.preprocessing.prepared_image import PreparedImage
from speckseg.preprocessing.prompts import Prompts
from speckseg.preprocessing.working_grid import slab_slices

# Beyond these the first pass has flooded the image, and is left as it is.
MOST_CANDIDATES = 2000
MOST_CANDIDATE_VOXELS = 4_000_000


@dataclass(frozen=True, eq=False)
class Look:
    """On the close-up's grid."""

    classes: Array
    outline_logits: Array
    """Of the prompted lesion, if it is one."""
    verdicts: Array
    """For each slice, the chance that the click is on a lesion. A 2D network can tell only in the click's slice."""


class CloseUps:
    """Of one image. Points count from the corner of its cropped box, with the slice axis first."""

    def __init__(self, image: PreparedImage, plan: Plan, runtime: Runtime) -> None:
        self.grid = image.grid
        self.plan = plan
        self._image = image
        self._runtime = runtime

    def framing(self, centre: Array, extent: Array) -> Framing:
        return Framing.around(centre, extent, self.grid.source_shape, self.grid.shape, self.plan)

    def look(self, framing: Framing, prompts: Prompts, flip_axes: tuple[int, ...] = ()) -> Look:
        """The prompts are on the close-up's grid. Only the network sees it flipped."""
        flipped = partial(np.flip, axis=tuple(axis + 1 for axis in flip_axes))
        voxels = flipped(self._image.close_up(framing))
        maps = flipped(prompts.maps(framing.shape, slice_step(self.plan)))
        config = self.plan.preprocessing
        if config.network_dims == 3:
            logits = self._runtime(np.concatenate([voxels, maps])[None])[0]
        else:
            depth, *sides = framing.shape
            slabs = [voxels[:, slab_slices(number, depth, config)].reshape(-1, *sides) for number in range(depth)]
            inputs = np.concatenate([slabs, maps.swapaxes(0, 1)], axis=1)
            batches = np.split(inputs, range(self._runtime.batch_size, depth, self._runtime.batch_size))
            logits = np.concatenate([self._runtime(batch) for batch in batches]).swapaxes(0, 1)
        logits = flipped(logits)
        return Look(probabilities_of(logits[None, :-2])[0], logits[-2], logistic(logits[-1, :, 0, 0]))

    def revise(self, maps: ProbabilityMaps) -> ProbabilityMaps:
        """The first pass's probabilities, after a look at each of its candidates."""
        for index in list(maps.pieces):
            if not 0 < maps.marked_voxels(index, CANDIDATE_THRESHOLD) <= MOST_CANDIDATE_VOXELS:
                continue
            candidates, probabilities = maps.voxels(index, CANDIDATE_THRESHOLD)
            if candidates.count <= MOST_CANDIDATES:
                revised = self._revised(candidates, probabilities)
                maps = maps.with_voxels(index, CANDIDATE_THRESHOLD, candidates.flat_indices, revised)
        return maps

    def _revised(self, candidates: Components, first: Array) -> Array:
        revised = first.copy()
        for positions in candidates.split(np.arange(len(first))):
            if first[positions].max() >= LEAST_PEAK:
                upright = np.stack(coordinates(candidates.flat_indices[positions], candidates.shape)).T
                revised[positions] = self._judged(self.grid.in_box(upright), first[positions])
        return revised

    def _judged(self, points: Array, first: Array) -> Array:
        config = self.plan.close_up
        framing = self.framing(*centre_and_extent(points))
        is_large = framing.room < ROOMY_FIELD
        if is_large and self.plan.preprocessing.image_dims == 3:
            return first  # So large a finding is often many lesions that touch, and one click cannot judge them.
        if is_large and first_score(first) > config.sure_score:
            return first
        click = framing.place(click_on(points, first))
        flip_axes = self.plan.augmentation.flip_axes if config.mirrors else ()
        look = self.look(framing, Prompts(inside=click[None]), flip_axes)
        # A candidate may hold further lesions beside the clicked one.
        outline = framing.restore(np.maximum(logistic(look.outline_logits), look.classes.sum(axis=0)))
        under = tuple((points - framing.corner).T)
        verdict = look.verdicts.take(round(click[0]), mode="clip")
        return joined(first, outline[under], float(verdict), config, framing.zoom)
