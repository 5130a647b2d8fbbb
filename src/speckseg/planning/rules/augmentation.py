"""The strength of each augmentation."""

from speckseg.planning.draft import Draft

_EXACT = "The values of single voxels decide, and they are calibrated, so they stay as they are."


def plan_augmentation(draft: Draft) -> None:
    one_sided_axes = draft.data.one_sided_axes()
    _choose_geometry(draft, one_sided_axes)
    _choose_intensities(draft)
    if not draft.is_speck_on_frames:
        draft.choose("paste_share", 0.0, "Used by speck on whole frames.")
    elif one_sided_axes:
        draft.choose("paste_share", 0.0, "A class keeps to one side, so a copy elsewhere would mislead.")
    else:
        draft.choose("paste_share", 0.5, "Small lesions are the rarest, so shrunk copies of others stand in.")


def _choose_geometry(draft: Draft, one_sided_axes: list[int]) -> None:
    dims = draft.data.dims
    free_axes = tuple(index for index in range(3 - dims, 3) if draft.axes[index] not in one_sided_axes)
    reason = "Not along an axis where a class keeps to one side." if one_sided_axes else "No class keeps to one side."
    flip_axes = draft.choose("flip_axes", free_axes, reason)
    if dims == 2 and {1, 2} <= set(flip_axes):
        draft.choose("rotation_degrees", 180.0, "The images have no up or down.")
    else:
        draft.choose("rotation_degrees", 15.0, "The anatomy has a usual position.")
    if draft.view == "frames":
        draft.choose("zoom", (0.55, 1.5) if draft.is_speck else (0.7, 1.4), "The camera's distance varies.")
    else:
        draft.choose("zoom", (0.85, 1.2), "The scale is nearly fixed.")
    draft.choose("shift", 0.08, "Lesions at the edge are then seen away from it too.")


def _choose_intensities(draft: Draft) -> None:
    is_exact = draft.has_tiny_lesions and any(draft.values["threshold_prior"])
    if is_exact:
        draft.choose("interpolation", "nearest", _EXACT)
    else:
        draft.choose("interpolation", "linear", "Edges stay smooth.")
    if draft.is_speck and draft.patch_holds_scan:
        draft.choose("scanner_share", 0.0, "Where a patch holds the whole scan, it costs accuracy.")
    elif draft.is_speck and draft.data.dims == 3:
        draft.choose("scanner_share", 0.5, "Scanners differ in all but calibrated values.")
    else:
        draft.choose("scanner_share", 0.0, "Used by speck on volumes.")
    if is_exact:
        draft.choose("intensity_jitter", 0.0, _EXACT)
    elif draft.view == "frames":
        draft.choose("intensity_jitter", 0.5 if draft.is_speck else 0.25, "Cameras differ.")
    else:
        draft.choose("intensity_jitter", 0.15, "Cameras and scanners differ.")
    if draft.is_speck_on_frames:
        draft.choose("degraded_share", 0.45, "Hard frames are blurred or unevenly lit.")
    else:
        draft.choose("degraded_share", 0.0, "Used by speck on whole frames.")
