"""Tell a mask from an image by what the file holds, since names mislead."""

from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.io.files import is_dicom, read_image

_FEW_LABELS = 16
_MAX_LABELS = 256
_FLAT_SHARE = 0.8
_NOISE_SHARE = 0.06
_TWO_TONE_SHARE = 0.9
_MAX_SHADES_PER_BRIGHT_VOXEL = 2


def holds_mask(path: Path) -> bool:
    """Whether the file holds labels, or black and white with soft edges. False if it cannot be read."""
    if is_dicom_mask(path):
        return True
    try:
        image = read_image(path, palette_indices=True)
    except InputError:
        return False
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
