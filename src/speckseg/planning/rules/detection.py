"""Test-time augmentation."""

from speckseg.planning.draft import Draft


def plan_detection(draft: Draft) -> None:
    draft.choose("second_look_zoom", 1.0, "Off, since the close-up stage already looks again.")
    draft.choose("second_look_doubt", 1.0, "Off, since the close-up stage already looks again.")
