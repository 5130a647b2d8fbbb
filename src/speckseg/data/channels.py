"""How a case's files become the channels of one image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.cases import ONLY_CHANNEL, Case
from speckseg.io.files import read_image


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
    first, *others = (without_alpha(read_image(path)) for path in case.images.values())
    for image, path in zip(others, list(case.images.values())[1:], strict=True):
        require_same_grid(image.grid, path, first.grid, case.first_image)
    first = first.uncalibrated() if case.in_pixels else first
    if not others:
        return keep_layers(first, case.layers)
    return first.like(np.moveaxis(np.concatenate([image.upright() for image in (first, *others)]), 0, -1))


def without_alpha(image: Image) -> Image:
    if image.affine is None and image.channels in (2, 4) and image.array.dtype == np.uint8:
        return replace(image, array=image.array[..., :-1])
    return image


def require_same_grid(grid: Grid, path: Path, reference: Grid, reference_path: Path) -> None:
    if not grid.matches(reference):
        raise InputError(
            f"{path}: its grid ({grid}) is not that of {reference_path} ({reference}). "
            "Check that the files belong together, or resample one onto the other."
        )
