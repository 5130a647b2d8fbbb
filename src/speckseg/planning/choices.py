"""A plan in the making: the values chosen so far, their reasons, and what follows from them and the data."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import numpy as np

from speckseg.image import axes_with_first
from speckseg.planning.fingerprint import Fingerprint
from speckseg.planning.own_frames import LIGHT_SIDE_PX, Table
from speckseg.planning.plan import View

Value = TypeVar("Value")

_AMPLE_EFFORT_MINUTES = 120
_THICK_SLICE_RATIO = 2.5
_WHOLE_VOLUME_VOXELS = 64**3
_COMPACT_LESION_VOXELS = 12


class Choices:
    def __init__(self, data: Fingerprint, overrides: Mapping[str, Any], effort_minutes: float) -> None:
        self.data, self.overrides, self.effort_minutes = data, overrides, effort_minutes
        self.ample = effort_minutes >= _AMPLE_EFFORT_MINUTES
        self.values: dict[str, Any] = {}
        self.reasons: dict[str, str] = {}
        self.preset: Table = {}
        """Values, with their reasons, that take the place of the general rules'."""
        self.preset_side_px: int | None = None

    def choose(self, name: str, value: Value, reason: str) -> Value:
        value, reason = self.preset.get(name, (value, reason))
        self.values[name] = self.overrides.get(name, value)
        self.reasons[name] = "Set by you." if name in self.overrides else reason
        return cast(Value, self.values[name])

    @property
    def view(self) -> View:
        return cast(View, self.values["view"])

    @property
    def has_recipe(self) -> bool:
        return bool(self.values["recipe"] != "auto")

    @property
    def is_own_method(self) -> bool:
        """Some rules were measured with speck alone, and leave other networks and the papers' recipes as they are."""
        return self.values["network"] == "speck" and not self.has_recipe

    @property
    def is_own_on_frames(self) -> bool:
        return self.is_own_method and self.view == "frames"

    @property
    def frame_side(self) -> int:
        return 352 if self.ample else self.preset_side_px or (LIGHT_SIDE_PX if self.is_own_method else 256)

    @property
    def axes(self) -> list[int]:
        return list(axes_with_first(self.values["slice_axis"]))

    @property
    def thick_slices(self) -> bool:
        return self.data.dims == 3 and bool(self.data.spacing.max() >= _THICK_SLICE_RATIO * self.data.spacing.min())

    @property
    def fits_whole(self) -> bool:
        return bool(np.prod(np.median(self.data.extents, axis=0) / self.data.spacing) <= _WHOLE_VOLUME_VOXELS)

    @property
    def compact_lesions(self) -> bool:
        return bool(self.data.typical_diameter <= _COMPACT_LESION_VOXELS * self.data.spacing.min())

    @property
    def patch_holds_scan(self) -> bool:
        return self.view == "patches" and self.fits_whole and not self.compact_lesions
