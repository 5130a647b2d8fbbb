"""Read and write any supported file, by its extension."""

import hashlib
import importlib
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Protocol, cast

from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.storage import atomic, file_digest
from speckseg.io.dicom_paths import DICOM_EXTENSIONS, is_dicom_file, is_series
from speckseg.io.failures import naming_file
from speckseg.io.itk_header import is_nrrd, read_text_header
from speckseg.io.orientation import UPRIGHT
from speckseg.io.segments import Segmentation
from speckseg.io.walk import walk

_JPEG_EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif", ".jif")
_READ_ONLY_PICTURES = (*_JPEG_EXTENSIONS, ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".webp", ".gif")
# Modules are named, not imported, so that a format's library loads only when a file needs it.
_MODULES = {
    **dict.fromkeys((".png", ".bmp", *_READ_ONLY_PICTURES), "raster"),
    ".tif": "tiff",
    ".tiff": "tiff",
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".nrrd": "itk",
    ".nhdr": "itk",
    ".mha": "itk",
    ".mhd": "itk",
    ".spheres": "spheres",
    **dict.fromkeys(DICOM_EXTENSIONS, "dicom.images"),
}
RASTER_EXTENSIONS = tuple(ending for ending, module in _MODULES.items() if module in ("raster", "tiff"))


class _Format(Protocol):
    def read(self, path: Path, *, palette_indices: bool) -> Image: ...
    def write(self, image: Image, path: Path) -> None: ...


def extension(path: Path) -> str:
    """The supported extension that `path` has, in lower case, or an empty string."""
    name = path.name.lower()
    return next((ending for ending in _MODULES if name.endswith(ending)), "")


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
    """Whether compression may have changed a picture's values."""
    ending = extension(path)
    if ending in _JPEG_EXTENSIONS or ending not in RASTER_EXTENSIONS:
        return ending in _JPEG_EXTENSIONS
    with naming_file(path):
        return cast(bool, _module(_MODULES[ending]).is_lossy(path))


def stored_orientation(path: Path) -> int:
    """The EXIF value, from 1 to 8, by which `read_image` turns a picture. It is 1 for any other file."""
    if extension(path) not in RASTER_EXTENSIONS:
        return UPRIGHT
    with naming_file(path):
        return cast(int, _module(_MODULES[extension(path)]).stored_orientation(path))


def files_behind(path: Path) -> list[Path]:
    """Every existing file whose bytes make up the image at `path`. No pixel is decoded, and no damage is reported."""
    if is_series(path):
        return cast(list[Path], _module("dicom.series").series_files(path))
    files, module = [path], _MODULES.get(extension(path))
    with suppress(InputError), naming_file(path):  # Reading the image will name the damage.
        if module == "itk":
            files += [path.parent / name for name in read_text_header(path).data_files]
        elif module == "tiff":
            files += _module(module).companion_files(path)
    return [file for file in dict.fromkeys(files) if file.is_file()]


def image_digest(path: Path) -> str:
    """Of the bytes behind an image or a video, whatever their files are called."""
    return hashlib.sha256("".join(sorted(map(file_digest, files_behind(path)))).encode()).hexdigest()[:32]


def read_image(path: str | Path, *, palette_indices: bool = False) -> Image:
    """Read a file or a DICOM series. With `palette_indices`, a palette picture gives its indices, as a mask needs."""
    path = Path(path)
    if not (path.is_file() or is_series(path)):
        raise InputError(f"{path}: no such file.")
    reader = _format(path, ".dcm" if is_dicom(path) else extension(path))
    with naming_file(path):
        return reader.read(path, palette_indices=palette_indices)


def read_calibrated_grid(path: Path) -> Grid | None:
    """From the header alone, the grid of an image that knows more than its masks may: a TIFF or a DICOM picture."""
    module = "dicom.images" if is_dicom(path) else _MODULES.get(extension(path))
    if module not in ("tiff", "dicom.images") or not path.exists():
        return None
    with naming_file(path):
        return cast(Grid | None, _module(module).read_grid(path))


def read_segments(path: Path) -> Segmentation | None:
    """The named segments of a DICOM-SEG, RTSTRUCT or Slicer file. None for any other."""
    module = "slicer" if is_nrrd(path) else "dicom.masks" if is_dicom(path) else None
    if not module or not path.is_file():
        return None
    with naming_file(path):
        return cast(Segmentation | None, _module(module).read_segments(path))


def write_image(image: Image, path: Path) -> None:
    writer = _format(path, extension(path))
    if extension(path) in _READ_ONLY_PICTURES:
        raise InputError(f"{path}: this format could change the values. Write a .png.")
    if _MODULES[extension(path)] == "itk":  # It may be two files, which the module writes atomically itself.
        writer.write(image, path)
        return
    with atomic(path) as partial:
        writer.write(image, partial)


def _format(path: Path, ending: str) -> _Format:
    if not ending:
        raise InputError(f"{path}: not a supported format. Use one of {', '.join(_MODULES)}.")
    return cast(_Format, _module(_MODULES[ending]))


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"speckseg.io.{name}")
