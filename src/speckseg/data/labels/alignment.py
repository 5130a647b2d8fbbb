"""A mask of either kind, values or named segments, as a class map on its image's grid."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.cases import Case
from speckseg.data.channels import other_grid_text, read_channel
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.masks.store import MASK_STORE
from speckseg.data.masks.values import Mask
from speckseg.data.other_grids import placed_by_headers, placed_channel
from speckseg.io.failures import naming_file
from speckseg.io.files import read_segments
from speckseg.io.segments import Segment, Segmentation, joined, painted
from speckseg.io.single_slices import as_planar_image_on
from speckseg.preprocessing.regridding import regridded_classes

type AnyMask = Mask | Segmentation

_WAY_TO_ALIGN = "If they do, --align grid resamples the mask onto the image."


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


def classes_on(grid: Grid, grid_path: Path, mask: AnyMask, labels: Labels, case: Case | None = None) -> Array:
    """The upright class map. A mask that lies elsewhere is refused, unless its case is to be aligned."""
    try:
        return _classes_in_place(grid, grid_path, mask, labels)
    except InputError:
        classes = _aligned_classes(grid, grid_path, mask, labels, case) if case and case.align else None
        if classes is None:
            raise
        return classes


def _aligned_classes(grid: Grid, grid_path: Path, mask: AnyMask, labels: Labels, case: Case) -> Array | None:
    """A mask that was drawn on a further channel moves with it. None for contours that fit no channel."""
    assert case.align
    channels = {path: read_channel(path) for path in case.images.values()} if len(case.images) > 1 else {}
    first_path = next((path for path, image in channels.items() if image.grid.matches(grid)), None)
    for path, image in channels.items():
        if first_path and path != first_path:
            try:
                classes = _classes_in_place(image.grid, path, mask, labels)
            except InputError:
                continue
            matrix = placed_channel(image, path, channels[first_path], first_path, case.align)
            return _regridded(classes, matrix, mask.path, grid, grid_path)
    own_grid = mask.image.grid if isinstance(mask, Mask) else mask.grid
    if own_grid is None:
        return None
    matrix = placed_by_headers(own_grid, mask.path, grid, grid_path)
    return _regridded(_classes_in_place(own_grid, mask.path, mask, labels), matrix, mask.path, grid, grid_path)


def _regridded(classes: Array, matrix: Array, path: Path, grid: Grid, grid_path: Path) -> Array:
    regridded = regridded_classes(classes, matrix, grid.shape)
    if classes.any() and not regridded.any():  # It would pass for a healthy case.
        raise InputError(f"{path}: all that it marks lies outside {grid_path}. Check that the files belong together.")
    return regridded


def _classes_in_place(grid: Grid, grid_path: Path, mask: AnyMask, labels: Labels) -> Array:
    if isinstance(mask, Mask):
        mask = replace(mask, image=as_planar_image_on(mask.image, grid))
        if not mask.image.grid.matches(grid):
            raise InputError(f"{other_grid_text(mask.image.grid, mask.path, grid, grid_path)} {_WAY_TO_ALIGN}")
        return labels.class_map(mask)

    def voxels(segment: Segment) -> Array:
        try:
            return segment.voxels(grid)
        except InputError as error:
            note = f" Its grid is {mask.grid}." if mask.grid else ""
            way_out = f" {_WAY_TO_ALIGN}" if mask.grid else ""
            raise InputError(
                f"the segment '{segment.name}' does not fit {grid_path}: {error}.{note} The image's grid is {grid}. "
                f"Check that the files belong together.{way_out}"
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
