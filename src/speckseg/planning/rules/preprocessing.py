"""What the network sees: the tissue, the view, the spacing and the patch."""

import math
from dataclasses import replace

import numpy as np

from speckseg.config.network import is_custom_network
from speckseg.config.preprocessing import SIDE_STEPS, WHOLE_VIEWS, Surround, View
from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.networks.registry import names_with_form
from speckseg.planning.draft import LARGE_ENCODER_SIDE_PX, Draft
from speckseg.planning.rules.intensities import choose_windows

_MIN_STRAY_DEVIATIONS = 6.0
_SHRUNK_FRAME_STRAY_DEVIATIONS = 1.0
_MIN_FRAME_LESION_PX = 8
_THICK_SLICE_RATIO = 2.5
_MAX_SPACING_TOLERANCE = 3
_MIN_WORKING_LESION_VOXELS = {2: 5, 3: 10}
_MAX_COARSENING = {2: 4, 3: 2}
_WIDEST_TILE = {2: 512, 3: 128}
_MOST_TILE_GROWTH = {2: 4, 3: 3}


def plan_preprocessing(draft: Draft) -> None:
    _choose_tissue(draft)
    _choose_view(draft)
    _choose_spacing(draft)
    draft.choose("patch", *_patch(draft))
    _choose_tile_growth(draft)
    draft.choose("stray_deviations", *_stray_deviations(draft))
    choose_windows(draft)


def _choose_tissue(draft: Draft) -> None:
    draft.choose("normalisation", "tissue", "Strays, padding and the field of view then change nothing.")
    surround = draft.choose("surround", *_surround(draft.data))
    if draft.choose("crop", surround != "none", "The network sees the box around the tissue, if that can be told."):
        draft.data = replace(draft.data, cropped_of=surround)


def _surround(data: Fingerprint) -> tuple[Surround, str]:
    if data.can_crop("dark"):
        return "dark", "Every lesion lies within tissue that is brighter than its surround."
    if data.can_crop("blank"):
        return "blank", "Some lesions lie in the dark or outshine all else, so only padding counts as no tissue."
    return "none", "Lesions lie on a blank background, so the whole image counts."


def _choose_view(draft: Draft) -> None:
    dims = draft.data.dims
    view = draft.choose("view", *(_planar_view(draft) if dims == 2 else _volume_view(draft)))
    if (view in ("frames", "tiles")) != (dims == 2):
        raise InputError(f"The view '{view}' does not suit {dims}D images. Remove that setting.")
    takes_3d = 3 in draft.network.builders or is_custom_network(draft.values["network"])
    if view == "patches" and (draft.overrides.get("encoder") or not takes_3d):
        raise InputError(f"3D patches need the network {names_with_form(3)}, with no encoder. Use the view 'slabs'.")
    if _has_thick_slices(draft.data):
        draft.choose("slice_axis", int(draft.data.spacing.argmax()), "The axis along which the slices were taken.")
    else:
        draft.choose("slice_axis", 0, "Axial slices." if dims == 3 else "A 2D image is one slice.")


def _planar_view(draft: Draft) -> tuple[View, str]:
    usual_sides_px = np.median(draft.data.extents, axis=0)[1:] / draft.data.spacing[1:]
    side_px = min(_frame_side_px(draft), math.sqrt(np.prod(usual_sides_px)))
    across_px = draft.data.small_diameter_share * side_px
    fact = f"In a whole frame of {side_px:.0f} px, small lesions are {across_px:.1f} px across"
    if across_px >= _MIN_FRAME_LESION_PX:
        return "frames", f"{fact}, which is enough."
    return "tiles", f"{fact}, and they need {_MIN_FRAME_LESION_PX}."


def _volume_view(draft: Draft) -> tuple[View, str]:
    if not draft.is_speck or draft.overrides.get("encoder") or draft.overrides.get("pretrained"):
        return "slabs", "The chosen network or encoder works on slices."
    if _has_thick_slices(draft.data):
        return "slabs", "The slices are thick, so most detail lies within them."
    if draft.has_compact_lesions:
        return "patches", "The lesions are a few voxels across, where only 3D tells a ball from a vessel."
    if draft.has_small_scans:
        return "patches", "The scans are small enough for a 3D network to see them whole."
    if draft.overrides.get("pretrained") is False:
        return "patches", "Without a pretrained encoder, slices have no advantage over 3D."
    return "slabs", "The lesions are large enough to show in slices, where a pretrained encoder learns faster."


def _has_thick_slices(data: Fingerprint) -> bool:
    return data.dims == 3 and bool(data.spacing.max() >= _THICK_SLICE_RATIO * data.spacing.min())


def _frame_side_px(draft: Draft) -> int:
    if draft.has_long_budget:
        return 352
    if draft.has_large_encoder:
        return LARGE_ENCODER_SIDE_PX
    return 320 if draft.is_speck else 256


def _choose_spacing(draft: Draft) -> None:
    data = draft.data
    spacing = data.spacing[draft.axes]
    finest = spacing[-data.dims :].min()
    across = data.small_diameter / finest
    factor = min(int(across / _MIN_WORKING_LESION_VOXELS[data.dims]), _MAX_COARSENING[data.dims])
    if draft.view in WHOLE_VIEWS:
        reason = f"Not used: the {draft.view} are resized to the patch."
    elif factor < 2 or (data.dims == 3 and draft.has_small_scans):
        reason = f"The median native spacing; small lesions are {across:.1f} voxels across."
    else:
        spacing = np.maximum(spacing, factor * finest)
        reason = f"{factor} times the native spacing, at which small lesions are still {across / factor:.1f} across."
    if data.dims == 2:
        spacing[0] = 1
    depth_step = draft.choose("spacing", tuple(float(f"{step:.4g}") for step in spacing), reason)[0]
    draft.choose("spacing_tolerance", *_spacing_tolerance(draft))
    if draft.view == "slabs":
        reach = 2 if 2 * depth_step <= data.small_diameter / 2 else 1
        draft.choose("slab_offsets", (-reach, 0, reach), "A slice either side, within reach of a small lesion.")
    else:
        draft.choose("slab_offsets", (0,), "Only slabs see other slices as channels.")


def _spacing_tolerance(draft: Draft) -> tuple[tuple[float, ...], str]:
    spacing = np.array(draft.values["spacing"])
    if "spacing" in draft.overrides or not (draft.is_speck and draft.data.dims == 3 and draft.has_tiny_lesions):
        return (1.0, 1.0, 1.0), "Every case is brought to that spacing."
    ratios = np.array([case.grid.spacing for case in draft.data.cases])[:, draft.axes] / spacing
    widest = np.maximum(ratios, 1 / ratios).max(axis=0).clip(1, _MAX_SPACING_TOLERANCE)
    reason = "Resampling would blur or erase the smallest lesions, so scans like the training cases keep their grids."
    return tuple((np.ceil(widest.round(3) * 10) / 10).tolist()), reason


def _patch(draft: Draft) -> tuple[tuple[int, ...], str]:
    shapes = draft.data.extents[:, draft.axes] / draft.values["spacing"]
    usual = np.median(shapes, axis=0)
    if draft.view in WHOLE_VIEWS:
        side_px = _frame_side_px(draft)
        scale = min(1, side_px / math.sqrt(usual[1] * usual[2]))
        reason = f"The {draft.view}' usual shape, within the area of {side_px} px square that the budget allows."
        return (1, *_multiples(np.maximum(usual[1:] * scale, 64), 32)), reason
    if draft.patch_holds_scan:
        rounded_up = np.percentile(shapes, 75, axis=0) + 3.9
        return _multiples(np.maximum(rounded_up, 16), 8), "It holds most scans whole."
    # Three diameters show a lesion with its surroundings.
    wanted = 3 * np.percentile(draft.data.diameters, 75) / min(draft.values["spacing"][1:])
    reason = "Room for a lesion and its surroundings; a larger patch would show fewer lesions a second."
    if draft.view == "patches":
        side = np.clip(wanted, 64, 128) if draft.has_long_budget else np.clip(wanted, 32, 64)
        return _multiples(np.clip(usual, 16, side), 8), reason
    side = np.clip(wanted, 192, 320) if draft.has_long_budget else np.clip(wanted, 128, 160)
    return (1, *_multiples(np.clip(usual[1:], 64, side), 32)), reason


def _choose_tile_growth(draft: Draft) -> None:
    dims = draft.network_dims
    sides = draft.values["patch"][-dims:]
    has_own_encoder = draft.overrides.get("encoder") in (None, draft.network.encoder)
    has_even_sides = not any(side % SIDE_STEPS[dims] for side in sides)
    if not (draft.is_speck and has_own_encoder and has_even_sides) or draft.view in WHOLE_VIEWS:
        if draft.choose("tile_growth", 1.0, "Used by speck with its own encoder, on tiles, slabs and patches.") > 1:
            raise InputError(
                "tile_growth needs speck with its own encoder on tiles, slabs or patches, whose sides are multiples "
                f"of {SIDE_STEPS[dims]}. Leave it out."
            )
    elif draft.patch_holds_scan:
        draft.choose("tile_growth", 1.0, "The patch holds most scans whole.")
    else:
        growth = float(np.clip(_WIDEST_TILE[dims] / max(sides), 1, _MOST_TILE_GROWTH[dims]).round(1))
        draft.choose("tile_growth", growth, "Larger tiles overlap less, and cut through fewer lesions.")


def _multiples(sides: Array, step: int) -> tuple[int, ...]:
    return tuple(step * round(side / step) for side in sides.tolist())


def _stray_deviations(draft: Draft) -> tuple[float, str]:
    usual_pixels = np.median(np.prod(draft.data.extents / draft.data.spacing, axis=1))
    if draft.view == "frames" and not draft.has_recipe and 2 * math.prod(draft.values["patch"]) < usual_pixels:
        return _SHRUNK_FRAME_STRAY_DEVIATIONS, "The frames shrink so far that a lone pixel cannot show a lesion."
    farthest_spot = max(case.spot_deviations for case in draft.data.cases)
    limit = round(max(_MIN_STRAY_DEVIATIONS, 2 * farthest_spot), 1)
    return limit, "Twice as far out as any lesion of a few voxels, or more."
