"""A TIFF's spacing: from nnU-Net's spacing file, OME's sizes or ImageJ's calibration. Dots per inch mean print."""

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from speckseg.core.errors import InputError
from speckseg.io.units import mm_per_unit

type _Steps = list[float | None]
"""In mm between columns, rows and slices."""


def spacing_mm(path: Path, file: tifffile.TiffFile, dims: int) -> list[float] | None:
    """Between the stored columns, rows and, for `dims` 3, slices. None unless all of them are known."""
    if spacing_file := find_spacing_file(path):
        return _nnunet_steps(spacing_file, dims)
    for stated in (_ome_steps(file), _imagej_steps(file)):
        known = [step for step in stated[:dims] if _is_length(step) and step]
        if len(known) == dims:
            return known
    return None


def find_spacing_file(path: Path) -> Path | None:
    """NAME.json serves NAME.tif and the channels NAME_0000.tif, NAME_0001.tif and so on."""
    names = dict.fromkeys([path.stem, re.sub(r"_\d{4}$", "", path.stem)])
    candidates = (path.with_name(f"{name}.json") for name in names)
    return next((file for file in candidates if file.is_file() and _states_spacing(file)), None)


def _states_spacing(file: Path) -> bool:
    """Annotation tools keep other JSON files under the same names."""
    text = file.read_bytes()
    try:
        return b'"spacing"' in text and "spacing" in json.loads(text)
    except ValueError:
        raise InputError(f"its spacing file {file.name} is not valid JSON. Correct or remove it.") from None


def _nnunet_steps(file: Path, dims: int) -> list[float]:
    steps = json.loads(file.read_bytes())["spacing"]
    if not (isinstance(steps, list) and dims <= len(steps) <= 3 and all(map(_is_length, steps))):
        example = "[slices, rows, columns]" if dims == 3 else "[rows, columns]"
        raise InputError(f"the spacing in {file.name} is not {dims} positive numbers. Give {example} in mm.")
    return [float(step) for step in reversed(steps[-dims:])]


def _ome_steps(file: tifffile.TiffFile) -> _Steps:
    pixels = None
    with suppress(ElementTree.ParseError):  # tifffile reads the pixels all the same.
        pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels") if file.ome_metadata else None
    if pixels is None:
        return []
    return [
        _in_mm(float(pixels.get(f"PhysicalSize{axis}") or 0), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "XYZ"
    ]


def _imagej_steps(file: tifffile.TiffFile) -> _Steps:
    fields = file.imagej_metadata or {}
    if "unit" not in fields:
        return []
    sizes = [1 / resolution if resolution else 0 for resolution in file.pages.first.get_resolution()]
    sizes.append(abs(float(fields.get("spacing", 1))))  # ImageJ leaves out a step of 1.
    units = [str(fields.get(name, fields["unit"])) for name in ("unit", "yunit", "zunit")]
    return list(map(_in_mm, sizes, units, strict=True))


def _in_mm(size: float, unit: str) -> float | None:
    scale = mm_per_unit(unit)
    return None if scale is None else size * scale


def _is_length(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < math.inf
