"""How a case's files become the channels of one image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.cases import ONLY_CHANNEL, Case
from speckseg.data.other_grids import placed_channel
from speckseg.io.files import read_image
from speckseg.preprocessing.regridding import is_identity, regridded_channel

_WAYS_TO_ALIGN = "If they do, --align grid resamples it by its header, and --align rigid registers it first."


def keep_layers(image: Image, layers: Sequence[int]) -> Image:
    """An image that already has as many channels as are kept, or too few, stays as it is."""
    if not layers or image.channels == len(layers) or image.channels <= max(layers):
        return image
    return replace(image, array=image.array[..., list(layers)])


def pick_channels(case: Case, names: Sequence[str]) -> Case:
    """The case with just these channels, in this order."""
    by_name = {name.casefold(): path for name, path in case.images.items()}
    if all(name.casefold() in by_name for name in names):
        return replace(case, images={name: by_name[name.casefold()] for name in names})
    if len(names) == len(by_name) and list(by_name) == [f"{index:04d}" for index in range(len(names))]:
        return replace(case, images=dict(zip(names, by_name.values(), strict=True)))
    if len(names) == len(by_name) == 1 and ONLY_CHANNEL in (*names, *by_name):
        return replace(case, images={names[0]: case.first_image})
    raise InputError(
        f"{case.first_image}: case '{case.name}' has the channels {', '.join(case.images)}, but {', '.join(names)} "
        "are needed. Add the missing file, or list the files in a CSV with one image_NAME column a channel."
    )


def read_case_image(case: Case) -> Image:
    """The case's files as the channels of one image, on the first file's grid."""
    first = read_channel(case.first_image)
    others = [_on_first_grid(path, first, case) for path in list(case.images.values())[1:]]
    first = first.uncalibrated() if case.in_pixels else first
    if not others:
        return keep_layers(first, case.layers)
    return first.like(np.moveaxis(np.concatenate([first.upright(), *others]), 0, -1))


def read_channel(path: Path) -> Image:
    return without_alpha(read_image(path))


def _on_first_grid(path: Path, first: Image, case: Case) -> Array:
    """A further file's upright voxels."""
    image = read_channel(path)
    if case.align is None:
        if not image.grid.matches(first.grid):
            raise InputError(f"{other_grid_text(image.grid, path, first.grid, case.first_image)} {_WAYS_TO_ALIGN}")
        return image.upright()
    matrix = placed_channel(image, path, first, case.first_image, case.align)
    if image.grid.shape == first.grid.shape and is_identity(matrix, first.grid.shape):
        return image.upright()
    return np.stack([regridded_channel(layer, matrix, first.grid.shape) for layer in image.upright()])


def without_alpha(image: Image) -> Image:
    if image.affine is None and image.channels in (2, 4) and image.array.dtype == np.uint8:
        return replace(image, array=image.array[..., :-1])
    return image


def require_same_grid(grid: Grid, path: Path, reference: Grid, reference_path: Path) -> None:
    if not grid.matches(reference):
        raise InputError(f"{other_grid_text(grid, path, reference, reference_path)} If they do, resample this one.")


def other_grid_text(grid: Grid, path: Path, reference: Grid, reference_path: Path) -> str:
    return (
        f"{path}: its grid ({grid}) is not that of {reference_path} ({reference}). "
        "Check that the files belong together."
    )
