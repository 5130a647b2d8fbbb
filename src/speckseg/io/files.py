"""Read and write any supported file, by its extension."""

import hashlib
import importlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import cast

from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.storage import atomic, file_digest
from speckseg.io.dicom_paths import DICOM_EXTENSIONS, is_dicom_file, is_series
from speckseg.io.failures import naming_file
from speckseg.io.orientation import UPRIGHT
from speckseg.io.segments import Segmentation
from speckseg.io.walk import walk


@dataclass(frozen=True)
class Format:
    """A file format. Its modules are named and not imported, so that a library loads only when a file needs it."""

    module: str
    """Within `speckseg.io`. It has `read(path, *, palette_indices)` and `write(image, path)`."""
    extensions: tuple[str, ...]
    is_raster: bool = False
    """Whether it mostly holds 2D images. The module then has `is_lossy(path)` and `stored_orientation(path)`."""
    is_always_lossy: bool = False
    keeps_values: bool = True
    """False if writing could change the values, and is refused."""
    has_calibrated_grid: bool = False
    """Whether the module has `read_grid(path)`."""
    writes_atomically: bool = False
    """Whether `write` replaces its files safely by itself, as it must if there are several."""
    companions_module: str | None = None
    """The module with `companion_files(path)`, if an image may need further files."""
    segments_module: str | None = None
    """The module with `read_segments(path)`, if a file may name its segments."""


_DICOM = Format("dicom.images", DICOM_EXTENSIONS, has_calibrated_grid=True, segments_module="dicom.masks")
FORMATS = (
    Format("raster", (".png", ".bmp"), is_raster=True),
    Format(
        "raster", (".jpg", ".jpeg", ".jpe", ".jfif", ".jif"), is_raster=True, is_always_lossy=True, keeps_values=False
    ),
    Format(
        "raster", (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".webp", ".gif"), is_raster=True, keeps_values=False
    ),
    Format("tiff", (".tif", ".tiff"), is_raster=True, has_calibrated_grid=True, companions_module="tiff"),
    Format("nifti", (".nii.gz", ".nii")),
    Format("itk", (".nrrd", ".nhdr"), writes_atomically=True, companions_module="itk_header", segments_module="slicer"),
    Format("itk", (".mha", ".mhd"), writes_atomically=True, companions_module="itk_header"),
    Format("spheres", (".spheres",)),
    _DICOM,
)
_BY_EXTENSION = {ending: entry for entry in FORMATS for ending in entry.extensions}
_EXTENSION = re.compile(rf"(?:{'|'.join(map(re.escape, _BY_EXTENSION))})\Z")
RASTER_EXTENSIONS = tuple(ending for ending, entry in _BY_EXTENSION.items() if entry.is_raster)


def extension(path: Path) -> str:
    """The supported extension that `path` has, in lower case, or an empty string."""
    match = _EXTENSION.search(path.name.lower())
    return match[0] if match else ""


def stem(path: Path) -> str:
    """The name without its extension. Other dots stay, since UIDs and dates hold them."""
    return path.name[: len(path.name) - len(extension(path))]


def is_dicom(path: Path) -> bool:
    """Whether the path names a DICOM file or series."""
    return is_series(path) or (extension(path) in ("", *DICOM_EXTENSIONS) and is_dicom_file(path))


def image_files(root: Path, skipped: dict[Path, str] | None = None) -> list[Path]:
    """Every supported file below `root`. `skipped` is as in `walk`."""
    return [path for _, files in walk(root, skipped) for path in files if extension(path) or is_dicom_file(path)]


def is_lossy(path: Path) -> bool:
    """Whether compression may have changed a 2D image's values."""
    entry = _format_named(path)
    if entry is None:
        return False
    if entry.is_always_lossy or not entry.is_raster:
        return entry.is_always_lossy
    with naming_file(path):
        return cast(bool, _module(entry.module).is_lossy(path))


def stored_orientation(path: Path) -> int:
    """The EXIF value, from 1 to 8, by which `read_image` turns a 2D image. It is 1 for any other file."""
    entry = _format_named(path)
    if entry is None or not entry.is_raster:
        return UPRIGHT
    with naming_file(path):
        return cast(int, _module(entry.module).stored_orientation(path))


def files_behind(path: Path) -> list[Path]:
    """Every existing file whose bytes make up the image at `path`. No pixel is decoded, and no damage is reported."""
    if is_series(path):
        return cast(list[Path], _module("dicom.series").series_files(path))
    files = [path]
    entry = _format_named(path)
    if entry and entry.companions_module:
        with suppress(InputError), naming_file(path):  # Reading the image will name the damage.
            files += _module(entry.companions_module).companion_files(path)
    return [file for file in dict.fromkeys(files) if file.is_file()]


def image_digest(path: Path) -> str:
    """Of the bytes behind an image or a video, whatever their files are called."""
    return hashlib.sha256("".join(sorted(map(file_digest, files_behind(path)))).encode()).hexdigest()[:32]


def read_image(path: str | Path, *, palette_indices: bool = False) -> Image:
    """Read a 2D image or a volume, with its geometry.

    Args:
        path: A file, the folder of a DICOM series, or FOLDER/#NAME for one of several series in a folder.
        palette_indices: True gives a palette image's indices in place of its colours, as a mask needs.

    Returns:
        A 2D image as a viewer shows it, or a volume in the file's voxel order.

    Raises:
        InputError: If the file is missing, damaged, too large or in an unsupported format.
    """
    path = Path(path)
    if not (path.is_file() or is_series(path)):
        raise InputError(f"{path}: no such file.")
    entry = _format_found(path)
    if entry is None:
        raise _unsupported(path)
    reader = _module(entry.module)
    with naming_file(path):
        return cast(Image, reader.read(path, palette_indices=palette_indices))


def read_calibrated_grid(path: Path) -> Grid | None:
    """From the header alone, the grid of an image that knows more than its masks may: a TIFF or a 2D DICOM image."""
    entry = _format_found(path)
    if entry is None or not entry.has_calibrated_grid or not path.exists():
        return None
    with naming_file(path):
        return cast(Grid | None, _module(entry.module).read_grid(path))


def read_segments(path: Path) -> Segmentation | None:
    """The named segments of a DICOM-SEG, RTSTRUCT or Slicer file. None for any other."""
    entry = _format_found(path)
    if entry is None or entry.segments_module is None or not path.is_file():
        return None
    with naming_file(path):
        return cast(Segmentation | None, _module(entry.segments_module).read_segments(path))


def write_image(image: Image, path: Path) -> None:
    entry = _format_named(path)
    if entry is None:
        raise _unsupported(path)
    if not entry.keeps_values:
        raise InputError(f"{path}: this format could change the values. Write a .png.")
    writer = _module(entry.module)
    if entry.writes_atomically:
        writer.write(image, path)
        return
    with atomic(path) as partial:
        writer.write(image, partial)


def _format_named(path: Path) -> Format | None:
    return _BY_EXTENSION.get(extension(path))


def _format_found(path: Path) -> Format | None:
    """For an existing image. DICOM needs no extension."""
    return _DICOM if is_dicom(path) else _format_named(path)


def _unsupported(path: Path) -> InputError:
    return InputError(f"{path}: not a supported format. Use one of {', '.join(_BY_EXTENSION)}.")


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"speckseg.io.{name}")
