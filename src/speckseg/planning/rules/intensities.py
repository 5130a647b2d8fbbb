"""Which channels keep their values' meaning, in a fixed window."""

from speckseg.data.audit.intensities import looks_like_ct
from speckseg.planning.draft import Draft


def choose_windows(draft: Draft) -> None:
    windows = tuple(
        _window_around(*draft.data.lesion_range[channel]) if looks_like_ct(intensities) else ()
        for channel, intensities in enumerate(draft.data.intensities)
    )
    reason = "Air near -1000 marks CT, whose values are absolute: a fixed window around the lesions' values."
    draft.choose("windows", windows, reason if any(windows) else "Each case is standardised by itself.")


def _window_around(low_hu: float, high_hu: float) -> tuple[int, int]:
    margin_hu = max(100, 0.25 * (high_hu - low_hu))
    return round(low_hu - margin_hu), round(high_hu + margin_hu)
