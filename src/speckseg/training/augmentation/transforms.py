"""The changes of a patch's values, in their order. They run on the training device.

Each works in place on (channels, depth, rows, columns), and draws no random number if the plan switches it off.
Rotation, zoom, flips and pasting move the labels too, so they belong to cutting the patches, on the host.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from speckseg.config.plan import Plan
from speckseg.core.arrays import axes_with_first
from speckseg.training.augmentation.degrading import degrade_frame
from speckseg.training.augmentation.intensity import add_noise, blur, jitter_contrast, jitter_saturation
from speckseg.training.augmentation.scanners import vary_scanner

Transform = Callable[[Tensor, Plan, np.random.Generator], None]

TRANSFORMS: list[Transform] = [jitter_saturation, jitter_contrast, vary_scanner, blur, add_noise, degrade_frame]


def augment_values(images: Tensor, plan: Plan, random: np.random.Generator) -> None:
    """Of a batch, as the network takes it."""
    config = plan.preprocessing
    for image in images.view(len(images), config.channels, -1, *images.shape[-2:]):
        # A 3D patch is changed within a random plane, so that over time every axis is blurred or thickened.
        axes = axes_with_first(int(random.integers(3)) if config.network_dims == 3 else 0)
        turned = image.permute(0, *(axis + 1 for axis in axes))
        for transform in TRANSFORMS:
            transform(turned, plan, random)
