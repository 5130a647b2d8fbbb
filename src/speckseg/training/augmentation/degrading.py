"""Make frames look as the hard ones do: unevenly lit, out of focus, or smeared by motion."""

import cv2
import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.training.augmentation.samples import Stack

_LIGHT_DEVIATION = 0.35
_GAMMAS = (0.6, 1.8)
_DEFOCUS_PX = (0.7, 3)
_SMEAR_REACH_PX = 5


def degrade_frames(stack: Stack, plan: Plan, random: np.random.Generator) -> None:
    """`degraded_share` of the frames are relit, and as many are blurred."""
    share = plan.augmentation.degraded_share
    if not share:
        return
    for image in stack.images:
        if random.random() < share:
            _relight(image, random)
        if random.random() < share:
            blur = _defocus if random.random() < 0.5 else _smear
            blur(image, random)


def _relight(image: Array, random: np.random.Generator) -> None:
    """The mean and the deviation stay, as standardising would restore them."""
    above_black = image - image.min(axis=(1, 2), keepdims=True)
    ranges = above_black.max(axis=(1, 2), keepdims=True) + 1e-6
    knots = random.normal(0, _LIGHT_DEVIATION, (3, 3)).astype(np.float32)
    light = np.exp(cv2.resize(knots, image.shape[:0:-1], interpolation=cv2.INTER_CUBIC))
    lit = (above_black / ranges) ** _log_uniform(_GAMMAS, random) * light * ranges
    lit -= lit.mean(axis=(1, 2), keepdims=True)
    image[:] = lit * (image.std() / (lit.std() + 1e-6)) + image.mean()


def _defocus(image: Array, random: np.random.Generator) -> None:
    sigma_px = _log_uniform(_DEFOCUS_PX, random)
    for plane in image:
        plane[:] = cv2.GaussianBlur(plane, (0, 0), sigma_px)


def _smear(image: Array, random: np.random.Generator) -> None:
    angle = random.uniform(0, np.pi)
    kernel = np.zeros((2 * _SMEAR_REACH_PX + 1,) * 2, np.float32)
    reach = np.round(random.uniform(1.5, _SMEAR_REACH_PX) * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    cv2.line(kernel, (_SMEAR_REACH_PX - reach).tolist(), (_SMEAR_REACH_PX + reach).tolist(), (1,))
    for plane in image:
        plane[:] = cv2.filter2D(plane, -1, kernel / kernel.sum())


def _log_uniform(bounds: tuple[float, float], random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(*np.log(bounds))))
