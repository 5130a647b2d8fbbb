"""A sheet of shapes as a mask of named segments."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.annotations.files import read_sheet
from speckseg.data.annotations.parsing import naming_entry
from speckseg.data.annotations.sheet import Shape, Sheet, Size
from speckseg.data.labels.meaning import Labels
from speckseg.data.masks.exif_turns import orientation_of
from speckseg.io.orientation import UPRIGHT, as_displayed, is_transposed
from speckseg.io.segments import Segment, Segmentation

_MAX_OVERSHOOT_SIDES = 2


@dataclass(frozen=True, eq=False)
class Drawing(Segmentation):
    sheet: Sheet
    image_path: Path | None

    def classes_on(self, grid: Grid, labels: Labels) -> Array:
        """The upright class map. Shapes whose stated size is that of the stored pixels are turned like the image."""
        size = _plane_size(self.sheet, grid)
        orientation = UPRIGHT
        if self.sheet.size == size[::-1] != size and is_transposed(orientation_of(self.image_path)):
            orientation = orientation_of(self.image_path)
            size = size[::-1]
        return as_displayed(self.painted(size, labels), orientation)[None]

    def painted(self, size: Size, labels: Labels) -> Array:
        """The class of each pixel. No shape is lost under another."""
        _require_size(self.sheet, size)
        numbers = {segment.name: segment.number for segment in self.segments}
        values = {name: labels.segment_class(name, number) for name, number in numbers.items()}
        shapes = [shape for shape in self.sheet.drawn if values.get(shape.name) or shape.is_background]
        layers = [(values.get(shape.name, 0), _pixels(self.sheet, shape, size)) for shape in shapes]
        if not self.sheet.is_layered:
            layers.sort(key=lambda layer: -len(layer[1]))
        classes = np.zeros(size[0] * size[1], np.uint8)
        for value, pixels in layers:
            classes[pixels] = value
        if self.sheet.is_layered:
            for value, pixels in layers:
                if value and value not in classes[pixels]:
                    classes[pixels] = value
        return classes.reshape(size)


def read_drawing(mask: Path, image_path: Path | None) -> Drawing:
    sheet = read_sheet(mask)
    segments = tuple(
        Segment(shape.name, sheet.numbers.get(shape.name, 0), partial(_voxels, sheet, shape))
        for shape in sheet.drawn
        if not shape.is_background
    )
    grid = Image(np.broadcast_to(np.uint8(0), sheet.size)).grid if sheet.size else None
    return Drawing(mask, segments, grid, sheet, image_path)


def _voxels(sheet: Sheet, shape: Shape, grid: Grid) -> Array:
    size = _plane_size(sheet, grid)
    _require_size(sheet, size)
    return _pixels(sheet, shape, size)


def _plane_size(sheet: Sheet, grid: Grid) -> Size:
    if not grid.is_planar:
        raise InputError(f"{sheet.path}: its shapes are of a 2D image, and its image is a volume ({grid}).")
    return grid.shape[1], grid.shape[2]


def _require_size(sheet: Sheet, size: Size) -> None:
    if sheet.size and sheet.size != size:
        raise InputError(
            f"{sheet.file}: it annotates {sheet.image_names[0]} at {sheet.size[1]}x{sheet.size[0]} pixels, and that "
            f"image has {size[1]}x{size[0]}. Give the images as they were annotated."
        )


def _pixels(sheet: Sheet, shape: Shape, size: Size) -> Array:
    assert shape.pixels is not None
    with naming_entry(sheet.file, shape.entry):
        if len(shape.points) and not sheet.is_relative:
            (left, top), (right, bottom) = shape.points.min(axis=0).tolist(), shape.points.max(axis=0).tolist()
            is_beside = left > size[1] or top > size[0] or min(right, bottom) < 0
            if is_beside or max(right - left, bottom - top) > (1 + _MAX_OVERSHOOT_SIDES) * max(size):
                raise InputError(f"it lies outside its image of {size[1]}x{size[0]} pixels. Correct or remove it.")
        return shape.pixels(size)
