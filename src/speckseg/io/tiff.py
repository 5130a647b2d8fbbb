"""TIFF 2D images and stacks."""

from pathlib import Path

import numpy as np
import tifffile

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.io.limits import check_size
from speckseg.io.orientation import ORIENTATION_TAG, as_displayed, is_transposed, valid_orientation
from speckseg.io.tiff_colours import decoded, is_jpeg, shown_values
from speckseg.io.tiff_spacing import find_spacing_file, spacing_mm

_CHANNEL_AXES = "SC"


def read(path: Path, *, palette_indices: bool) -> Image:
    with tifffile.TiffFile(path) as file:
        parts, shape, axes = _layout(file)
        stored = np.stack([decoded(part) for part in parts]) if len(parts) > 1 else decoded(parts[0])
        values = shown_values(_as_stack(stored.reshape(shape), axes), parts[0].keyframe, is_mask=palette_indices)
        return _image(values.astype(np.uint8) if values.dtype == bool else values, path, file)


def read_grid(path: Path) -> Grid:
    with tifffile.TiffFile(path) as file:
        _, shape, axes = _layout(file)
        blank = _as_stack(np.broadcast_to(np.uint8(0), shape), axes)
        return _image(blank, path, file).grid


def stored_orientation(path: Path) -> int:
    with tifffile.TiffFile(path) as file:
        return _orientation(file)


def is_lossy(path: Path) -> bool:
    with tifffile.TiffFile(path) as file:
        return is_jpeg(file.pages.first)


def companion_files(path: Path) -> list[Path]:
    """The spacing file, and the other files of an OME-TIFF that is spread over several."""
    with tifffile.TiffFile(path) as file:
        pages = [page for series in file.series for page in series.pages if page] if file.is_ome else []
        parts = {Path(page.parent.filehandle.path) for page in pages if page.parent is not file}
    return [*filter(None, [find_spacing_file(path)]), *sorted(parts)]


def write(image: Image, path: Path) -> None:
    photometric = "rgb" if image.channels == 3 else "minisblack"
    if image.affine is None:
        height_mm, width_mm = image.pixel_size_mm or (1, 1)
        tifffile.imwrite(
            path,
            image.array,
            photometric=photometric,
            compression="zlib",
            resolution=(1 / width_mm, 1 / height_mm),
            resolutionunit="NONE",
            description="ImageJ=1.11a\nunit=mm\n" if image.pixel_size_mm else None,
        )
        return
    spacing: Array = np.diag(image.affine)[:3]
    if not np.allclose(image.affine, np.diag([*np.abs(spacing), 1])):
        raise InputError("TIFF cannot hold this volume's position. Use .nii.gz, .nrrd or .mha.")
    metadata: dict[str, object] = {"axes": "ZYXS" if image.channels > 1 else "ZYX"}
    if image.in_mm:
        metadata |= {"unit": "mm", "spacing": float(spacing[2])}
    tifffile.imwrite(
        path,
        image.array.swapaxes(0, 2),
        imagej=True,
        photometric=photometric,
        compression="zlib",
        resolution=(1 / spacing[0], 1 / spacing[1]),
        metadata=metadata,
    )


def _layout(file: tifffile.TiffFile) -> tuple[list[tifffile.TiffPageSeries], tuple[int, ...], str]:
    """The series that make up the image, and their shape and axes together."""
    first = file.series[0]
    # Writers that store slices one by one leave each as a separate series.
    if len(file.series) > 1 and all(other.shape == first.shape for other in file.series):
        shape = (len(file.series), *first.shape)
        check_size(shape)
        return list(file.series), shape, "Z" + first.axes
    check_size(first.shape)
    return [first], first.shape, first.axes


def _as_stack(stored: Array, axes: str) -> Array:
    """(slices, rows, columns, channels)."""
    channel_axes = [index for index, letter in enumerate(axes) if letter in _CHANNEL_AXES]
    if len(channel_axes) > 1 or len(axes) - len(channel_axes) > 3:
        raise InputError(f"its axes are {axes}. Save one 2D image or one stack a file.")
    samples = np.moveaxis(stored, channel_axes[0], -1) if channel_axes else stored[..., None]
    return samples if samples.ndim == 4 else samples[None]


def _image(stack: Array, path: Path, file: tifffile.TiffFile) -> Image:
    orientation = _orientation(file)
    is_planar = sum(letter not in _CHANNEL_AXES for letter in _layout(file)[2]) == 2
    spacing = spacing_mm(path, file, 2 if is_planar else 3)
    if spacing and is_transposed(orientation):
        spacing[:2] = spacing[1::-1]
    stack = as_displayed(stack, orientation, row_axis=1)
    stack = stack[..., 0] if stack.shape[-1] == 1 else stack
    if is_planar:
        return Image(stack[0], pixel_size_mm=(spacing[1], spacing[0]) if spacing else None)
    affine = np.diag([*(spacing or (1, 1, 1)), 1])
    return Image(stack.swapaxes(0, 2), affine, in_mm=bool(spacing), uncalibrated_affine=np.eye(4))


def _orientation(file: tifffile.TiffFile) -> int:
    return valid_orientation(file.pages.first.tags.valueof(ORIENTATION_TAG))
