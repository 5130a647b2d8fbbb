"""A DICOM series or file as an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.parallel import ordered_map
from speckseg.io.dicom.files import is_mosaic, is_segmentation, is_structure_set, open_file
from speckseg.io.dicom.geometry import Frame, frames_of, stacked
from speckseg.io.dicom.masks import segmentation_image
from speckseg.io.dicom.pixels import real_values
from speckseg.io.dicom.series import series_headers
from speckseg.io.dicom_paths import is_series
from speckseg.io.failures import naming_file
from speckseg.io.limits import check_size


@dataclass(frozen=True)
class Source:
    """An image's header: the file and frame of each slice, for a segmentation to refer to."""

    frames: Sequence[tuple[Path, int]]


def read(path: Path, *, palette_indices: bool) -> Image:
    """One frame is a 2D image, as a viewer shows it. Several are a volume (columns, rows, slices)."""
    opened: dict[Path, Dataset] = {}
    if is_series(path):
        headers = series_headers(path, opened)
        check_size((*headers[0].size, len(headers)))
        paths = [header.path for header in headers]
    else:
        paths = [path]
    if len(paths) > 1:
        frames = [_slice_of(file, opened) for file in paths]
        names = [file.name for file in paths]
    else:
        file = open_file(paths[0])
        if is_segmentation(file):
            return segmentation_image(path, file)
        if is_structure_set(file):
            raise InputError("it holds contours and no image. Use it as the mask of its series.")
        if "Rows" not in file:
            raise ValueError("it holds no pixels")
        frames = frames_of(file)
        paths *= len(frames)
        names = [f"frame {frame.index + 1}" for frame in frames]
        if is_mosaic(file):
            from speckseg.io.dicom.mosaic import unpacked_mosaic  # nibabel loads only where there is a mosaic.

            array, affine = unpacked_mosaic(frames[0], real_values(frames[0]))
            return Image(array, affine, header=Source([(paths[0], 0)] * array.shape[2]))
    order, affine = stacked(frames, names)
    source = Source([(paths[index], frames[index].index) for index in order])

    def decode(index: int) -> Array:
        with naming_file(Path(names[index])):
            return real_values(frames[index])

    is_compressed = frames[0].file.file_meta.TransferSyntaxUID.is_compressed
    planes = list(ordered_map(decode, order) if is_compressed else map(decode, order))
    if len(planes) == 1:
        return _planar_image(planes[0], frames[0], source)
    return Image(np.stack(planes).swapaxes(0, 2), affine, in_mm=frames[0].spacing is not None, header=source)


def read_grid(path: Path) -> Grid | None:
    """None unless the file is a 2D image."""
    if is_series(path):
        return None
    file = open_file(path)
    if "Rows" not in file or is_mosaic(file) or len(frames := frames_of(file)) > 1:
        return None
    return _planar_image(np.broadcast_to(np.uint8(0), (file.Rows, file.Columns)), frames[0]).grid


def write(image: Image, path: Path) -> None:
    raise InputError(f"{path}: only a prediction for a DICOM image can be written as DICOM. Use .nii.gz or .png.")


def _planar_image(pixels: Array, frame: Frame, source: Source | None = None) -> Image:
    place = None if frame.position is None else frame.affine()[:, [2, 1, 0, 3]]
    return Image(pixels, header=source, plane_affine=place, pixel_size_mm=frame.pixel_size_mm)


def _slice_of(path: Path, opened: dict[Path, Dataset]) -> Frame:
    with naming_file(Path(path.name)):
        return Frame(opened.get(path) or open_file(path), 0)
