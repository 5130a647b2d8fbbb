"""What surrounds the network, as values and in words, for programs that do not use speckseg."""

from typing import Any

from speckseg.config.preprocessing import SIDE_STEPS
from speckseg.detection.close_up_candidates import CANDIDATE_THRESHOLD, CORE_SHARE, LEAST_PEAK, PEAK_SHARE
from speckseg.inference.test_time_augmentation import FAINTEST, SUSPICIOUS, WIDEST_SHARE
from speckseg.inference.tiling import BELL_WIDTH, OVERLAP
from speckseg.model.card import ModelCard
from speckseg.preprocessing.framing import ROOMY_FIELD, TIGHT_FIELD
from speckseg.preprocessing.normalisation import MAX_DEVIATIONS
from speckseg.preprocessing.prompts import CLICK_RADIUS_SHARE
from speckseg.preprocessing.tissue import AIR_HU, DARK_SHARE, SOLID_SIDE_PX

_SETTINGS = {
    *("view", "slice_axis", "slab_offsets", "spacing", "spacing_tolerance", "patch", "tile_growth", "flip_axes"),
    *("windows", "normalisation", "surround", "crop", "stray_deviations"),
    *("second_look_zoom", "second_look_doubt"),
    *("close_up", "close_up_patch", "close_up_zoom", "close_up_weight", "close_up_mirrors", "close_up_sure_score"),
}
_RESAMPLING = "Average over each new voxel where the image shrinks, and interpolate linearly where it grows."
_BLANK = "padding, which has one value over a whole face of the image"
_TISSUE = {
    "dark": f"The tissue is all but {_BLANK}, and what is dark: within {DARK_SHARE} times the tissue's median of 0, "
    f"or below {AIR_HU} in a CT. A voxel is dark if all its channels are, and colours share the brightest one's limit.",
    "blank": f"The tissue is all but {_BLANK}.",
    "none": "The tissue is the whole image.",
}
_STANDARDISING = {
    "tissue": "A channel without one: subtract its centre, and divide by its deviation.",
    "mean-std": "A channel without one: subtract its mean, and divide by its standard deviation. Take both over the "
    "voxels above its minimum if those are 2% to 90% of all and keep over a tenth of the deviation.",
}


def describe(card: ModelCard) -> dict[str, Any]:
    plan = card.plan
    space = list(plan.preprocessing.network_sides)
    return {
        "format_version": 4,
        "input": {"name": "image", "type": "float32", "shape": ["batch", plan.preprocessing.network_channels, *space]},
        "output": {"name": "logits", "type": "float32", "shape": ["batch", len(card.labels.classes), *space]},
        "channels": list(card.channels),
        "layers": list(card.layers),
        **{key: value for key, value in plan.model_dump(mode="json").items() if key in _SETTINGS},
        "close_up_outline_weight": plan.close_up.edge_weight,
        "classes": [
            {
                "name": entry.name,
                "value": entry.values[0],
                **point.model_dump(mode="json", exclude={"sensitivity", "false_alarms_per_case"}),
            }
            for entry, point in zip(card.labels.classes, card.operating_points, strict=True)
        ],
        "preprocessing": _steps_before(card),
        "postprocessing": _steps_after(card),
    }


def _steps_before(card: ModelCard) -> list[str]:
    plan = card.plan
    steps = [
        "Arrange the image as (channels, rows, columns), with colours as RGB."
        if plan.preprocessing.image_dims == 2
        else "Arrange the volume as (channels, superior, anterior, right), and move 'slice_axis' to the front.",
        _TISSUE[plan.preprocessing.surround],
    ]
    if plan.preprocessing.crop:
        steps.append(f"Crop to the box around all squares of {SOLID_SIDE_PX}x{SOLID_SIDE_PX} tissue voxels.")
    steps += [
        "A channel's centre is the mean of the middle half of its tissue values. Its deviation is the standard "
        "deviation of those that lie within twice the span from the 10th to the 90th percentile of their median.",
        "Give a voxel its neighbours' median if it lies over 'stray_deviations' deviations from the centre and from "
        "all its neighbours but one.",
        "Resize each frame or slice to the last two sides of 'patch'. " + _RESAMPLING
        if plan.preprocessing.resizes_whole
        else "Resample each axis to the spacing nearest its own that is within the factor 'spacing_tolerance' of "
        "'spacing', rounding each side to whole voxels, with edges meeting edges. " + _RESAMPLING,
        "A channel with a window (low, high): clip to it, subtract its middle, and divide by a quarter of its width.",
        f"{_STANDARDISING[plan.preprocessing.normalisation]} Clip to {MAX_DEVIATIONS} either side of 0.",
    ]
    if not plan.preprocessing.resizes_whole:
        steps.append(f"Pad evenly with 0 to 'patch', and cut tiles of that size that overlap by {OVERLAP:.0%} or more.")
    if plan.preprocessing.tile_growth > 1:
        steps.append(
            f"The graph also takes sides that are longer in steps of {SIDE_STEPS[plan.preprocessing.network_dims]}. "
            "Along each axis, speckseg takes the shortest side of up to 'tile_growth' times the patch's that needs "
            "the fewest tiles. Their overlap stays that of patches."
        )
    if plan.preprocessing.view == "slabs":
        steps.append("For each slice, stack those at 'slab_offsets' within each channel. The end slices repeat.")
    return steps


def _close_up_steps(card: ModelCard) -> list[str]:
    steps = [
        f"Each connected component in which the classes together reach {CANDIDATE_THRESHOLD}, and the same class is "
        f"the likeliest, is a candidate if it reaches {LEAST_PEAK} anywhere. Its click is the voxel nearest the "
        f"centre of those that reach {PEAK_SHARE} times its highest probability.",
        "Let 'room' be the least ratio of 'close_up_patch' to the candidate's box, and 'whole' that to the image, "
        "both in resampled voxels and over the network's axes. The zoom is min('close_up_zoom', max(room / "
        f"{ROOMY_FIELD}, min(1, max(room / {TIGHT_FIELD}, whole)))).",
        "Cut 'close_up_patch' / zoom resampled voxels around the middle of that box from the image at its own "
        "resolution. Resize and normalise that as above, with 0 beyond the image.",
        "Run close-up.onnx on it, with four further channels. The first is 1 / (1 + (d / r)^2), where d is the "
        f"distance from the click and r is {CLICK_RADIUS_SHARE} of the width. The others, which hold clicks outside "
        "the lesion, a box and an earlier mask, are 0. Its outputs are the classes' logits, the outline's and the "
        "verdict's. If 'close_up_mirrors', flip its input and its outputs along 'flip_axes'.",
        "Let p be the candidate's probabilities, w 'close_up_weight', and v 'close_up_outline_weight' times "
        "min(1, zoom)^2. Its score is the "
        f"sigmoid of w times the verdict's logit plus 1 - w times the logit of the mean of those p that reach "
        f"{CORE_SHARE} times the highest. Replace p by min(score, (1 - v) p / max(p) + v o), where o is the greater "
        "of the outline's sigmoid and the classes' total probability, resized to the image.",
    ]
    if card.plan.preprocessing.image_dims == 3:
        steps.append(f"A candidate whose room is under {ROOMY_FIELD} keeps its probabilities.")
    else:
        steps.append(
            f"A candidate whose room is under {ROOMY_FIELD} keeps its probabilities if that mean of p exceeds "
            "'close_up_sure_score'."
        )
    if card.plan.preprocessing.image_dims > card.plan.preprocessing.network_dims:
        steps.append(
            "A 2D network takes a close-up slice by slice, over the candidate's slices and those within reach. In d, "
            "a slice counts as the first 'spacing' over the last. The verdict is that of the click's slice."
        )
    return steps


def _steps_after(card: ModelCard) -> list[str]:
    steps = ["Take the softmax over the logits and a background logit of 0. For one class that is the sigmoid."]
    if not card.plan.preprocessing.resizes_whole:
        steps.append(f"Average the tiles with Gaussian weights, whose deviation is {BELL_WIDTH / 2} of each side.")
    if card.plan.detection.second_look_zoom > 1:
        steps.append(
            f"Take the box around the probabilities that reach {SUSPICIOUS} or half the highest. If no side of it, "
            f"times 'second_look_zoom', exceeds {WIDEST_SHARE} of the patch: prepare the frame again at that "
            "multiple of 'patch', cut a patch centred on the box, predict it mirrored along 'flip_axes' (1: rows, 2: "
            "columns), and average it into the first probabilities, resized to that grid."
        )
    if card.plan.detection.second_look_doubt < 1:
        steps.append(
            f"If the frame has had no second look, take the probabilities p that reach {FAINTEST}. If the mean of "
            "1 - p, weighted by p, exceeds 'second_look_doubt': predict the whole frame mirrored along 'flip_axes' "
            "(1: rows, 2: columns), and average the two."
        )
    return [
        *steps,
        "Resize the probabilities to the image's grid, or to the box if it was cropped. Outside that they are 0. "
        + _RESAMPLING,
        *(_close_up_steps(card) if card.plan.close_up.enabled and card.plan.close_up.weight else ()),
        "Where the classes together reach the likeliest one's threshold, write its value. Elsewhere write 0.",
        "Erase each connected component that is smaller than its class's 'min_voxels', counted in resampled voxels.",
        "With a 'calibration' (a, b, c), a component's confidence is the sigmoid of a + b logit(its mean probability) "
        "+ c ln(1 + its size in resampled voxels). Erase those below 'min_confidence'.",
    ]
