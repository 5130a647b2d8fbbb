"""A mask given as balls on a grid, drawn when it is read. Data sets that publish only centres and sizes use it."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.io.limits import check_size

Sphere = tuple[float, float, float, float]
"""The centre in RAS millimetres, then the diameter."""


def spheres_text(shape: Sequence[int], affine: Array, spheres: Sequence[Sphere]) -> str:
    return json.dumps({"shape": list(shape), "affine": affine.tolist(), "spheres": spheres})


def read(path: Path, *, palette_indices: bool) -> Image:
    stored = json.loads(path.read_text(encoding="utf-8"))
    check_size(stored["shape"])
    mask = np.zeros(stored["shape"], np.uint8, order="F")
    affine = np.array(stored["affine"])
    to_index = np.linalg.inv(affine)
    for *centre_mm, diameter_mm in stored["spheres"]:
        centre = (to_index @ [*centre_mm, 1])[:3]
        nearest = centre.round()
        if (nearest < 0).any() or (nearest >= mask.shape).any():
            raise InputError("one of its annotations lies outside the scan. Check that they belong together.")
        reach = np.linalg.norm(to_index[:3, :3], axis=1) * diameter_mm / 2
        low = np.maximum(centre - reach, 0).astype(int)
        high = np.minimum(centre + reach + 1, mask.shape).astype(int)
        box = tuple(map(slice, low, high, strict=True))
        offsets_mm = (np.moveaxis(np.mgrid[box], 0, -1) - centre) @ affine[:3, :3].T
        mask[box] |= np.linalg.norm(offsets_mm, axis=-1) <= diameter_mm / 2
        mask[tuple(nearest.astype(int))] = 1  # A small ball can fall between thick slices.
    return Image(mask, affine)


def write(image: Image, path: Path) -> None:
    raise InputError(f"{path}: a mask cannot be written as spheres. Use .nii.gz.")
