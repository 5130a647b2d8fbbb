"""Check a person's prompts, and bring them to the working grid's box."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import Box, box_between
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.preprocessing.prompts import Prompts
from speckseg.preprocessing.working_grid import WorkingGrid

type Points = Sequence[Sequence[float]] | Array


def read_prompts(
    image: Image, grid: WorkingGrid, inside: Points, outside: Points, box: Points | None, start: Array | None
) -> Prompts:
    """From indices of the image's own array to those of `grid`, which covers all of it, with the slice axis first."""
    inner = grid.in_box(_upright(image, inside, "inside"))
    prompts = Prompts(inner, grid.in_box(_upright(image, outside, "outside")))
    if {*map(tuple, prompts.inside)} & {*map(tuple, prompts.outside)}:
        raise InputError("A point is both inside and outside.")
    if box is not None:
        prompts = replace(prompts, box=_read_box(image, grid, box, inner))
    if start is not None:
        if np.shape(start) != image.space_shape:
            raise InputError(f"`start` has the shape {np.shape(start)}, and the image's masks {image.space_shape}.")
        start = np.asarray(start)
        is_marked = start if start.dtype == bool else start > 0  # Copying a whole scan takes longer than the outline.
        marked = replace(image, array=is_marked).upright()[0][grid.box].transpose(grid.axes)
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
    return box_between(held.min(axis=0), held.max(axis=0) + 1)
