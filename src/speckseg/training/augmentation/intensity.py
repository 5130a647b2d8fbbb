"""Change a patch's colours, contrast, sharpness and noise, each by the strength `intensity_jitter`."""

import cv2
import numpy as np

from speckseg.config.plan import Plan
from speckseg.training.augmentation.samples import Patch

_BLURRED_SHARE = 0.2
_NOISY_SHARE = 0.1


def jitter_saturation(patch: Patch, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    is_colour = plan.preprocessing.image_dims == 2 and len(patch.image) == 3
    if not (strength and is_colour):
        return
    grey = patch.image.mean(axis=0)
    patch.image -= grey
    patch.image *= np.float32(np.exp(2 * strength * random.uniform(-1, 1)))
    patch.image += grey


def jitter_contrast(patch: Patch, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    if not strength:
        return
    shared = random.uniform(-1, 1, (2, 1))
    by_channel = 0.5 * random.uniform(-1, 1, (2, len(patch.image)))
    gains, shifts = shared + by_channel
    for channel, window, gain, shift in zip(patch.image, plan.preprocessing.windows, gains, shifts, strict=True):
        scale = strength / 4 if window else strength  # CT values are calibrated.
        channel *= np.float32(np.exp(scale * gain))
        channel += np.float32(scale * shift)


def blur(patch: Patch, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    if strength and random.random() < _BLURRED_SHARE:
        sigma_px = random.uniform(0.4, 0.4 + 3 * strength)
        for plane in patch.image.reshape(-1, *patch.image.shape[2:]):
            plane[:] = cv2.GaussianBlur(plane, (5, 5), sigma_px)


def add_noise(patch: Patch, plan: Plan, random: np.random.Generator) -> None:
    strength = plan.augmentation.intensity_jitter
    if strength and random.random() < _NOISY_SHARE:
        noise = random.standard_normal(patch.image.shape, np.float32)
        patch.image += noise * np.float32(random.uniform(0, strength / 2))
