"""3D Slicer's .seg.nrrd: layers of labels, and a header that names each segment."""

import functools
import itertools
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.io import itk
from speckseg.io.segments import Segment, Segmentation, joined, plane_voxels
from speckseg.io.single_slices import as_planar_image_on


def read_segments(path: Path) -> Segmentation | None:
    """None for an NRRD that names no segments."""
    fields = itk.read_fields(path)
    indices = list(itertools.takewhile(lambda index: f"Segment{index}_ID" in fields, itertools.count()))
    if not indices:
        return None
    image = itk.read(path, palette_indices=False)
    # Before Slicer 4.11, each segment had a layer of its own and no value.
    places = [(int(fields.get(f"Segment{i}_Layer", i)), int(fields.get(f"Segment{i}_LabelValue", 0))) for i in indices]
    values = [value for _, value in places]
    numbers = values if all(values) and len(set(values)) == len(values) else [index + 1 for index in indices]
    segments = (
        Segment(fields.get(f"Segment{index}_Name", ""), number, functools.partial(_voxels, image, *place))
        for index, number, place in zip(indices, numbers, places, strict=True)
    )
    return Segmentation(path, tuple(segments), image.grid)


def _voxels(image: Image, layer: int, value: int, grid: Grid) -> Array:
    image = as_planar_image_on(image, grid)
    labels = image.upright()[layer]
    inside = labels == value if value else labels != 0
    if image.grid.matches(grid):
        return np.flatnonzero(inside)
    affine = image.grid.affine  # Slicer may crop the file to its segments.
    return joined(
        plane_voxels(inside[depth], np.column_stack([affine[:, [1, 2, 0]], affine @ [depth, 0, 0, 1]]), grid, axes=3)
        for depth in np.flatnonzero(inside.any(axis=(1, 2)))
    )
