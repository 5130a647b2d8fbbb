"""The augmentations, in their order. Each works in place, and draws no random number if the plan switches it off.

Rotation and zoom are not listed: they decide which voxels are read, so a patch is cut through them.
"""

from collections.abc import Callable

import numpy as np

from speckseg.config.plan import Plan
from speckseg.training.augmentation.degrading import degrade_frames
from speckseg.training.augmentation.flipping import flip
from speckseg.training.augmentation.intensity import add_noise, blur, jitter_contrast, jitter_saturation
from speckseg.training.augmentation.pasting import paste_lesions
from speckseg.training.augmentation.samples import Patch, Stack
from speckseg.training.augmentation.scanners import vary_scanner

PatchTransform = Callable[[Patch, Plan, np.random.Generator], None]
StackTransform = Callable[[Stack, Plan, np.random.Generator], None]

PATCH_TRANSFORMS: list[PatchTransform] = [flip, jitter_saturation, jitter_contrast, vary_scanner, blur, add_noise]
STACK_TRANSFORMS: list[StackTransform] = [paste_lesions, degrade_frames]
