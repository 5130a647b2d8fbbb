"""Outline a lesion with a model's close-up stage."""

from dataclasses import replace

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import box_between, box_corners
from speckseg.detection.operating_point import logistic
from speckseg.inference.close_up import CloseUps, Look
from speckseg.inference.outlining.by_contrast import Scene, outline_by_contrast
from speckseg.inference.outlining.sketch import Sketch
from speckseg.inference.outlining.steering import corrected, fitted_to_box, lifted_to_click
from speckseg.preprocessing.framing import Framing, centre_and_extent
from speckseg.preprocessing.prompts import Prompts

_FRAME_SIZE_GUESSES = (1, 0.4, 0.2)
"""Of a lesion, as shares of a close-up's side at the first pass's scale."""
_PATCH_SIZE_GUESSES = (0.27,)
_SURE_VERDICT = 0.9
_BLIND_LOGIT = -4.0
_MOST_FURTHER_LOOKS = 3
_SETTLED_ZOOM_RATIO = 1.25


def outline_lesion(close_ups: CloseUps, scene: Scene, prompts: Prompts) -> Sketch:
    """A click does not tell the lesion's size, so each look is framed by the outline of the one before."""
    anchors = prompts.anchors
    framing, look = _first_look(close_ups, prompts, anchors)
    if not close_ups.plan.preprocessing.resizes_whole and _is_blind(look, framing, prompts):
        # Its faint logits would flood the view. Small lesions stand out by contrast, as those of whole frames do not.
        return replace(outline_by_contrast(scene, prompts), class_index=_class_index(look))
    sketch = _sketch(look, framing, prompts)
    for _ in range(0 if prompts.box else _MOST_FURTHER_LOOKS):
        points = sketch.points
        wanted = close_ups.framing(*centre_and_extent(np.concatenate([points, anchors])))
        if _is_settled(framing, wanted, points):
            break
        further = close_ups.look(wanted, _in_close_up(prompts, wanted))
        if further.verdicts.max() < look.verdicts.max() / 2:
            break  # At that scale the network loses the lesion.
        framing = wanted
        look = further
        sketch = _sketch(look, framing, prompts)
    return sketch


def _first_look(close_ups: CloseUps, prompts: Prompts, anchors: Array) -> tuple[Framing, Look]:
    """The surest of a few. The widest goes first, since a view from within a lesion shows no edge."""
    centre, extent = centre_and_extent(anchors)
    field = np.multiply(close_ups.plan.close_up.patch, close_ups.grid.source_shape) / close_ups.grid.shape
    guesses = _FRAME_SIZE_GUESSES if close_ups.plan.preprocessing.resizes_whole else _PATCH_SIZE_GUESSES
    is_size_known = prompts.box is not None or prompts.start is not None
    looks = []
    for guess in (0,) if is_size_known else guesses:
        framing = close_ups.framing(centre, np.maximum(extent, guess * field))
        look = close_ups.look(framing, _in_close_up(prompts, framing))
        looks.append((framing, look))
        if look.verdicts.max() >= _SURE_VERDICT:
            break
    return max(looks, key=lambda pair: pair[1].verdicts.max())


def _is_blind(look: Look, framing: Framing, prompts: Prompts) -> bool:
    """Whether the network sees nothing at all under the first click."""
    clicks = prompts.within(framing.source).inside
    if prompts.box or not len(clicks):
        return False
    return bool(framing.restore(look.outline_logits)[tuple(clicks[0])] < _BLIND_LOGIT)


def _class_index(look: Look) -> int:
    return int((look.classes * logistic(look.outline_logits)).sum(axis=(1, 2, 3)).argmax())


def _sketch(look: Look, framing: Framing, prompts: Prompts) -> Sketch:
    class_index = _class_index(look)

    def sketched(logits: Array) -> Sketch:
        return Sketch(framing.source, logistic(logits), class_index).obeying(prompts)

    logits = framing.restore(look.outline_logits)
    shown = prompts.within(framing.source)
    if shown.box:
        logits = fitted_to_box(logits, shown.box)
    elif len(shown.inside):
        logits = lifted_to_click(logits, shown.inside[0])
    sketch = sketched(logits)
    points = sketch.points
    if not len(points):
        return sketch
    bent = corrected(logits, shown, lesion_sides=centre_and_extent(points)[1])
    return sketch if bent is logits else sketched(bent)


def _is_settled(shown: Framing, wanted: Framing, points: Array) -> bool:
    """Whether the look was at about the right scale, and the lesion does not run on beyond it."""
    if not 1 / _SETTLED_ZOOM_RATIO < wanted.zoom / shown.zoom < _SETTLED_ZOOM_RATIO:
        return False
    return not any(
        (further.start < side.start and side.start in along) or (further.stop > side.stop and side.stop - 1 in along)
        for side, further, along in zip(shown.source, wanted.source, points.T, strict=True)
    )


def _in_close_up(prompts: Prompts, framing: Framing) -> Prompts:
    placed = Prompts(framing.place(prompts.inside), framing.place(prompts.outside))
    if prompts.box:
        edges = box_corners(prompts.box)
        low, high = np.maximum(np.round(framing.place(edges - 0.5) + 0.5), 0)
        placed = replace(placed, box=box_between(low, np.maximum(high, low + 1)))
    if prompts.start is not None:
        placed = replace(placed, start=framing.fill(prompts.start[framing.source]) >= 0.5)
    return placed
