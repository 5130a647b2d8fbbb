"""Outline the one lesion that a person's prompts mean."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import Box, box_between, box_shape
from speckseg.core.components import find_components
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.inference.close_up import CloseUps
from speckseg.preprocessing.framing import ROOMY_FIELD, Framing, centre_and_extent
from speckseg.preprocessing.prompts import Prompts
from speckseg.preprocessing.working_grid import WorkingGrid

type Points = Sequence[Sequence[float]] | Array

_MOST_LOOKS = 4
_FIRST_ZOOM = 1.5
_SETTLED_ZOOM_RATIO = 1.25


def read_prompts(
    image: Image, grid: WorkingGrid, inside: Points, outside: Points, box: Points | None, start: Array | None
) -> Prompts:
    """From indices of the image's own array to the cropped box of `grid`, with the slice axis first."""
    inner = grid.in_box(_upright(image, inside, "inside"))
    if ((inner < 0) | (inner >= grid.source_shape)).any():
        raise InputError("A point of `inside` lies beyond the tissue, where the model does not look.")
    prompts = Prompts(inner, grid.in_box(_upright(image, outside, "outside")))
    if {*map(tuple, prompts.inside)} & {*map(tuple, prompts.outside)}:
        raise InputError("A point is both inside and outside.")
    if box is not None:
        prompts = replace(prompts, box=_read_box(image, grid, box, inner))
    if start is not None:
        if np.shape(start) != image.space_shape:
            raise InputError(f"`start` has the shape {np.shape(start)}, and the image's masks {image.space_shape}.")
        marked = replace(image, array=np.asarray(start) > 0).upright()[0][grid.box].transpose(grid.axes)
        prompts = replace(prompts, start=marked if marked.any() else None)
    if not len(inner) and prompts.box is None and prompts.start is None:
        raise InputError("Nothing points at a lesion. Give a point `inside`, a `box` or a mask to `start` from.")
    return prompts


def _upright(image: Image, points: Points, name: str) -> Array:
    shape = image.space_shape
    try:
        indices = np.round(np.array(points, float).reshape(len(points), len(shape)))
    except TypeError, ValueError:
        raise InputError(f"`{name}` must be a list of points, each of {len(shape)} numbers.") from None
    if not ((indices >= 0) & (indices < shape)).all():
        raise InputError(f"A point of `{name}` lies outside the image, whose shape is {shape}.")
    return image.upright_points(indices.astype(int))


def _read_box(image: Image, grid: WorkingGrid, box: Points, inside: Array) -> Box:
    corners = grid.in_box(_upright(image, box, "box"))
    if len(corners) != 2:
        raise InputError("`box` must be two opposite corners.")
    held = np.concatenate([corners, inside])
    low = np.maximum(held.min(axis=0), 0)
    high = np.minimum(held.max(axis=0) + 1, grid.source_shape)
    if (high <= low).any():
        raise InputError("`box` lies beyond the tissue, where the model does not look.")
    return box_between(low, high)


def outline_lesion(close_ups: CloseUps, prompts: Prompts) -> tuple[Framing, int, Array]:
    """The last framing, the index of the lesion's class, and its probabilities under that framing.

    A click does not tell the lesion's size, so each look is framed by the outline of the one before.
    """
    anchors = _anchors(prompts)
    centre, extent = centre_and_extent(anchors)
    if prompts.box is None and prompts.start is None:
        first_field = np.multiply(close_ups.plan.close_up.patch, close_ups.grid.source_shape) / close_ups.grid.shape
        extent = np.maximum(extent, first_field / (ROOMY_FIELD * _FIRST_ZOOM))
    framing = close_ups.framing(centre, extent)
    for _ in range(_MOST_LOOKS):
        shown = framing
        look = close_ups.look(shown, _in_close_up(prompts, shown))
        probabilities = _obeying(shown.restore(look.outline), prompts, shown)
        points = np.argwhere(probabilities) + shown.corner
        framing = close_ups.framing(*centre_and_extent(np.concatenate([points, anchors])))
        if prompts.box or _is_settled(shown, framing, points):
            break
    class_index = int((look.classes * look.outline).sum(axis=(1, 2, 3)).argmax())
    return shown, class_index, probabilities


def _anchors(prompts: Prompts) -> Array:
    """Points that every look must show."""
    anchors = [prompts.inside]
    if prompts.box:
        anchors.append(np.array([(side.start, side.stop - 1) for side in prompts.box]).T)
    elif prompts.start is not None:
        anchors.append(np.argwhere(prompts.start))
    return np.concatenate(anchors)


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
        edges = np.array([(side.start, side.stop) for side in prompts.box]).T
        low, high = np.maximum(np.round(framing.place(edges - 0.5) + 0.5), 0)
        placed = replace(placed, box=box_between(low, np.maximum(high, low + 1)))
    if prompts.start is not None:
        placed = replace(placed, start=framing.fill(prompts.start[framing.source]) >= 0.5)
    return placed


def _obeying(probabilities: Array, prompts: Prompts, framing: Framing) -> Array:
    """The probabilities of the prompted lesion, and 0 elsewhere. The prompts overrule the network."""
    if prompts.box:
        allowed = np.zeros(probabilities.shape, bool)
        low, high = np.array([(side.start, side.stop) for side in prompts.box]).T - framing.corner
        allowed[box_between(np.maximum(low, 0), high)] = True
        probabilities *= allowed
    inside = _flat_indices(prompts.inside, framing)
    probabilities.put(inside, 1)
    probabilities.put(_flat_indices(prompts.outside, framing), 0)
    parts = find_components(probabilities >= 0.5)
    if len(inside):
        meant = parts.owners[np.searchsorted(parts.flat_indices, inside)]
    else:
        wanted = (
            np.ones(len(parts.owners))
            if prompts.start is None
            else prompts.start[framing.source].take(parts.flat_indices)
        )
        meant = np.argsort(parts.means(wanted) * parts.voxels)[-1:]
    kept = parts.flat_indices[np.isin(parts.owners, meant)]
    lesion = np.zeros_like(probabilities)
    lesion.put(kept, probabilities.take(kept))
    return lesion


def _flat_indices(points: Array, framing: Framing) -> Array:
    """Within the framing's source, of those points that it shows."""
    shape = box_shape(framing.source)
    offsets = (points - framing.corner).astype(int)
    shown = offsets[((offsets >= 0) & (offsets < shape)).all(axis=1)]
    return np.asarray(np.ravel_multi_index(tuple(shown.T), shape))
