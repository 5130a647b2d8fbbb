"""Where a file on another grid lies in a case's first channel, as --align has it."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.storage import cache_folder, drop_stale, write_json
from speckseg.data.cases import Alignment
from speckseg.preprocessing.regridding import covered_share, matrix_by_headers

_CACHE_VERSION = 1
_LEAST_SHARE_OF_SMALLER = 1 / 3
_LEAST_SHARE_OF_FIRST = 0.1


def placed_by_headers(grid: Grid, path: Path, reference: Grid, reference_path: Path) -> Array:
    """The matrix from the reference's indices to the grid's."""
    matrix = matrix_by_headers(reference, grid)
    if matrix is None:
        raise InputError(
            f"{path}: its grid ({grid}) is not that of {reference_path} ({reference}), and the files do not say where "
            "they lie, so --align grid cannot place it. Check that the files belong together."
        )
    share_of_reference = covered_share(matrix, reference.shape, grid.shape)
    own_share = covered_share(np.linalg.inv(matrix), grid.shape, reference.shape)
    if (share := max(share_of_reference, own_share)) < _LEAST_SHARE_OF_SMALLER:
        raise InputError(
            f"{path}: by their headers, it hardly overlaps {reference_path} ({share:.0%} of the smaller one). Check "
            "that the files belong together. --align rigid registers channels whose headers disagree."
        )
    return matrix


def placed_channel(image: Image, path: Path, first: Image, first_path: Path, align: Alignment) -> Array:
    """The matrix from the first channel's indices to this one's."""
    if align == "grid":
        matrix = placed_by_headers(image.grid, path, first.grid, first_path)
    else:
        try:
            matrix = _registered_once(first, image)
        except InputError as error:
            raise InputError(
                f"{path}: it could not be registered to {first_path}: {error}. Check that they are of one patient. "
                "If their headers already place them, use --align grid."
            ) from None
    if (share := covered_share(matrix, first.grid.shape, image.grid.shape)) < _LEAST_SHARE_OF_FIRST:
        raise InputError(
            f"{path}: it hardly overlaps {first_path} ({share:.0%} of it). Check that the files belong together, and "
            "make the channel with the smallest field the first."
        )
    return matrix


def _registered_once(first: Image, image: Image) -> Array:
    """A training reads a case several times. Entries are named by content, so a changed file meets no old one."""
    contents = [(each.content_hash(), each.grid.affine.tolist(), each.grid.unit) for each in (first, image)]
    digest = hashlib.sha256(json.dumps([_CACHE_VERSION, contents]).encode()).hexdigest()[:32]
    entry = cache_folder("registrations") / f"{digest}.json"
    with suppress(FileNotFoundError, ValueError):
        matrix = np.array(json.loads(entry.read_bytes()), float).reshape(4, 4)
        entry.touch()
        return matrix
    from speckseg.preprocessing.registration.registering import register
    from speckseg.preprocessing.registration.sketch import Sketch

    matrix = register(Sketch.of(first), Sketch.of(image)).matrix
    write_json(entry, matrix.tolist())
    drop_stale(entry.parent)
    return matrix
