"""A mask of either kind, values or named segments, as a class map on its image's grid."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.channels import require_same_grid
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.masks.store import MASK_STORE
from speckseg.data.masks.values import Mask
from speckseg.io.failures import naming_file
from speckseg.io.files import read_segments
from speckseg.io.segments import Segment, Segmentation, joined, painted
from speckseg.io.single_slices import as_planar_image_on

type AnyMask = Mask | Segmentation


def read_any_mask(path: Path) -> AnyMask:
    return read_segments(path) or MASK_STORE.read(path)


def common_grid(masks: Sequence[AnyMask], image: Callable[[], Image | None], known: Grid | None) -> Grid:
    """The grid on which masks of one case meet. Segments may cover a part of it only, so their image is asked first."""
    plain = [mask.image.grid for mask in masks if isinstance(mask, Mask)]
    if isinstance(masks[0], Mask):  # The image's `known` grid has the spacing that a plain mask lacks.
        for grid in filter(None, [known, *(grid for grid in plain if grid.is_planar)]):
            if as_planar_image_on(masks[0].image, grid).grid.matches(grid):
                return grid
    if plain and (len(plain) == len(masks) or plain[0].dims == 3):
        return plain[0]
    if found := image():
        return found.grid
    if grids := plain or [mask.grid for mask in masks if isinstance(mask, Segmentation) and mask.grid]:
        return max(grids, key=lambda grid: np.prod(grid.shape))
    raise InputError(f"{masks[0].path}: contours need their image's grid. Give the data set with its images.")


def classes_on(grid: Grid, grid_path: Path, mask: AnyMask, labels: Labels) -> Array:
    """The upright class map. A mask that lies elsewhere is refused, and never resampled."""
    if isinstance(mask, Mask):
        mask = replace(mask, image=as_planar_image_on(mask.image, grid))
        require_same_grid(mask.image.grid, mask.path, grid, grid_path)
        return labels.class_map(mask)

    def voxels(segment: Segment) -> Array:
        try:
            return segment.voxels(grid)
        except InputError as error:
            note = f" Its grid is {mask.grid}." if mask.grid else ""
            raise InputError(
                f"the segment '{segment.name}' does not fit {grid_path}: {error}.{note} The image's grid is {grid}. "
                "Check that the files belong together."
            ) from None

    with naming_file(mask.path):
        numbered = [(labels.segment_class(segment.name, segment.number), segment) for segment in mask.segments]
        layers = [(number, voxels(segment)) for number, segment in numbered if number]
        classes = painted(grid, (layer for layer in layers if layer[0] != IGNORED))
        if not labels.may_overlap:
            _require_no_overlap(classes, layers, labels)
    ignored = joined(indices for number, indices in layers if number == IGNORED)
    flat = classes.ravel()
    flat[ignored[flat[ignored] == 0]] = IGNORED
    return classes


def _require_no_overlap(classes: Array, layers: Sequence[tuple[int, Array]], labels: Labels) -> None:
    for number, indices in layers:
        if number != IGNORED and (others := np.setdiff1d(classes.ravel()[indices], number)).size:
            first, second = (labels.classes[each - 1].name for each in (number, others[0]))
            raise InputError(f"the segments '{first}' and '{second}' overlap. Choose the classes with --label.")
