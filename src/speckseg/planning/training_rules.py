"""The planner's rules for how to train, once the view, the patch and the network are chosen."""

import math

import numpy as np

from speckseg.catalogue import network_entry
from speckseg.planning.choices import Choices
from speckseg.planning.plan import WHOLE_VIEWS, Plan

_LESION_SHARE, _SPARSE_LESION_SHARE = 0.6, 0.4
_SPARSE_COVER = 0.025
_ENTROPY_BALANCE = 0.2
_MAX_ENTROPY_WEIGHT = 50
_FIRST_FRAME_SIDE_PX = 128
_AIDS = ("first_scale", "degraded_share", "paste_share", "lesion_dice_weight", "second_look_zoom", "second_look_doubt")


class TrainingRules(Choices):
    def choose_training(self) -> None:
        entry, whole = network_entry(self.values["network"]), self.view in WHOLE_VIEWS
        self.choose("loss", entry.loss, "The network's own loss.")
        self.choose("output_weights", entry.output_weights, "The network's own.")
        if whole:
            self.choose("dice_over", "sample", "A frame with a small lesion counts as much as one with a large one.")
        else:
            self.choose("dice_over", "batch", "Many patches hold no lesion, and Dice says little of those alone.")
        voxels = (4 if self.ample else 1) * (2**19 if whole else 2**17)
        size = int(np.clip(round(voxels / math.prod(self.values["patch"])), 2 if self.view == "patches" else 8, 32))
        self.choose("batch_size", size, "Small batches give the most steps in the time.")
        if self.view == "patches" and self.is_own_method:
            self.choose("optimiser", "muon", "From random weights it learns more in the time.")
        else:
            self.choose("optimiser", "adamw", "It needs the least tuning.")
        self.choose("schedule", "linear", "The rate ends at 0, so the last weights are the best.")
        self.choose("epochs", None, "The budget sets the length.")
        rate = self.choose("learning_rate", 6e-3 if self.view == "patches" else entry.learning_rate, "For short runs.")
        if self.has_recipe:
            self.choose("encoder_learning_rate", rate, "The papers use one rate throughout.")
        elif not self.values["pretrained"]:
            self.choose("encoder_learning_rate", rate, "The encoder starts from scratch too.")
        else:
            lower = entry.encoder_learning_rate / (2 if self.is_own_on_frames else 1)
            self.choose("encoder_learning_rate", lower, "Lower, to keep what it has learnt.")
        self.choose("frozen_stride", 0, "Every layer trains.")
        self.choose("weight_decay", 0.01, "AdamW's usual value.")
        self.choose("clip_value", 0.0, "Gradients are not clipped.")
        self.choose("scales", (1.0,), "Zoom varies the size at less cost.")
        self.choose("sampling", "lesions", "Each diseased case is seen equally often, as is each of its lesions.")

    def choose_balance(self) -> None:
        """Dice alone rewards certainty. Where lesions are sparse, it drowns the cross-entropy that ranks them."""
        dims = 3 if self.view == "patches" else 2
        sizes = np.prod(self.data.diameters[:, None] / self.values["spacing"][-dims:], axis=1) * math.pi / (2 * dims)
        cover = _LESION_SHARE * np.minimum(1, sizes / math.prod(self.values["patch"])).mean()
        is_sparse = cover < _SPARSE_COVER and self.view not in WHOLE_VIEWS and not self.patch_holds_scan
        reason = "These patches hold a lesion, whatever its size; the rest lie anywhere."
        self.choose("lesion_share", _SPARSE_LESION_SHARE if is_sparse else _LESION_SHARE, reason)
        # Only speck starts as background. From a half-lit start, the weight drives a network to mark nothing.
        if is_sparse and self.values["loss"] == "dice-ce" and self.is_own_method:
            weight = float(round(min(_MAX_ENTROPY_WEIGHT, _ENTROPY_BALANCE / cover)))
            self.choose(
                "entropy_weight", weight, f"Lesions cover about {cover:.2%} of a batch, so their mean is faint."
            )
        else:
            self.choose("entropy_weight", 1.0, "The loss as it is usually weighted.")

    def choose_augmentation(self) -> None:
        one_sided = self.data.one_sided_axes()
        free = [index for index, axis in enumerate(self.axes) if axis not in one_sided and index >= 3 - self.data.dims]
        reason = "Not along an axis where a class keeps to one side." if one_sided else "No class keeps to one side."
        flips = self.choose("flip_axes", tuple(free), reason)
        if self.data.dims == 2 and {1, 2} <= set(flips):
            self.choose("rotation_degrees", 180.0, "The pictures have no up or down.")
        else:
            self.choose("rotation_degrees", 15.0, "The anatomy has a usual position.")
        if self.view == "frames":
            self.choose("zoom", (0.7, 1.4), "The camera's distance varies.")
        else:
            self.choose("zoom", (0.85, 1.2), "The scale is nearly fixed.")
        self.choose("shift", 0.08, "Lesions at the edge are then seen away from it too.")
        jitter = 0.25 if self.view == "frames" else 0.15
        self.choose("intensity_jitter", jitter, "Cameras and scanners differ.")

    def choose_small_lesion_aids(self) -> None:
        for name in _AIDS:
            self.choose(name, Plan.model_fields[name].default, "Used by speck on whole frames.")
        if self.is_own_on_frames:
            first_scale = round(min(1, _FIRST_FRAME_SIDE_PX / min(self.values["patch"][1:])), 2)
            self.choose("first_scale", first_scale, "Small frames are cheap, and show large lesions as small ones.")
