"""What a set of masks holds, gathered so that its meaning can be decided without keeping the voxels."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.data.masks.shades import NEAR_WHITE, NOISE_LEVELS, detached_stains, is_photographic, solid_values
from speckseg.data.masks.values import Mask
from speckseg.io.border import border_values, corner_values, surrounding_value

SegmentList = tuple[tuple[str, int], ...]
"""The name and number of each segment of a file."""
SegmentLists = Mapping[Path, SegmentList]

_MIN_IMAGE_VALUES = 16
_MIN_PARTLY_LIT_BORDER = 0.25
_MIN_RECURRING_SHARE = 0.2


@dataclass(frozen=True)
class MaskFacts:
    """Of a mask of values. The first fields are as in `Mask`."""

    path: Path
    values: tuple[float, ...]
    voxels: Mapping[float, int]
    level: float | None
    stained: bool
    lit_voxels: int
    has_zero: bool
    surround: float | None
    """The value around the rest, if one is."""
    lit_corners: bool
    lit_border_share: float
    photographic: bool
    solid_stains: frozenset[float]
    """The faint values of a stained mask that fill patches apart from its lesions, as a class would."""

    @classmethod
    def of(cls, mask: Mask) -> Self:
        array = mask.image.array
        threshold = 0.0
        if mask.level is not None:
            threshold = max(mask.level, 1 if array.dtype.kind == "f" else NOISE_LEVELS) / 2
        elif mask.stained:
            threshold = NOISE_LEVELS
        lit_voxels = int(np.count_nonzero(array > threshold)) if threshold else sum(mask.voxels.values())
        may_be_image = mask.graded or len(mask.values) >= _MIN_IMAGE_VALUES
        solid = solid_values(detached_stains(array)) if mask.stained else set()
        return cls(
            path=mask.path,
            values=mask.values,
            voxels=mask.voxels,
            level=mask.level,
            stained=mask.stained,
            lit_voxels=lit_voxels,
            has_zero=lit_voxels < array.size,
            surround=surrounding_value(array),
            lit_corners=bool(corner_values(array).min() > threshold),
            lit_border_share=float(np.mean(border_values(array) > threshold)),
            photographic=may_be_image and is_photographic(array, mask.graded),
            solid_stains=frozenset(solid),
        )

    @property
    def graded(self) -> bool:
        return self.level is not None

    @property
    def is_many_valued(self) -> bool:
        near_white = all(NEAR_WHITE <= value <= 255 for value in self.values)
        return len(self.values) > 1 and not (self.stained or near_white)

    def without(self, dropped: Collection[float]) -> Self:
        """The facts of the same mask with 0 in place of these values."""
        if self.graded or not any(value in dropped for value in self.values):
            return self
        voxels = {value: count for value, count in self.voxels.items() if value not in dropped}
        facts = replace(self, values=tuple(sorted(voxels)), voxels=voxels, lit_voxels=sum(voxels.values()))
        if self.surround in dropped or not self.has_zero:
            return replace(facts, has_zero=True, surround=0, lit_corners=False, lit_border_share=0)
        return facts


@dataclass(frozen=True, eq=False)
class ValueSurvey:
    """The values and segments in a set of masks."""

    masks: list[MaskFacts]
    segments: SegmentLists = field(default_factory=dict)
    """Masks of segments, which count nowhere else."""
    drawn: frozenset[Path] = frozenset()
    """The masks that are annotations or files of one class."""
    unreadable: frozenset[Path] = frozenset()

    @cached_property
    def files_with_value(self) -> Counter[float]:
        return Counter(value for mask in self.masks if not mask.graded for value in mask.values)

    @cached_property
    def top_shade(self) -> float | None:
        """The highest value of any mask that is graded or stained."""
        shaded = [mask for mask in self.masks if mask.graded or mask.stained]
        return max((max(mask.values, default=0) for mask in shaded), default=None)

    @cached_property
    def graded_example(self) -> Path | None:
        return next((mask.path for mask in self.masks if mask.graded), None)

    @cached_property
    def many_valued_example(self) -> Path | None:
        """A mask of several labels. A faint value that fills patches in mask after mask is a label, and no stain."""
        stains = Counter(value for mask in self.masks for value in mask.solid_stains)
        labelled_count = sum(bool(mask.values) for mask in self.masks)
        recurring = {value for value, count in stains.items() if count > max(1, _MIN_RECURRING_SHARE * labelled_count)}
        return next((mask.path for mask in self.masks if mask.is_many_valued or mask.solid_stains & recurring), None)

    @property
    def is_two_valued(self) -> bool:
        """Whether each mask only parts a foreground from 0, be it as 1, as 255 or in shades."""
        if self.many_valued_example:
            return False
        full_scales = all(value in (1, 65535) or NEAR_WHITE <= value <= 255 for value in self.files_with_value)
        return self.top_shade is not None or len(self.files_with_value) <= 1 or full_scales

    @property
    def may_number_lesions(self) -> bool:
        """Whether every mask counts from 1 up, each to a different end."""
        value_sets = {mask.values for mask in self.masks if mask.values and not mask.graded}
        return len(value_sets) >= 3 and all(values == tuple(range(1, len(values) + 1)) for values in value_sets)

    @cached_property
    def lit_all_round(self) -> list[MaskFacts]:
        """The masks whose corners and most of whose border are not 0."""
        return [mask for mask in self.masks if mask.lit_corners and mask.lit_border_share > 0.5]

    @cached_property
    def targets_reach_border(self) -> bool:
        """Whether some targets cover a good part of the border, as in tiles, so that others may well cover all."""
        return any(mask.lit_border_share > _MIN_PARTLY_LIT_BORDER and not mask.lit_corners for mask in self.masks)

    def without(self, dropped: Collection[float]) -> ValueSurvey:
        return replace(self, masks=[mask.without(dropped) for mask in self.masks]) if dropped else self

    def two_valued_labels(self, name: str, ignored: Collection[int] = ()) -> Labels:
        usual = self.files_with_value.most_common(1)[0][0] if self.files_with_value else 1
        full_scale = 1.0
        if self.top_shade is not None:
            # A top that is neither near 255 nor mere noise is a colour turned grey, such as red's 76.
            is_8_bit = 1 < self.top_shade < NOISE_LEVELS or 128 <= self.top_shade <= 255
            usual = full_scale = 255 if is_8_bit else max(1, self.top_shade)
        classes = (LabelClass(name=name, values=(round(usual),)),)
        return Labels(classes=classes, rule="two-valued", full_scale=full_scale, ignored=tuple(sorted(ignored)))
