"""The close-up stage."""

import math

from speckseg.config.preprocessing import SIDE_STEPS, WHOLE_VIEWS
from speckseg.core.errors import InputError
from speckseg.planning.draft import Draft

_FRAME_SIDE_PX = 128
_FRAME_ZOOM = 4.0
_SMALL_SIDE_VOXELS = 32
_FRAME_PIXEL_SHARE = 0.2
_MOST_FRAME_SHARE = 0.6


def plan_close_up(draft: Draft) -> None:
    is_on = draft.choose("close_up", draft.is_speck, "With speck, each candidate is outlined and judged again.")
    if is_on and draft.values["network"] != "speck":
        raise InputError("Only the network speck has a close-up stage. Leave close_up out.")
    step = SIDE_STEPS[draft.network_dims]
    depth, height, width = (step * math.ceil(side / step) for side in draft.values["patch"])
    depth = depth if draft.view == "patches" else 1
    if draft.view in WHOLE_VIEWS:
        sides = 1, min(height, _FRAME_SIDE_PX), min(width, _FRAME_SIDE_PX)
        patch = draft.choose("close_up_patch", sides, "Room for one lesion.")
        draft.choose("close_up_zoom", _FRAME_ZOOM, "The frames shrink, and their small lesions lose detail.")
        share = min(_MOST_FRAME_SHARE, _FRAME_PIXEL_SHARE * math.prod(draft.values["patch"]) / math.prod(patch))
        draft.choose(
            "close_up_share", max(0.01, round(share, 2)), "They hold up to a fifth as many pixels as the frames."
        )
    elif draft.patch_holds_scan:
        sides = min(depth, _SMALL_SIDE_VOXELS), min(height, _SMALL_SIDE_VOXELS), min(width, _SMALL_SIDE_VOXELS)
        patch = draft.choose("close_up_patch", sides, "Small, since the first pass sees each scan whole already.")
        draft.choose("close_up_zoom", 1.0, "The scans keep their resolution.")
        draft.choose("close_up_share", 0.3, "About one a step.")
    else:
        sides = depth, height, width
        patch = draft.choose("close_up_patch", sides, "As the first pass's, so that they train in one batch.")
        coarsening = draft.values["spacing"][2] / draft.data.spacing[draft.axes[2]]
        draft.choose("close_up_zoom", float(min(4, max(1, round(coarsening)))), "Up to the files' own resolution.")
        draft.choose("close_up_share", 0.3, "A quarter of the training time.")
    if is_on and any(side % step for side in patch[0 if draft.view == "patches" else 1 :]):
        raise InputError(f"The sides of close_up_patch must be multiples of {step}.")
    if any(draft.values["threshold_prior"]):
        draft.choose(
            "close_up_weight", 0.0, "A verdict would erase what the threshold finds, so it serves clicks only."
        )
    elif draft.view == "frames":
        draft.choose("close_up_weight", 0.25, "With a greater say, it erases true lesions in another camera's frames.")
    else:
        draft.choose("close_up_weight", 0.5, "The two stages count alike.")
    draft.choose("close_up_outline_weight", 0.5, "The two stages' outlines count alike.")
    draft.choose("close_up_mirrors", True, "A mirrored look errs differently from the first, and costs nothing.")
    draft.choose("close_up_sure_score", 0.95, "A look at a large and sure finding costs time, and changes little.")
