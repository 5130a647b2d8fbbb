"""TIFF pictures and stacks. Only ImageJ's calibration counts as spacing: a plain TIFF's dots per inch mean print."""

from pathlib import Path

import numpy as np
import tifffile

from speckseg.errors import InputError
from speckseg.image import Array, Image
from speckseg.io.limits import check_size
from speckseg.io.orientation import ORIENTATION_TAG, valid_orientation
from speckseg.io.palette import indices_are_labels
from speckseg.io.spacing_file import find_spacing_file

_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "um": 1e-3, "micron": 1e-3, "\\u00B5m": 1e-3}


def read(path: Path, *, palette_indices: bool) -> Image:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        check_size(series.shape)
        array, axes, page = series.asarray(), series.axes, series.keyframe
        # Writers that store slices one by one leave each as a series of its own.
        if len(file.series) > 1 and all(other.shape == series.shape for other in file.series):
            check_size((len(file.series), *series.shape))
            array, axes = np.stack([other.asarray() for other in file.series]), "Z" + axes
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            colours = (page.colormap.T >> 8 if page.colormap.max() > 255 else page.colormap.T).astype(np.uint8)
            array = array.astype(np.uint16)
            if not (palette_indices and indices_are_labels(array, colours)):
                array, axes = colours[array], axes + "S"
        calibration = file.imagej_metadata or {}
        resolution = page.get_resolution()

    channel_axes = [index for index, letter in enumerate(axes) if letter in "SC"]
    space_ndim = array.ndim - len(channel_axes)
    if len(channel_axes) > 1 or space_ndim > 3:
        raise InputError(f"its axes are {axes}. Save one picture or one stack a file.")
    array = np.moveaxis(array, channel_axes[0], -1) if channel_axes else array
    array = array.astype(np.uint8) if array.dtype == bool else array
    if space_ndim == 2:
        return Image(array)
    mm_per_unit = _MM_PER_UNIT.get(calibration.get("unit", ""))
    spacing = np.ones(3)
    if mm_per_unit:
        spacing = mm_per_unit * np.array([1 / resolution[0], 1 / resolution[1], calibration.get("spacing", 1)])
    return Image(array.swapaxes(0, 2), np.diag([*spacing, 1]), in_mm=bool(mm_per_unit))


def stored_orientation(path: Path) -> int:
    with tifffile.TiffFile(path) as file:
        return valid_orientation(file.pages.first.tags.valueof(ORIENTATION_TAG))


def companion_files(path: Path) -> list[Path]:
    """The spacing file, and the other files of an OME-TIFF that is spread over several."""
    with tifffile.TiffFile(path) as file:
        pages = [page for series in file.series for page in series.pages if page] if file.is_ome else []
        parts = {Path(page.parent.filehandle.path) for page in pages if page.parent is not file}
    return [*filter(None, [find_spacing_file(path)]), *sorted(parts)]


def write(image: Image, path: Path) -> None:
    photometric = "rgb" if image.channels == 3 else "minisblack"
    if image.affine is None:
        tifffile.imwrite(path, image.array, photometric=photometric, compression="zlib")
        return
    spacing: Array = np.diag(image.affine)[:3]
    if not np.allclose(image.affine, np.diag([*np.abs(spacing), 1])):
        raise InputError("TIFF cannot hold this volume's position. Use .nii.gz, .nrrd or .mha.")
    metadata = {"axes": "ZYX" + "S" * (image.channels > 1)}
    tifffile.imwrite(
        path,
        image.array.swapaxes(0, 2),
        imagej=True,
        photometric=photometric,
        compression="zlib",
        resolution=(1 / spacing[0], 1 / spacing[1]),
        metadata=metadata | ({"unit": "mm", "spacing": float(spacing[2])} if image.in_mm else {}),
    )
