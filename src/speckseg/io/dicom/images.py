"""A DICOM series or file as an image."""

import itertools
from collections.abc import Mapping, Sequence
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
from speckseg.io.dicom.volumes import in_volumes, rank
from speckseg.io.dicom_paths import is_series
from speckseg.io.failures import naming_file
from speckseg.io.limits import check_size

_STILL_VOXELS = 0.1
_MOTION_CORRECTED_VOXELS = 4  # The scanner lets the slices follow the head, so the voxels still correspond.


@dataclass(frozen=True)
class Source:
    """An image's header: the file and frame of each slice of its first volume, for a segmentation to refer to."""

    frames: Sequence[tuple[Path, int]]


def read(path: Path, *, palette_indices: bool) -> Image:
    """One frame is a 2D image, as a viewer shows it. Several are a volume (columns, rows, slices[, volumes])."""
    opened: dict[Path, Dataset] = {}
    if is_series(path):
        headers = series_headers(path, opened)
        check_size((*headers[0].size, len(headers)))
        files = {header.path: _opened(header.path, opened) for header in headers}
    else:
        files = {path: open_file(path)}
    first = next(iter(files.values()))
    if is_segmentation(first):
        return segmentation_image(path, first)
    if is_structure_set(first):
        raise InputError("it holds contours and no image. Use it as the mask of its series.")
    if "Rows" not in first:
        raise ValueError("it holds no pixels")
    check_size((first.Columns, first.Rows, len(files) * int(first.get("NumberOfFrames") or 1)))
    return _from_mosaics(files) if is_mosaic(first) else _from_frames(files)


def _from_frames(files: Mapping[Path, Dataset]) -> Image:
    frames, paths, names = [], [], []
    for path, file in files.items():
        in_file = frames_of(file)
        frames += in_file
        paths += [path] * len(in_file)
        names += [_frame_name(path, frame, len(files), len(in_file)) for frame in in_file]
    volumes, affine = _stacked_volumes(frames, names)
    source = Source([(paths[index], frames[index].index) for index in volumes[0]])

    def decode(index: int) -> Array:
        with naming_file(Path(names[index])):
            return real_values(frames[index])

    order = [index for volume in volumes for index in volume]
    is_compressed = frames[0].file.file_meta.TransferSyntaxUID.is_compressed
    planes = list(ordered_map(decode, order) if is_compressed else map(decode, order))
    if len(planes) == 1:
        return _planar_image(planes[0], frames[0], source)
    return Image(
        _with_channels(np.stack(planes), len(volumes)), affine, in_mm=frames[0].spacing is not None, header=source
    )


def _stacked_volumes(frames: Sequence[Frame], names: Sequence[str]) -> tuple[list[list[int]], Array]:
    """The frames of each volume from the first slice to the last, and the affine that all share."""
    volumes, affines = [], []
    for volume in in_volumes(frames, names):
        order, affine = stacked([frames[index] for index in volume], [names[index] for index in volume])
        volumes.append([volume[index] for index in order])
        affines.append(affine)
        _require_near(affine, affines[0], _STILL_VOXELS, names[volume[0]])
    return volumes, affines[0]


def _from_mosaics(files: Mapping[Path, Dataset]) -> Image:
    from speckseg.io.dicom.mosaic import unpacked_mosaic  # nibabel loads only where there is a mosaic.

    ranks = {path: rank(Frame(file, 0)) for path, file in files.items()}
    paths = sorted(files, key=ranks.__getitem__)
    for earlier, later in itertools.pairwise(paths):
        if ranks[earlier] == ranks[later]:
            raise InputError(f"a volume is doubled, in {earlier.name} and {later.name}. Remove the copies.")
    volumes, affines = [], []
    for path in paths:
        frame = Frame(files[path], 0)
        array, affine = unpacked_mosaic(frame, real_values(frame))
        volumes.append(array.swapaxes(0, 2))
        affines.append(affine)
        _require_near(affine, affines[0], _MOTION_CORRECTED_VOXELS, path.name)
    source = Source([(paths[0], 0)] * len(volumes[0]))
    return Image(_with_channels(np.concatenate(volumes), len(volumes)), affines[0], header=source)


def _with_channels(planes: Array, volumes: int) -> Array:
    """From the (rows, columns) planes of one volume after another."""
    if volumes == 1:
        return planes.swapaxes(0, 2)
    if planes.ndim > 3:
        raise InputError(f"it holds {volumes} volumes in colour. Export one of them.")
    return planes.reshape(volumes, -1, *planes.shape[1:]).T


def _require_near(affine: Array, first: Array, voxels: float, name: str) -> None:
    offsets = np.abs(np.linalg.solve(first, affine) - np.eye(4))
    if offsets[:, 3].max() > voxels or offsets[:, :3].max() > voxels / 20:
        raise InputError(f"the volume of {name} lies elsewhere than the first. Give each volume a folder of its own.")


def _frame_name(path: Path, frame: Frame, file_count: int, frame_count: int) -> str:
    if file_count == 1:
        return f"frame {frame.index + 1}"
    return path.name if frame_count == 1 else f"frame {frame.index + 1} of {path.name}"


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


def _opened(path: Path, opened: dict[Path, Dataset]) -> Dataset:
    with naming_file(Path(path.name)):
        return opened.get(path) or open_file(path)
