"""Read and write any supported file, by its extension."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, cast

from speckseg.errors import InputError
from speckseg.image import Image
from speckseg.storage import atomic

# Modules are named, not imported, so that a format's library loads only when a file needs it.
_MODULES = {
    ".png": "raster",
    ".jpg": "raster",
    ".jpeg": "raster",
    ".bmp": "raster",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".nrrd": "itk",
    ".mha": "itk",
    ".mhd": "itk",
    ".spheres": "spheres",
}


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


def is_lossy(path: Path) -> bool:
    return extension(path) in (".jpg", ".jpeg")


def read_image(path: Path, *, palette_indices: bool = False) -> Image:
    """Read a file. With `palette_indices`, a palette picture gives its indices, which is what a mask means."""
    reader = _format(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    with naming_file(path):
        return reader.read(path, palette_indices=palette_indices)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Turn any failure to decode into a message that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # Each decoder has its own ways to fail on a damaged file.
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
        raise InputError(f"{path}: cannot be read ({cause}). Replace it with an intact copy.") from error


def write_image(image: Image, path: Path) -> None:
    writer = _format(path)
    if is_lossy(path):
        raise InputError(f"{path}: JPEG would change the values. Write a .png.")
    if extension(path) == ".mhd":  # Two files, which the format's module writes atomically itself.
        writer.write(image, path)
        return
    with atomic(path) as partial:
        writer.write(image, partial)


def _format(path: Path) -> _Format:
    if not extension(path):
        raise InputError(f"{path}: not a supported format. Use one of {', '.join(_MODULES)}.")
    return cast(_Format, importlib.import_module(f"speckseg.io.{_MODULES[extension(path)]}"))
