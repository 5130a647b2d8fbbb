"""Which channels keep their values' meaning, in a fixed window."""

import math
from collections.abc import Iterator

import numpy as np

from speckseg.data.audit.calibrated_values import holds_fat_and_soft_tissue, is_diffusivity, is_z_map, raw_level_wins
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.data.audit.intensities import looks_like_ct
from speckseg.data.audit.threshold_fit import fit_level, raw
from speckseg.planning.draft import Draft

type Window = tuple[float, float] | tuple[()]

_STANDARDISED = "Nothing shows that the values are calibrated, so each case is standardised by itself."


def choose_windows(draft: Draft) -> None:
    windows, reasons = zip(*(channel_window(draft.data, index) for index in range(draft.data.channels)), strict=True)
    if len(set(reasons)) == 1:
        reason = reasons[0]
    else:
        reason = " ".join(f"Channel {index}: {each}" for index, each in enumerate(reasons))
    draft.choose("windows", windows, reason)


def channel_window(data: Fingerprint, channel: int) -> tuple[Window, str]:
    """The window, which is empty unless the values are calibrated, and the reason."""
    if looks_like_ct(data.intensities[channel]):
        reason = "Air near -1000 marks CT, whose values are absolute: a fixed window around the lesions' values."
        return _ct_window(data, channel), reason
    if data.has_display_values:
        return (), _STANDARDISED
    if holds_fat_and_soft_tissue(data, channel):
        reason = "Fat near -100 marks CT, whose values are absolute: a fixed window around the lesions' values."
        return _ct_window(data, channel), reason
    if is_z_map(data, channel):
        return _window_around_levels(data, channel), "The tissue lies around 0 as in a Z map, so the values are kept."
    if is_diffusivity(data, channel):
        return _window_around_levels(data, channel), "The tissue lies near 0.001 as ADC does, so the values are kept."
    if any(raw_level_wins(data, channel, number) for number in data.class_numbers):
        reason = "A fixed level finds the lesions better than one that follows each case, so the values are kept."
        return _window_around_levels(data, channel), reason
    return (), _STANDARDISED


def _ct_window(data: Fingerprint, channel: int) -> Window:
    low_hu, high_hu = data.lesion_range[channel]
    margin_hu = max(100, 0.25 * (high_hu - low_hu))
    return round(low_hu - margin_hu), round(high_hu + margin_hu)


def _window_around_levels(data: Fingerprint, channel: int) -> Window:
    """Extremes are clipped, so that a hot spot's peak does not take the range in which lesions are decided."""
    values = list(_values_to_keep(data, channel))
    low, high = min(values), max(values)
    decimals = 2 - math.floor(math.log10(high - low))
    return round(low, decimals), round(high, decimals)


def _values_to_keep(data: Fingerprint, channel: int) -> Iterator[float]:
    """The healthy tissue, and for each class well beyond its best level and its lesions' edges."""
    centres, deviations = data.tissue_levels(channel).T
    yield float(np.percentile(centres - 2 * deviations, 25))
    yield float(np.percentile(centres + 2 * deviations, 75))
    centre = float(np.median(centres))
    for number in data.class_numbers:
        if fit := fit_level(data.sketches, number, channel, raw):
            diseased = [sketch for sketch in data.sketches if sketch.markable_voxels[number]]
            edges = [sketch.quantile(number, channel, 0.1 if fit.is_above else 0.9) for sketch in diseased]
            farthest_edge = float(np.percentile(edges or [centre], 90 if fit.is_above else 10))
            yield centre + 3 * (fit.level - centre)
            yield centre + 2 * (farthest_edge - centre)
