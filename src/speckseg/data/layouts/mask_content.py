"""Tell a mask from an image by what the file holds, since names mislead."""

from pathlib import Path
from typing import Literal

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.io.files import is_dicom, read_image

_FEW_LABELS = 16
_MAX_LABELS = 256
_FLAT_SHARE = 0.8
_MAX_REGION_SHARE = 0.15
_NOISE_SHARE = 0.06
_TWO_TONE_SHARE = 0.9
_MAX_SHADES_PER_BRIGHT_VOXEL = 2


def holds_mask(path: Path) -> bool:
    """Whether the file holds labels, or black and white with soft edges. False if it cannot be read."""
    return is_dicom_mask(path) or ((image := _read(path)) is not None and _is_mask(image))


def content_of(path: Path) -> Literal["image", "mask", "map"]:
    """A map parts the whole image into many flat regions, as superpixels do, and so has no background."""
    image = _read(path)
    if image is None:
        return "image"
    if image.affine is None and _is_map(image):
        return "map"
    return "mask" if _is_mask(image) else "image"


def _read(path: Path) -> Image | None:
    try:
        return read_image(path, palette_indices=True)
    except InputError:
        return None


def _is_map(image: Image) -> bool:
    pixels = image.array.reshape(-1, image.channels)
    starts = np.flatnonzero(np.append(True, (pixels[1:] != pixels[:-1]).any(axis=1)))
    if len(starts) > (1 - _FLAT_SHARE) * len(pixels):
        return False
    _, regions = np.unique(pixels[starts], axis=0, return_inverse=True)
    sizes = np.bincount(regions, np.diff(starts, append=len(pixels)))
    return bool(len(sizes) > _FEW_LABELS and sizes.max() < _MAX_REGION_SHARE * len(pixels))


def _is_mask(image: Image) -> bool:
    array = image.array
    if image.channels > 1:
        array = array[..., :3].max(axis=-1) if image.channels > 2 else array[..., 0]
    voxels = np.nan_to_num(array.ravel(order="K"))
    return _is_labels(voxels) or _is_two_tone(voxels)


def is_dicom_mask(path: Path) -> bool:
    if not (path.is_file() and is_dicom(path)):
        return False
    from speckseg.io.dicom.headers import read_header  # pydicom loads only where there is DICOM.

    return read_header(path).kind == "mask"


def _is_labels(voxels: Array) -> bool:
    """A few values, or the flat regions of an atlas."""
    run_values = voxels[np.append(True, voxels[1:] != voxels[:-1])]
    value_count = len(np.unique(run_values))
    is_flat = np.count_nonzero(run_values) <= (1 - _FLAT_SHARE) * np.count_nonzero(voxels)
    return bool(value_count <= _FEW_LABELS or (value_count <= _MAX_LABELS and is_flat and voxels.min() == 0))


def _is_two_tone(voxels: Array) -> bool:
    top = float(voxels.max())
    if voxels.min() < 0 or top > (1 if voxels.dtype.kind == "f" else 255):
        return False
    bright = np.count_nonzero(voxels >= (1 - _NOISE_SHARE) * top)
    shades = np.count_nonzero(voxels > _NOISE_SHARE * top) - bright
    is_mostly_two_tone = shades <= (1 - _TWO_TONE_SHARE) * voxels.size
    return bool(is_mostly_two_tone and shades <= _MAX_SHADES_PER_BRIGHT_VOXEL * bright)
