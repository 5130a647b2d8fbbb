"""NRRD and MetaImage, read through SimpleITK."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import LPS_TO_RAS
from speckseg.core.image import Image
from speckseg.io.itk_header import SourceHeader, is_nrrd, read_text_header
from speckseg.io.itk_writer import write
from speckseg.io.limits import check_size
from speckseg.io.units import mm_per_unit

__all__ = ["read", "read_fields", "read_geometry", "write"]


def read(path: Path, *, palette_indices: bool) -> Image:
    with _opened(path) as reader:
        file = reader.Execute()
    ndim = file.GetDimension()
    if ndim > 4 or (ndim == 4 and file.GetNumberOfComponentsPerPixel() > 1):
        raise InputError(f"it has {ndim} dimensions. Keep three axes of space and at most one of channels.")
    array = SimpleITK.GetArrayFromImage(file)
    array = array.transpose(*reversed(range(ndim)), *range(ndim, array.ndim))
    stated = _stated_affine(file)
    header = _source_header(path, file)
    affine = _in_mm(stated, header)
    return Image(
        array[:, :, None] if ndim == 2 else array,
        stated if affine is None else affine,
        in_mm=affine is not None,
        header=header,
        uncalibrated_affine=stated if set(header.units) - {"mm"} else None,
    )


def read_geometry(path: Path) -> tuple[tuple[int, ...], Array]:
    """The shape and affine, from the header alone."""
    with _opened(path) as reader:
        stated = _stated_affine(reader)
        affine = _in_mm(stated, _source_header(path, reader))
        return (*reader.GetSize(), 1)[:3], stated if affine is None else affine


def read_fields(path: Path) -> dict[str, str]:
    with _opened(path) as reader:
        return {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}


@contextmanager
def _opened(path: Path) -> Iterator[SimpleITK.ImageFileReader]:
    with _under_utf8_name(path) as name:
        reader = SimpleITK.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if is_nrrd(path) else "MetaImageIO")
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        check_size((*reader.GetSize(), reader.GetNumberOfComponents()))
        yield reader


@contextmanager
def _under_utf8_name(path: Path) -> Iterator[Path]:
    """SimpleITK takes no other path, such as one in Latin-1. Links then stand in for the header and its data files."""
    if str(path).encode(errors="replace").decode() == str(path):
        yield path
        return
    data_files = [Path(os.path.normpath(name)) for name in read_text_header(path).data_files]
    with tempfile.TemporaryDirectory() as scratch:
        levels_up = max((file.parts.count("..") for file in data_files), default=0)
        folder = Path(scratch, *["below"] * levels_up)
        links = {folder / f"speckseg-header{path.suffix}": path}
        links |= {folder / file: path.parent / file for file in data_files if not file.is_absolute()}
        for link, target in links.items():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target.absolute())
        yield next(iter(links))


def _source_header(path: Path, file: SimpleITK.Image | SimpleITK.ImageFileReader) -> SourceHeader:
    ndim = min(file.GetDimension(), 3)
    units = read_text_header(path).units
    if len(units) > ndim:  # An axis of time or of channels may have a unit too.
        units = tuple(filter(mm_per_unit, units)) or units
    padded = units + units[-1:] * ndim  # The last unit holds for the remaining axes.
    return SourceHeader(ndim, padded[:ndim])


def _stated_affine(file: SimpleITK.Image | SimpleITK.ImageFileReader) -> Array:
    """In the file's units."""
    ndim = file.GetDimension()
    affine = np.eye(4)
    space = min(ndim, 3)
    affine[:space, :space] = (np.reshape(file.GetDirection(), (ndim, ndim)) * file.GetSpacing())[:space, :space]
    affine[:space, 3] = file.GetOrigin()[:space]
    return LPS_TO_RAS @ affine


def _in_mm(stated: Array, header: SourceHeader) -> Array | None:
    """None if a unit is no length, as 'pixel' is not. A file that names no unit means mm."""
    scales = [scale for unit in header.units if (scale := mm_per_unit(unit))]
    if len(scales) < len(header.units):
        return None
    return np.diag([*scales, *[1] * (4 - len(scales))]) @ stated
