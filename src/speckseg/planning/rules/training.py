"""The loss, the batches and the optimiser."""

import math

import numpy as np

from speckseg.config.preprocessing import WHOLE_VIEWS
from speckseg.planning.draft import LARGE_ENCODER_CPU_MINUTES, Draft

_LESION_SHARE = 0.6
_SPARSE_LESION_SHARE = 0.4
_SPARSE_COVER = 0.025
_ENTROPY_BALANCE = 0.2
_FIRST_FRAME_SIDE_PX = 128
_MAX_LARGE_ENCODER_RATE = 2e-4
_MIN_LARGE_ENCODER_RATE = 1e-4


def plan_training(draft: Draft) -> None:
    _choose_loss(draft)
    _choose_batches(draft)
    _choose_balance(draft)
    _choose_optimiser(draft)


def _choose_loss(draft: Draft) -> None:
    draft.choose("loss", draft.network.loss, "The network's default.")
    draft.choose("output_weights", draft.network.output_weights, "The network's default.")
    if draft.view in WHOLE_VIEWS:
        draft.choose("dice_over", "sample", "A frame with a small lesion counts as much as one with a large one.")
    elif draft.is_speck and draft.data.dims == 3 and not draft.patch_holds_scan:
        draft.choose("dice_over", "sample", "A patch with a small lesion counts as much as one with a large one.")
    else:
        draft.choose("dice_over", "batch", "Many patches hold no lesion, and Dice says little of those alone.")
    if draft.is_speck_on_frames:
        draft.choose("lesion_dice_weight", 1.0, "A small lesion counts as much as a large one beside it.")
    else:
        draft.choose("lesion_dice_weight", 0.0, "Used by speck on whole frames.")


def _choose_batches(draft: Draft) -> None:
    patch = draft.values["patch"]
    batch_voxels = 2**19 if draft.view in WHOLE_VIEWS else 2**17
    if draft.has_long_budget:
        batch_voxels *= 4
    fewest = 2 if draft.view == "patches" else 8
    most = 32
    if draft.values["close_up"] and draft.view not in WHOLE_VIEWS:  # Close-ups fill a quarter of the same batch.
        batch_voxels = batch_voxels * 3 // 4
        fewest = min(fewest, 6)
        most = 32 if draft.has_long_budget else 10
    batch_size = int(np.clip(round(batch_voxels / math.prod(patch)), fewest, most))
    draft.choose("batch_size", batch_size, "Small batches give the most steps in the time.")
    draft.choose("sampling", "lesions", "Each diseased case is seen equally often, and small lesions are drawn too.")
    draft.choose("scales", (1.0,), "Zoom varies the size at less cost.")
    if draft.is_speck_on_frames:
        first_scale = round(min(1, _FIRST_FRAME_SIDE_PX / min(patch[1:])), 2)
        draft.choose("first_scale", first_scale, "Small frames are cheap, and show large lesions as small ones.")
    else:
        draft.choose("first_scale", 1.0, "Used by speck on whole frames.")


def _choose_balance(draft: Draft) -> None:
    """Dice alone rewards certainty. Where lesions are sparse, it drowns the cross-entropy that ranks them."""
    cover = _lesion_cover(draft)
    is_sparse = cover < _SPARSE_COVER and draft.view not in WHOLE_VIEWS and not draft.patch_holds_scan
    reason = "These patches hold a lesion, whatever its size; the rest lie anywhere."
    draft.choose("lesion_share", _SPARSE_LESION_SHARE if is_sparse else _LESION_SHARE, reason)
    # Only speck starts as background. From a half-lit start, the weight drives a network to mark nothing.
    if is_sparse and draft.values["loss"] == "dice-ce" and draft.is_speck:
        weight = float(round(min(_most_entropy_weight(draft), _ENTROPY_BALANCE / cover)))
        draft.choose("entropy_weight", weight, f"Lesions cover about {cover:.2%} of a batch, so their mean is faint.")
    else:
        draft.choose("entropy_weight", 1.0, "The loss as it is usually weighted.")


def _most_entropy_weight(draft: Draft) -> int:
    """The cross-entropy serves large lesions, and in volumes those can be thousands of times the size of small ones."""
    if any(draft.values["threshold_prior"]):
        return 2
    return 50 if draft.data.dims == 2 else 8


def _lesion_cover(draft: Draft) -> float:
    """The share of a batch's voxels that lesions would cover, if they were discs or balls."""
    dims = draft.network_dims
    sides = draft.data.diameters[:, None] / draft.values["spacing"][-dims:]
    lesion_voxels = np.prod(sides, axis=1) * math.pi / (2 * dims)
    shares = np.minimum(1, lesion_voxels / math.prod(draft.values["patch"]))
    return float(_LESION_SHARE * shares.mean())


def _choose_optimiser(draft: Draft) -> None:
    if draft.view == "patches" and draft.is_speck:
        draft.choose("optimiser", "muon", "From random weights it learns more in the time.")
    else:
        draft.choose("optimiser", "adamw", "It is the least sensitive to its settings.")
    draft.choose("schedule", "linear", "The rate ends at 0, so the last weights are the best.")
    draft.choose("epochs", None, "The budget sets the length.")
    draft.choose("learning_rate", 6e-3 if draft.view == "patches" else draft.network.learning_rate, "For short runs.")
    draft.choose("encoder_learning_rate", *_encoder_learning_rate(draft))
    if draft.has_large_encoder and not draft.has_long_budget:
        draft.choose("frozen_stride", 8, "Its first stages cost much to train, and need it least.")
    else:
        draft.choose("frozen_stride", 0, "Every layer trains.")
    draft.choose("weight_decay", 0.01, "AdamW's usual value.")
    draft.choose("clip_value", 0.0, "Gradients are not clipped.")


def _encoder_learning_rate(draft: Draft) -> tuple[float, str]:
    if draft.has_recipe:
        return draft.values["learning_rate"], "The papers use one rate throughout."
    if not draft.values["pretrained"]:
        return draft.values["learning_rate"], "The encoder starts from scratch too."
    if draft.has_large_encoder:
        slowing = math.sqrt(min(1, LARGE_ENCODER_CPU_MINUTES / draft.cpu_minutes))
        rate = max(_MIN_LARGE_ENCODER_RATE, _MAX_LARGE_ENCODER_RATE * slowing)
        return round(rate, 6), "Low, and lower in long runs, to keep what it has learnt."
    rate = draft.network.encoder_learning_rate
    return rate / 2 if draft.is_speck_on_frames else rate, "Lower, to keep what it has learnt."
