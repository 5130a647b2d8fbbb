"""Evidence that a channel's values mean the same in every scan, as in CT, Z maps, ADC and SUV.

Agreement between the cases is no evidence: MR from one scanner agrees too, and a fixed window would fail at the next.
"""

import math

import numpy as np

from speckseg.core.arrays import Array
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.data.audit.threshold_fit import LevelFit, fit_level, raw, standardised
from speckseg.data.audit.value_sketch import ValueSketch

_USUAL_SHARE = 0.8
_FAT_HU = (-160, -60)
_SOFT_TISSUE_HU = (10, 400)
_MAX_FAT_TAIL = 1.22
_Z_DEVIATION = (0.4, 4.0)
_MIN_Z_CENTRE_SPREAD = 0.12
_DIFFUSIVITY_MM2_S = (0.0004, 0.003)
_MIN_CASES = 8
_MIN_DICE = 0.3
_MIN_DICE_GAIN = 0.03
_MIN_STANDARD_ERRORS = 3


def holds_fat_and_soft_tissue(data: Fingerprint, channel: int) -> bool:
    """As CT without air does: the darkest tissue gathers near -100, and much of the rest lies a little above 0."""
    darkest, dark, bright = (data.healthy_quantiles(channel, share) for share in (0.04, 0.1, 0.95))
    has_fat = _within(darkest, _FAT_HU) & _within(dark, _FAT_HU)
    # The noise of a subtraction image may reach as low, but it thins out where fat ends abruptly.
    is_no_noise = darkest > _MAX_FAT_TAIL * dark
    return bool((has_fat & is_no_noise & _within(bright, _SOFT_TISSUE_HU)).mean() >= _USUAL_SHARE)


def is_z_map(data: Fingerprint, channel: int) -> bool:
    """Whether the tissue lies on both sides of 0 with a deviation near 1, and was not standardised case by case."""
    centres, deviations = data.tissue_levels(channel).T
    is_signed = (data.healthy_quantiles(channel, 0.01) < 0) & (data.healthy_quantiles(channel, 0.99) > 0)
    if (is_signed & _within(deviations, _Z_DEVIATION)).mean() < _USUAL_SHARE:
        return False
    deviation = np.median(deviations)
    return bool(abs(np.median(centres)) < 1.5 * deviation and centres.std() > _MIN_Z_CENTRE_SPREAD * deviation)


def is_diffusivity(data: Fingerprint, channel: int) -> bool:
    """Whether the tissue has the ADC of water in the body, in mm²/s. No scanner's arbitrary scale is that small."""
    return bool(_within(data.healthy_quantiles(channel, 0.5), _DIFFUSIVITY_MM2_S).all())


def raw_level_wins(data: Fingerprint, channel: int, number: int) -> bool:
    """Whether a fixed level finds the class of this number better than one that follows each case, beyond the noise."""
    fixed = fit_level(data.sketches, number, channel, raw)
    if fixed is None or len(fixed.case_dice) < _MIN_CASES or fixed.dice < _MIN_DICE:
        return False
    # Large lesions upset standardising on any scale. Only the second rival shows that there is no gain to undo.
    scalings = (standardised(data.tissue_surround), _by_healthy_median)
    rivals = (fit_level(data.sketches, number, channel, scaling) for scaling in scalings)
    return all(rival and _beats(fixed, rival) for rival in rivals)


def _by_healthy_median(sketch: ValueSketch, channel: int) -> tuple[float, float]:
    return 0.0, abs(sketch.quantile(0, channel, 0.5)) or 1.0


def _beats(fit: LevelFit, rival: LevelFit) -> bool:
    gains = fit.case_dice - rival.case_dice
    standard_error = gains.std(ddof=1) / math.sqrt(len(gains))
    return bool(gains.mean() > max(_MIN_DICE_GAIN, _MIN_STANDARD_ERRORS * standard_error))


def _within(values: Array, limits: tuple[float, float]) -> Array:
    return np.asarray((values >= limits[0]) & (values <= limits[1]))
