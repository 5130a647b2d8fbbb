"""NRRD and MetaImage, through SimpleITK."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK

from speckseg.errors import InputError
from speckseg.image import LPS_TO_RAS, Array, Image
from speckseg.io.limits import check_size
from speckseg.storage import scratch_folder


@dataclass(frozen=True)
class _Header:
    ndim: int


def read(path: Path, *, palette_indices: bool) -> Image:
    file = _open(path).Execute()
    ndim = file.GetDimension()
    if ndim > 4 or (ndim == 4 and file.GetNumberOfComponentsPerPixel() > 1):
        raise InputError(f"it has {ndim} dimensions. Keep three axes of space and at most one of channels.")
    array = SimpleITK.GetArrayFromImage(file)
    array = array.transpose(*reversed(range(ndim)), *range(ndim, array.ndim))
    return Image(array[:, :, None] if ndim == 2 else array, _affine(file), header=_Header(min(ndim, 3)))


def read_geometry(path: Path) -> tuple[tuple[int, ...], Array]:
    """The shape and affine, from the header alone."""
    header = _open(path)
    return (*header.GetSize(), 1)[:3], _affine(header)


def read_fields(path: Path) -> dict[str, str]:
    header = _open(path)
    return {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}


def _open(path: Path) -> SimpleITK.ImageFileReader:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(_image_io(path))
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_size((*reader.GetSize(), reader.GetNumberOfComponents()))
    return reader


def _affine(file: SimpleITK.Image | SimpleITK.ImageFileReader) -> Array:
    ndim, affine = file.GetDimension(), np.eye(4)
    space = min(ndim, 3)
    affine[:space, :space] = (np.reshape(file.GetDirection(), (ndim, ndim)) * file.GetSpacing())[:space, :space]
    affine[:space, 3] = file.GetOrigin()[:space]
    return LPS_TO_RAS @ affine


def write(image: Image, path: Path) -> None:
    if image.affine is None:
        raise InputError("A picture cannot be written as a volume. Use .png.")
    ndim = image.header.ndim if isinstance(image.header, _Header) else 3
    array = image.array[:, :, 0] if ndim == 2 else image.array
    file = SimpleITK.GetImageFromArray(array.swapaxes(0, ndim - 1), isVector=array.ndim > ndim)
    affine = LPS_TO_RAS @ image.affine
    spacing = np.linalg.norm(affine[:ndim, :ndim], axis=0)
    file.SetSpacing(spacing.tolist())
    file.SetDirection((affine[:ndim, :ndim] / spacing).ravel().tolist())
    file.SetOrigin(affine[:ndim, 3].tolist())
    # An .mhd header names its data file, so both are written under their true names and then moved, header last.
    with scratch_folder(path.parent) as scratch:
        header = Path(scratch, path.stem + path.suffix.lower())
        SimpleITK.WriteImage(file, str(header), useCompression=True, imageIO=_image_io(path))
        for data in Path(scratch).glob("*.zraw"):
            data.replace(path.with_name(data.name))
        header.replace(path)


def _image_io(path: Path) -> str:
    return "NrrdImageIO" if path.suffix.lower() == ".nrrd" else "MetaImageIO"
