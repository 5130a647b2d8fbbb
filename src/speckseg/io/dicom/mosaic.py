"""Siemens mosaics: a volume's slices as the tiles of one frame, row by row."""

import math

import numpy as np
from nibabel.nicom import csareader
from pydicom import Dataset

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import LPS_TO_RAS
from speckseg.io.dicom.geometry import Frame

_SLICE_COUNT_TAG = (0x0019, 0x100A)


def unpacked_mosaic(frame: Frame, pixels: Array) -> tuple[Array, Array]:
    """The volume (columns, rows, slices) and its affine."""
    csa_header = csareader.get_csa_header(frame.file, "image")
    stated_count = csareader.get_n_mosaic(csa_header) if csa_header else None
    count = stated_count or _private_slice_count(frame.file)
    if not count:
        raise InputError(
            "it is a Siemens mosaic whose number of slices was removed with the private fields. "
            "Export it with those fields, or as separate slices."
        )
    tiles_a_side = math.ceil(math.sqrt(count))
    if any(size % tiles_a_side for size in pixels.shape[:2]):
        raise InputError(
            f"it is a Siemens mosaic of {count} slices, which do not divide its size. Export it without resizing."
        )
    height, width = (size // tiles_a_side for size in pixels.shape[:2])
    tiles = pixels.reshape(tiles_a_side, height, tiles_a_side, width, *pixels.shape[2:]).swapaxes(1, 2)
    slices = tiles.reshape(-1, *tiles.shape[2:])[:count]

    direction = csareader.get_slice_normal(csa_header) if csa_header else None
    if direction is None:  # Unless told otherwise, the scanner numbers towards the left, the back or the head.
        direction = np.eye(3)[np.abs(frame.normal).argmax()]
    affine = frame.affine(frame.normal * np.sign(frame.normal @ direction) * frame.stated_step_mm)
    # The stated position is that of a slice as large as the whole mosaic, about the first slice's centre.
    margin = np.subtract(pixels.shape[1::-1], (width, height)) / 2
    affine[:3, 3] += LPS_TO_RAS[:3, :3] @ frame.steps @ margin
    return slices.swapaxes(0, 2), affine


def _private_slice_count(file: Dataset) -> int:
    value = file[_SLICE_COUNT_TAG].value if _SLICE_COUNT_TAG in file else None
    return int.from_bytes(value, "little") if isinstance(value, bytes) else int(value or 0)
