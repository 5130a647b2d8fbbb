"""Outline a lesion with a model's close-up stage."""

from dataclasses import replace

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import box_between, box_corners
from speckseg.inference.close_up import CloseUps
from speckseg.inference.outlining.sketch import Sketch
from speckseg.preprocessing.framing import ROOMY_FIELD, Framing, centre_and_extent
from speckseg.preprocessing.prompts import Prompts

_MOST_LOOKS = 4
_FIRST_ZOOM = 1.5
_SETTLED_ZOOM_RATIO = 1.25


def outline_lesion(close_ups: CloseUps, prompts: Prompts) -> Sketch:
    """A click does not tell the lesion's size, so each look is framed by the outline of the one before."""
    anchors = prompts.anchors
    centre, extent = centre_and_extent(anchors)
    if prompts.box is None and prompts.start is None:
        first_field = np.multiply(close_ups.plan.close_up.patch, close_ups.grid.source_shape) / close_ups.grid.shape
        extent = np.maximum(extent, first_field / (ROOMY_FIELD * _FIRST_ZOOM))
    framing = close_ups.framing(centre, extent)
    for _ in range(_MOST_LOOKS):
        shown = framing
        look = close_ups.look(shown, _in_close_up(prompts, shown))
        sketch = Sketch(shown.source, shown.restore(look.outline)).obeying(prompts)
        points = sketch.points
        framing = close_ups.framing(*centre_and_extent(np.concatenate([points, anchors])))
        if prompts.box or _is_settled(shown, framing, points):
            break
    class_index = int((look.classes * look.outline).sum(axis=(1, 2, 3)).argmax())
    return replace(sketch, class_index=class_index)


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
