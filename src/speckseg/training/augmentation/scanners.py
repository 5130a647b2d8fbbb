"""Make a patch look as another scanner's would. Calibrated channels look alike on all, and are left as they are."""

import itertools
from collections.abc import Callable

import cv2
import numpy as np
from torch import Tensor

from speckseg.config.plan import Plan
from speckseg.model.runtimes.torch_runtime import on_device
from speckseg.preprocessing.normalisation import MAX_DEVIATIONS
from speckseg.training.augmentation.pixels import add_white_noise, gaussian_blurred, smooth_field

_KNOTS = np.array([-2 * MAX_DEVIATIONS, -1.5, -0.75, 0, 0.75, 1.5, 2 * MAX_DEVIATIONS])  # In deviations of the tissue.
# Standardising fixes the middle of the range. Its ends, where most lesions lie, vary far more.
_LEAST_SLOPES = np.array([0.3, 0.3, 0.6, 0.6, 0.15, 0.15])
_STEEPEST_SLOPE = 1.7
_BIAS_DEVIATION = 0.06
_NO_SIGNAL_DEVIATIONS = -4
_MAX_SHARPENING = 4.0
_MAX_SLICE_THICKENING = 3.0
_MAX_NOISE_DEVIATIONS = 0.35


def vary_scanner(image: Tensor, plan: Plan, random: np.random.Generator) -> None:
    """Each of five changes comes to `scanner_share` of the patches."""
    share = plan.augmentation.scanner_share
    if not share:
        return
    for channel, window in zip(image, plan.preprocessing.windows, strict=True):
        for change in () if window else _CHANGES:
            if random.random() < share:
                change(channel, random)


def _bend_contrast(channel: Tensor, random: np.random.Generator) -> None:
    """A random rising curve, so that lesions and healthy tissues stand out from each other by other amounts."""
    slopes = random.uniform(_LEAST_SLOPES, _STEEPEST_SLOPE)
    nearest_to_zero = np.clip(0, _KNOTS[:-1], _KNOTS[1:])
    bent = channel.new_full(channel.shape, -float(slopes @ nearest_to_zero))
    for (low, high), slope in zip(itertools.pairwise(_KNOTS.tolist()), slopes.tolist(), strict=True):
        bent.add_(channel.clamp(low, high), alpha=slope)
    channel.copy_(bent)


def _add_bias_field(channel: Tensor, random: np.random.Generator) -> None:
    field = smooth_field(random.normal(0, _BIAS_DEVIATION, (2, 2)), channel, cv2.INTER_LINEAR)
    channel.addcmul_(field, (channel - _NO_SIGNAL_DEVIATIONS).relu_())


def _sharpen(channel: Tensor, random: np.random.Generator) -> None:
    channel.lerp_(gaussian_blurred(channel, sigma_px=1, reach_px=2), -random.uniform(0, _MAX_SHARPENING))


def _coarsen(channel: Tensor, random: np.random.Generator) -> None:
    """Along one axis, as thick slices do."""
    lines = channel if random.random() < 0.5 else channel.mT
    side = lines.shape[-1]
    coarse_side = max(1, round(side / random.uniform(1, _MAX_SLICE_THICKENING)))
    averaging = cv2.resize(np.eye(side, dtype=np.float32), (coarse_side, side), interpolation=cv2.INTER_AREA)
    there_and_back = cv2.resize(averaging, (side, side))
    lines.copy_(lines @ on_device(there_and_back, channel.device))


def _add_noise(channel: Tensor, random: np.random.Generator) -> None:
    add_white_noise(channel, random.uniform(0, _MAX_NOISE_DEVIATIONS), random)


_CHANGES: tuple[Callable[[Tensor, np.random.Generator], None], ...] = (
    _add_bias_field,
    _coarsen,
    _sharpen,
    _bend_contrast,
    _add_noise,
)
