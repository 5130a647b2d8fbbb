"""Make a patch look as another scanner's would. Calibrated channels look alike on all, and are left as they are."""

from collections.abc import Callable

import cv2
import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.preprocessing.normalisation import MAX_DEVIATIONS
from speckseg.training.augmentation.samples import Patch

_KNOTS = np.array([-2 * MAX_DEVIATIONS, -1.5, -0.75, 0, 0.75, 1.5, 2 * MAX_DEVIATIONS])  # In deviations of the tissue.
# Standardising fixes the middle of the range. Its ends, where most lesions lie, vary far more.
_LEAST_SLOPES = np.array([0.3, 0.3, 0.6, 0.6, 0.15, 0.15])
_STEEPEST_SLOPE = 1.7
_BIAS_DEVIATION = 0.06
_NO_SIGNAL_DEVIATIONS = -4
_MAX_SHARPENING = 4.0
_MAX_SLICE_THICKENING = 3.0
_MAX_NOISE_DEVIATIONS = 0.35


def vary_scanner(patch: Patch, plan: Plan, random: np.random.Generator) -> None:
    """Each of five changes comes to `scanner_share` of the patches."""
    share = plan.augmentation.scanner_share
    if not share:
        return
    for channel, window in zip(patch.image, plan.preprocessing.windows, strict=True):
        for change in () if window else _CHANGES:
            if random.random() < share:
                change(channel, random)


def _bend_contrast(channel: Array, random: np.random.Generator) -> None:
    """A random rising curve, so that lesions and healthy tissues stand out from each other by other amounts."""
    slopes = random.uniform(_LEAST_SLOPES, _STEEPEST_SLOPE)
    levels = np.append(0, np.cumsum(slopes * np.diff(_KNOTS)))
    channel[:] = np.interp(channel, _KNOTS, levels - levels[_KNOTS == 0])


def _add_bias_field(channel: Array, random: np.random.Generator) -> None:
    knots = random.normal(0, _BIAS_DEVIATION, (2, 2)).astype(np.float32)
    field = cv2.resize(knots, channel.shape[:0:-1], interpolation=cv2.INTER_LINEAR)
    channel += field * np.maximum(channel - _NO_SIGNAL_DEVIATIONS, 0)


def _sharpen(channel: Array, random: np.random.Generator) -> None:
    amount = np.float32(random.uniform(0, _MAX_SHARPENING))
    for plane in channel:
        plane += amount * (plane - cv2.GaussianBlur(plane, (5, 5), 1))


def _coarsen(channel: Array, random: np.random.Generator) -> None:
    """Along one axis, as thick slices do."""
    size = channel.shape[:0:-1]
    coarse_size = list(size)
    axis = int(random.integers(2))
    coarse_size[axis] = max(1, round(size[axis] / random.uniform(1, _MAX_SLICE_THICKENING)))
    for plane in channel:
        plane[:] = cv2.resize(cv2.resize(plane, coarse_size, interpolation=cv2.INTER_AREA), size)


def _add_noise(channel: Array, random: np.random.Generator) -> None:
    deviation = np.float32(random.uniform(0, _MAX_NOISE_DEVIATIONS))
    channel += deviation * random.standard_normal(channel.shape, np.float32)


_CHANGES: tuple[Callable[[Array, np.random.Generator], None], ...] = (
    _add_bias_field,
    _coarsen,
    _sharpen,
    _bend_contrast,
    _add_noise,
)
