"""Notice a case that is far from what the model was trained on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.data.audit.appearance import Appearance, contrast_measures
from speckseg.data.audit.case_facts import CaseFacts
from speckseg.data.audit.intensities import looks_like_ct, sampled_intensities

_FAR_SPACING = 3
_FAR_EXTENT = 4
_FAR_SPAN = 4
_FAR_FROM_WINDOW = 30
_FAR_SPREADS = 3
_NO_AIR_HU = -200
_FAT_BELOW_HU = -30


class ValueRange(BaseModel):
    """Of one channel. A case's values run from its percentile 0.5 to 99.5."""

    model_config = ConfigDict(frozen=True)

    span: tuple[float, float]
    """The least and the greatest width of a case's values."""
    highest_low: float

    @classmethod
    def of(cls, intensities: Sequence[Array]) -> Self:
        lows, _, highs = np.transpose(intensities)
        spans = highs - lows
        return cls(span=(spans.min(), spans.max()), highest_low=lows.max())


class TrainingRange(BaseModel):
    model_config = ConfigDict(frozen=True)

    unit: str
    spacing: tuple[float, float]
    """The least and the greatest of the cases' finest voxel sides."""
    extent: tuple[float, float]
    """The same for their longest sides."""
    ct_shares: tuple[float, ...]
    """For each channel, the share of cases that look like CT."""
    values: tuple[ValueRange, ...] = ()
    """For each channel. Empty up to format 5."""
    appearances: tuple[Appearance, ...] = ()
    """For each channel of a volume. Empty up to format 6."""

    @classmethod
    def of(cls, cases: Sequence[CaseFacts]) -> Self:
        spacings = [case.grid.finest_spacing for case in cases]
        extents = [case.grid.extent.max() for case in cases]
        by_case = [[looks_like_ct(channel) for channel in case.intensities] for case in cases]
        return cls(
            unit=cases[0].grid.unit,
            spacing=(min(spacings), max(spacings)),
            extent=(min(extents), max(extents)),
            ct_shares=tuple(sum(channel) / len(cases) for channel in zip(*by_case, strict=False)),
            values=tuple(map(ValueRange.of, zip(*(case.intensities for case in cases), strict=False))),
            appearances=tuple(map(Appearance.of, zip(*(case.contrast for case in cases), strict=False))),
        )


def in_training_unit(image: Image, known: TrainingRange | None) -> Image:
    """The image as the plan's spacing means it. One without a calibration is taken to be like the training cases."""
    if known is None:  # Models of format 1 knew 2D images in pixels only.
        return image.uncalibrated() if image.affine is None else image
    if known.unit == "px":
        return image.uncalibrated()
    if image.grid.in_mm:
        return image
    usual_mm = math.sqrt(math.prod(known.spacing))
    if image.affine is None:
        return replace(image, pixel_size_mm=(usual_mm, usual_mm))
    return replace(image, affine=image.affine * [usual_mm, usual_mm, usual_mm, 1])


def doubts(image: Image, plan: Plan, known: TrainingRange | None) -> list[str]:
    """The ways in which the image is far from the training cases."""
    found = list(_intensity_doubts(image, plan, known)) or list(_contrast_doubts(image, plan, known))
    grid = image.grid.uncalibrated() if known and known.unit == "px" else image.grid
    if known and known.unit != grid.unit:
        found.append(f"It is measured in {grid.unit} and the training cases in {known.unit}, so its scale is unknown.")
    elif known:
        for name, value, (low, high), factor in (
            ("voxels measure", grid.finest_spacing, known.spacing, _FAR_SPACING),
            ("longest side measures", grid.extent.max(), known.extent, _FAR_EXTENT),
        ):
            if not low / factor <= value <= high * factor:
                found.append(f"Its {name} {value:.4g} {grid.unit}, against {low:.4g} to {high:.4g} in training.")
    return list(dict.fromkeys(found))


def suits_window(intensities: Array, channel: int, plan: Plan, known: TrainingRange | None) -> bool:
    """Whether a channel's percentiles are on the scale that its fixed window expects. True if it has none."""
    window = plan.preprocessing.windows[channel]
    low, _, high = intensities
    if not window or low == high:  # An all but blank image shows no scale.
        return True
    width = window[1] - window[0]
    if high < window[0] or low > window[1]:
        return False
    if not known or channel >= len(known.values):
        has_lost_sign = (not known or known.ct_shares[channel] > 0.5) and low >= 0
        return bool(width / _FAR_FROM_WINDOW <= high - low <= width * _FAR_FROM_WINDOW and not has_lost_sign)
    trained = known.values[channel]
    has_lost_sign = trained.highest_low < -width / 10 and low >= 0
    return bool(trained.span[0] / _FAR_SPAN <= high - low <= trained.span[1] * _FAR_SPAN and not has_lost_sign)


def _intensity_doubts(image: Image, plan: Plan, known: TrainingRange | None) -> Iterator[str]:
    windows = plan.preprocessing.windows
    # Models of format 1 know no range, but their windows tell CT.
    ct_shares = known.ct_shares if known else [float(bool(window)) for window in windows]
    if image.array.dtype.kind not in "if" and not any([*ct_shares, *windows]):  # A video's frames need not be sampled.
        return
    for channel, (intensities, share) in enumerate(zip(sampled_intensities(image), ct_shares, strict=False)):
        if share == 0 and looks_like_ct(intensities):
            if not _knows_airless_ct(channel, plan, known):
                yield "It looks like CT, with air near -1000, and the model was not trained on CT."
        elif share == 1 and intensities[0] > _NO_AIR_HU:
            yield "The model was trained on CT, and this holds no air near -1000. Is it in Hounsfield units?"
        elif not suits_window(intensities, channel, plan, known):
            yield (
                f"Its values run from {intensities[0]:.4g} to {intensities[2]:.4g}, and the model expects calibrated "
                f"values, of which it sees {' to '.join(f'{end:.4g}' for end in windows[channel])}. The mask may be "
                "empty or wrong. Is it the same kind of image, in the same units?"
            )


def _contrast_doubts(image: Image, plan: Plan, known: TrainingRange | None) -> Iterator[str]:
    """Calibrated values have a better test, which is their window."""
    if not known or not known.appearances or any([*known.ct_shares, *plan.preprocessing.windows]):
        return
    pairs = zip(known.appearances, contrast_measures(image), strict=False)
    if any(appearance.distance(measures) > _FAR_SPREADS for appearance, measures in pairs):
        yield "Its contrast is unlike that of the training cases. Is it the same sequence and part of the body?"


def _knows_airless_ct(channel: int, plan: Plan, known: TrainingRange | None) -> bool:
    """Whether the model was trained on CT that held fat but no air."""
    if not known or channel >= len(known.values) or not plan.preprocessing.windows[channel]:
        return False
    return known.values[channel].highest_low < _FAT_BELOW_HU
