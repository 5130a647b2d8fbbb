"""Make frames look as the hard ones do: unevenly lit, out of focus, or smeared by motion."""

import math

import cv2
import numpy as np
from torch import Tensor

from speckseg.config.plan import Plan
from speckseg.training.augmentation.pixels import filtered, gaussian_blurred, smooth_field

_LIGHT_DEVIATION = 0.35
_GAMMAS = (0.6, 1.8)
_DEFOCUS_PX = (0.7, 3)
_SMEAR_REACH_PX = 5
_PLANE = (-2, -1)


def degrade_frame(image: Tensor, plan: Plan, random: np.random.Generator) -> None:
    """`degraded_share` of the frames are relit, and as many are blurred."""
    share = plan.augmentation.degraded_share
    if not share:
        return
    if random.random() < share:
        _relight(image, random)
    if random.random() < share:
        blur = _defocus if random.random() < 0.5 else _smear
        blur(image, random)


def _relight(image: Tensor, random: np.random.Generator) -> None:
    """The mean and the deviation stay, as standardising would restore them."""
    lit = image - image.amin(_PLANE, keepdim=True)
    ranges = lit.amax(_PLANE, keepdim=True) + 1e-6
    light = smooth_field(random.normal(0, _LIGHT_DEVIATION, (3, 3)), image, cv2.INTER_CUBIC).exp_()
    # A power by way of the logarithm is several times as fast on a CPU.
    lit.div_(ranges).add_(1e-6).log_().mul_(_log_uniform(_GAMMAS, random)).exp_()
    lit.mul_(light).mul_(ranges)
    lit -= lit.mean(_PLANE, keepdim=True)
    mean = image.mean()
    lit *= (image - mean).norm() / (lit.norm() + 1e-6)
    image.copy_(lit.add_(mean))


def _defocus(image: Tensor, random: np.random.Generator) -> None:
    sigma_px = _log_uniform(_DEFOCUS_PX, random)
    image.copy_(gaussian_blurred(image, sigma_px, reach_px=math.ceil(2.5 * sigma_px)))


def _smear(image: Tensor, random: np.random.Generator) -> None:
    angle = random.uniform(0, np.pi)
    kernel = np.zeros((2 * _SMEAR_REACH_PX + 1,) * 2, np.float32)
    reach = np.round(random.uniform(1.5, _SMEAR_REACH_PX) * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    cv2.line(kernel, (_SMEAR_REACH_PX - reach).tolist(), (_SMEAR_REACH_PX + reach).tolist(), (1,))
    image.copy_(filtered(image, kernel / kernel.sum()))


def _log_uniform(bounds: tuple[float, float], random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(*np.log(bounds))))
