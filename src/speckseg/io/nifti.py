"""NIfTI-1 and NIfTI-2."""

import functools
import math
from pathlib import Path
from typing import cast

import nibabel
import numpy as np
from nibabel import Nifti1Header, Nifti1Image, Nifti2Header, Nifti2Image

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.progress import log
from speckseg.io.limits import check_size

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # The codes for metres and microns.
_MAX_GZIP_RATIO = 1100
_GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def read(path: Path, *, palette_indices: bool) -> Image:
    file = cast(Nifti1Image, nibabel.load(path, mmap=False))
    check_size(file.shape)
    most_bytes = path.stat().st_size * (_MAX_GZIP_RATIO if path.suffix.lower() == ".gz" else 1)
    if math.prod(file.shape) * file.get_data_dtype().itemsize > most_bytes:  # nibabel would first reserve it all.
        raise ValueError("it is shorter than its header says")
    array = np.asarray(file.dataobj)
    if array.dtype.names:  # RGB.
        array = np.stack([array[name] for name in array.dtype.names[:3]], axis=-1)
    channel_shape = [size for size in array.shape[3:] if size > 1]
    if len(channel_shape) > 1:
        raise InputError(f"it has shape {array.shape}. Keep three axes of space and at most one of channels.")
    dtype = np.float32 if array.dtype == np.float64 else array.dtype.newbyteorder("=")
    array = array.astype(dtype, copy=False).reshape(*(*array.shape, 1, 1)[:3], *channel_shape)
    affine = np.array(file.affine)
    affine[:3] *= _MM_PER_UNIT.get(int(file.header["xyzt_units"]) % 8, 1.0)
    if file.header["qform_code"] and file.header["sform_code"]:
        apart = (file.get_qform() - file.affine)[:3] @ np.diag([*array.shape[:3], 1])
        if np.abs(apart).max() > np.linalg.norm(file.affine[:3, :3], axis=0).max():
            _warn_of_two_places(path)
    return Image(array, affine, header=file.header)


@functools.cache
def _warn_of_two_places(path: Path) -> None:
    log.warning("%s: its qform and sform disagree, so viewers differ on where it lies. The sform is used.", path)


def write(image: Image, path: Path) -> None:
    source = image.header
    if not isinstance(source, Nifti1Header):
        array = image.array if image.affine is not None else image.array.swapaxes(0, 1)[:, :, None]
        affine = _planar_affine(image.grid) if image.affine is None else image.affine
        file = Nifti1Image(array, affine, dtype=array.dtype)
        file.header.set_xyzt_units("mm" if image.grid.in_mm else "unknown")
    else:
        array = image.array[:, :, 0] if source["dim"][0] == 2 else image.array
        version: type[Nifti1Image] = Nifti2Image if isinstance(source, Nifti2Header) else Nifti1Image
        file = version(array, None, dtype=array.dtype)
        # Both forms are copied, since viewers differ in which they read. Free text may name the patient and is not.
        for name in _GEOMETRY_FIELDS:
            file.header[name] = source[name]
    nibabel.save(file, path)


def _planar_affine(grid: Grid) -> Array:
    """From (column, row, 0) to a DICOM slice's place in the patient, or else to x along the rows."""
    return (grid.affine if grid.plane_affine is None else grid.plane_affine)[:, [2, 1, 0, 3]]
