"""speck's values on whole frames, each with its reason. They were measured with no other network or view."""

import math
from collections.abc import Mapping
from typing import Any

from speckseg.planning.fingerprint import Fingerprint

LIGHT_SIDE_PX = 320
_LARGE_ENCODER = "convnext_tiny.fb_in22k_ft_in1k"
_LARGE_SIDE_PX = 224
_LARGE_EFFORT_MINUTES = 10
_LARGE_MIN_LESION_PX = 16
_FASTEST_RATE, _SLOWEST_RATE = 2e-4, 1e-4

Table = dict[str, tuple[Any, str]]

_EITHER_ENCODER: Table = {
    "network_options": ({"coarse_head": True}, "A coarse map finds the lesion, and the fine levels only outline it."),
    "zoom": ((0.55, 1.5), "The camera's distance varies."),
    "intensity_jitter": (0.5, "Cameras differ."),
    "degraded_share": (0.45, "Hard frames are blurred or unevenly lit."),
    "paste_share": (0.5, "Small lesions are the rarest, so shrunk copies of others stand in."),
    "lesion_dice_weight": (1.0, "A small lesion counts as much as a large one beside it."),
    "second_look_zoom": (1.4, "A closer, mirrored view confirms and outlines small findings."),
    "second_look_doubt": (0.1, "A mirrored view settles doubtful findings."),
}


def own_frame_values(
    data: Fingerprint, overrides: Mapping[str, Any], effort_minutes: float, ample: bool
) -> tuple[Table, int]:
    """The values, and the side of a square frame."""
    values = dict(_EITHER_ENCODER)
    if data.one_sided_axes():
        values["paste_share"] = 0.0, "A class keeps to one side, so a copy elsewhere would mislead."
    if not _takes_large_encoder(data, overrides, effort_minutes):
        return values, LIGHT_SIDE_PX
    rate = max(_SLOWEST_RATE, _FASTEST_RATE * math.sqrt(min(1, _LARGE_EFFORT_MINUTES / effort_minutes)))
    values |= {
        "encoder": (_LARGE_ENCODER, f"From {_LARGE_EFFORT_MINUTES} minutes on, it carries over better to new cameras."),
        "encoder_learning_rate": (round(rate, 6), "Low, and lower in long runs, to keep what it has learnt."),
        "eight_bit": (True, "This encoder then predicts up to three times as fast on a processor."),
        "second_look_zoom": (1.8, "A closer, mirrored view confirms and outlines the smallest findings."),
        "second_look_doubt": (0.15, "A mirrored view settles the most doubtful findings."),
    }
    if not ample:
        values["frozen_stride"] = 8, "Its first stages cost much to train, and need it least."
    return values, _LARGE_SIDE_PX


def _takes_large_encoder(data: Fingerprint, overrides: Mapping[str, Any], effort_minutes: float) -> bool:
    if overrides.get("pretrained") is False:
        return False
    if "encoder" in overrides:
        return bool(overrides["encoder"] == _LARGE_ENCODER)
    lesions_show = data.small_diameter_share * _LARGE_SIDE_PX >= _LARGE_MIN_LESION_PX
    return effort_minutes >= _LARGE_EFFORT_MINUTES and lesions_show
