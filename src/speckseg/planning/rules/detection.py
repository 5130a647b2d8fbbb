"""Test-time augmentation."""

from speckseg.planning.draft import Draft


def plan_detection(draft: Draft) -> None:
    if draft.has_large_encoder:
        draft.choose("second_look_zoom", 1.8, "A closer, mirrored view confirms and outlines the smallest findings.")
        draft.choose("second_look_doubt", 0.15, "A mirrored view settles the most doubtful findings.")
    elif draft.is_speck_on_frames:
        draft.choose("second_look_zoom", 1.4, "A closer, mirrored view confirms and outlines small findings.")
        draft.choose("second_look_doubt", 0.1, "A mirrored view settles doubtful findings.")
    else:
        draft.choose("second_look_zoom", 1.0, "Used by speck on whole frames.")
        draft.choose("second_look_doubt", 1.0, "Used by speck on whole frames.")
