"""Write NRRD and MetaImage. SimpleITK's writers would not report a full disk, and leave out the units."""

import gzip
import os
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import LPS_TO_RAS
from speckseg.core.image import Image
from speckseg.core.storage import atomic
from speckseg.io.itk_header import SourceHeader, is_nrrd

_DATA_FILE_ENDINGS = {".mhd": ".zraw", ".nhdr": ".raw.gz"}
_COMPRESSION_LEVEL = 2
_FLOATS = {"float32": "float", "float64": "double"}
_METAIMAGE_INTEGERS = {1: "CHAR", 2: "SHORT", 4: "INT", 8: "LONG_LONG"}


@dataclass(frozen=True, eq=False)
class _Volume:
    voxels: Array
    """([slices,] rows, columns, channels), contiguous and little-endian."""
    steps: Array
    """The way in LPS along each axis of space, one to a row."""
    origin: Array
    units: tuple[str, ...]

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.voxels.shape[-2::-1]

    @property
    def channels(self) -> int:
        return int(self.voxels.shape[-1])


def write(image: Image, path: Path) -> None:
    """A header with a data file replaces earlier files only once both are whole."""
    volume = _volume(image, keeps_units=is_nrrd(path))
    compress: Callable[[memoryview, int], bytes] = _gzip if is_nrrd(path) else zlib.compress
    data = compress(volume.voxels.data.cast("B"), _COMPRESSION_LEVEL)
    ending = _DATA_FILE_ENDINGS.get(path.suffix.lower())
    data_name = path.stem + ending if ending else None
    lines = _nrrd_lines(volume, data_name) if is_nrrd(path) else _metaimage_lines(volume, data_name, len(data))
    header = os.fsencode("\n".join([*lines, ""]))
    with atomic(path) as partial_header:
        partial_header.write_bytes(header if data_name else header + data)
        if data_name:
            with atomic(path.with_name(data_name)) as partial_data:
                partial_data.write_bytes(data)


def _volume(image: Image, keeps_units: bool) -> _Volume:
    if image.affine is None:
        raise InputError("A 2D image cannot be written as a volume. Use .png.")
    source = image.header if isinstance(image.header, SourceHeader) else SourceHeader(3, ())
    ndim = source.ndim
    # Viewers ignore the units, so a mask overlays its image only if it repeats the image's numbers.
    units = source.units if keeps_units or len(set(source.units)) == 1 else ()
    stated = image.uncalibrated_affine if units and image.uncalibrated_affine is not None else image.affine
    affine = LPS_TO_RAS @ stated
    array = image.array.reshape(*image.array.shape[:ndim], image.channels).swapaxes(0, ndim - 1)
    dtype = {"b1": "u1", "f2": "f4"}.get(array.dtype.str[1:], array.dtype.str[1:])
    return _Volume(np.ascontiguousarray(array, f"<{dtype}"), affine[:ndim, :ndim].T, affine[:ndim, 3], units)


def _nrrd_lines(volume: _Volume, data_name: str | None) -> list[str]:
    dtype = volume.voxels.dtype
    sizes = list(volume.sizes)
    directions = [f"({_numbers(step, ',')})" for step in volume.steps]
    kinds = ["domain"] * len(sizes)
    if volume.channels > 1:
        sizes.insert(0, volume.channels)
        directions.insert(0, "none")
        kinds.insert(0, "vector")
    lines = [
        "NRRD0004",
        f"type: {_FLOATS.get(dtype.name, dtype.name)}",
        f"dimension: {len(sizes)}",
        "space: left-posterior-superior" if len(volume.sizes) == 3 else "space dimension: 2",
        f"sizes: {_numbers(sizes)}",
        f"space directions: {' '.join(directions)}",
        f"kinds: {' '.join(kinds)}",
        "endian: little",
        "encoding: gzip",
        f"space origin: ({_numbers(volume.origin, ',')})",
    ]
    if volume.units:
        lines.append("space units: " + " ".join(f'"{unit}"' for unit in volume.units))
    return [*lines, f"data file: {data_name}" if data_name else ""]


def _metaimage_lines(volume: _Volume, data_name: str | None, data_bytes: int) -> list[str]:
    dtype = volume.voxels.dtype
    if dtype.kind == "f":
        element_type = _FLOATS[dtype.name].upper()
    else:
        element_type = ("U" if dtype.kind == "u" else "") + _METAIMAGE_INTEGERS[dtype.itemsize]
    spacing = np.linalg.norm(volume.steps, axis=1)
    lines = [
        "ObjectType = Image",
        f"NDims = {len(volume.sizes)}",
        "BinaryData = True",
        "BinaryDataByteOrderMSB = False",
        "CompressedData = True",
        f"CompressedDataSize = {data_bytes}",
        f"TransformMatrix = {_numbers((volume.steps / spacing[:, None]).ravel())}",
        f"Offset = {_numbers(volume.origin)}",
        f"ElementSpacing = {_numbers(spacing)}",
        f"DimSize = {_numbers(volume.sizes)}",
        f"ElementNumberOfChannels = {volume.channels}",
        f"ElementType = MET_{element_type}",
    ]
    if volume.units:
        lines.append(f"DistanceUnits = {volume.units[0]}")
    return [*lines, f"ElementDataFile = {data_name or 'LOCAL'}"]


def _gzip(data: memoryview, level: int) -> bytes:
    return gzip.compress(data, level, mtime=0)  # Without a time, equal masks give equal files.


def _numbers(values: Iterable[float], separator: str = " ") -> str:
    return separator.join(f"{value + 0:.17g}" for value in values)  # Adding 0 turns -0 into 0.
