"""A plan in the making: the values chosen so far, their reasons, and the facts that several rules share."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from speckseg.config.preprocessing import View
from speckseg.core.arrays import axes_with_first
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.networks.registry import NetworkSpec, network_spec

LARGE_ENCODER = "convnext_tiny.fb_in22k_ft_in1k"
LARGE_ENCODER_SIDE_PX = 224
LARGE_ENCODER_CPU_MINUTES = 10
_LARGE_ENCODER_MIN_LESION_PX = 16
_FEW_FRAMES = 100
_FEW_FRAMES_CPU_MINUTES = 1
_LONG_BUDGET_CPU_MINUTES = 120
_WHOLE_VOLUME_VOXELS = 64**3
_COMPACT_LESION_VOXELS = 12
_TINY_LESION_VOXELS = 4
_TINY_LESION_SLICES = 3


class Draft:
    def __init__(self, data: Fingerprint, overrides: Mapping[str, Any], cpu_minutes: float) -> None:
        self.data = data
        self.overrides = overrides
        self.cpu_minutes = cpu_minutes
        self.recipe_values: Mapping[str, Any] = {}
        self.values: dict[str, Any] = {}
        self.reasons: dict[str, str] = {}

    def choose[Value](self, name: str, value: Value, reason: str) -> Value:
        """Record a rule's value and return it, unless the user has set another, directly or by naming a recipe."""
        if name in self.overrides:
            value = self.overrides[name]
            reason = "Set by you."
        elif name in self.recipe_values:
            value = self.recipe_values[name]
            reason = f"From the recipe {self.values['recipe']}."
        self.values[name] = value
        self.reasons[name] = reason
        return value

    @property
    def view(self) -> View:
        return cast(View, self.values["view"])

    @property
    def network_dims(self) -> int:
        return 3 if self.view == "patches" else 2

    @property
    def network(self) -> NetworkSpec:
        return network_spec(self.values["network"])

    @property
    def axes(self) -> list[int]:
        return list(axes_with_first(self.values["slice_axis"]))

    @property
    def has_long_budget(self) -> bool:
        return self.cpu_minutes >= _LONG_BUDGET_CPU_MINUTES

    @property
    def has_recipe(self) -> bool:
        return bool(self.values["recipe"] != "auto")

    @property
    def is_speck(self) -> bool:
        """Some rules were measured with speck alone, and leave other networks and the papers' recipes as they are."""
        return self.values["network"] == "speck" and not self.has_recipe

    @property
    def is_speck_on_frames(self) -> bool:
        return self.is_speck and self.values.get("view") == "frames"

    @property
    def has_large_encoder(self) -> bool:
        if not self.is_speck_on_frames or self.overrides.get("pretrained") is False:
            return False
        if "encoder" in self.overrides:
            return bool(self.overrides["encoder"] == LARGE_ENCODER)
        small_lesion_px = self.data.small_diameter_share * LARGE_ENCODER_SIDE_PX
        least_minutes = _FEW_FRAMES_CPU_MINUTES if len(self.data.cases) <= _FEW_FRAMES else LARGE_ENCODER_CPU_MINUTES
        return self.cpu_minutes >= least_minutes and small_lesion_px >= _LARGE_ENCODER_MIN_LESION_PX

    @property
    def has_small_scans(self) -> bool:
        return bool(np.prod(np.median(self.data.extents, axis=0) / self.data.spacing) <= _WHOLE_VOLUME_VOXELS)

    @property
    def has_compact_lesions(self) -> bool:
        return bool(self.data.typical_diameter <= _COMPACT_LESION_VOXELS * self.data.spacing.min())

    @property
    def has_tiny_lesions(self) -> bool:
        """Whether single voxels decide the small lesions' outlines, within the slices or across them."""
        across = self.data.small_diameter / self.data.spacing[-self.data.dims :]
        return bool(across.max() < _TINY_LESION_VOXELS or across.min() < _TINY_LESION_SLICES)

    @property
    def patch_holds_scan(self) -> bool:
        return self.view == "patches" and self.has_small_scans and not self.has_compact_lesions
