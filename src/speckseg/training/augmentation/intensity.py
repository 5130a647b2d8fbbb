"""Change a patch's colours, contrast, sharpness and noise, each by the strength `intensity_jitter`."""

import math

import numpy as np
from torch import Tensor

from speckseg.config.plan import Plan
from speckseg.training.augmentation.pixels import add_white_noise, gaussian_blurred

_BLURRED_SHARE = 0.2
_NOISY_SHARE = 0.1


def jitter_saturation(image: Tensor, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    is_colour = plan.preprocessing.image_dims == 2 and len(image) == 3
    if strength and is_colour:
        saturation = math.exp(2 * strength * random.uniform(-1, 1))
        image.lerp_(image.mean(0), 1 - saturation)


def jitter_contrast(image: Tensor, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    if not strength:
        return
    shared = random.uniform(-1, 1, (2, 1))
    by_channel = 0.5 * random.uniform(-1, 1, (2, len(image)))
    gains, shifts = (shared + by_channel).tolist()
    for channel, window, gain, shift in zip(image, plan.preprocessing.windows, gains, shifts, strict=True):
        scale = strength / 4 if window else strength  # CT values are calibrated.
        channel.mul_(math.exp(scale * gain)).add_(scale * shift)


def blur(image: Tensor, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    if strength and random.random() < _BLURRED_SHARE:
        sigma_px = random.uniform(0.4, 0.4 + 3 * strength)
        image.copy_(gaussian_blurred(image, sigma_px, reach_px=2))


def add_noise(image: Tensor, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    if strength and random.random() < _NOISY_SHARE:
        add_white_noise(image, random.uniform(0, strength / 2), random)
