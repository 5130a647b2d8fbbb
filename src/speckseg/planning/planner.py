"""From a fingerprint to a plan. Every rule reads measured properties alone, and gives its reason."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from speckseg.catalogue import is_own_network, network_entry, network_options
from speckseg.errors import InputError
from speckseg.image import Array
from speckseg.planning.fingerprint import Fingerprint, looks_like_ct
from speckseg.planning.own_frames import own_frame_values
from speckseg.planning.plan import WHOLE_VIEWS, Plan, View, validation_text
from speckseg.planning.recipes import recipe_name, recipe_values
from speckseg.planning.tissue import Surround
from speckseg.planning.training_rules import TrainingRules

_MIN_FRAME_LESION_PX = 8
_STRAY_DEVIATIONS = 6.0
_MIN_WORKING_LESION_VOXELS = {2: 5, 3: 10}
_MAX_COARSENING = {2: 4, 3: 2}


def default_budget_s(fingerprint: Fingerprint) -> float:
    voxels = sum(math.prod(case.grid.shape) for case in fingerprint.cases)
    return 60.0 * (5 if voxels < 5e7 else 15 if voxels < 2e9 else 60)


def make_plan(fingerprint: Fingerprint, overrides: Mapping[str, Any], effort_minutes: float) -> Plan:
    """`effort_minutes` is the budget in minutes of two CPU cores. Later choices follow from overridden ones."""
    planner = _Planner(fingerprint, overrides, effort_minutes)
    planner.choose_method()
    planner.choose_tissue()
    planner.choose_view()
    planner.choose_spacing()
    planner.choose_patch()
    planner.choose_windows()
    planner.choose_network()
    planner.choose_training()
    planner.choose_balance()
    planner.choose_augmentation()
    planner.choose_small_lesion_aids()
    try:
        return Plan(channels=fingerprint.channels, reasons=planner.reasons, **planner.values)
    except ValidationError as error:
        raise InputError(f"The settings do not fit together: {validation_text(error)}.") from None


class _Planner(TrainingRules):
    def choose_method(self) -> None:
        network = self.choose("network", "speck", "The default network.")
        self.values["recipe"] = recipe_name(self.choose("recipe", "auto", "The rules below."), network)
        for name, value in recipe_values(self.values["recipe"], self.data.dims).items():
            self.preset[name] = value, f"From the recipe {self.values['recipe']}."

    def choose_tissue(self) -> None:
        self.choose("normalisation", "tissue", "Strays, padding and the field of view then change nothing.")
        surround = self.choose("surround", *self._surround())
        if self.choose("crop", surround != "none", "The network sees the box around the tissue, if that can be told."):
            self.data = replace(self.data, cropped_of=surround)
        farthest_spot = max(case.spot_deviations for case in self.data.cases)
        limit = round(max(_STRAY_DEVIATIONS, 2 * farthest_spot), 1)
        self.choose("stray_deviations", limit, "Twice as far out as any lesion of a few voxels, or more.")

    def _surround(self) -> tuple[Surround, str]:
        if self.data.can_crop("dark"):
            return "dark", "Every lesion lies within tissue that is brighter than its surround."
        if self.data.can_crop("blank"):
            return "blank", "Some lesions lie in the dark or outshine all else, so only padding counts as no tissue."
        return "none", "Lesions lie on a blank background, so the whole image counts."

    def choose_view(self) -> None:
        view = self.choose("view", *(self._picture_view() if self.data.dims == 2 else self._volume_view()))
        if (view in ("frames", "tiles")) != (self.data.dims == 2):
            raise InputError(f"The view '{view}' does not suit {self.data.dims}D images. Remove that setting.")
        takes_3d = self._has_3d_form() or is_own_network(self.values["network"])
        if view == "patches" and (self.overrides.get("encoder") or not takes_3d):
            raise InputError("3D patches need the network speck, with no encoder. Use the view 'slabs'.")
        if self.is_own_on_frames:
            self.preset, self.preset_side_px = own_frame_values(
                self.data, self.overrides, self.effort_minutes, self.ample
            )
        if self.thick_slices:
            self.choose("slice_axis", int(self.data.spacing.argmax()), "The axis along which the slices were taken.")
        else:
            self.choose("slice_axis", 0, "Axial slices." if self.data.dims == 3 else "A picture is one slice.")

    def _has_3d_form(self) -> bool:
        return network_entry(self.values["network"]).has_3d_form

    def _picture_view(self) -> tuple[View, str]:
        side = min(
            self.frame_side, math.sqrt(np.prod(np.median(self.data.extents, axis=0)[1:] / self.data.spacing[1:]))
        )
        across_px = self.data.small_diameter_share * side
        fact = f"In a whole frame of {side:.0f} px, small lesions are {across_px:.1f} px across"
        if across_px >= _MIN_FRAME_LESION_PX:
            return "frames", f"{fact}, which is enough."
        return "tiles", f"{fact}, and they need {_MIN_FRAME_LESION_PX}."

    def _volume_view(self) -> tuple[View, str]:
        if not self._has_3d_form() or self.overrides.get("encoder") or self.overrides.get("pretrained"):
            return "slabs", "The chosen network or encoder works on slices."
        if self.thick_slices:
            return "slabs", "The slices are thick, so most detail lies within them."
        if self.compact_lesions:
            return "patches", "The lesions are a few voxels across, where only 3D tells a ball from a vessel."
        if self.fits_whole:
            return "patches", "The scans are small enough for a 3D network to see them whole."
        if self.overrides.get("pretrained") is False:
            return "patches", "Without a pretrained encoder, slices have no advantage over 3D."
        return "slabs", "The lesions are large enough to show in slices, where a pretrained encoder learns faster."

    def choose_spacing(self) -> None:
        data, native = self.data, self.data.spacing[self.axes]
        finest = native[-data.dims :].min()
        across = data.small_diameter / finest
        factor = min(int(across / _MIN_WORKING_LESION_VOXELS[data.dims]), _MAX_COARSENING[data.dims])
        if self.view in WHOLE_VIEWS:
            spacing, reason = native, f"Not used: the {self.view} are resized to the patch."
        elif factor < 2 or (data.dims == 3 and self.fits_whole):
            spacing, reason = native, f"The median native spacing; small lesions are {across:.1f} voxels across."
        else:
            spacing = np.maximum(native, factor * finest)
            reason = (
                f"{factor} times the native spacing, at which small lesions are still {across / factor:.1f} across."
            )
        spacing = np.array([1, *spacing[1:]]) if data.dims == 2 else spacing
        depth_step = self.choose("spacing", tuple(float(f"{step:.4g}") for step in spacing), reason)[0]
        if self.view == "slabs":
            reach = 2 if 2 * depth_step <= data.small_diameter / 2 else 1
            self.choose("slab_offsets", (-reach, 0, reach), "A slice either side, within reach of a small lesion.")
        else:
            self.choose("slab_offsets", (0,), "Only slabs see other slices as channels.")

    def choose_patch(self) -> None:
        shapes = self.data.extents[:, self.axes] / self.values["spacing"]
        typical = np.median(shapes, axis=0)
        if self.view in WHOLE_VIEWS:
            scale = min(1, self.frame_side / math.sqrt(typical[1] * typical[2]))
            patch = (1, *_multiples(np.maximum(typical[1:] * scale, 64), 32))
            reason = (
                f"The {self.view}' usual shape, within the area of {self.frame_side} px square that the budget allows."
            )
        elif self.patch_holds_scan:
            patch = _multiples(np.maximum(np.percentile(shapes, 75, axis=0) + 3.9, 16), 8)
            reason = "It holds most scans whole."
        else:
            # Three diameters show a lesion with its surroundings.
            wanted = 3 * np.percentile(self.data.diameters, 75) / min(self.values["spacing"][1:])
            if self.view == "patches":
                side = np.clip(wanted, *((64, 128) if self.ample else (32, 64)))
                patch = _multiples(np.clip(typical, 16, side), 8)
            else:
                side = np.clip(wanted, *((192, 320) if self.ample else (128, 160)))
                patch = (1, *_multiples(np.clip(typical[1:], 64, side), 32))
            reason = "Room for a lesion and its surroundings; a larger patch would show fewer lesions a second."
        self.choose("patch", patch, reason)

    def choose_windows(self) -> None:
        windows: list[tuple[float, ...]] = []
        for channel, intensities in enumerate(self.data.intensities):
            is_ct = looks_like_ct(intensities)
            low, high = self.data.lesion_range[channel] if is_ct else (0, 0)
            margin = max(100, 0.25 * (high - low))
            windows.append((round(low - margin), round(high + margin)) if is_ct else ())
        reason = "Air near -1000 marks CT, whose values are absolute: a fixed window around the lesions' values."
        self.choose("windows", tuple(windows), reason if any(windows) else "Each case is standardised by itself.")

    def choose_network(self) -> None:
        network = self.values["network"]
        given = self.choose("network_options", dict[str, Any](), "The network's defaults.")
        self.values["network_options"] = network_options(network, given)
        self.choose("eight_bit", False, "It pays only for encoders made of dense layers.")
        if self.view != "patches" and (encoder := network_entry(network).encoder):
            self.choose("encoder", encoder, "The network's default.")
            self.choose("pretrained", True, "ImageNet weights save most of the training time.")
            return
        self.choose("encoder", None, "The network has its own.")
        if self.choose("pretrained", False, "There are no weights to start from.") or self.values["encoder"]:
            if self.view == "patches":
                raise InputError(f"The 3D form of {network} has no pretrained weights. Use the view 'slabs'.")
            raise InputError(f"The network {network} takes no encoder and no pretrained weights. Leave them out.")


def _multiples(sides: Array, step: int) -> tuple[int, ...]:
    return tuple(step * round(side / step) for side in sides.tolist())
