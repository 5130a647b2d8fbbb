"""Mirror a patch."""

import numpy as np

from speckseg.config.plan import Plan
from speckseg.training.augmentation.samples import Patch


def flip(patch: Patch, plan: Plan, random: np.random.Generator) -> None:
    patch.flipped_axes = tuple(axis for axis in plan.augmentation.flip_axes if random.random() < 0.5)
